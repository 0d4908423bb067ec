"""Finds and replaces the images that a Dockerfile draws on. Pure."""

import re
from collections.abc import Callable, Mapping

from docker.auth import INDEX_NAME

_GAP = r"(?:[ \t]|\\[ \t]*\r?\n)+"
_LINE = r"(?:\\[ \t]*\r?\n|.)"
_INSTRUCTION = re.compile(
    rf"""(?m)^(?P<start>\ufeff?[ \t]*(?P<verb>[A-Za-z]+))(?:(?={_LINE}*?<<-?["']?(?P<end>\w+))|)"""
    rf"(?P<rest>(?:{_LINE}|(?!))*+(?(end)(?s:.*?)^[ \t]*(?P=end)\r?$))"
)
"""`rest` takes in continued lines, and a here-document up to its `end`."""
_FLAGS = re.compile(rf"(?:{_GAP}--[^\s\\]+)*")
_BASE = re.compile(rf"{_GAP}(?P<image>[^\s\\]+)(?:{_GAP}as{_GAP}(?P<stage>[^\s\\]+))?", re.IGNORECASE)
_SOURCE = re.compile(r"(?<=[-=,]from=)[^\s\\,]+")
_ARG = re.compile(r"""(\w+)(?:=["']?([^\s"']*))?""")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")


def full_name(image: str) -> str:
    """One spelling for `shop`, `shop:latest` and the same with the default registry before it."""
    name = image.removeprefix(f"{INDEX_NAME}/").removeprefix("library/")
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def with_images(text: str, args: Mapping[str, str | None], replacement: Callable[[str], str | None]) -> str:
    """`replacement` is asked about the full name of each image after a `FROM` or a `from=`."""
    values = {name: value for name, value in args.items() if value}
    stages: set[str] = set()

    def expanded(word: str) -> str:
        return _VARIABLE.sub(lambda found: values.get(found[1] or found[2]) or found[3] or "", word)

    def image(word: str) -> str:
        name = expanded(word)
        return word if name.lower() in stages else replacement(full_name(name)) or word

    def instruction(found: re.Match[str]) -> str:
        verb, rest = found["verb"].upper(), found["rest"]
        end = flags.end() if (flags := _FLAGS.match(rest)) else 0
        if verb == "ARG":
            for name, default in _ARG.findall(rest):
                values.setdefault(name, expanded(default))
        elif verb == "FROM" and (base := _BASE.match(rest, end)):
            rest = rest[: base.start("image")] + image(base["image"]) + rest[base.end("image") :]
            stages.add((base["stage"] or "").lower())
        elif verb in ("COPY", "RUN"):
            rest = _SOURCE.sub(lambda source: image(source[0]), rest[:end]) + rest[end:]
        return found["start"] + rest

    return _INSTRUCTION.sub(instruction, text)
