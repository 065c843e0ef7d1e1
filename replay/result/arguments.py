"""Compares the arguments of the services that a replay did not start with the recorded ones."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.launched import (
    ARGUMENTS_TOPIC,
    LaunchedServices,
    ServiceArguments,
)
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.recording import CredentialFilter
from stillframe._core.redact.capture.arguments import DIGEST
from stillframe._core.redact.capture.credentials import find_in_command, is_surely_credential
from stillframe._core.replay.differences import Difference
from stillframe._core.replay.divergence import Divergence
from stillframe._core.replay.match.volatile import Bindings

_START_PAGE = re.compile(r"--app=|[a-z][\w+.-]*:|[\w-]+(\.[\w-]+)+(/|$)|[^-].*\.(html?|pdf)$")
_MAX_LISTED = 5


class ArgumentComparison(NamedTuple):
    divergences: list[Divergence]
    unchecked: list[str]


class _Change(NamedTuple):
    lost: list[str]
    new: list[str]


def compare_arguments(
    run: Run, now: LaunchedServices, scrubber: CredentialFilter, bindings: Bindings
) -> ArgumentComparison:
    result = ArgumentComparison([], [])
    facts = run.facts(ARGUMENTS_TOPIC)
    if not facts:
        if taps := ", ".join(dict.fromkeys(service.tap for service in now.services)):
            result.unchecked.append(f"The arguments of {taps}, which the run does not hold.")
        return result
    recorded = msgspec.convert(facts[-1], LaunchedServices)
    moved = {new: recorded.places.get(role) or new for role, new in now.places.items()}
    waiting = list(recorded.services)
    changed = []
    # Services of one name may start at once, so those that are unchanged are paired first.
    for service in now.services:
        result.unchecked.extend(_describe_masked(service))
        spellings = _mask(service, _spell(service.words, moved), scrubber)
        same = (it for it in waiting if it.tap == service.tap)
        if match := next((it for it in same if not _differ(it, spellings, bindings)), None):
            waiting.remove(match)
        else:
            changed.append((service, spellings))
    for service, spellings in changed:  # One that was not recorded at all is a miss already.
        if match := next((it for it in waiting if it.tap == service.tap), None):
            waiting.remove(match)
            if change := _differ(match, spellings, bindings):
                _judge(service, change, result)
    for service in waiting:
        if service.kind == "browser" and any(map(_is_start_page, service.words)):
            result.unchecked.append(f"The start page of {service.tap}, which was not started now.")
    return result


def _judge(service: ServiceArguments, change: _Change, result: ArgumentComparison) -> None:
    tap = service.tap
    if service.kind == "mcp":
        lost, new = ([DIGEST.sub("", word) for word in words] for words in change)
        if lost == new:
            result.unchecked.append(f"A changed argument of {tap}, which may be a credential.")
        else:
            result.divergences.append(_explain(f"{tap} with other arguments", *change))
        return
    pages = [list(filter(_is_start_page, words)) for words in change]
    if any(pages):
        result.divergences.append(_explain(f"{tap} on another page", *pages))
    flags = (list(filterfalse(_is_start_page, words)) for words in change)
    sides = zip(("without", "with"), flags, strict=True)
    if listed := " and ".join(f"{how} {_list(words)}" for how, words in sides if words):
        result.unchecked.append(f"What {tap} would do {listed}.")


def _explain(what: str, lost: Sequence[str], new: Sequence[str]) -> Divergence:
    difference = Difference("arguments", " ".join(lost) or None, " ".join(new) or None)
    message = f"The agent started {what} than when it was recorded."
    return Divergence(kind="miss", message=message, differences=[difference])


def _differ(
    recorded: ServiceArguments, spellings: Sequence[Sequence[str]], bindings: Bindings
) -> _Change | None:
    """The order of a server's arguments counts. A browser's flags may come from a set."""
    current = list(zip(*spellings, strict=True))

    def is_equal(old: str, new: Sequence[str]) -> bool:
        return old in new

    def is_same(old: str, new: Sequence[str]) -> bool:
        return old in new or any(_is_volatile(old, word, bindings) for word in set(new))

    lost = list(recorded.words)
    if recorded.kind == "mcp":
        for end in 0, -1:
            while lost and current and is_same(lost[end], current[end]):
                del lost[end], current[end]
    else:
        for matches in is_equal, is_same:
            for new in list(current):
                if (old := next((old for old in lost if matches(old, new)), None)) is not None:
                    lost.remove(old)
                    current.remove(new)
    return _Change(lost, [new[0] for new in current]) if lost or current else None


def _spell(words: Sequence[str], moved: Mapping[str, str]) -> Iterator[Sequence[str]]:
    """The words as they are, and with the recorded place for each that has moved, and for all."""
    yield words
    places = sorted((new for new, old in moved.items() if new != old and len(new) > 1), key=len)
    for chosen in [*([place] for place in places), places[::-1]] if places else []:
        pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, chosen))})(?![\w-])")
        yield [pattern.sub(lambda match: moved[match[0]], word) for word in words]


def _mask(
    service: ServiceArguments, spellings: Iterator[Sequence[str]], scrubber: CredentialFilter
) -> list[tuple[str, ...]]:
    """Each spelling as a recording would store it."""
    services = [replace(service, words=tuple(words)) for words in spellings]
    facts = Facts.of(ARGUMENTS_TOPIC, LaunchedServices(services=services, places={}))
    masked = msgspec.convert(jsontext.loads(scrubber.scrub_entry(facts).body), LaunchedServices)
    return [each.words for each in masked.services]


def _is_volatile(old: str, new: str, bindings: Bindings) -> bool:
    """Whether they differ only in readings of the clock, or in what --volatile matches."""
    changes = bindings.find_changes(old.encode(), new.encode(), lambda _: False, lambda: False)
    return changes is not None and not any(change.is_guess for change in changes)


def _is_start_page(word: str) -> bool:
    return word != "about:blank" and bool(_START_PAGE.match(word))


def _describe_masked(service: ServiceArguments) -> Iterator[str]:
    for item in find_in_command(service.words):
        if not is_surely_credential(item):
            name = item.name.strip(" ?&=:")
            yield f"{service.tap} has {name}, which is masked as a credential and was not compared."


def _list(words: Sequence[str]) -> str:
    return " ".join(words[:_MAX_LISTED]) + (" and more" if len(words) > _MAX_LISTED else "")
