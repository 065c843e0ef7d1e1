"""Reads claims, which are published figures with SQL, and compares them with recomputed ones."""

import math
import re
import tomllib
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from stillframe._core.evidence.audit.results import Verdict
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.decoded_file import read_text

_FIGURE = re.compile(r"[$£€¥₹]?\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?)\s*%?")
_FORMAT_HINT = "Each [[claim]] has `text`, `query` and `equals`. See docs/audit.md."


class ClaimQuery(Struct, frozen=True, forbid_unknown_fields=True):
    """One `[[claim]]` table of a file of claims."""

    text: str
    query: str
    equals: Any


class _ClaimsFile(Struct, forbid_unknown_fields=True):
    claim: list[ClaimQuery]


class LocatedClaim(NamedTuple):
    place: str
    """The file and the claim's number in it."""
    claim: ClaimQuery


class Claim(Struct, frozen=True, kw_only=True):
    """A published figure, beside the one that the records give."""

    text: str
    claimed: str
    recomputed: float | str | None
    shown: str | None
    """The recomputed figure, at the precision of the claimed one."""
    verdict: Verdict
    place: str
    explanation: str = ""
    """For a pass rate that does not follow, what it would take to get there."""
    left_out: list[str] = []
    """The runs to leave out for that, where the log marks them out."""
    left_out_from: list[str] = []
    """Where it does not: the runs that did not pass, of which some must be left out."""

    @property
    def message(self) -> str:
        if self.verdict == "fails":
            detail = f"claimed {self.claimed}, recomputed {self.shown}"
            return (
                f"{self.text}: {detail}. This log does not support it. {self.explanation}".strip()
            )
        detail = f"recomputed {self.shown}" if self.shown else "and the records give no figure"
        return f"{self.text}: claimed {self.claimed}, {detail}."


def read_claim_files(paths: Iterable[Path]) -> list[LocatedClaim]:
    return [
        LocatedClaim(f"{path}, claim {number}", claim)
        for path in paths
        for number, claim in enumerate(read_claims(path), 1)
    ]


def read_claims(path: Path) -> list[ClaimQuery]:
    if not path.exists() or path.is_dir():
        raise BadInput(f"There is no file of claims at {path}. Name a TOML file. {_FORMAT_HINT}")
    text = read_text(path)
    try:
        # As a Decimal, 0.50 keeps the precision that it was written with.
        claims = msgspec.convert(tomllib.loads(text, parse_float=Decimal), _ClaimsFile).claim
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise BadInput(f"{path} is not a file of claims: {error}. {_FORMAT_HINT}") from None
    for number, claim in enumerate(claims, 1):
        is_not_finite = isinstance(claim.equals, Decimal) and not math.isfinite(claim.equals)
        if is_not_finite or not isinstance(claim.equals, str | int | Decimal):
            raise BadInput(f"{path}, claim {number}: make `equals` one number or text.")
    if not claims:
        raise BadInput(f"{path} holds no claim. {_FORMAT_HINT}")
    return claims


def compare_claim(
    text: str, claimed: str | int | Decimal, value: float | str | None, place: str
) -> Claim:
    """Judge a claim. A bare integer must be met exactly, and any other figure to its last digit."""
    expected = _parse_number(claimed)
    actual = _parse_number(value)
    shown = None if value is None else str(value)
    holds = shown is not None and shown.strip() == str(claimed).strip()
    if expected is not None and actual is not None and actual.is_finite():
        decimals = max(-int(expected.as_tuple().exponent), 0)
        # Half a unit either way: 86.5 is published as 86 by some and as 87 by others.
        tolerance = 0 if isinstance(claimed, int) else Decimal(5).scaleb(-decimals - 1)
        float_error = abs(expected).scaleb(-12) if isinstance(value, float) else 0
        holds = abs(actual - expected) <= tolerance + float_error
        shown = f"{actual:.{min(decimals, 17)}f}"
        if holds != (Decimal(shown) == expected):  # Rounded, it would seem to say the opposite.
            shown = f"{float(actual):.12g}"
    verdict: Verdict = "holds" if holds else "fails"
    return Claim(
        text=text,
        claimed=str(claimed).lower() if isinstance(claimed, bool) else str(claimed),
        recomputed=value,
        shown=shown,
        verdict="cannot be checked" if value is None else verdict,
        place=place,
    )


def _parse_number(value: object) -> Decimal | None:
    if isinstance(value, str):
        match = _FIGURE.fullmatch(value.strip())
        return Decimal(match[1].replace(",", "")) if match and match[1].strip("+-") else None
    return Decimal(value) if isinstance(value, int | float | Decimal) else None
