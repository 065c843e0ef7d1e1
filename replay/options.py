"""What the user may choose about a replay."""

import re
from collections.abc import Callable, Iterable

from msgspec import Struct

from stillframe._core.evidence.base import config
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.patterns import compile_regex


class ReplayOptions(Struct, frozen=True, kw_only=True):
    strict: bool = False
    """Bind no volatile values but the taps' addresses and the user's own, and compare output."""
    real_time: bool = False
    """Leave the agent's clock and waits alone."""
    any_order: bool = False
    """Take requests in any order, even those that the recording has one after the other."""
    ignore: tuple[str, ...] = ()
    """JSON paths, query and form fields, and headers that are not compared. `*` is a wildcard."""
    volatile: tuple[str, ...] = ()
    """Regular expressions for values that may differ from the recorded ones."""


def choose_options(
    *,
    strict: bool = False,
    real_time: bool = False,
    any_order: bool = False,
    ignore: str | Iterable[str] = (),
    volatile: str | Iterable[str] = (),
) -> ReplayOptions:
    """The `[replay]` table of the config file, and what the caller adds to it."""
    table = config.read_table("replay", ReplayOptions.__struct_fields__)

    def merge(key: str, what: str, given: object, check: Callable[[str], None]) -> tuple[str, ...]:
        configured = table.strings(key, what)
        items = _to_strings(key, what, given)
        for item in (*configured, *items):
            try:
                check(item)
            except ValueError as error:
                if item in configured:
                    raise table.error_at(key, f"`{item}` {error}") from None
                raise BadInput(f"--{key} '{item}' {error}.") from None
        return tuple(dict.fromkeys((*configured, *items)))

    return ReplayOptions(
        strict=table.flag("strict") or strict,
        real_time=table.flag("real_time") or real_time,
        any_order=table.flag("any_order") or any_order,
        ignore=merge("ignore", "names", ignore, _check_name),
        volatile=merge("volatile", "regular expressions", volatile, _check_pattern),
    )


def _to_strings(key: str, what: str, given: object) -> list[str]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    strings = [item for item in items if isinstance(item, str)]
    if len(strings) < len(items):
        raise BadInput(f"{key} is {given!r}. Give a list of {what}, each as a string.")
    return strings


def _check_name(name: str) -> None:
    if not name.strip():
        raise ValueError("names no field. Give a JSON path, a query or form field, or a header")


def _check_pattern(pattern: str) -> None:
    if not pattern:
        raise ValueError("is empty. Give a regular expression for the value that changes")
    if "\b" in pattern:
        raise ValueError(r"has a backspace, as \b gives in double quotes. Use single quotes")
    try:
        compile_regex(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
