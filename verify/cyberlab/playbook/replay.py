"""Finds what a replay refers to, also after its file or the project has moved."""

from pathlib import Path

from cyberlab.model.errors import suggestion
from cyberlab.playbook.document import Node
from cyberlab.playbook.former_names import former_names
from cyberlab.playbook.language import Original
from cyberlab.playbook.play import Options
from cyberlab.system import bundled


def locate(reference: Node, original: Original) -> Path:
    here = reference.source.path.parent / reference.text
    places = [here, bundled.PLAYBOOKS / f"{reference.text}.yaml"]
    if original.written_in:
        places.append(Path(original.written_in, reference.text))
    return next((path.resolve() for path in places if path.resolve().is_file()), here)


def options_of(original: Original, written: Node, given: Options) -> Options:
    """Merge the replay's options with the command line's, which take precedence."""
    missing = [f"-e {name}=VALUE" for name in original.needs if name not in given.extra_vars]
    missing += [f"--secret {name}" for name in original.secrets if name not in given.secrets]
    if missing:
        raise written.error(
            "this replay needs credentials, which it does not store", f"Add {' '.join(missing)}"
        )
    overlay = given.overlay or (locate(written.value["overlay"], original) if original.overlay else None)
    return Options(
        {**original.extra_vars, **given.extra_vars}, given.secrets, overlay, given.tags or original.tags or None
    )


def number_of(original: Original, written: Node, plays: list[Node]) -> int:
    """Say which of a playbook's plays is meant, counting from 1."""
    names = [_name_of(play) for play in plays]
    fitting = [n for n, name in enumerate(names, 1) if original.play in (None, name, *former_names(name))]
    if not fitting:
        raise written.value["play"].error(
            f"{original.playbook} has no play `{original.play}`", suggestion(str(original.play), names)
        )
    if original.number in fitting:
        return original.number
    if fitting[1:] or original.play is None:
        raise written.error(f"`number` must be one of {', '.join(map(str, fitting))}")
    return fitting[0]


def _name_of(play: Node) -> str:
    name = play.value.get("name") if isinstance(play.value, dict) else None
    return name.text if name and name.text else play.source.path.stem
