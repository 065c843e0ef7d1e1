"""Cuts recorded text into the phrases that a person would see, each with its label if it has one.

Pages reach a run as HTML, as accessibility trees, as JSON, or as a library's mixture of those.
"""

import html
import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote, unquote_plus

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import strip_ansi
from stillframe._core.evidence.seal.holes import HOLE, PICTURE, unescape_brackets

HIDDEN = "▒"
"""It stands for a hole."""

_TAG = re.compile(r"""<(/?[A-Za-z][\w:-]*|!doctype)((?:"[^"<]*"|[^<>])*+)>""", re.IGNORECASE)
_STYLE = re.compile(r"<style\b[^<>]*>[^<]*</style>", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"""(?<![\w:-])([\w:-]+)=(?:"([^"]*)"|'([^']*)'|(.*?)(?= [\w:-]+=| ?/?$))"""
)
LAYOUT_ATTRIBUTE = re.compile(
    r"class|style|id|type|role|name|for|rel|lang|charset|method|autocomplete|target|d|viewBox|points"
    r"|xmlns.*|integrity|pattern|format|expected_format|compound_components"
    r"|aria-(?!label$|description|valuetext).*"
)
_ROLES = (
    "text|StaticText|InlineTextBox|LabelText|RootWebArea|generic|paragraph|listitem|list|cell|row"
    "|gridcell|rowheader|columnheader|rowgroup|table|term|definition|code|strong|emphasis|heading"
    "|link|button|textbox|searchbox|combobox|spinbutton|checkbox|radio|option|img|image|status"
    "|form"
    "|alert|group|region|article|main|banner|contentinfo|navigation|blockquote|caption|iframe|/\\w+"
)
_TREE_LINE = re.compile(
    rf"(?:- )?'?(?:uid=\S+ )?(?:{_ROLES})(?: (?P<quote>[\"'])(?P<name>.*?)(?P=quote))?"
    r"(?: \[[^\]]*\])*'?(?:(?::|,? value=) ?(?P<value>.*))?"
)
_ELEMENT_NUMBER = re.compile(r"^(?:\|\w+(?:\(\w+\))?\|)?\*?\[[a-z]?[\d-]+\] ?")
_LITERAL = re.compile(
    r"""(?:["']?([\w-]{2,40})["']? ?[:=] ?)?(["'])((?:(?!\2)[^\\]|\\.){,300})\2"""
)
_URL = re.compile(r"(?:[a-z]{2,8}://|127\.0\.0\.1:|(?<![^\s\"'(])/(?=\w))[^\s\"'<>()\\]+")
_LOOPBACK = re.compile(r"^(?:\w+://)?(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?")
_LABELLED = re.compile(r"([^\W\d_][^:\uff1a=.!{};\"]{0,48}?)\s*(?::\s|\uff1a|\s=\s)\s*(\S.*)")
_CODE = re.compile(r"[{}]|=>|\);|\w\.\w+\(|===|&&|\",\"")
_LOG_LINE = re.compile(r"[\d\W]*(?:INFO|DEBUG|WARNING|ERROR)\b|// ")
_PRODUCT_VERSION = re.compile(r"(?<![\w-])[\w-]+/\d+(?:\.\d+)+")
_MAX_LABEL_LENGTH = 48
_MAX_DEPTH = 4
_MAX_LINE_LENGTH = 2000
_LONG_LINE_PIECE = re.compile(rf".{{1,{_MAX_LINE_LENGTH}}}(?:[ ,;]|$)|.{{{_MAX_LINE_LENGTH}}}")


class Phrase(NamedTuple):
    text: str
    label: str = ""
    """The key, attribute or words with which it is written."""
    above: str = ""
    """The short phrase before it, which in a table or a form is its label."""
    is_code: bool = False
    """True for a line of a script or of a log."""


class PhraseReader:
    """It reads each line once, since prompts and snapshots repeat one another."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def read(self, text: str, label: str) -> Iterator[Phrase]:
        if len(text) > 2 and not text.startswith("data:") and self._is_new(text, label):
            yield from self._read_text(
                strip_ansi(unescape_brackets(HOLE.sub(HIDDEN, PICTURE.sub(HIDDEN, text)))), label, 0
            )

    def _is_new(self, *texts: str) -> bool:
        size = len(self._seen)
        self._seen.add(hash(texts))
        return len(self._seen) > size

    def _read_text(self, text: str, label: str, depth: int) -> Iterator[Phrase]:
        if text.startswith(("{", "[")) and depth < _MAX_DEPTH:
            parsed = jsontext.try_loads(text)
            if isinstance(parsed, dict | list):
                yield from self._read_json(parsed, label, depth + 1)
                return
        if "<" in text:
            for tag in _TAG.finditer(text):
                if "=" in tag[2] and self._is_new(tag[2]):
                    yield from self._read_attributes(tag[2], depth)
            text = _TAG.sub("\n", _STYLE.sub("", text))
        lines = [it for line in re.split(r"[\n\t]| \| ", text) for it in _cut_if_long(line)]
        above = ""
        for line in filter(None, (_ELEMENT_NUMBER.sub("", it.strip()) for it in lines)):
            name, line = _strip_role(html.unescape(line) if "&" in line else line)
            if line and self._is_new(line, name or label, above):
                own_label = name or (label if len(lines) == 1 else "")
                yield from self._read_line(Phrase(line, own_label, above), depth)
            if name and self._is_new(name):
                yield Phrase(name)
            if line:
                above = line if len(line) <= _MAX_LABEL_LENGTH and not name else ""

    def _read_json(self, value: Any, label: str, depth: int) -> Iterator[Phrase]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from self._read_json(item, key, depth)
        elif isinstance(value, list):
            for item in value:
                yield from self._read_json(item, label, depth)
        elif type(value) in (str, int, float):
            yield from self._read_text(str(value), label, depth)

    def _read_attributes(self, source: str, depth: int) -> Iterator[Phrase]:
        attributes = {found[0]: "".join(found[1:]) for found in _ATTRIBUTE.findall(source)}
        names = (attributes.get(key) for key in ("aria-label", "name", "id", "autocomplete"))
        field = next(filter(None, names), "")
        for key, value in attributes.items():
            if not LAYOUT_ATTRIBUTE.fullmatch(key) and depth < _MAX_DEPTH:
                label = field or key if key in ("value", "content") else key
                yield from self._read_text(html.unescape(value), label, depth + 1)

    def _read_line(self, phrase: Phrase, depth: int) -> Iterator[Phrase]:
        line = phrase.text
        if line.startswith(("{", "[")) and depth < _MAX_DEPTH and jsontext.try_loads(line):
            yield from self._read_text(line, phrase.label, depth)
            return
        for url in _URL.findall(line):
            yield from _read_url(url.rstrip(".,"))
        line = _PRODUCT_VERSION.sub("", _URL.sub(HIDDEN, line))
        if line.endswith((";", "{")) or len(_CODE.findall(line)) > 1:
            for key, _, value in _LITERAL.findall(line):
                yield Phrase(value, key)
            yield phrase._replace(text=line, is_code=True)
        elif _LOG_LINE.match(line):
            yield phrase._replace(text=line, is_code=True)
        elif pair := _LABELLED.fullmatch(line):
            yield Phrase(pair[2], pair[1])
            yield Phrase(pair[1])
        else:
            yield phrase._replace(text=line)


def _cut_if_long(line: str) -> list[str]:
    """A line is searched once for each value in it, which would take long in a minified page."""
    return _LONG_LINE_PIECE.findall(line) if len(line) > _MAX_LINE_LENGTH else [line]


def _strip_role(line: str) -> tuple[str, str]:
    """The name and the text of a line of an accessibility tree. Any other line has no name."""
    match = _TREE_LINE.fullmatch(line)
    if not match:
        return "", line.removeprefix("- ")
    name, value = ((match[it] or "").strip("\"'").replace('\\"', '"') for it in ("name", "value"))
    return (name, value) if value else ("", name)


def _read_url(url: str) -> Iterator[Phrase]:
    if url.startswith(("chrome", "devtools")) or "/devtools/" in url:
        return
    path, *parameters = re.split("[?&#]", _LOOPBACK.sub("", url))
    scheme, found, rest = path.partition("://")
    for segment in filter(None, (rest if found else scheme).split("/")):
        yield Phrase(unquote(segment), "URL")
    for parameter in parameters:
        key, found, value = parameter.partition("=")
        yield Phrase(unquote_plus(value), key) if found else Phrase(unquote(key), "URL")
