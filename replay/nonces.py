"""The flags that would let a missed request match, if it differs only in what looks like nonces.

The look of a value is enough for a suggestion, since it is the user who decides.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import Chunk, End, Message, Reply
from stillframe._core.evidence.run import Run
from stillframe._core.replay.differences import Difference, common_prefix_length
from stillframe._core.replay.match.ignore import FORM, QUERY

_NONCE_NAME = re.compile(r"(?i)(?:nonce|salt|signature|timestamp|\b(?:sig|ts|pid|rand))$")
_WORD = re.compile(r"([\w.:+/=-]+)", re.ASCII)
_RANDOM = re.compile(
    r"""
      (?=.*\d)(?=.*[A-Za-z])[A-Za-z\d]{8,}  # A token,
    | (?=.*[a-z].*[A-Z])[\w+/=-]{16,}       # one in base64,
    | [A-Z]{16,} | [a-f]{8,}                # one that has no digit by chance,
    | \d{7,} | (?:\D*\d){9}.*               # a long number, or a time. A date has eight digits.
    """,
    re.VERBOSE,
)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# What a word may have around its nonce: `/v1/jobs/`, `job-`, `.pdf`, `/status`.
_FIXED_START = re.compile(r"(?:.*[/=])?(?:[A-Za-z]+[-_:.])*")
_FIXED_END = re.compile(r"(?:/.*|[-_.][A-Za-z.]*|:)$")
_LEAD = re.compile(r"[A-Za-z]+[ :=#/_.-]{1,3}$")
_MAX_NONCE_LENGTH = 512
_MAX_NONCES = 20


class Nonce(NamedTuple):
    flag: tuple[str, str]
    """Such as `("--ignore", "nonce")`."""
    recorded: str
    now: str


def find_nonces(leaves: Iterable[Difference], hide_volatile: Callable[[str], str]) -> list[Nonce]:
    """The nonces in two requests' whole values. None at all if anything else differs too."""
    nonces = []
    for leaf in leaves:
        if leaf.first is None or leaf.second is None:
            return []
        found = _find_in_value(leaf.path, leaf.first, leaf.second)
        if not found and hide_volatile(leaf.first) != hide_volatile(leaf.second):
            return []
        nonces += found
    nonces = list(dict.fromkeys(nonces))
    return nonces if len(nonces) <= _MAX_NONCES else []


def find_given(run: Run, values: set[str]) -> set[str]:
    """The values that came from the command or from a service, which the agent did not make up."""
    sought = {value: value.encode() for value in values}
    for text in _given_texts(run) if values else ():
        sought = {value: spelt for value, spelt in sought.items() if spelt not in text}
    return values - sought.keys()


def _find_in_value(path: str, recorded: str, now: str) -> list[Nonce]:
    """An empty path stands for a request's label, which no `--ignore` can name."""
    is_one_word = path and _WORD.fullmatch(recorded) and _WORD.fullmatch(now)
    if is_one_word and _NONCE_NAME.search(path):
        return [Nonce(("--ignore", _rule_for(path)), recorded, now)]
    old_parts, new_parts = _WORD.split(recorded), _WORD.split(now)
    if old_parts[::2] != new_parts[::2]:
        return []
    nonces = []
    for position in range(1, len(old_parts), 2):
        if old_parts[position] == new_parts[position]:
            continue
        start, old, new = _trim(old_parts[position], new_parts[position])
        if not _looks_random(old) or not _looks_random(new):
            return []
        # In a list, such as a chat's messages, the next request has the value in another place.
        if is_one_word and old == recorded and not re.search(r"\[\d+\]", path):
            return [Nonce(("--ignore", path), old, new)]
        before = "".join(old_parts[max(position - 2, 0) : position]) + start
        lead = _LEAD.search(before[-40:])
        is_fixed = lead and lead[0] in now
        edge = f"(?<={lead[0].replace('.', '[.]')})" if lead and is_fixed else r"\b"
        nonces.append(Nonce(("--volatile", edge + _pattern_for(old, new)), old, new))
    return nonces


def _rule_for(path: str) -> str:
    """A field that is named as a nonce is one wherever a later request has it."""
    name = re.sub(r"\[\d+\]", "[*]", path.lstrip(QUERY + FORM))
    return "oauth_*" if name.startswith("oauth_") else name


def _trim(old: str, new: str) -> tuple[str, str, str]:
    """The fixed start of two words, and what is left of each without that and their fixed end."""
    start = _FIXED_START.match(old[: common_prefix_length(old, new)])
    assert start
    old, new = old[start.end() :], new[start.end() :]
    end = _FIXED_END.search(old, len(old) - common_prefix_length(old[::-1], new[::-1]))
    suffix = end[0] if end else ""
    return start[0], old.removesuffix(suffix), new.removesuffix(suffix)


def _looks_random(value: str) -> bool:
    return len(value) <= _MAX_NONCE_LENGTH and bool(_RANDOM.fullmatch(value))


def _pattern_for(old: str, new: str) -> str:
    """It must fit the next run's value too, which has not been seen."""
    if re.fullmatch(f"{_UUID} {_UUID}", f"{old} {new}"):
        return _UUID
    shapes = {re.sub(r"\d+", r"\\d+", re.sub(r"[.+]", r"[\g<0>]", value)) for value in (old, new)}
    if len(shapes) == 1 and not re.search("[a-f]", old) and not old.isdigit():
        return shapes.pop()
    shortest = min(len(old), len(new))
    if (old + new).isdigit():  # A random number is sometimes a few digits shorter.
        return rf"\d{{{shortest - 3},}}"
    length = f"{{{shortest}}}" if len(old) == len(new) else f"{{{shortest - 2},}}"
    for letters in "[0-9a-f]", r"[\w-]":
        if re.fullmatch(f"{letters}+", old + new):
            return letters + length
    return r"[\w.:+/=-]" + length


def _given_texts(run: Run) -> Iterator[bytes]:
    yield " ".join(run.header.command).encode(errors="surrogatepass")
    replies: dict[int, tuple[Reply, list[bytes]]] = {}
    for entry in run.entries():
        if isinstance(entry, Message) and entry.by == "service":
            yield entry.body
        elif isinstance(entry, Reply):
            replies[entry.call] = entry, []
        elif isinstance(entry, Chunk) and entry.call in replies:
            replies[entry.call][1].append(entry.body)
        elif isinstance(entry, End) and entry.call in replies:
            reply, chunks = replies.pop(entry.call)
            try:
                yield repr(reply.headers).encode() + decompress(b"".join(chunks), reply.headers)
            except TooLarge:
                continue
