"""The figures that an imported file states about itself, against its own records."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from statistics import fmean

from msgspec.structs import replace

from stillframe._core.evidence.audit.claims import Claim, compared
from stillframe._core.evidence.audit.figures import Row
from stillframe._core.evidence.importers.formats.inspect_samples import score_value
from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.origin import Claimed, claimed_by, origin_of, record_of
from stillframe._core.evidence.run import Run

_MEANS = (".accuracy", ".mean")


def check_stated(runs: Sequence[Run], rows: Sequence[Row], are_all: bool) -> Iterator[Claim]:
    """`are_all` is false where the runs may be only some of their file's."""
    members = defaultdict[tuple[str, str, Claimed], list[tuple[Run, Row]]](list)
    for run, row in zip(runs, rows, strict=True):
        if (claims := claimed_by(run)) and (origin := origin_of(run)):
            for claim in claims:
                members[origin.file, origin.sha256, claim].append((run, row))
    for (file, _, claim), covered in members.items():
        is_known = claim.figure.endswith(("_tokens", "runs", *_MEANS))
        if not (is_known and math.isfinite(claim.value)):
            continue
        value, is_sure = _recomputed(claim.figure, covered)
        claimed = int(claim.value) if claim.value % 1 == 0 else Decimal(f"{claim.value:.6g}")
        result = compared(f"{claim.figure} in {file}", claimed, value, f"{file} {claim.place}")
        is_sure &= claim.whole and (are_all or claim.over == "run")
        yield result if is_sure or result.verdict == "holds" else _unsure(result)


def _unsure(result: Claim) -> Claim:
    text = f"{result.text}, which may count more than is here"
    return replace(result, text=text, verdict="cannot be checked")


def _recomputed(figure: str, covered: list[tuple[Run, Row]]) -> tuple[float | None, bool]:
    """The figure, and whether it was surely worked out in the way that the file's was."""
    if figure == "runs":
        return len(covered), True
    if not figure.endswith(_MEANS):
        counts = [getattr(row.totals, figure, None) for _, row in covered]
        known = [each for each in counts if each is not None]
        return sum(known) if known else None, True
    records = [record_of(run) for run, _ in covered]
    path = f"scores.{figure.rpartition('.')[0]}.value"
    scores = [it for each in records if (it := score_value(lookup(each, path))) is not None]
    # Several epochs are reduced to one score in a way that the record does not give.
    is_plain = all(lookup(each, "epoch") in (1, None) for each in records)
    return fmean(scores) if scores else None, is_plain and all(map(math.isfinite, scores))
