"""Finds the routes for a request's path."""

from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from cyberguard.web.routes import Route


class Router:
    def __init__(self, routes: Iterable[Route]) -> None:
        self._by_path: dict[str, dict[str, Route]] = {}
        for route in routes:
            self._by_path.setdefault(route.path, {})[route.method] = route
        self._patterns = {path: path.split("/") for path in self._by_path if "{" in path}

    def find(self, path: str) -> tuple[Mapping[str, Route], dict[str, str]]:
        """The routes by method, and the segments that stand for each `{name}`. A literal path comes first."""
        if path in self._by_path and path not in self._patterns:
            return self._by_path[path], {}
        segments = path.split("/")
        for declared, pattern in self._patterns.items():
            if len(pattern) == len(segments):
                pairs = list(zip(pattern, segments, strict=True))
                if all(wanted == given or wanted.startswith("{") for wanted, given in pairs):
                    named = {wanted[1:-1]: unquote(given) for wanted, given in pairs if wanted.startswith("{")}
                    return self._by_path[declared], named
        return {}, {}
