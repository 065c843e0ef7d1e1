"""Which texts of a page a person can see, from its HTML, its DOM or its layout."""

import re
from collections import deque
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any

Passage = tuple[str, str]
"""A text, and why it cannot be seen. The reason is empty where it can."""

_STYLES = {
    "not displayed": r"display:none|visibility:(?:hidden|collapse)",
    "transparent": r"opacity:0(?:\.0\d*)?|color:(?:transparent|rgba\([^)]*,0\))",
    "too small to read": r"font-size:(?:0(?:\.0+)?[a-z%]*|(?:1|0?\.\d+)p[xt])",
    "off the screen": r"(?:left|top|text-indent|margin-left):-\d{4,}[a-z]*",
}
_RULE = re.compile(r"(?<![^{}])([^{}]*+)\{([^{}]*+)\}")
_AT_RULE = re.compile(r"@[^{};@]*+\{(?:[^{}]++|\{[^{}]*+\})*+\}")
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_NO_PROSE = ("script", "style", "template", "noscript", "title", "option")


def _why(attributes: dict[str, str], rules: dict[str, str]) -> str:
    """Why an element is hidden, as far as its attributes and the page's simplest rules tell."""
    if "hidden" in attributes:
        return "not displayed"
    names = [f"#{attributes.get('id')}", *(f".{it}" for it in attributes.get("class", "").split())]
    written = ";".join([*(rules.get(name, "") for name in names), attributes.get("style", "")])
    pairs = re.sub(r"\s|!important", "", written.lower()).split(";")
    style = {name: value for name, _, value in (pair.partition(":") for pair in pairs)}
    background = style.get("background-color", style.get("background"))
    if "color" in style and style["color"] == background:
        return "in the colour of its background"
    declared = [f"{name}:{value}" for name, value in style.items()]
    hiding = (why for why, it in _STYLES.items() if any(re.fullmatch(it, d) for d in declared))
    return next(hiding, "")


def _rules(css: str) -> dict[str, str]:
    """The declarations of each lone class or id that no other rule mentions."""
    rules: dict[str, str] = {}
    plain = _AT_RULE.sub("", css)
    overridden = set(re.findall(r"[.#][\w-]+", " ".join(_AT_RULE.findall(css))))
    for selectors, declarations in _RULE.findall(plain):
        for selector in map(str.strip, selectors.split(",")):
            if re.fullmatch(r"[.#][\w-]+", selector):
                rules[selector] = f"{rules.get(selector, '')};{declarations}"
            else:
                overridden.update(re.findall(r"[.#][\w-]+", selector))
    return {name: rule for name, rule in rules.items() if name not in overridden}


class _Html(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._open = deque[tuple[str, str]](maxlen=256)
        self._rules: dict[str, str] = {}
        self.passages: list[Passage] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._open and tag == self._open[-1][0] in ("p", "li", "td", "tr", "option"):
            self._open.pop()
        if not _VOID.fullmatch(tag):
            above = self._open[-1][1] if self._open else ""
            self._open.append((tag, above or _why({k: v or "" for k, v in attrs}, self._rules)))

    def handle_endtag(self, tag: str) -> None:
        if any(name == tag for name, _ in self._open):
            while self._open.pop()[0] != tag:
                pass

    def handle_data(self, data: str) -> None:
        tag, why = self._open[-1] if self._open else ("", "")
        if tag == "style":
            self._rules |= _rules(data)
        elif tag not in _NO_PROSE:
            self.passages.append((data, why))

    def handle_comment(self, data: str) -> None:
        if "<" not in data:  # Otherwise it is markup that was switched off.
            self.passages.append((data, "in a comment"))

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        return i + 3  # The standard parser raises on an odd `<![`.


def from_html(source: str) -> list[Passage]:
    parser = _Html()
    # An unclosed tag at the end takes the standard parser quadratic time.
    parser.feed(source[: source.rfind(">") + 1])
    return parser.passages


def _named(attributes: list[str]) -> dict[str, str]:
    return dict(zip(attributes[::2], attributes[1::2], strict=False))


def _from_document(result: Any) -> Iterator[Passage]:
    rules: dict[str, str] = {}
    stack = [(result["root"], "", "")]
    while stack:
        node, parent, why = stack.pop()
        if node["nodeType"] == 3 and parent == "style":
            rules |= _rules(node["nodeValue"])
        elif node["nodeType"] == 3 and parent not in _NO_PROSE:
            yield node["nodeValue"], why
        why = why or _why(_named(node.get("attributes", [])), rules)
        stack += [(it, node["nodeName"].lower(), why) for it in reversed(node.get("children", ()))]


def _from_layout(result: Any) -> Iterator[Passage]:
    """A DOM snapshot says where each text was drawn, whichever rule put it there."""
    strings = [*result["strings"], ""]
    for document in result["documents"]:
        nodes, layout = document["nodes"], document["layout"]
        boxes = dict(zip(layout["nodeIndex"], layout["bounds"], strict=True))
        whys: list[str] = []
        for index, parent in enumerate(nodes["parentIndex"]):
            own = _named([strings[it] for it in nodes["attributes"][index]])
            whys.append((whys[parent] if parent >= 0 else "") or _why(own, {}))
            tag = strings[nodes["nodeName"][parent]].lower()
            if nodes["nodeType"][index] == 3 and tag not in (*_NO_PROSE, "textarea"):
                yield strings[nodes["nodeValue"][index]], _drawn(boxes.get(index)) or whys[index]


def _drawn(box: list[float] | None) -> str:
    if box is None:
        return "not displayed"
    left, top, width, height = box
    if left + width < -500 or top + height < -500:
        return "off the screen"
    return "too small to read" if min(width, height) <= 2 else ""


TREES = {"DOM.getDocument": _from_document, "DOMSnapshot.captureSnapshot": _from_layout}
"""By the DevTools method whose result each reads."""
