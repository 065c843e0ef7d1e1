"""Checks the figures that an imported file states about itself against its own records."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from statistics import fmean

from msgspec.structs import replace

from stillframe._core.evidence.audit.claims import Claim, compare_claim
from stillframe._core.evidence.audit.figures import AuditedFigures
from stillframe._core.evidence.importers.formats.inspect_ai import score_value
from stillframe._core.evidence.importers.mapped.fields import lookup
from stillframe._core.evidence.importers.origin import (
    ClaimedFigure,
    claimed_figures,
    origin_of,
    record_of,
)
from stillframe._core.evidence.run import Run

_MEANS = (".accuracy", ".mean")

_MeasuredRuns = list[tuple[Run, AuditedFigures]]


def check_stated_figures(
    runs: Sequence[Run], figures: Sequence[AuditedFigures], are_all: bool
) -> Iterator[Claim]:
    """`are_all` is false where the runs may be only some of those in their file."""
    runs_by_claim = defaultdict[tuple[str, str, ClaimedFigure], _MeasuredRuns](list)
    for run, run_figures in zip(runs, figures, strict=True):
        if (claims := claimed_figures(run)) and (origin := origin_of(run)):
            for claim in claims:
                runs_by_claim[origin.file, origin.sha256, claim].append((run, run_figures))
    for (file, _, claim), covered in runs_by_claim.items():
        can_recompute = claim.figure.endswith(("_tokens", "runs", *_MEANS))
        if not (can_recompute and math.isfinite(claim.value)):
            continue
        value, is_same_method = _recompute(claim.figure, covered)
        claimed = int(claim.value) if claim.value % 1 == 0 else Decimal(f"{claim.value:.6g}")
        result = compare_claim(f"{claim.figure} in {file}", claimed, value, f"{file} {claim.place}")
        has_all_data = claim.whole and (are_all or claim.over == "run")
        if result.verdict == "holds" or (is_same_method and has_all_data):
            yield result
        else:
            text = f"{result.text}, which may count more than is here"
            yield replace(result, text=text, verdict="cannot be checked")


def is_stated_token_count(claim: Claim) -> bool:
    return claim.text.startswith(("input_tokens in ", "output_tokens in "))


def _recompute(figure: str, covered: _MeasuredRuns) -> tuple[float | None, bool]:
    """The figure, and whether it was surely worked out in the way that the file's was."""
    if figure == "runs":
        return len(covered), True
    if not figure.endswith(_MEANS):
        counts = [getattr(figures.totals, figure, None) for _, figures in covered]
        known = [count for count in counts if count is not None]
        return (sum(known) if known else None), True
    records = [record_of(run) for run, _ in covered]
    path = f"scores.{figure.rpartition('.')[0]}.value"
    values = (score_value(lookup(record, path)) for record in records)
    scores = [value for value in values if value is not None]
    # Several epochs are reduced to one score in a way that the record does not give.
    has_one_epoch = all(lookup(record, "epoch") in (1, None) for record in records)
    return (fmean(scores) if scores else None), has_one_epoch and all(map(math.isfinite, scores))
