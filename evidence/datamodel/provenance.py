"""Provenance (the software and hardware of a run) and telemetry. Unknown is None, never zero."""

from typing import Any, Literal

from msgspec import Struct

from stillframe._core.evidence.datamodel.entries import Facts


class Service(Struct, frozen=True, kw_only=True):
    """What the server behind a tap reports about itself."""

    kind: Literal["model", "browser"]
    version: str | None = None
    model: str | None = None
    model_file: str | None = None
    model_sha256: str | None = None
    context: int | None = None
    sampling: dict[str, Any] | None = None
    """The server's defaults. What the agent asked for is in each prompt."""


class Provenance(Struct, frozen=True, kw_only=True):
    stillframe: str | None = None
    device: str | None = None
    platform: str | None = None
    cpu: str | None = None
    cores: int | None = None
    git_commit: str | None = None
    git_dirty: bool | None = None
    scripts: dict[str, str] = {}
    """The SHA-256 of each file that the command names."""
    services: dict[str, Service] = {}
    """By the name of the tap."""


class Telemetry(Struct, frozen=True, kw_only=True):
    time: float = 0.0
    battery: float | None = None
    """Per cent."""
    temperature: float | None = None
    """Degrees Celsius."""


def as_facts(value: Provenance | Telemetry, time: float = 0.0) -> Facts:
    return Facts.of(type(value).__name__.lower(), value, time)
