"""Files that macOS, Windows and Linux desktops add to a folder as it is viewed, copied or packed.

They are not evidence, and `verify` ignores them. Some take their name from a file beside them, as
`._report.html` does, and a reader might open one by mistake. Those must also hold what a desktop writes.
"""

import posixpath
import re

from cyberlab.evidence.files import Files
from cyberlab.evidence.refusals import Violation

MAX_BYTES = 16 * 1024
"""Of a file whose content is checked."""

_FIXED_NAMES = {".ds_store", ".localized", "icon\r", "thumbs.db", "ehthumbs.db", ".directory"}
_CONTENTS = {
    # AppleDouble holds extended attributes, which must not hold a tag that a browser would show.
    re.compile(r"\._.*", re.S): re.compile(rb"\x00\x05\x16\x07(?!(?>.*?<[a-z]).*>).*", re.S | re.I),
    # WSL stores the mark of a download as a file, and spells the colon in two ways.
    re.compile(r"(.*[:\uf03a])?Zone\.Identifier", re.S): re.compile(
        rb"\[ZoneTransfer\]"
        rb"(\r?\n(Zone|AppZone|AppDefinedZone|Host|Referrer|LastWriter)\w*=[^\r\n\0<]*+|(?!))*+[\s\0]*"
    ),
    # Its `Localized` keys make Explorer show a file or folder under another name. It may be in UTF-16.
    re.compile(r"desktop\.ini", re.I): re.compile(rb"(?!.*l\0?o\0?c\0?a\0?l\0?i\0?z).*", re.S | re.I),
}


def has_its_name(path: str) -> bool:
    name = posixpath.basename(path)
    return name.lower() in _FIXED_NAMES or "__MACOSX" in path.split("/")[:-1] or bool(_content_of(name))


def is_clutter(path: str, files: Files) -> bool:
    name = posixpath.basename(path)
    if not (content := _content_of(name)):
        return files.plain[path] and name.lower() in _FIXED_NAMES
    try:
        with files.open(path) as file:
            data = file.read(MAX_BYTES + 1)
    except Violation:
        return False
    return not data or (len(data) <= MAX_BYTES and bool(content.fullmatch(data)))


def _content_of(name: str) -> re.Pattern[bytes] | None:
    return next((content for pattern, content in _CONTENTS.items() if pattern.fullmatch(name)), None)
