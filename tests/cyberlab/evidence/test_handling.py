"""Evidence that has been viewed, renamed, packed and committed, as people do, with the real programs."""

import gzip
import io
import os
import re
import shutil
import stat
import struct
import subprocess
import tarfile
import warnings
import zipfile
import zlib

import pytest

from cyberlab.evidence import comparison
from cyberlab.evidence.files import BUFFER, Files
from cyberlab.system import checksums
from tests.cyberlab.evidence.tampering import LEDGER, append
from tests.support import ROOT, lacking

APPLE_DOUBLE = (
    struct.pack(">II16sH", 0x00051607, 0x00020000, b"Mac OS X".ljust(16), 2)
    + struct.pack(">6I", 9, 50, 100, 2, 150, 0)
    + bytes(34)
    + b"ATTR\0\0\0\0com.apple.quarantine\0q/0081;65a1b2c3;Safari;".ljust(66, b"\0")
)
ZONE = b"[ZoneTransfer]\r\nZoneId=3\r\nReferrerUrl=C:\\Users\\A B\\Downloads\\lab-evidence.zip\r\n\0"
PAGE = b"<html><h1>PASSED</h1></html>"


def put(folder, name, data):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data)


def shell(folder, script):
    if not shutil.which(program := script.split()[0]):
        lacking(f"{program} is not on PATH")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "HOME": str(folder)}
    subprocess.run(["sh", "-ec", script], cwd=folder, env=env, check=True, capture_output=True, timeout=60)


def problems(out):
    """What the first `integrity` line and those under it say."""
    first, *rest = out.partition("  integrity  NOT INTACT: ")[2].splitlines()
    return [line.strip() for line in rest[: int(first.split()[0])]] if first.endswith(" problems") else [first]


CLUTTER = {
    ".DS_Store": b"\0\0\0\1Bud1" + bytes(6000),
    "logs/Thumbs.db": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "._report.html": APPLE_DOUBLE,
    "._logs": APPLE_DOUBLE,
    "__MACOSX/logs/._executor.log": APPLE_DOUBLE,
    "report.html:Zone.Identifier": ZONE,
    "trace.json\uf03aZone.Identifier": ZONE,
    "junit.xml:Zone.Identifier": b"",
    "desktop.ini": "[ViewState]\r\nFolderType=Generic\r\n".encode("utf-16"),
}


@pytest.mark.parametrize("name", CLUTTER)
def test_clutter_is_ignored_with_a_note(evidence, name):
    for folder in (evidence.bundle, evidence.folder):
        put(folder, name, CLUTTER[name])
    for path, files in ((evidence.bundle, "1 file"), (evidence.folder, "2 files")):
        code, out = evidence.verify(path, *evidence.with_keys)
        assert (code, f"ignored    {files} that macOS" in out, name in out) == (0, True, True), out


DISGUISES = {
    "a page under AppleDouble's name": ("._report.html", PAGE),
    "a page behind AppleDouble's header": ("._report.html", APPLE_DOUBLE + PAGE),
    "a long text behind that header": ("logs/._executor.log", APPLE_DOUBLE + b"all is well\n" * 2000),
    "a page in __MACOSX": ("__MACOSX/report.html", PAGE),
    "a manifest in __MACOSX": ("__MACOSX/{bundle}/manifest.json", b"{}"),
    "a page as a download's mark": ("report.html:Zone.Identifier", PAGE),
    "a page after a download's mark": ("report.html:Zone.Identifier", ZONE + PAGE),
    "other names for Explorer": ("desktop.ini", "[LocalizedFileNames]\r\na=report.html".encode("utf-16")),
}


@pytest.mark.parametrize(("name", "data"), DISGUISES.values(), ids=DISGUISES)
@pytest.mark.parametrize("place", ["bundle", "folder"])
def test_clutter_carries_nothing_else(evidence, name, data, place):
    put(getattr(evidence, place), name := name.format(bundle=evidence.bundle.name), data)
    code, out = evidence.verify(evidence.folder, *evidence.with_keys)
    assert code == 1, out
    assert problems(out) == [
        f"{name} was added: it is named like a file of macOS or Windows, but is something else"
    ]


def test_a_folder_or_a_link_is_no_clutter(evidence):
    put(evidence.bundle, "Thumbs.db/report.html", PAGE)
    (evidence.bundle / ".DS_Store").symlink_to("report.html")
    assert problems(evidence.verify(evidence.bundle, *evidence.with_keys)[1]) == [
        ".DS_Store is a link or a special file, and evidence holds only plain files",
        "Thumbs.db/report.html was added: it is not in SHA256SUMS",
    ]


def test_a_file_beside_the_bundles_is_said_to_be_unsigned(evidence):
    put(evidence.folder, "report.html", PAGE)
    code, out = evidence.verify(evidence.folder, *evidence.with_keys)
    assert (code, "1 file that nothing signs, not evidence: report.html" in out) == (0, True), out


def test_every_problem_is_listed(evidence):
    bundle = evidence.bundle
    put(bundle, ".DS_Store", CLUTTER[".DS_Store"])
    put(bundle, "a-note.txt", b"read this first")
    append(bundle / "report.html", " ")
    (bundle / LEDGER).write_bytes((bundle / LEDGER).read_bytes().replace(b"lab-harness", b"someone", 1))
    (bundle / "logs/executor.log").unlink()
    (bundle / "junit.xml").rename(bundle / "results.xml")
    (bundle / "trace.json").write_bytes((bundle / "trace.json").read_bytes().replace(b"\n", b"\r\n"))

    code, out = evidence.verify(bundle, *evidence.with_keys)

    assert code == 1
    assert [re.split("; |: it was", problem)[0] for problem in problems(out)] == [
        f"{LEDGER} does not match its checksum",
        "report.html does not match its checksum",
        "junit.xml was renamed or moved to results.xml",
        "logs/executor.log is missing",
        "a-note.txt was added: it is not in SHA256SUMS",
        "only the line ends of trace.json were changed, to CRLF, as git's autocrlf does",
        f"{LEDGER}: record 2 does not match its MAC",
    ]


def test_an_index_names_every_missing_bundle(evidence):
    for bundle in (evidence.bundle, evidence.other):
        shutil.rmtree(bundle)
    assert problems(evidence.verify(evidence.folder, *evidence.with_keys)[1]) == [
        f"the bundle {bundle.name} is missing" for bundle in (evidence.bundle, evidence.other)
    ]


@pytest.mark.parametrize(
    "name", ["for the auditor", "{} (1)", "old/{}", f"LAB-{'0' * 8}{'-0000' * 4}{'0' * 8}"]
)
def test_a_renamed_bundle(evidence, name):
    own, name = evidence.bundle.name, name.format(evidence.bundle.name)
    os.renames(evidence.bundle, evidence.folder / name)
    code, out = evidence.verify(evidence.folder, *evidence.with_keys)
    assert code == 1
    assert problems(out) == [f"the bundle {own} was renamed or moved to {name}; put it back under its own name"]
    assert "NOT INDEXED" not in out


def test_a_copy_of_a_bundle_is_checked_too(evidence):
    copy = shutil.copytree(evidence.bundle, evidence.folder / f"{evidence.bundle.name} copy")
    code, out = evidence.verify(evidence.folder, *evidence.with_keys)
    assert (code, "(3 bundles, 1 index)" in out) == (0, True), out
    put(copy, "report.html", PAGE)
    assert problems(evidence.verify(evidence.folder, *evidence.with_keys)[1]) == [
        "report.html does not match its checksum"
    ]


def through_git(folder, files, add="add ."):
    """Commit the folder, and return a clone of it as Git for Windows makes one."""
    for name, text in files.items():
        put(folder, name, text.encode())
    commit = "git -c user.name=a -c user.email=a@example.test commit -qm evidence"
    shell(folder, f"git init -q; git {add}; {commit}; git clone -q -c core.autocrlf=true . ../clone")
    return folder.parent / "clone"


BINARY = {".gitattributes": "* -text\n"}
IN_GIT = {
    "autocrlf": ({}, "add .", "only the line ends of "),
    "an ignored *.log": (BINARY | {".gitignore": "*.log\n"}, "add .", "every log is missing, as when a .gitig"),
    "both remedies": (BINARY | {".gitignore": "*.log\n"}, "add --force .", None),
}


@pytest.mark.parametrize(("files", "add", "cause"), IN_GIT.values(), ids=IN_GIT)
def test_evidence_in_git(evidence, files, add, cause):
    code, out = evidence.verify(through_git(evidence.folder, files, add), *evidence.with_keys)
    assert code == (1 if cause else 0), out
    if cause:
        assert [problem[: len(cause)] for problem in problems(out)] == [cause]


def test_changed_line_ends_hide_no_edit_and_no_renaming(evidence, tmp_path):
    released = shutil.copytree(ROOT / "tests/fixtures/v1/exploration/artifacts", tmp_path / "released")
    (violation,) = released.glob("violations/*")
    (report,) = released.glob("LAB-*/report.html")
    append(report, "more\n")
    append(violation, "# more\n")
    report.parent.rename(released / "renamed")
    code, out = evidence.verify(through_git(released, {}), "--keys", ROOT / "tests/fixtures/v1/keys")
    assert (code, problems(out)[0]) == (1, "report.html does not match its checksum")
    assert f"violations/{violation.name} was changed after signing" in out
    assert f"{report.parent.name} was renamed or moved to renamed" in out
    assert out.count("only the line ends of") == 2, out


LINE_ENDS = {
    "to CRLF": (b"a\nb\n", b"a\r\nb\r\n", "CRLF"),
    "to LF": (b"a\r\nb\r\n", b"a\nb\n", "LF"),
    "across two reads": (b"a" * (BUFFER - 1) + b"\nb\r", b"a" * (BUFFER - 1) + b"\r\nb\r", "CRLF"),
    "and a letter": (b"a\nb\n", b"a\r\nc\r\n", None),
    "a line more": (b"a\n", b"a\n\n", None),
}


@pytest.mark.parametrize(("before", "now", "ends"), LINE_ENDS.values(), ids=LINE_ENDS)
def test_line_ends_are_blamed_only_if_nothing_else_differs(before, now, ends):
    found = comparison.compare(Files({"a": True}, lambda _: io.BytesIO(now)), {"a": checksums.of_bytes(before)})
    assert (found.converted, found.changed) == (({ends: ["a"]}, []) if ends else ({}, ["a"]))


WHOLE, ALONE = "2 bundles, 1 index", "1 bundle, without its index"
PACKINGS = {
    "tar.gz": ("tar -czf packed artifacts", WHOLE),
    "tar.gz of its contents": ("tar -czf packed -C artifacts .", WHOLE),
    "tar.gz of a bundle's path": ("tar -czf packed artifacts/{bundle}", ALONE),
    "tar of a bundle's contents": ("tar --format=pax -cf packed -C artifacts/{bundle} .", ALONE),
    "tar with hard links": (
        "ln -f artifacts/{other}/playbook/play.yaml artifacts/{bundle}/playbook; tar -cf packed artifacts",
        WHOLE,
    ),
    "zip": ("python3 -m zipfile -c packed artifacts", WHOLE),
    "zip written to a pipe": (
        "python3 -m zipfile -c /dev/stdout artifacts | cat > packed",
        WHOLE,
    ),
    "zip from Finder": ("python3 -m zipfile -c packed artifacts/{bundle} __MACOSX", ALONE),
}


@pytest.mark.parametrize(("script", "scope"), PACKINGS.values(), ids=PACKINGS)
def test_an_archive_verifies_and_an_edit_in_it_shows(evidence, tmp_path, script, scope):
    script = script.format(bundle=evidence.bundle.name, other=evidence.other.name)
    put(tmp_path, f"__MACOSX/{evidence.bundle.name}/._report.html", APPLE_DOUBLE)
    shell(tmp_path, script)
    code, out = evidence.verify(tmp_path / "packed", *evidence.with_keys)
    assert (code, out.splitlines()[-1]) == (0, f"intact and authenticated ({scope})"), out
    append(evidence.bundle / "junit.xml", " ")
    shell(tmp_path, script)
    code, out = evidence.verify(tmp_path / "packed", *evidence.with_keys)
    assert (code, problems(out)) == (1, ["junit.xml does not match its checksum"])


def as_zip(folder, more, separator="/"):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive, warnings.catch_warnings(action="ignore"):
        for path in filter(os.path.isfile, folder.rglob("*")):
            archive.write(path, separator.join(path.relative_to(folder).parts), zipfile.ZIP_DEFLATED)
        for name, data in more:
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (stat.S_IFLNK if data is None else stat.S_IFREG) << 16
            archive.writestr(entry, data or b"", zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def as_tar(folder, more):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.add(folder, ".")
        for name, data in more:
            entry = tarfile.TarInfo(name)
            entry.type, entry.size = tarfile.SYMTYPE if data is None else tarfile.REGTYPE, len(data or b"")
            archive.addfile(entry, io.BytesIO(data or b""))
    return packed.getvalue()


def as_tar_gz(folder, more):
    return gzip.compress(as_tar(folder, more), 6)


def verify_bytes(evidence, packed):
    put(evidence.folder.parent, "packed", packed)
    return evidence.verify(evidence.folder.parent / "packed", *evidence.with_keys)


def test_a_zip_from_windows_powershell(evidence):
    assert verify_bytes(evidence, as_zip(evidence.folder, [], "\\"))[0] == 0


MEMBERS = {
    "a name twice": ("manifest.json", b"{}", "the archive holds manifest.json twice"),
    "a name twice, in disguise": ("./logs\\executor.log", b"", "the archive holds logs/executor.log twice"),
    "a path upwards": ("../x", b"", "the archive names ../x, which is not a plain path"),
    "an absolute path": ("/x", b"", "the archive names /x"),
    "a Windows path upwards": ("..\\x", b"", "the archive names ..\\x"),
    "a link": ("logs/link", None, "logs/link is a link"),
    "a link in place of a folder": ("logs", None, "holds logs as a file or link, and as a folder too"),
    "a bomb": ("x", 48 << 20, "unpacks to over the limit of 200 times its size"),
}


@pytest.mark.parametrize(("name", "data", "message"), MEMBERS.values(), ids=MEMBERS)
@pytest.mark.parametrize("pack", [as_zip, as_tar_gz])
def test_a_bad_member_is_refused(evidence, pack, name, data, message):
    data = bytes(data) if isinstance(data, int) else data
    code, out = verify_bytes(evidence, pack(evidence.bundle, [(name, data)]))
    assert (code, message in out) == (1, True), out


def with_bzip2(folder):
    with zipfile.ZipFile(packed := io.BytesIO(as_zip(folder, [])), "a") as archive:
        archive.writestr("x", "", zipfile.ZIP_BZIP2)
    return packed.getvalue()


DAMAGE = {
    "a zip cut short": (lambda f: as_zip(f, [])[:3000], "the archive is damaged or cut short"),
    "a tar.gz cut short": (lambda f: as_tar_gz(f, [])[:-4], "the archive is damaged or cut short"),
    "a tar cut short": (lambda f: as_tar(f, [])[:20_001], "the archive is damaged or cut short"),
    "a second tar after the first": (lambda f: as_tar(f, []) * 2, "more follows its last readable member"),
    "a huge header": (lambda f: as_tar(f, [("x" * 20_000, b"")]), "a header in the archive is over the limit"),
    "packing that cannot be bounded": (with_bzip2, "not packed with deflate"),
}


@pytest.mark.parametrize(("pack", "message"), DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_archive_is_refused(evidence, pack, message):
    code, out = verify_bytes(evidence, pack(evidence.bundle))
    assert (code, message in out) == (1, True), out


def zip_with_a_unicode_path(folder, *, only_locally=False):
    field = b"\1" + struct.pack("<I", zlib.crc32(b".DS_Store")) + b"report.html"
    with zipfile.ZipFile(packed := io.BytesIO(as_zip(folder, [])), "a") as archive:
        entry = zipfile.ZipInfo(".DS_Store")
        entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
        archive.writestr(entry, PAGE)
        entry.extra *= not only_locally
    return packed.getvalue()


def zip_with_an_unlisted_member(folder):
    with zipfile.ZipFile(packed := io.BytesIO(as_zip(folder, [])), "a") as archive:
        archive.writestr("summary.html", PAGE)
        archive.filelist.pop()
    return packed.getvalue()


def header(name, data=b"", kind=tarfile.REGTYPE, prefix=""):
    """Return a member with a GNU header, which has no place for the prefix of a path."""
    entry = tarfile.TarInfo(name)
    entry.type, entry.size, entry.linkname = kind, len(data), "./report.html" * (kind == tarfile.LNKTYPE)
    block = bytearray(entry.tobuf(tarfile.GNU_FORMAT))
    block[345 : 345 + len(prefix)], block[148:156] = prefix.encode(), b" " * 8
    block[148:155] = b"%06o\0" % sum(block)
    return bytes(block) + data + bytes(-len(data) % 512)


def tar_with(*members):
    def pack(folder):
        with tarfile.open(fileobj=io.BytesIO(whole := as_tar(folder, []))) as archive:
            archive.getmembers()
            return whole[: archive.offset] + b"".join(members) + bytes(1024)

    return pack


LONG_NAME = header("././@LongLink", b".DS_Store\0", tarfile.GNUTYPE_LONGNAME)
AS_CLUTTER, AS_REPORT = (
    header("pax", path, tarfile.XHDTYPE) for path in (b"18 path=.DS_Store\n", b"20 path=report.html\n")
)
AMBIGUOUS = {
    "a Unicode path": zip_with_a_unicode_path,
    "a Unicode path in the local header": lambda f: zip_with_a_unicode_path(f, only_locally=True),
    "another local name": lambda f: as_zip(f, [("a/Thumbs.db", PAGE)]).replace(
        b"a/Thumbs.db", b"report.html", 1
    ),
    "a member that the directory omits": zip_with_an_unlisted_member,
    "a long name and a pax name": tar_with(LONG_NAME, AS_REPORT, header("x", PAGE)),
    "two pax names": tar_with(AS_CLUTTER, AS_REPORT, header("x", PAGE)),
    "a global pax name": tar_with(
        header("g", b"18 path=.DS_Store\n", tarfile.XGLTYPE), header("report.html", PAGE)
    ),
    "a prefix that tar ignores": tar_with(header("report.html", PAGE, prefix="x")),
    "a hard link with data": tar_with(header("Thumbs.db", header(".DS_Store", PAGE), tarfile.LNKTYPE)),
}


@pytest.mark.parametrize("pack", AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_archive_that_programs_unpack_differently_is_refused(evidence, pack):
    code, out = verify_bytes(evidence, pack(evidence.bundle))
    assert (code, "programs would unpack it differently" in out) == (1, True), out


@pytest.mark.parametrize("spelling", [str.lower, "{}.".format])
def test_a_member_that_lands_in_a_bundle_on_macos_or_windows_is_refused(evidence, spelling):
    name = f"{spelling(evidence.bundle.name)}/report.html"
    code, out = verify_bytes(evidence, as_zip(evidence.folder, [(name, PAGE)]))
    assert (code, "which are one name on macOS or Windows" in out) == (1, True), out
