"""The encyclopedia's pages, by path."""

from collections.abc import Iterable
from datetime import timedelta

from stillframe.experiments.sites.templates import render, render_link, render_page
from stillframe.experiments.sites.wiki.phones import PHONES, SERIES, Phone, format_date

LIST_TITLE = "List of Lumo phones"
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


def path_for(title: str) -> str:
    return "/wiki/" + _anchor(title)


def _anchor(title: str) -> str:
    return title.replace(" ", "_")


def _wiki_link(title: str) -> str:
    return f'<a href="{path_for(title)}" title="{title}">{title}</a>'


def _render_list(links: Iterable[str]) -> str:
    return "<ul>" + "\n".join(f"<li>{item}</li>" for item in links) + "</ul>"


def _link_list(titles: Iterable[str]) -> str:
    return _render_list(map(_wiki_link, titles))


def _render_section(heading: str, content: str) -> str:
    return f'<div class="heading"><h2 id="{_anchor(heading)}">{heading}</h2></div>\n{content}\n'


def _render_wiki_page(title: str, content: str) -> str:
    menus = "".join(
        f'<nav class="portal" aria-label="{name}"><h3>{name}</h3>{_link_list(titles)}</nav>'
        for name, titles in _MENUS.items()
    )
    footer = _link_list(_FOOTER)
    body = render("wiki/article.html", title=title, content=content, menus=menus, footer=footer)
    return render_page(f"{title} - Tidepedia", body, "wiki/wiki.css")


def _render_row(phone: Phone) -> str:
    name = _wiki_link(phone.name)
    if phone in _CITED:
        number = _CITED.index(phone) + 1
        footnote = render_link(f"#cite_note-{number}", f"[{number}]")
        name += f'<sup id="cite_ref-{number}" class="reference">{footnote}</sup>'
    cells = (
        name,
        phone.released.year,
        phone.display,
        _wiki_link(phone.chip),
        _wiki_link(phone.system),
    )
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def _render_table(series: str) -> str:
    columns = ("Model", "Year", "Display", "Chip", "System")
    head = "".join(f'<th scope="col">{column}</th>' for column in columns)
    rows = "\n".join(_render_row(phone) for phone in PHONES if phone.series == series)
    return (
        f'<div class="hatnote" role="note">Main article: {_wiki_link(series)}</div>'
        f'<table class="wikitable"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>'
    )


def _render_reference(number: int, phone: Phone) -> str:
    backlink = render_link(f"#cite_ref-{number}", "^")
    journal = _wiki_link(_JOURNALS[number % len(_JOURNALS)])
    return (
        f'<li id="cite_note-{number}"><span class="backlink">{backlink}</span> '
        f'<cite class="citation">"Lumo {phone.name} reviewed". '
        f"<i>{journal}</i>, {phone.released.year}.</cite></li>"
    )


def _render_references() -> str:
    items = "\n".join(_render_reference(number, phone) for number, phone in enumerate(_CITED, 1))
    return f'<ol class="references">{items}</ol>'


def _render_phone_list() -> str:
    sections = {series: _render_table(series) for series in SERIES}
    sections["Chips"] = _link_list(sorted({phone.chip for phone in PHONES}))
    sections["Systems"] = _link_list(dict.fromkeys(phone.system for phone in PHONES))
    sections["Tablets and watches"] = _link_list(_RELATED)
    sections["See also"] = _link_list(_SEE_ALSO)
    sections["References"] = _render_references()
    contents = _render_list(render_link(f"#{_anchor(heading)}", heading) for heading in sections)
    return (
        f"<p>This is a list of the phones made by {_wiki_link('Lumo')}, by series.</p>"
        f'<nav class="toc" aria-label="Contents"><h2>Contents</h2>{contents}</nav>'
        + "".join(_render_section(heading, content) for heading, content in sections.items())
    )


def _render_article(phone: Phone) -> str:
    rows = {
        "Maker": _wiki_link("Lumo"),
        "Series": _wiki_link(phone.series),
        "Announced": format_date(phone.released - timedelta(days=23)),
        "Released": format_date(phone.released),
        "Discontinued": format_date(phone.released + timedelta(days=745)),
        "Display": phone.display,
        "Chip": _wiki_link(phone.chip),
        "System": _wiki_link(phone.system),
    }
    infobox = "\n".join(f"<tr><th>{name}</th><td>{value}</td></tr>" for name, value in rows.items())
    return (
        f'<table class="infobox"><caption>Lumo {phone.name}</caption>{infobox}</table>'
        f"<p>The <b>Lumo {phone.name}</b> is a phone in the {phone.series}. It has a "
        f"{phone.display} display and a {phone.chip} chip, and came with {phone.system}.</p>"
        + _render_section("See also", _link_list([LIST_TITLE]))
    )


def render_all_pages() -> dict[str, str]:
    stubs = {*SERIES, *_FOOTER, *_SEE_ALSO, *_RELATED, *_JOURNALS}
    stubs |= {title for titles in _MENUS.values() for title in titles}
    stubs |= {phone.chip for phone in PHONES} | {phone.system for phone in PHONES}
    contents = {
        **dict.fromkeys(stubs, f"<p>This page is a stub. See the {_wiki_link(LIST_TITLE)}.</p>"),
        **{phone.name: _render_article(phone) for phone in PHONES},
        LIST_TITLE: _render_phone_list(),
    }
    return {
        path_for(title): _render_wiki_page(title, content) for title, content in contents.items()
    }
