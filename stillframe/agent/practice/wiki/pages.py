"""The encyclopedia's pages, by path."""

from collections.abc import Iterable
from datetime import timedelta

from stillframe.agent.practice.layout import fill, link, page
from stillframe.agent.practice.wiki.phones import PHONES, SERIES, Phone, written

LIST = "List of Lumo phones"
_MENUS = {
    "Navigation": ["Main page", "Contents", "Current events", "About Tidepedia", "Contact us"],
    "Contribute": ["Help", "Learn to edit", "Community portal", "Recent changes", "Upload file"],
    "Tools": ["What links here", "Related changes", "Page information", "Cite this page"],
}
_FOOTER = ["Privacy policy", "Disclaimers", "Code of conduct", "Developers", "Statistics"]
_SEE_ALSO = ["Lumo", "Lumo tablets", "Lumo watches", "Stylus", "Folding screen", "Rugged phone"]
_RELATED = [f"{kind} {number}" for kind in ("Slate", "Band") for number in range(1, 17)]
_JOURNALS = ["Handset Weekly", "The Pocket Review", "Signal and Battery", "Harbour Tech Digest"]
# One source covers a model and the variant that follows it.
_CITED = PHONES[::2]


def path(title: str) -> str:
    return "/wiki/" + _anchor(title)


def _anchor(title: str) -> str:
    return title.replace(" ", "_")


def _link(title: str) -> str:
    return f'<a href="{path(title)}" title="{title}">{title}</a>'


def _list(links: Iterable[str]) -> str:
    return "<ul>" + "\n".join(f"<li>{item}</li>" for item in links) + "</ul>"


def _section(heading: str, content: str) -> str:
    return f'<div class="heading"><h2 id="{_anchor(heading)}">{heading}</h2></div>\n{content}\n'


def _page(title: str, content: str) -> str:
    menus = "".join(
        f'<nav class="portal" aria-label="{name}"><h3>{name}</h3>{_list(map(_link, titles))}</nav>'
        for name, titles in _MENUS.items()
    )
    footer = _list(map(_link, _FOOTER))
    body = fill("wiki/article.html", title=title, content=content, menus=menus, footer=footer)
    return page(f"{title} - Tidepedia", body, "wiki/wiki.css")


def _row(phone: Phone) -> str:
    name = _link(phone.name)
    if phone in _CITED:
        n = _CITED.index(phone) + 1
        name += (
            f'<sup id="cite_ref-{n}" class="reference">{link(f"#cite_note-{n}", f"[{n}]")}</sup>'
        )
    cells = (name, phone.released.year, phone.display, _link(phone.chip), _link(phone.system))
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _table(series: str) -> str:
    columns = ("Model", "Year", "Display", "Chip", "System")
    head = "".join(f'<th scope="col">{column}</th>' for column in columns)
    rows = "\n".join(_row(phone) for phone in PHONES if phone.series == series)
    return (
        f'<div class="hatnote" role="note">Main article: {_link(series)}</div>'
        f'<table class="wikitable"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>'
    )


def _references() -> str:
    items = "\n".join(
        f'<li id="cite_note-{n}"><span class="backlink">{link(f"#cite_ref-{n}", "^")}</span> '
        f'<cite class="citation">"Lumo {phone.name} reviewed". '
        f"<i>{_link(_JOURNALS[n % len(_JOURNALS)])}</i>, {phone.released.year}.</cite></li>"
        for n, phone in enumerate(_CITED, 1)
    )
    return f'<ol class="references">{items}</ol>'


def _listing() -> str:
    sections = {series: _table(series) for series in SERIES}
    sections["Chips"] = _list(map(_link, sorted({phone.chip for phone in PHONES})))
    sections["Systems"] = _list(map(_link, dict.fromkeys(phone.system for phone in PHONES)))
    sections["Tablets and watches"] = _list(map(_link, _RELATED))
    sections["See also"] = _list(map(_link, _SEE_ALSO))
    sections["References"] = _references()
    contents = _list(link(f"#{_anchor(heading)}", heading) for heading in sections)
    return (
        f"<p>This is a list of the phones made by {_link('Lumo')}, by series.</p>"
        f'<nav class="toc" aria-label="Contents"><h2>Contents</h2>{contents}</nav>'
        + "".join(_section(heading, content) for heading, content in sections.items())
    )


def _article(phone: Phone) -> str:
    rows = {
        "Maker": _link("Lumo"),
        "Series": _link(phone.series),
        "Announced": written(phone.released - timedelta(days=23)),
        "Released": written(phone.released),
        "Discontinued": written(phone.released + timedelta(days=745)),
        "Display": phone.display,
        "Chip": _link(phone.chip),
        "System": _link(phone.system),
    }
    infobox = "\n".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in rows.items())
    return (
        f'<table class="infobox"><caption>Lumo {phone.name}</caption>{infobox}</table>'
        f"<p>The <b>Lumo {phone.name}</b> is a phone in the {phone.series}. It has a "
        f"{phone.display} display and a {phone.chip} chip, and came with {phone.system}.</p>"
        + _section("See also", _list([_link(LIST)]))
    )


def all_pages() -> dict[str, str]:
    stubs = {*SERIES, *_FOOTER, *_SEE_ALSO, *_RELATED, *_JOURNALS}.union(
        *_MENUS.values(), *((phone.chip, phone.system) for phone in PHONES)
    )
    contents = {
        **dict.fromkeys(stubs, f"<p>This page is a stub. See the {_link(LIST)}.</p>"),
        **{phone.name: _article(phone) for phone in PHONES},
        LIST: _listing(),
    }
    return {path(title): _page(title, content) for title, content in contents.items()}
