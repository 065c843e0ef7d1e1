"""What a run keeps of its pages' random numbers, clock and time zone. See chance.js."""

import struct
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from stillframe._core.recorder.pages.targets import ScriptPart

VISIT_TOPIC = "page-visit"

_SCRIPT = Path(__file__).with_name("chance.js")


class Visit(Struct, omit_defaults=True):
    """One document or worker. Further reports with its address and nonce continue its `times`."""

    address: int
    """A keyed hash of its URL."""
    nonce: int
    times: list[int] = []
    """What it first read from the clock, in milliseconds since the epoch."""
    zone: str = ""


def parse_visit(report: object) -> Visit | None:
    """None for what a page has forged, or publishing has made a hole in."""
    with suppress(msgspec.ValidationError):
        return msgspec.convert(report, Visit)
    return None


def chance_script(secret: bytes, visits: dict[str, Visit] | None = None) -> ScriptPart:
    """With no `visits`, it is the script for a live site."""
    words = struct.unpack("<8i", sha256(secret).digest())
    return ScriptPart(_SCRIPT, {"secret": words, "visits": msgspec.to_builtins(visits)})
