"""What signing and later verification need, kept apart from every bundle and readable by its owner alone.

signing-key.pem    the Ed25519 key, made on first use
signing-key.pub    its public half, to hand to whoever verifies
signers/*.pub      every key that has signed from this folder, and any other that its owner trusts
runs/LAB-*.json    the HMAC keys of each bundle's chains
"""

import fcntl
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from cyberlab.evidence import documents, dsse
from cyberlab.evidence.refusals import Malformed, UnknownFormat
from cyberlab.model.errors import BadUsage, CouldNotRun
from cyberlab.system import linux

FORMAT_VERSION = 1
VARIABLE = "CYBERLAB_SIGNING_KEY"


class _RunKeys(msgspec.Struct):
    format_version: int
    keys: dict[str, str]


def default_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "cyberguard-lab", "keys")


class Keys:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.private_path = folder / "signing-key.pem"
        self.public_path = folder / "signing-key.pub"

    def signing_key(self) -> Ed25519PrivateKey:
        """Return the variable's key, which is never stored or inherited, or else the folder's."""
        if not (given := os.environ.pop(VARIABLE, "").strip()):
            return self.own_key()
        linux.hide_memory()
        key = _private_key(VARIABLE, os.fsencode(given))
        with self._changing():
            self._trust(key.public_key())
        return key

    def own_key(self) -> Ed25519PrivateKey:
        with self._changing():
            if not self.private_path.exists():
                fresh = Ed25519PrivateKey.generate().private_bytes(
                    serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
                )
                replace(self.private_path, fresh, 0o600, durably=True)
            key = _private_key(str(self.private_path), self.private_path.read_bytes())
            self._trust(key.public_key(), self.public_path)
        return key

    def trusted(self) -> list[Ed25519PublicKey]:
        return list(map(public_key, [*self.folder.glob("*.pub"), *self.folder.glob("signers/*.pub")]))

    def keep(self, bundle: str, chain_keys: Mapping[str, str]) -> None:
        with self._changing():
            replace(self._run_path(bundle), documents.pretty(_RunKeys(FORMAT_VERSION, dict(chain_keys))), 0o600)

    def of(self, bundle: str) -> dict[str, str] | None:
        """The keys of a bundle's chains, or `None` if it was not made with this folder."""
        path = self._run_path(bundle)
        try:
            documents.check_version(str(path), data := path.read_bytes(), FORMAT_VERSION)
            return documents.decode(str(path), data, _RunKeys).keys
        except FileNotFoundError:
            return None
        except (OSError, Malformed, UnknownFormat) as error:
            raise CouldNotRun(f"the keys folder is unusable: {error}") from None

    def _run_path(self, bundle: str) -> Path:
        return self.folder / "runs" / f"{bundle}.json"

    def _trust(self, key: Ed25519PublicKey, *copies: Path) -> None:
        pem = key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
        for path in (self.folder / "signers" / f"{dsse.key_id(key)}.pub", *copies):
            if not path.exists() or path.read_bytes() != pem:
                replace(path, pem, 0o600)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Lock the folder, so that two first uses end up with one key."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(self.folder.iterdir()):  # in a folder that holds other things, it would hide those too
                replace(self.folder / ".gitignore", b"*\n", 0o600)
            for name in ("signers", "runs"):
                (self.folder / name).mkdir(mode=0o700, exist_ok=True)
            with open(self.folder / ".lock", "ab", opener=partial(os.open, mode=0o600)) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise CouldNotRun(
                f"cannot keep keys in {self.folder}: {error.strerror}; choose another with --keys"
            ) from None


def public_key(path: Path) -> Ed25519PublicKey:
    try:
        pem = path.read_bytes().decode("utf-8-sig", errors="replace")
    except OSError as error:
        raise BadUsage(f"cannot read {path}: {error.strerror}") from None
    with suppress(ValueError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_public_key(pem.encode()), Ed25519PublicKey):
            return key
    if "PRIVATE KEY" in pem:
        raise BadUsage(f"{path} is a private key; give its public half, signing-key.pub")
    raise BadUsage(f"{path} is not an Ed25519 public key as PEM in UTF-8, such as `cyberlab keygen` writes")


def replace(path: Path, data: bytes, mode: int, *, durably: bool = False) -> None:
    """A reader sees the old file or the new one, whole."""
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(data)
            if durably:
                file.flush()
                os.fsync(file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _private_key(origin: str, pem: bytes) -> Ed25519PrivateKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_private_key(pem, password=None), Ed25519PrivateKey):
            return key
    raise BadUsage(f"{origin} must hold an unencrypted Ed25519 key as PEM, such as `cyberlab keygen` writes")
