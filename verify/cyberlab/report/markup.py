"""Self-contained pages that neither run nor fetch anything. Text is escaped unless this module made it."""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path

from cyberlab.model.verdict import Verdict
from cyberlab.report.wording import visible

SIGNS = {"passed": "✓", "failed": "✕", "inconclusive": "?"}


class Html(str):
    __slots__ = ()


Content = str | None | Iterable["Content"]


def tag(selector: str, *content: Content, **attributes: str) -> Html:
    """`selector` is the element and its classes, as in `p.note`. An underscore in an attribute is a hyphen."""
    element, _, classes = selector.partition(".")
    attributes |= {"class": classes.replace(".", " ")} if classes else {}
    written = "".join(f' {name.replace("_", "-")}="{_render(value)}"' for name, value in attributes.items())
    return Html(f"<{element}{written}>{_render(content)}</{element}>")


def sign(result: str) -> Html:
    return tag(f"span.sign.{result}", SIGNS.get(result, "·"), role="img", aria_label=result)


def prose(sentence: str) -> Content:
    """One of the report's own sentences, with `code` in it."""
    return [tag("code", part) if place % 2 else part for place, part in enumerate(sentence.split("`"))]


def facts(pairs: Mapping[str, Content], kind: str = "facts") -> Html:
    return tag(f"dl.{kind}", (tag("div", tag("dt", name), tag("dd", value)) for name, value in pairs.items()))


def page(
    verdict: Verdict, title: str, lead: Content, sections: Mapping[str, Content], more_style: str = ""
) -> bytes:
    style = Path(__file__).with_name("page.css").read_text("utf-8") + more_style
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    anchors = {heading: heading.lower().replace(" ", "-") for heading in sections if sections[heading]}
    body = tag(
        "body",
        tag(
            "header",
            tag("p.top", tag(f"strong.verdict.{verdict}", f"{SIGNS[verdict]} {verdict}"), "CyberGuard Lab"),
            tag("h1", title),
            lead,
            tag("nav", (tag("a", name, href=f"#{at}") for name, at in anchors.items()), aria_label="Sections"),
        ),
        tag("main", (tag("section", tag("h2", name), sections[name], id=at) for name, at in anchors.items())),
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', f'{verdict.capitalize()}: {title}')}\n<style>{style}</style></head>\n{body}</html>\n"
    ).encode()


def _render(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(visible(content))
    return "".join(map(_render, content or ()))
