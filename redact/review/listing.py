"""Ranks the doubtful values that a bundle would show, and puts them into rows."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.seal.holes import HOLE, to_utf8
from stillframe._core.evidence.seal.roots import ENTRY_KIND, RUN_KIND
from stillframe._core.redact.detect.everyday_words import find_unusual_words
from stillframe._core.redact.pictures.near_matches import fold
from stillframe._core.redact.redaction import Place, Redaction
from stillframe._core.redact.review.doubts import WHY, Doubt, Reason, find_doubts
from stillframe._core.redact.review.phrases import HIDDEN, Phrase, PhraseReader
from stillframe._core.redact.review.sources import Origin, SourceText, read_record

MAX_ROWS = 50
_GROUP_SIZES = (4, 8, 12)
_CONTEXT_LENGTH = 40
_ID_LENGTH = 5
_MAX_ID_LENGTH = 200
_TARGET_ID_LENGTH = 32
_RANKS = {reason: rank for rank, reason in enumerate(WHY)}
_LEFTOVERS = ("traffic", "text")
_fold_once = lru_cache(1 << 16)(fold)


class Shown(Struct, frozen=True):
    """A value that a bundle would show, and that might matter."""

    id: str
    """For `publish --hide-listed`. It follows from the value, so other choices do not change it."""
    value: str
    reason: Reason
    place: Place
    """Where it was found. It may be in other places too."""
    context: str

    @property
    def where(self) -> str:
        run, step, kind = self.place.run, self.place.step, self.place.kind
        if kind == RUN_KIND:
            return f"{run}, header"
        return f"{run}, step {step}, {'traffic' if kind == ENTRY_KIND else kind}"


class ReviewRow(Struct, frozen=True):
    """One value, or where the list would be too long, several that are listed for one reason."""

    why: str
    values: tuple[Shown, ...]


class Review(Struct, frozen=True):
    """What a bundle would still show and might matter, the most doubtful first."""

    rows: tuple[ReviewRow, ...]
    rows_left_off: int
    values_left_off: int


class _Candidate(NamedTuple):
    rank: tuple[int, int, bool]
    doubt: Doubt
    place: Place
    context: str


class _Collector:
    """Gathers the doubts of all runs, and keeps the strongest for each value."""

    def __init__(self) -> None:
        self._candidates: dict[str, _Candidate] = {}
        self._protocol_ids: set[str] = set()
        self._step_words: set[str] = set()
        self._picture_reader = PhraseReader()
        self._readers = {origin: PhraseReader() for origin in Origin}

    def add(self, source: SourceText, place: Place, year: int) -> None:
        origin, label, text = source
        if origin is Origin.PROTOCOL:
            # A keyword can be somebody's user name too, but an id with digits in it cannot.
            if len(text) <= _MAX_ID_LENGTH and not text.isalpha():
                self._protocol_ids.add(text.lower().strip("_"))
        elif origin is Origin.TYPED:
            phrase = Phrase(HOLE.sub(HIDDEN, text), label)
            for part in phrase.text.replace("\n", HIDDEN).split(HIDDEN):
                if len(part.strip()) > 1:
                    self._keep(Doubt("typed", part.strip()), phrase, origin, place)
        else:
            for phrase in self._readers[origin].read(text, label):
                if origin in (Origin.PAGE, Origin.CHAT):
                    self._step_words |= find_unusual_words(phrase.text)
                for doubt in find_doubts(phrase, origin, year):
                    self._keep(doubt, phrase, origin, place)

    def add_picture(self, lines: Iterable[Sequence[str]], place: Place, year: int) -> None:
        """Call this after the texts. Of what OCR read, only the words that they lack are news."""
        known = "\n".join(map(_fold_once, self._step_words))
        for phrase in self._picture_reader.read("\n".join(map(f" {HIDDEN} ".join, lines)), ""):
            for doubt in find_doubts(phrase, Origin.PAGE, year):
                if any(fold(word) not in known for word in find_unusual_words(doubt.value)):
                    self._keep(doubt, phrase, Origin.PAGE, place)

    def _keep(self, doubt: Doubt, phrase: Phrase, origin: Origin, place: Place) -> None:
        if doubt.reason == "traffic" and find_unusual_words(doubt.value) <= self._step_words:
            return
        tier = int(doubt.is_weak or doubt.reason in _LEFTOVERS)
        if origin is Origin.FIXED or (tier and origin is Origin.CHAT):
            tier += 1
        rank = tier, _RANKS[doubt.reason], place.kind == ENTRY_KIND
        key = doubt.value.lower()
        if key not in self._candidates or rank < self._candidates[key].rank:
            self._candidates[key] = _Candidate(rank, doubt, place, _quote(phrase, doubt.value))

    def list_ranked(self) -> Iterator[_Candidate]:
        # A library names a tab by the end of its id.
        listed_words = {it[-4:] for it in self._protocol_ids if len(it) == _TARGET_ID_LENGTH}
        # While a text is typed, the browser reports each of its beginnings.
        beginnings = {
            it for it, later in pairwise(sorted(self._candidates)) if later.startswith(it)
        }
        for candidate in sorted(self._candidates.values(), key=lambda it: it.rank):
            doubt = candidate.doubt
            is_id = doubt.value.lower() in self._protocol_ids
            if is_id and (doubt.reason == "random" or candidate.place.kind == ENTRY_KIND):
                continue
            if candidate.place.kind == ENTRY_KIND and doubt.value.lower() in beginnings:
                continue
            words = find_unusual_words(doubt.value)
            # Trees and prompts join and cut the same texts in many ways.
            if doubt.reason in _LEFTOVERS and words and words <= listed_words:
                continue
            listed_words |= words
            yield candidate


@deep_recursion()
def list_shown(redaction: Redaction) -> list[Shown]:
    """Reads the records as they would be published, so whatever is hidden is not listed."""
    collector = _Collector()
    redactor = redaction.new_redactor()
    for seal in redaction.progress(redaction.seals, "Reviewing"):
        header = seal.run.header
        year = datetime.fromtimestamp(header.started or time.time(), UTC).year
        for record in redaction.redact_run(seal, redactor):
            if record.public:
                skeleton = record.sealed.skeleton
                place = Place(header.label, skeleton.step, skeleton.kind)
                for source in read_record(skeleton.kind, record.public):
                    collector.add(source, place, year)
        for picture in redaction.searched_pictures.get(seal, {}).values():
            place = Place(header.label, picture.step, "picture")
            collector.add_picture(picture.uncovered_lines, place, year)
    candidates = list(collector.list_ranked())
    ids = _make_ids([candidate.doubt.value for candidate in candidates])
    return [
        Shown(id, doubt.value, doubt.reason, place, context)
        for id, (_, doubt, place, context) in zip(ids, candidates, strict=True)
    ]


def make_review(values: Sequence[Shown], max_rows: int | None) -> Review:
    """Values share rows only as far as is needed, and the least doubtful ones first."""
    rows = [[value] for value in values]
    limit = len(rows) if max_rows is None else max_rows
    for size in _GROUP_SIZES:
        if len(rows) > limit:
            rows = _join_rows(values, size, excess=len(values) - limit)
    shown = tuple(ReviewRow(WHY[row[0].reason], tuple(row)) for row in rows[:limit])
    return Review(shown, len(rows[limit:]), sum(map(len, rows[limit:])))


def _join_rows(values: Sequence[Shown], size: int, excess: int) -> list[list[Shown]]:
    """Rows of up to `size` values, from the end of the list until `excess` rows are saved."""
    rows: list[list[Shown]] = []
    for value in reversed(values):
        if excess > 0 and rows and len(rows[-1]) < size and rows[-1][0].reason == value.reason:
            rows[-1].insert(0, value)
            excess -= 1
        else:
            rows.append([value])
    return rows[::-1]


def _make_ids(values: list[str]) -> list[str]:
    """The start of each value's hash, and more of it where two start alike."""
    hashes = [sha256(to_utf8(value.lower())).hexdigest() for value in values]
    starts = Counter(digest[:_ID_LENGTH] for digest in hashes)
    return [it[: _ID_LENGTH * (1 if starts[it[:_ID_LENGTH]] == 1 else 2)] for it in hashes]


def _quote(phrase: Phrase, value: str) -> str:
    """A value with its label and the words around it."""
    before, _, after = phrase.text.partition(value)
    if len(before) > _CONTEXT_LENGTH:
        before = "…" + before[-_CONTEXT_LENGTH:]
    if len(after) > _CONTEXT_LENGTH:
        after = after[:_CONTEXT_LENGTH] + "…"
    is_below_label = not before and not any(map(str.isdigit, phrase.above))
    label = phrase.label or (phrase.above.rstrip(":") if is_below_label else "")
    return f"{label}: {before}{value}{after}" if label else before + value + after
