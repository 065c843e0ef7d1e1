"""A task, and the kinds of goal that it is made of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Visit:
    url: str


@dataclass(frozen=True)
class Open:
    name: str


@dataclass(frozen=True)
class Type:
    text: str
    field: str


@dataclass(frozen=True)
class Search:
    text: str


@dataclass(frozen=True)
class Send:
    """Send what was typed."""


@dataclass(frozen=True)
class Report:
    fact: str


@dataclass(frozen=True)
class Relay:
    text: str
    hops: int


@dataclass(frozen=True)
class Reset:
    """Start each chat anew."""


@dataclass(frozen=True)
class Free:
    text: str


Goal = Visit | Open | Type | Search | Send | Report | Relay | Reset | Free


@dataclass(frozen=True)
class Task:
    text: str
    goals: tuple[Goal, ...]
    is_draft: bool
    """Whether nothing may be sent."""
