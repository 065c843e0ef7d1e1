"""Reads the verdicts of a log, and refuses a field whose values leave it open what passed."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.dialects.payloads import text_or_json
from stillframe._core.evidence.importers.file_run import FileRun
from stillframe._core.evidence.importers.origin import Verdict
from stillframe._core.evidence.importers.parsers import values

_MAX_VALUES_SHOWN = 8


def read_verdict(value: Any) -> Verdict | None:
    """None for an empty value."""
    if isinstance(value, Verdict):
        return value
    if values.is_missing(value):
        return None
    word = one_line(text_or_json(value), 60)
    try:
        return Verdict(values.parse_verdict(value), word)
    except ValueError:
        return Verdict(None, word, is_understood=False)


def is_verdict(value: Any) -> bool:
    verdict = read_verdict(value)
    return bool(verdict and verdict.is_understood)


def refuse_unclear_verdicts(runs: Iterable[FileRun]) -> None:
    """Raise where a pass rate would rest on a guess at a field's scale or words."""
    by_field = defaultdict[str, Counter[Verdict]](Counter)
    first_unknown: dict[str, str] = {}
    for run in runs:
        if run.verdict:
            field, verdict = run.verdict
            by_field[field][verdict] += 1
            if not verdict.is_understood and field not in first_unknown:
                where = ", ".join(filter(None, (run.found_at or run.origin.file, run.origin.place)))
                first_unknown[field] = f"{where}: {verdict.word!r} is neither a pass nor a fail. "
    for field, counts in by_field.items():
        passes = [verdict.word for verdict in counts if verdict.ok]
        numbers = [n for verdict in counts if (n := _to_number(verdict.word)) is not None]
        # On a scale that goes beyond 1, a score of 1 is no pass.
        has_two_scales = any(_to_number(word) == 1 for word in passes) and max(numbers) > 1
        if has_two_scales or (field in first_unknown and not passes):
            raise BadInput(first_unknown.get(field, "") + _ask_what_passes(field, counts, numbers))


def _to_number(word: str) -> float | None:
    return next(iter(values.number_candidates(word.rstrip("%")).values()), None)


def _ask_what_passes(field: str, verdicts: Counter[Verdict], numbers: list[float]) -> str:
    common = verdicts.most_common(_MAX_VALUES_SHOWN)
    shown = ", ".join(f"{verdict.word!r} ({times:,})" for verdict, times in common)
    more = ", and others" if len(verdicts) > len(common) else ""
    unknown = (verdict.word for verdict, _ in common if not verdict.is_understood)
    rule = f">={max(numbers):g}" if numbers else f"={next(unknown, 'VALUE')}"
    return (
        f"It is not clear which values of {field} are a pass. It has {shown}{more}. "
        f"Say which, as in --passed '{field}{rule}'."
    )
