"""Sets a snapshot as a page: its text as text, and its controls marked.

The report's `page.js` reads the same lines in the browser.
"""

import html
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.decisions import Candidate
from stillframe._core.evidence.decisions.chosen_element import find_element_span
from stillframe._core.evidence.seal.holes import OPEN_BRACKET
from stillframe.tui import styles
from stillframe.tui.styled_document import StyledDocument
from stillframe.tui.styles import StyledText

MAX_READABLE_SIZE = 300_000
"""In characters. A larger page would take too long to set, and is shown as it was recorded."""

# As the tools write them: `- link "Tea" [ref=e3]`, `[14] link 'Tea'`, `a3: link "Tea"`.
_TREE_LINE = re.compile(
    r"""\s*(?:-[ ]'?)?(?:(?:\[[\w-]+\]|uid=\S+|\w*\d:)[ ])?(?P<role>/?[A-Za-z]+)
        (?:[ ](?:"(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>.*?)'(?=$|[, ]\s*\w+(?:=|,|$))))?
        (?P<states>(?:[ ]\[[^\]]*\])*'?|,?(?=[ ])(?:\[[^\]]*\]|.)*?)(?::(?:[ ](?P<value>.*))?)?""",
    re.VERBOSE,
)
_MAX_TREE_LINE_LENGTH = 2000
_ROLES_BY_LOOK = {
    "heading": "heading rootwebarea",
    "link": "link",
    "button": "button tab menuitem",
    "field": "textbox searchbox combobox spinbutton slider listbox",
    "choice": "checkbox radio switch option",
    "image": "img image",
    "row": "row",
    "cell": "cell gridcell columnheader rowheader",
    "text": """text statictext paragraph generic listitem list rowgroup table caption label
        labeltext form main navigation banner contentinfo complementary region article section group
        dialog alert status search strong emphasis code time term definition figure separator none
        document iframe tablist tabpanel menu blockquote log grid tree treeitem toolbar menubar
        radiogroup tooltip note superscript subscript""",
    "repeat": "inlinetextbox linebreak listmarker /url /placeholder",
}
_LOOKS = {role: look for look, roles in _ROLES_BY_LOOK.items() for role in roles.split()}
_CONTROLS = ("link", "button", "field", "choice")
_MENU_ITEMS = ("link", "button")
_MAX_MENU_ITEM_LENGTH = 16
"""Items this short share a line. A menu would otherwise fill the pane."""
_STYLES = {"heading": styles.STRONG, "image": styles.FAINT} | dict.fromkeys(_CONTROLS, styles.LABEL)
_IS_CHECKED = re.compile(r"(?:checked|selected)(?!=['\"]?[fF])")
_STATED_VALUE = re.compile(r"\bvalue=(['\"])(.*?)\1")
_UNSEEN_MARKUP = re.compile(
    r"(?is)<(script|style|head|template)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)"
)
_INLINE_TAG = re.compile(r"(?i)</?(?:b|i|u|em|strong|span|code|small|sup|sub)\b[^<>]*>")
_TAG = re.compile(r"<[!/a-zA-Z][^<>]*>")


class _Node(NamedTuple):
    look: str
    name: str
    offset: int = -1
    """Where its line starts in the text of a tree."""
    value: str = ""
    is_checked: bool = False

    def __str__(self) -> str:
        words = f"{self.name} {self.value}".strip()
        match self.look:
            case "link":
                return f"→{words}"
            case "button":
                return f"[ {words} ]"
            case "field":
                return f"{self.name} [{self.value:_<10}]".lstrip()
            case "choice":
                return f"[{'x' if self.is_checked else ' '}] {words}"
            case "image":
                return f"(image: {words})"
        return words


def choose_fullest(snapshots: Sequence[Snapshot]) -> Snapshot:
    """An agent looks at a page in several ways. This is its fullest look at the last page."""
    url = snapshots[-1].url
    looks = (it for it in reversed(snapshots) if it.url in (url, None))
    return max(looks, key=lambda it: (not _is_markup(it.text), len(it.elements), len(it.text)))


@lru_cache(4)  # The next step's page is set while the user reads this one.
def set_page(
    text: str,
    elements: tuple[Element, ...] = (),
    choice: Candidate | None = None,
    first_lines: tuple[StyledText, ...] = (),
    *,
    has_holes: bool = False,
) -> StyledDocument:
    document = StyledDocument(has_holes=has_holes)
    for line in first_lines:
        document.add_line(*line)
    nodes = _read_tree(text)
    span = find_element_span(choice, text) if choice and nodes else None
    nodes = nodes or _read_text(text, elements)
    chosen = _find_node(nodes, choice, span) if choice else None
    if choice and text and not chosen:
        document.add("Chosen, but not found below: ", styles.FAINT)
        document.add_line(str(choice), styles.CHOSEN)
    for style, pieces in groupby(_list_pieces(nodes, chosen), key=itemgetter(1)):
        if style == styles.CHOSEN:
            document.chosen_offset = document.size
            document.open_at(document.size)
        document.add("".join(piece for piece, _ in pieces), style)
    return document


def _list_pieces(nodes: Sequence[_Node], chosen: _Node | None) -> Iterator[StyledText]:
    look_before, was_short = None, False
    for node in nodes:
        look, text = node.look, str(node)
        style = _STYLES.get(look, "")
        is_short = look == "cell" or (look in _MENU_ITEMS and len(text) <= _MAX_MENU_ITEM_LENGTH)
        if look_before:
            yield "   " if is_short and was_short and look == look_before else "\n", style
        yield text, styles.CHOSEN if node is chosen else style
        look_before, was_short = (None if look == "row" else look), is_short


def _find_node(
    nodes: Sequence[_Node], choice: Candidate, span: tuple[int, int] | None
) -> _Node | None:
    if span and (before := [node for node in nodes if node.offset <= span[0]]):
        is_named = choice.element.name[:20].lower() in str(before[-1]).lower()
        if is_named or before[-1].look in _CONTROLS:
            return before[-1]
    look, name = _LOOKS.get(choice.element.role.lower()), choice.element.name
    namesakes = [node for node in nodes if name and (node.look, node.name) == (look, name)]
    return namesakes[choice.nth] if choice.nth < len(namesakes) else None


def _read_tree(text: str) -> Sequence[_Node]:
    """Empty unless most of the lines are those of an accessibility tree."""
    nodes: list[_Node] = []
    balance = 0
    for line in re.finditer(r"(?m)^.*\S", text):
        node = _parse_tree_line(line[0], line.start())
        balance += 1 if node else -1
        if not node or (OPEN_BRACKET in line[0] and _loses_hole(node, line[0])):
            node = _Node("text", line[0].strip(), line.start())
        _append(nodes, node)
    return nodes if balance > 0 else ()


def _loses_hole(node: _Node, line: str) -> bool:
    return node.look == "repeat" or str(node).count(OPEN_BRACKET) < line.count(OPEN_BRACKET)


def _append(nodes: list[_Node], node: _Node) -> None:
    """A tree says most things twice: as a label or a cell and its control, a link and its text."""
    words = node.name or node.value
    if node.look == "row":
        nodes.append(node._replace(name=""))  # Its name is the text of all its cells.
    elif node.look != "repeat" and (words or node.look in _CONTROLS[1:]):
        last = nodes[-1] if nodes else None
        if not (last and words and words in (last.name, last.value)):
            nodes.append(node)
        elif node.look != "text":
            nodes[len(nodes) - (last.look in ("text", "cell") and node.look in _CONTROLS) :] = [
                node
            ]


def _parse_tree_line(line: str, offset: int) -> _Node | None:
    found = _TREE_LINE.fullmatch(line) if len(line) < _MAX_TREE_LINE_LENGTH else None
    look = found and _LOOKS.get(found["role"].lower())
    if not (found and look):
        return None
    name = found["double"].replace('\\"', '"') if found["double"] else found["single"]
    states = found["states"]
    # Prose can begin with the name of a role too, as in "Search the shop".
    if name is None and found["double"] is None and re.match(r",? [^\[]", states):
        return None
    if not states:
        return _Node(look, name or "", offset, found["value"] or "")
    stated = _STATED_VALUE.search(states)
    value = found["value"] or (stated[2] if stated else "")
    return _Node(look, name or "", offset, value, bool(_IS_CHECKED.search(states)))


def _read_text(text: str, elements: Sequence[Element]) -> list[_Node]:
    """For a page that is plain text, HTML or JSON. A line that names a control is marked as it."""
    looks = {it.name: _LOOKS.get(it.role.lower(), "text") for it in elements if it.name}
    is_data = text.lstrip().startswith("{") and looks
    lines = (it.name for it in elements if it.name) if is_data else _list_lines(text)
    nodes = [_Node(looks.get(line, "text"), line) for line in lines]
    named = {node.name for node in nodes}
    return nodes + [
        _Node(looks[it], it) for it in looks if it not in named and looks[it] in _CONTROLS
    ]


def _list_lines(text: str) -> Iterator[str]:
    if _is_markup(text):
        text = _INLINE_TAG.sub("", _UNSEEN_MARKUP.sub("", text))
        return filter(None, (" ".join(html.unescape(it).split()) for it in _TAG.split(text)))
    return filter(None, map(str.rstrip, text.split("\n")))


def _is_markup(text: str) -> bool:
    return bool(re.match(r"(?i)\s*<(?:!doctype|html|head|body|div|main)\b", text))
