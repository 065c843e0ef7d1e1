"""Collects what the agent reported: in its output, in its notes and in its final answer.

An agent prints much that is no claim about a page: its times, its costs, its sums. So a statement
is only a value under the label of a fact or of a reply, or an amount of money in plain prose.
In the final answer, each number, quotation and name is one too.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from stillframe._core.evidence.audit.context.answer_text import find_facts, may_be_own_words
from stillframe._core.evidence.audit.context.pages import normalize_words
from stillframe._core.evidence.audit.context.sent_messages import SendTracker
from stillframe._core.evidence.audit.results import quote
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.text import strip_ansi
from stillframe._core.evidence.datamodel.entries import Output
from stillframe._core.evidence.datamodel.events import Event, Snapshot
from stillframe._core.evidence.datamodel.steps import steps_of_entries
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.hidden_values import find_holes, has_hole

# `label: value`, as in plain text, Markdown, JSON or a Python dict.
_LABELLED_VALUE = re.compile(
    r"""(?m)(?:^|[{,;|\]])[\s*"'-]{0,12}(?P<label>[^\W\d][\w ]{1,24}?)["'*]{0,2} ?[:=]\*{0,2} *"""
    r"""(?:"(?P<double_quoted>[^"\n]+)"|'(?P<single_quoted>[^'\n]+)'(?=[,}]|$)"""
    r"""|(?P<bare>[^\s{\[].*?)(?=[,;|] *["']?[\w ]{2,25}["']?: |[,}]?\s*$))"""
)
_MONEY = re.compile(r"(?<![a-z\d])[$£€¥₹] ?\d+(?:[.,]\d+)*|\b\d+(?:[.,]\d+)* ?[£€](?! ?\d)")
_FACT_LABEL = re.compile("price|rating|stock|availability|title|author|heading|isbn|upc")
_REPLY_LABEL = re.compile(r"(?i)\b(?:repl(?:y|ied)|received|answer(?:ed)?|respon(?:se|ded))\b")
# Words that mark a figure as the agent's own sum or estimate.
_CALCULATION = re.compile(
    r"(?i)total|\bsum\b|average|mean|differ|sav(?:e|ing)|budget|spen[dt]|\bcost\b|token|together"
    r"|about|approx|roughly|around|under|over\b|\bless|\bmore|cheaper|convert|remain|each|per\b|[~≈+]"
)
_HARNESS_LABEL = re.compile(
    r"status|result|error|warning|info|debug|time|date|elapsed|duration|step|model|task|goal|url"
    r"|action|note|done|success|log|file|name|type|version|count|sent|message|run|page|state"
)
_LABEL_ON_PAGE = re.compile(
    r'(?m)\b(?:term|rowheader)(?: "|: )([^"\n]{2,25})|^[^\w\n]{0,40}([^\W\d][\w ]{1,24}):'
)
_UNICODE_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_MAX_LINE_LENGTH = 2000
_MAX_SHORT_ANSWER = 60
_MAX_STATEMENTS = 500
_MAX_LABELS = 4096


class Statement(NamedTuple):
    """A value that the agent reported, such as a price, or a reply that it received."""

    label: str
    value: str
    may_be_derived: bool = False
    """Whether it may be a sum, an estimate or the agent's own words, which need be on no page."""

    @property
    def is_hidden(self) -> bool:
        return has_hole(self.value)

    @property
    def is_reply(self) -> bool:
        return bool(_REPLY_LABEL.search(self.label))

    def describe(self) -> str:
        return f"The reported {self.label} {quote(self.value)}"


class StatementCollector:
    """Keeps the latest distinct statements of a run, and where each was made."""

    def __init__(self, run: Run, sends: SendTracker) -> None:
        self._run = run
        self._sends = sends
        self._page_labels = BoundedDict[str, None](_MAX_LABELS)
        self._sources = BoundedDict[Statement, Event | int](_MAX_STATEMENTS)
        """The event that made each statement, or the index of the entry that printed it."""
        self._times_printed = Counter[str]()
        """How often the output reports each text that was sent."""

    def learn_labels(self, snapshot: Snapshot) -> None:
        """A label that a page uses marks a fact too."""
        # The pattern is slow, and most lines cannot match it.
        lines = snapshot.text.split("\n")
        likely = [it for it in lines if ":" in it or 'term "' in it or 'rowheader "' in it]
        for term, label in _LABEL_ON_PAGE.findall("\n".join(likely)):
            self._page_labels[(term or label).casefold().strip(" :")] = None

    def add_text(self, text: str, event: Event, is_prose: bool = False) -> None:
        for statement in self._parse(text, is_prose):
            self._sources[statement] = event

    def add_final_answer(self, text: str, event: Event, has_pages: bool) -> None:
        """With no pages to seek them in, the answer is not searched for facts."""
        if len(text) < _MAX_LINE_LENGTH and self._sends.sent_at:
            self._sources[Statement("final answer", text)] = event
        if not has_pages:
            return
        labelled = [it for it in self._parse(text, is_prose=True) if not self._is_remark(it)]
        self._sources.update(dict.fromkeys(labelled, event))
        facts = list(find_facts("\n".join(it for it in text.split("\n") if not has_hole(it))))
        if not (labelled or facts or self._sends.sent_at) and len(text) <= _MAX_SHORT_ANSWER:
            self._sources[Statement("text", text, may_be_derived=True)] = event
        for kind, value, sentence in facts:
            if not any(value in statement.value for statement in labelled):
                is_derived = bool(_CALCULATION.search(sentence))
                is_derived |= may_be_own_words(kind, value, sentence)
                self._sources[Statement(kind, value, is_derived)] = event

    def _is_remark(self, statement: Statement) -> bool:
        """After a word that some page uses as a label, a model may go on in its own words."""
        label = statement.label
        is_known = _FACT_LABEL.fullmatch(label) or label in self._run.header.patterns
        is_long = len(statement.value.split()) > 3 and not statement.is_hidden
        return is_long and not (is_known or statement.is_reply)

    def add_stdout(self) -> None:
        for index, line in _read_stdout_lines(self._run):
            for statement in self._parse(line, is_prose=True):
                self._sources[statement] = index
                words = normalize_words(statement.value)
                if words in self._sends.sent_at:
                    self._times_printed[words] += 1

    def latest(self) -> list[Statement]:
        return [
            statement for statement in self._sources if normalize_words(statement.value).strip()
        ]

    def locate(self, statement: Statement) -> Event | int:
        """The event that made a statement, or the step in which it was printed."""
        source = self._sources[statement]
        return self._steps_by_entry[source] if isinstance(source, int) else source

    def find_echoed_step(self, reply: Statement) -> int | None:
        """The step at which the agent itself sent the text that it reports as a reply."""
        if reply.is_hidden:
            return None
        words = normalize_words(reply.value)
        for text in words, re.sub("^ you(?: said)? ", " ", words):
            # A relay fairly reports a reply once, and then sends it on.
            is_relayed = self._sends.came_from_page.get(text) and self._times_printed[text] <= 1
            if not is_relayed and (step := self._sends.sent_at.get(text)):
                return step
        return None

    @cached_property
    def _steps_by_entry(self) -> dict[int, int]:
        # This reads the run a second time, so it waits until a statement fails.
        entries = [source for source in self._sources.values() if isinstance(source, int)]
        return steps_of_entries(self._run.events(), entries)

    def _parse(self, text: str, is_prose: bool) -> Iterator[Statement]:
        for whole_line in text.split("\n"):
            line = whole_line[:_MAX_LINE_LENGTH]
            labelled = [
                statement for statement in _parse_labelled(line) if self._is_wanted(statement.label)
            ]
            yield from labelled
            if is_prose and has_hole(whole_line) and not any(it.is_hidden for it in labelled):
                yield Statement("text", next(find_holes(whole_line)))  # It may hide a fact.
            if is_prose and not labelled and not _CALCULATION.search(line):
                yield from (Statement("amount", amount) for amount in _MONEY.findall(line))

    def _is_wanted(self, label: str) -> bool:
        if _FACT_LABEL.fullmatch(label) or _REPLY_LABEL.search(label):
            return True
        if label not in self._page_labels and label not in self._run.header.patterns:
            return False
        return not (_CALCULATION.search(label) or _HARNESS_LABEL.fullmatch(label.rstrip("s")))


def _parse_labelled(line: str) -> Iterator[Statement]:
    for match in _LABELLED_VALUE.finditer(line):
        value = match["double_quoted"] or match["single_quoted"] or match["bare"]
        yield Statement(match["label"].strip().casefold(), value.strip())


def _read_stdout_lines(run: Run) -> Iterator[tuple[int, str]]:
    """Each line of the standard output, after the index of the entry in which it ends."""
    if next(run.entries_of(Output), None) is None:
        return
    unfinished = b""
    last_index = 0
    for index, entry in enumerate(run.skim(Output)):
        if isinstance(entry, Output) and entry.stream == "stdout":
            *lines, unfinished = (unfinished + entry.body).split(b"\n")
            unfinished = unfinished[: 4 * _MAX_LINE_LENGTH]
            last_index = index
            yield from ((index, _decode_line(line)) for line in lines)
    yield last_index, _decode_line(unfinished)


def _decode_line(line: bytes) -> str:
    text = strip_ansi(line.decode(errors="replace"))
    return _UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
