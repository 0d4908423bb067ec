"""Where the playbooks and image recipes are: inside the installed package, or at the top of a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent

CHECKOUT = None if (PACKAGE / "data").is_dir() else PACKAGE.parent.parent
ROOT = CHECKOUT or PACKAGE / "data"
PLAYBOOKS = ROOT / "playbooks"
LABS = PLAYBOOKS / "labs"
PRESETS = LABS / "presets"
TASKS = PLAYBOOKS / "tasks"
IMAGES = ROOT / "images"


def declared(name: str) -> str | None:
    """What the builder of the image in which this runs said of it. Nothing has checked it."""
    declaration = ROOT / name
    return declaration.read_text().strip() or None if declaration.is_file() else None
