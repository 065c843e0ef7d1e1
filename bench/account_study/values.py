"""The planted values, from values.txt."""

from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


class Planted(NamedTuple):
    kind: str
    name: str
    text: str


_LINES = (HERE / "values.txt").read_text().splitlines()
PLANTED = [Planted(*line.split(" ", 2)) for line in _LINES if not line.startswith("#")]
VALUES = {it.name: it.text for it in PLANTED}
