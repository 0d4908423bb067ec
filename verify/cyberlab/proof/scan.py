"""Scans a report for secrets and other private data. Pure. It says where one is, but never quotes it."""

import re
from collections.abc import Collection, Iterator, Mapping

from cyberlab.model.masking import Masker

_SECRET_VARIABLE = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)KEY($|_)", re.IGNORECASE)
_SHORTEST_SECRET = 8

_BY_NAME = {
    "a secret": {"secret", "token", "password", "credential", "authorization", "kubeconfig", "key"},
    "a Pod template": {"template", "spec", "container"},
    "a payload": {"payload", "body", "header", "annotation", "label", "request", "response"},
    "a prompt": {"prompt", "message", "instruction"},
    "an environment": {"env", "environ", "environment"},
}
_BY_TEXT = {
    "a secret": r"\[secret:|[A-Za-z0-9+=]{32}|\beyJ[\w-]{8}|-----BEGIN |\bBearer [\w.~+/-]{16}",
    "an absolute path": r"(?<![\w)\]])/[^\s/]|\b[A-Za-z]:\\|\\\\\w",
    "an environment": r"\b[A-Z][A-Z0-9_]{2,}=",
    "a payload": r"""[{\[]\s*\\*["']|\n|.{501}""",
}


def secrets_in(environment: Mapping[str, str]) -> Masker:
    return Masker(
        {
            name: value.strip().encode(errors="replace").decode()
            for name, value in environment.items()
            if _SECRET_VARIABLE.search(name) and len(value.strip()) >= _SHORTEST_SECRET
        }
    )


def objections(value: object, masker: Masker, public: Collection[str], path: str = "report") -> Iterator[str]:
    """`public` are digests that the proof itself found, which look like secrets and are none."""
    if isinstance(value, Mapping):
        for name, child in value.items():
            if kind := _kind_of_text(name, masker):
                yield f"a name in {path} looks like {kind}"
            elif kind := _kind_of_name(name):
                yield f"{path}.{name} is named like {kind}"
            else:
                yield from objections(child, masker, public, f"{path}.{name}")
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from objections(child, masker, public, f"{path}[{index}]")
    elif isinstance(value, str) and value not in public and (kind := _kind_of_text(value, masker)):
        yield f"{path} looks like {kind}"


def _kind_of_text(text: str, masker: Masker) -> str | None:
    if masker.secret_in(text.encode()):
        return "a secret"
    return next((kind for kind, pattern in _BY_TEXT.items() if re.search(pattern, text)), None)


def _kind_of_name(name: str) -> str | None:
    """A name is judged by its last word, so `api_token` and `podTemplates` count and `token_count` does not."""
    if re.fullmatch(r"[A-Z][A-Z0-9_]{2,}", name):
        return "an environment"
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    last = words[-1].lower().removesuffix("s") if words else ""
    return next((kind for kind, names in _BY_NAME.items() if last in names), None)
