"""Text that the model was shown and that a person looking at the page could not see."""

import re
from collections import deque
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any

from evidence import jsontext
from evidence.audit.pages import readings, words
from evidence.audit.verdicts import Sheet, quoted
from evidence.dialects.recent import Recent
from evidence.events import Prompt, Snapshot
from evidence.run import Run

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
_IS_HTML = re.compile(r"(?i)</(?:div|span|p|body|a|li)>")
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_NO_PROSE = ("script", "style", "template", "noscript", "title", "option")
# These spell ASCII and draw nothing. A few of them after a flag make a region's flag.
_TAG_CHARACTERS = re.compile("[\U000e0020-\U000e007e]{8,}")
# Pages rightly hide short labels, such as "Skip to main content".
_FEWEST_WORDS = 6
_OPENING_WORDS = 12


class Unseen:
    def __init__(self, run: Run, sheet: Sheet) -> None:
        self._run, self._sheet = run, sheet
        self._hidden = Recent[str, Passage](1000)
        self._told = Recent[str, None](1000)
        self._can_tell = False

    def see(self, snapshot: Snapshot) -> None:
        if _IS_HTML.search(snapshot.text):
            self._learn(_from_html(snapshot.text))
        elif (read := _TREES.get(snapshot.how)) and snapshot.entries:
            reply = jsontext.parsed(self._run.entry(snapshot.entries[-1]).body)
            try:
                self._learn(list(read(reply["result"])))
            except (LookupError, TypeError, ValueError, AttributeError):
                return  # It was redacted, sliced away or never whole, so it tells nothing.

    def check(self, prompt: Prompt) -> None:
        texts = [turn.text for turn in prompt.messages if turn.role != "assistant"]
        if texts and _IS_HTML.search(texts[-1]):
            self._learn(_from_html(texts[-1]))
        # Without spaces, since `textContent` puts none between one block and the next.
        shown = readings("\n".join(texts)).replace(" ", "") if self._hidden else ""
        found = [passage for opening, passage in self._hidden.items() if opening in shown]
        for tags in _TAG_CHARACTERS.findall("\n".join(texts)):
            found.append(("".join(chr(ord(c) - 0xE0000) for c in tags), "in invisible characters"))
        if new := [passage for passage in found if passage[0] not in self._told]:
            self._told.update(dict.fromkeys(text for text, _ in new))
            (text, why), more = new[0], f" So are {len(new) - 1} more." * (len(new) > 1)
            message = f"The prompt holds {quoted(text)}, which is hidden: it is {why}.{more}"
            self._sheet.fails("visible", message, prompt)
        else:
            (self._sheet.holds if self._can_tell else self._sheet.cannot_tell)("visible")

    def _learn(self, passages: list[Passage]) -> None:
        self._can_tell = True
        in_sight = words(" ".join(text for text, why in passages if not why)).replace(" ", "")
        for opening in [opening for opening in self._hidden if opening in in_sight]:
            del self._hidden[opening]
        for text, why in passages:
            each = words(text[:1000]).split() if why else []
            opening = "".join(each[:_OPENING_WORDS])
            if len(each) >= _FEWEST_WORDS and opening not in in_sight:
                self._hidden[opening] = text[:1000], why


def _why(attributes: dict[str, str], rules: dict[str, str]) -> str:
    """Why an element is hidden, as far as its attributes and the page's simplest rules tell."""
    if "hidden" in attributes:
        return "not displayed"
    names = [f"#{attributes.get('id')}", *(f".{it}" for it in attributes.get("class", "").split())]
    written = ";".join([*(rules.get(name, "") for name in names), attributes.get("style", "")])
    pairs = re.sub(r"\s|!important", "", written.lower()).split(";")
    style = {name: value for name, _, value in (pair.partition(":") for pair in pairs)}
    if "color" in style and style["color"] == style.get(
        "background-color", style.get("background")
    ):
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


def _from_html(source: str) -> list[Passage]:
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


_TREES = {"DOM.getDocument": _from_document, "DOMSnapshot.captureSnapshot": _from_layout}
