"""Real evidence, and the means of someone who would change it."""

import base64
import json
import shutil
from pathlib import Path

from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from cyberguard import chain
from cyberlab.cli import main
from cyberlab.evidence import attestation, dsse
from cyberlab.evidence.keys import Keys
from cyberlab.system import checksums

ATTESTATION = attestation.NAME
LEDGER = "action-history.json"
EXPORT = "run-export.json"


class Evidence:
    """A copy of one invocation's two bundles, with its index and its keys."""

    def __init__(self, original, folder):
        self.folder = Path(shutil.copytree(original / "artifacts", folder / "artifacts"))
        self.keys = Keys(original / "keys")
        self.bundle, self.other = sorted(self.folder.glob("LAB-*"))
        (self.index,) = self.folder.glob("index-*")
        self.with_keys = ("--keys", self.keys.folder)
        self.with_public_key = ("--public-key", self.keys.public_path)

    def verify(self, path, *options, state=None):
        env = {"XDG_STATE_HOME": str(state or self.folder.parent / "no-state")}
        ran = CliRunner().invoke(main, ["verify", *map(str, (path, *options))], env=env, catch_exceptions=False)
        return ran.exit_code, ran.output

    def resum(self):
        files = checksums.of_folder(self.bundle)
        files.pop(ATTESTATION, None)
        (self.bundle / checksums.NAME).write_bytes(checksums.listing(files))
        return files

    def resign(self, key=None):
        """A thorough forger: checksums, statement and signature all agree."""
        files = self.resum()

        def cover(statement):
            (subject,) = statement["subject"]
            subject["digest"]["sha256"] = checksums.of_file(self.bundle / checksums.NAME)
            subject["annotations"]["files"] = files

        rewrite_envelope(self.bundle / ATTESTATION, cover, key or Ed25519PrivateKey.generate())

    def edit_json(self, name, change):
        document = json.loads((self.bundle / name).read_bytes())
        change(document)
        (self.bundle / name).write_text(json.dumps(document))

    def edit_export(self, change):
        """Its digest is recomputed, as anyone can."""

        def with_digest(export):
            del export["export_sha256"]
            change(export)
            export["export_sha256"] = chain.digest(export)

        self.edit_json(EXPORT, with_digest)

    def edit_ledger(self, change, key=None):
        """`change` gets the entries. With a key, every MAC and the seal are made anew."""
        anchor, entries = chain.read_history((self.bundle / LEDGER).read_bytes().splitlines(keepends=True))
        entries = change(list(entries))
        if key:
            keyed, head = chain.Key(key), chain.GENESIS.head
            entries = [(n, head := keyed.link(n, head, body), body) for n, _, body in entries]
            anchor = keyed.anchor(chain.Position(len(entries), head))
        (self.bundle / LEDGER).write_bytes(b"".join(chain.write_history(anchor, entries)))

    @property
    def chain_key(self):
        return self.keys.of(self.bundle.name)["audit_hmac_key"]


def append(path, text):
    path.write_bytes(path.read_bytes() + text.encode())


def rewrite_envelope(path, change, key=None):
    """Without a key, the old signature stays."""
    envelope = json.loads(path.read_bytes())
    payload = json.loads(base64.b64decode(envelope["payload"]))
    change(payload)
    payload = json.dumps(payload).encode()
    if key:
        path.write_bytes(dsse.sign(envelope["payloadType"], payload, key))
    else:
        path.write_text(json.dumps(envelope | {"payload": base64.b64encode(payload).decode()}))
