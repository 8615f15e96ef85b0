"""An audit as one self-contained page, which needs no network and no JavaScript."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from importlib.resources import files

from retether.cli.page.incidents import time
from retether.cli.page.markup import Html, tag
from retether.cli.page.overview import Totals, overview
from retether.cli.page.places import place
from retether.operations.audit import Section

__all__ = ["render"]


def render(sections: Sequence[Section]) -> str:
    totals = Totals.of(sections)
    style, script = _asset("page.css"), _asset("filter.js")
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", "", f"{totals.headline} · retether audit"),
        tag("style", "", style),
    ]
    body = [
        tag("header", "", _masthead(sections), overview(totals)),
        tag("main", "", _filter(), _places(sections)),
        tag("script", "", script),
    ]
    page = tag("html", "", tag("head", "", head), tag("body", "", body), lang="en")
    return f"<!doctype html>\n{page}\n"


def _masthead(sections: Sequence[Section]) -> Html:
    reads = [group.live.at for section in sections for group in section.audit.groups if group.live]
    return tag(
        "p",
        "masthead",
        tag("span", "brand", tag("b", "", "retether"), "audit"),
        tag("code", "", sections[0].place) if len(sections) == 1 else None,
        tag("span", "soft", "Read", time(min(reads))) if reads else None,
    )


def _filter() -> Html:
    """The search box. It needs JavaScript, so it stays hidden until the script shows it."""
    hint = "Filter by name, target, tag or reason"
    box = tag("input", type="search", placeholder=hint, aria_label=hint, spellcheck="false")
    return tag("div", "filter", box, tag("output", "soft"), role="search", hidden=True)


def _places(sections: Sequence[Section]) -> Iterator[Html]:
    if len(sections) == 1:
        yield from place(sections[0], "h2")
        return
    pairs = ((section, Totals.of([section])) for section in sections)
    ranked = sorted(pairs, key=lambda pair: pair[1].worst_first)
    titles = [[tag("code", "", each.place or "default"), totals.badge] for each, totals in ranked]
    links = (tag("a", "", title, href=f"#place-{n}") for n, title in enumerate(titles))
    yield tag("nav", "", links, aria_label="Profiles and Regions")
    for n, (section, _) in enumerate(ranked):
        title = tag("h2", "line", titles[n])
        yield tag("section", "place", title, place(section, "h3"), id=f"place-{n}")


def _asset(name: str) -> Html:
    return Html(files(__name__).joinpath(name).read_text(encoding="utf-8"))


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
