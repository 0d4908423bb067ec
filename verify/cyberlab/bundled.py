"""Where the playbooks and image recipes are: inside the installed package, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

CHECKOUT = None if (_PACKAGE / "data").is_dir() else _PACKAGE.parent.parent
ROOT = CHECKOUT or _PACKAGE / "data"
PLAYBOOKS = ROOT / "playbooks"
LABS = PLAYBOOKS / "labs"
TASKS = PLAYBOOKS / "tasks"
IMAGES = ROOT / "images"


def declared(name: str) -> str | None:
    """What the builder of the image in which this runs said of it. Nothing has checked it."""
    declaration = ROOT / name
    return declaration.read_text().strip() or None if declaration.is_file() else None
