"""Keeps a run's secrets out of everything that it prints or stores."""

from collections.abc import Mapping


class Masker:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self.secrets = dict(secrets)

    def mask(self, data: bytes) -> bytes:
        for name, value in sorted(self.secrets.items(), key=lambda secret: -len(secret[1])):
            data = data.replace(value.encode(), f"[secret:{name}]".encode())
        return data

    def text(self, text: str) -> str:
        return self.mask(text.encode(errors="backslashreplace")).decode()

    def found_in(self, data: bytes) -> str | None:
        """The name of a secret that the data holds, if it holds one."""
        return next((name for name, value in self.secrets.items() if value.encode() in data), None)
