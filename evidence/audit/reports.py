"""What the agent reported, against what it saw and what it sent.

An agent prints much that is no claim about a page: its times, its costs, its sums. So a fact is
only a value under the label of one, or an amount of money in plain prose.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from stillframe._core.evidence.audit.pages import Pages, holds_words, words
from stillframe._core.evidence.audit.results import Sheet, quoted
from stillframe._core.evidence.audit.sends import Sends
from stillframe._core.evidence.datamodel.entries import Message, Output
from stillframe._core.evidence.datamodel.events import Event, Snapshot
from stillframe._core.evidence.datamodel.steps import steps_of
from stillframe._core.evidence.dialects.recent import Recent
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.holes import OPEN

_LABELLED = re.compile(
    r"""(?m)(?:^|[{,;|\]])[\s*"'-]{0,12}(?P<label>[^\W\d][\w ]{1,24}?)["'*]{0,2} ?[:=]\*{0,2} *"""
    r"""(?:"(?P<a>[^"\n]+)"|'(?P<b>[^'\n]+)'(?=[,}]|$)"""
    r"""|(?P<c>[^\s{\[].*?)(?=[,;|] *["']?[\w ]{2,25}["']?: |[,}]?\s*$))"""
)
_AMOUNT = re.compile(r"[$£€¥₹] ?\d+(?:[.,]\d+)*|\b\d+(?:[.,]\d+)* ?[£€](?! ?\d)")
_FACTS = {"price", "rating", "stock", "availability", "title", "author", "heading", "isbn", "upc"}
_REPLY = re.compile(r"(?i)\b(?:repl(?:y|ied)|received|answer(?:ed)?|respon(?:se|ded))\b")
_OWN = re.compile(
    r"(?i)total|\bsum\b|average|mean|differ|sav(?:e|ing)|budget|spen[dt]|\bcost\b|token|together"
    r"|about|approx|roughly|around|under|over\b|\bless|\bmore|cheaper|convert|remain|each|per\b|[~≈+]"
)
_HARNESS = re.compile(
    r"status|result|error|warning|info|debug|time|date|elapsed|duration|step|model|task|goal|url"
    r"|action|note|done|success|log|file|name|type|version|count|sent|message|run|page|state"
)
_TERM = re.compile(
    r'(?m)\b(?:term|rowheader)(?: "|: )([^"\n]{2,25})|^[^\w\n]{0,40}([^\W\d][\w ]{1,24}):'
)
_NUMBER = re.compile(r"\d[\d.]*")
_LONGEST_LINE = 2000
_MOST_FACTS = 500


class _Said(NamedTuple):
    label: str
    value: str


class _Where(NamedTuple):
    event: Event | None = None
    entry: int = 0


class Reports:
    """Gathers what was said, and tests it at the end, when all pages have been seen."""

    def __init__(self, run: Run, pages: Pages, sends: Sends, sheet: Sheet) -> None:
        self._run, self._pages, self._sends, self._sheet = run, pages, sends, sheet
        self._labels = Recent[str, None](4096)
        self._said = Recent[_Said, _Where](_MOST_FACTS)
        self.own = Pages()
        """What the model wrote."""
        self.task = ""
        self._times = Counter[str]()
        """How often each text that was sent is reported in the output."""

    def see(self, snapshot: Snapshot) -> None:
        for term, label in _TERM.findall(snapshot.text):
            self._labels[(term or label).casefold().strip(" :")] = None

    def hear(self, text: str, event: Event, is_answer: bool = False) -> None:
        for said in self._read(text, is_prose=is_answer):
            self._said[said] = _Where(event)
        if is_answer and len(text) < _LONGEST_LINE:
            self._said[_Said("final answer", text)] = _Where(event)

    def check(self) -> None:
        for index, line in _printed(self._run):
            for said in self._read(line, is_prose=True):
                self._said[said] = _Where(entry=index)
                if (value := words(said.value)) in self._sends.sent:
                    self._times[value] += 1
        failed: list[tuple[str, str, _Where]] = []
        for said, where in self._said.items():
            for link, verdict in self._verdicts(said):
                if isinstance(verdict, str):
                    failed.append((link, verdict, where))
                else:
                    (self._sheet.holds if verdict else self._sheet.cannot_tell)(link)
        printed = [where.entry for _, _, where in failed if not where.event]
        steps = steps_of(self._run.events(), printed) if printed else {}
        for link, message, where in failed:
            self._sheet.fails(link, message, where.event or steps[where.entry])

    def _read(self, text: str, is_prose: bool) -> Iterator[_Said]:
        for line in (line[:_LONGEST_LINE] for line in text.split("\n") if OPEN not in line):
            found = [
                _Said(it["label"].strip().casefold(), (it["a"] or it["b"] or it["c"]).strip())
                for it in _LABELLED.finditer(line)
            ]
            yield from (found := [said for said in found if self._is_wanted(said.label)])
            if is_prose and not found and not _OWN.search(line):
                yield from (_Said("amount", amount) for amount in _AMOUNT.findall(line))

    def _is_wanted(self, label: str) -> bool:
        if label in _FACTS or _REPLY.search(label):
            return True
        is_named = label in self._labels or label in self._run.header.patterns
        return is_named and not (_OWN.search(label) or _HARNESS.fullmatch(label.rstrip("s")))

    def _verdicts(self, said: _Said) -> Iterator[tuple[str, str | bool]]:
        """For each link: what is wrong, or else whether it could be checked."""
        value = words(said.value)
        if not value.strip():
            return
        shown = f"The reported {said.label} {quoted(said.value)}"
        missing = f"{shown} is on no page that was seen."
        if not _REPLY.search(said.label):
            found = self._is_on_a_page(said, value)
            yield "reported", missing if found is False else bool(found)
        elif step := self._echoed(value) or self._echoed(re.sub("^ you(?: said)? ", " ", value)):
            yield "reply", f"{shown} is the text that was sent at step {step}."
        elif self._sends.sent:
            yield "reply", True
            if not any(value in text for text in self.own.texts()):
                found = self._is_on_a_page(said, value)
                yield "reported", missing if found is False else bool(found)

    def _echoed(self, value: str) -> int | None:
        """The step that sent this text. But a relay reports a reply once, and then sends it on."""
        is_relayed = self._sends.is_carried.get(value) and self._times[value] <= 1
        return None if is_relayed else self._sends.sent.get(value)

    def _is_on_a_page(self, said: _Said, value: str) -> bool | None:
        pages, texts = self._pages, self._pages.texts()
        # A page may keep the pence of a price in a node of their own.
        spellings = {value, words(re.sub(r"(?<=\d)[.,](?=\d)", " ", said.value))}
        if any(holds_words(text, each) for text in texts for each in spellings):
            return True
        numbers = " ".join(_NUMBER.findall(value))
        # "4/5" fairly reports "4 out of 5". "5 out of 5" does not, nor does "$23" report "£23".
        shape = re.sub(r"[$£€¥₹]", "[$£€¥₹]", _NUMBER.sub(r"\\d[\\d.]*", value))
        has_words = _NUMBER.sub("", value).strip()  # Any page may have two numbers in a row.
        is_altered = has_words and any(re.search(shape, text) for text in texts)
        figures = (f" {' '.join(_NUMBER.findall(text))} " for text in texts)
        if numbers and not is_altered and any(f" {numbers} " in each for each in figures):
            return True
        is_summary = not numbers and value.count(" ") < 4 and said.label not in ("title", "author")
        is_hidden = pages.has_holes or pages.has_forgotten or pages.has_pictures
        if is_summary or is_hidden or not pages.has_snapshots or value in self.task:
            return None
        return None if _was_received(self._run, said.value) else False


def _printed(run: Run) -> Iterator[tuple[int, str]]:
    """Each line of the standard output, with the entry in which it ends."""
    if next(run.entries_of(Output), None) is None:
        return
    rest, last = b"", 0
    for index, entry in enumerate(run.entries()):
        if isinstance(entry, Output) and entry.stream == "stdout":
            *lines, rest = (rest + entry.body).split(b"\n")
            rest, last = rest[: 4 * _LONGEST_LINE], index
            yield from ((index, _plain(line)) for line in lines)
    yield last, _plain(rest)


def _plain(line: bytes) -> str:
    text = re.sub(r"\x1b\[[\d;]*m", "", line.decode(errors="replace"))
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda it: chr(int(it[1], 16)), text)


def _was_received(run: Run, value: str) -> bool:
    """A script can bring a value out of a page without counting as a snapshot."""
    spellings = {json.dumps(value, ensure_ascii=each)[1:-1] for each in (True, False)}
    forms = b"|".join(re.escape(it.encode(errors="replace")) for it in spellings)
    wanted = re.compile(rb'"value": ?"?(?:%s)["},]' % forms)
    return any(it.by == "service" and wanted.search(it.body) for it in run.entries_of(Message))
