"""`/console`: a static page that reads the gateway's API. It holds no data, so it needs no token itself."""

from pathlib import Path

from cyberguard.web.routes import Call, Reply, Route

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def routes() -> list[Route]:
    replies = {
        f"/console/{file.name}": Reply(
            file.read_bytes(), headers=_HEADERS | {"Content-Type": f"{kind}; charset=utf-8"}
        )
        for file in Path(__file__).with_name("static").iterdir()
        if (kind := _TYPES.get(file.suffix))
    }
    replies["/console"] = replies["/console/"] = replies.pop("/console/index.html")
    return [_constant(path, reply) for path, reply in replies.items()]


def _constant(path: str, reply: Reply) -> Route:
    async def serve(_: Call) -> Reply:
        return reply

    return Route("GET", path, serve, ())
