"""Whatever the bytes, `verify` ends with an exit code, and never accepts a changed bundle."""

import base64
import json
import random
import re
import shutil
import time
from functools import partial
from pathlib import Path

import pytest

from cyberguard import chain
from tests.cyberlab.evidence.tampering import ATTESTATION, EXPORT, LEDGER

ODD = [
    None,
    True,
    -1,
    0,
    2**70,
    1e308,
    "",
    "../x",
    "\ud800",
    "\0",
    "a\nb",
    [],
    {},
    [[]],
    {"": None},
    "9" * 5000,
]


def mutate_bytes(rng, data):
    at, span = rng.randrange(len(data)), rng.choice([1, 1, 2, 8, 200])
    patch = rng.choice([b"", rng.randbytes(span), b"\xff" * span, bytes(span), b"[" * 5000, b"9" * 5000])
    return data[:at] + patch + data[at + rng.choice([span, len(patch)]) :]


def mutate_value(rng, value):
    if not (value and isinstance(value, dict | list)) or rng.random() < 0.1:
        return rng.choice(ODD)
    place = rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
    if rng.random() < 0.15:
        del value[place]
    else:
        value[place] = mutate_value(rng, value[place])
    return value


def mutate_document(rng, data):
    """Digests and encodings are mended where they would stop the change from reaching the code behind them."""
    document = json.loads(data)
    if "payload" in document:
        payload = mutate_value(rng, json.loads(base64.b64decode(document["payload"])))
        return json.dumps(
            document | {"payload": base64.b64encode(json.dumps(payload).encode()).decode()}
        ).encode()
    document = mutate_value(rng, document)
    if (
        isinstance(document, dict)
        and document.pop("export_sha256", None)
        and "\\ud800" not in json.dumps(document)
    ):
        document["export_sha256"] = chain.digest(document)
    return json.dumps(document).encode()


def spoil_file(evidence, rng):
    names = ["manifest.json", EXPORT, LEDGER, ATTESTATION, "trace.json", "SHA256SUMS"]
    path = rng.choice([evidence.index, *(evidence.bundle / name for name in names)])
    before = {each: each.read_bytes() for each in (path, evidence.bundle / "SHA256SUMS")}
    structured = path.name not in (LEDGER, "trace.json", "SHA256SUMS") and rng.random() < 0.7
    path.write_bytes(changed := (mutate_document if structured else mutate_bytes)(rng, before[path]))
    if path.name != "SHA256SUMS":
        evidence.resum()
    trust = rng.choice([evidence.with_keys, evidence.with_public_key])
    code, out = evidence.verify(evidence.folder, *trust, *rng.choice([(), ("--latest",)]))
    # What an envelope holds besides its payload and signature is not signed.
    harmless = changed == before[path] or path.name.endswith(".dsse.json")
    assert code in ((0, 1, 3) if harmless else (1,)), out
    for each, data in before.items():
        each.write_bytes(data)


def spoil_zip(evidence, rng, whole):
    directory = whole.index(b"PK\x01\x02") if rng.random() < 0.7 else 0
    (path := evidence.folder.parent / "fuzz.zip").write_bytes(
        whole[:directory] + mutate_bytes(rng, whole[directory:])
    )
    assert evidence.verify(path, *evidence.with_keys)[0] in (0, 1, 2)


def spoil_tar(evidence, rng, whole):
    """A header's checksum is made right again, so that the change reaches the code behind it."""
    at = rng.choice([found.start() - 257 for found in re.finditer(b"ustar\0", whole)])
    header = bytearray(mutate_bytes(rng, whole[at : at + 512])[:512].ljust(512, b"\0"))
    header[156] = rng.choice([header[156], *b"125xgLS"])
    header[148:156] = b" " * 8
    header[148:155] = b"%06o\0" % sum(header)
    (path := evidence.folder.parent / "fuzz.tar").write_bytes(whole[:at] + header + whole[at + 512 :])
    assert evidence.verify(path, *evidence.with_keys)[0] in (0, 1, 2)


def fuzz(evidence, seeds):
    zipped, tarred = (
        Path(shutil.make_archive(evidence.folder.parent / "whole", kind, evidence.folder)).read_bytes()
        for kind in ("zip", "tar")
    )
    spoilers = [partial(spoil_zip, whole=zipped), partial(spoil_tar, whole=tarred), spoil_file, spoil_file]
    for seed in seeds:
        rng = random.Random(seed)
        try:
            spoilers[seed % 4](evidence, rng)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


@pytest.mark.slow
def test_briefly(evidence):
    fuzz(evidence, range(150))


@pytest.mark.soak
def test_for_a_minute(evidence):
    deadline = time.monotonic() + 60
    fuzz(evidence, (seed for seed, _ in enumerate(iter(lambda: time.monotonic() < deadline, False), start=150)))
