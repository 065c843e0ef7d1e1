"""Published figures as SQL in a TOML file, and whether the records give them."""

import math
import re
import tomllib
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from stillframe._core.evidence.audit.results import Verdict
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.importers.input_file import SavedFile

_FIGURE = re.compile(r"[$£€¥₹]?\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?)\s*%?")
_FORM = "Each [[claim]] has `text`, `query` and `equals`. See docs/audit.md."


class ClaimQuery(Struct, frozen=True, forbid_unknown_fields=True):
    text: str
    query: str
    equals: Any


class _File(Struct, forbid_unknown_fields=True):
    claim: list[ClaimQuery]


class Claim(Struct, frozen=True, kw_only=True):
    text: str
    claimed: str
    recomputed: float | str | None
    shown: str | None
    """The recomputed figure, at the precision of the claimed one."""
    verdict: Verdict
    place: str

    @property
    def message(self) -> str:
        if self.verdict == "fails":
            told = f"claimed {self.claimed}, recomputed {self.shown}"
            return f"{self.text}: {told}. This log does not support it."
        told = f"recomputed {self.shown}" if self.shown else "and the records give no figure"
        return f"{self.text}: claimed {self.claimed}, {told}."


def read_claims(path: Path) -> list[ClaimQuery]:
    if not path.exists() or path.is_dir():
        raise BadInput(f"There is no file of claims at {path}. Name a TOML file. {_FORM}")
    with ExitStack() as held:
        text = SavedFile(path, held).whole()
    try:
        # As a Decimal, 0.50 keeps the precision that it was written with.
        claims = msgspec.convert(tomllib.loads(text, parse_float=Decimal), _File).claim
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise BadInput(f"{path} is not a file of claims: {error}. {_FORM}") from None
    for number, claim in enumerate(claims, 1):
        is_odd = isinstance(claim.equals, Decimal) and not math.isfinite(claim.equals)
        if is_odd or not isinstance(claim.equals, str | int | Decimal):
            raise BadInput(f"{path}, claim {number}: make `equals` one number or text.")
    if not claims:
        raise BadInput(f"{path} holds no claim. {_FORM}")
    return claims


def compared(
    text: str, claimed: str | int | Decimal, value: float | str | None, place: str
) -> Claim:
    """A bare whole number must be met exactly, and any other figure to its last digit."""
    figure, found = _number(claimed), _number(value)
    shown = None if value is None else str(value)
    holds = shown is not None and shown.strip() == str(claimed).strip()
    if figure is not None and found is not None and found.is_finite():
        places = max(-int(figure.as_tuple().exponent), 0)
        # Half a unit either way: 86.5 is published as 86 by some and as 87 by others.
        leeway = 0 if isinstance(claimed, int) else Decimal(5).scaleb(-places - 1)
        noise = abs(figure).scaleb(-12) if isinstance(value, float) else 0
        holds = abs(found - figure) <= leeway + noise
        shown = f"{found:.{min(places, 17)}f}"
        if holds != (Decimal(shown) == figure):  # Rounded, it would seem to say the opposite.
            shown = f"{float(found):.12g}"
    return Claim(
        text=text,
        claimed=str(claimed).lower() if isinstance(claimed, bool) else str(claimed),
        recomputed=value,
        shown=shown,
        verdict="holds" if holds else "cannot be checked" if value is None else "fails",
        place=place,
    )


def _number(value: object) -> Decimal | None:
    if isinstance(value, str):
        found = _FIGURE.fullmatch(value.strip())
        return Decimal(found[1].replace(",", "")) if found and found[1].strip("+-") else None
    return Decimal(value) if isinstance(value, int | float | Decimal) else None
