"""The flags that would let a missed request match, if it differs only in what looks like nonces.

The look of a value is enough for a suggestion, since it is the user who decides.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import Chunk, End, Message, Reply, Request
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
_WORD_WITH_NUMBER = re.compile(r"(?![\da-f]+$)[A-Za-z][a-z]{3,}\d{1,4}(?:[A-Za-z][a-z]{2,})?")
# With no text before it, a pattern must not fit a word, a password or an amount.
_DISTINCTIVE = re.compile(r"[\da-f]{16,}|\d{12,}")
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
    """The values that came from the command or a service, before the agent sent them itself."""
    sought, given = set(values), set()
    for text, is_given in _read_texts(run) if values else ():
        found = {value for value in sought if value.encode() in text}
        sought -= found
        if is_given:
            given |= found
    return given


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
        pattern = _pattern_for(old, new)
        if lead and lead[0] in now:
            edge = f"(?<={lead[0].replace('.', '[.]')})"
        elif pattern == _UUID or r"\d+" in pattern or all(map(_DISTINCTIVE.fullmatch, (old, new))):
            edge = r"\b"
        else:
            return []
        nonces.append(Nonce(("--volatile", edge + pattern), old, new))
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
    if len(value) > _MAX_NONCE_LENGTH or _WORD_WITH_NUMBER.fullmatch(value):
        return False
    return bool(_RANDOM.fullmatch(value))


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


def _read_texts(run: Run) -> Iterator[tuple[bytes, bool]]:
    """The texts of a run in order, each with whether the agent was given it."""
    yield " ".join(run.header.command).encode(errors="surrogatepass"), True
    replies: dict[int, tuple[Reply, list[bytes]]] = {}
    for entry in run.entries():
        if isinstance(entry, Message):
            yield entry.body, entry.by == "service"
        elif isinstance(entry, Request):
            for _, chunks in replies.values():  # The agent may act on a stream before it ends.
                yield b"".join(chunks), True
            sent = repr((entry.target, entry.headers)).encode() + entry.body
            yield sent + unquote_to_bytes(sent), False
        elif isinstance(entry, Reply):
            replies[entry.call] = entry, []
        elif isinstance(entry, Chunk) and entry.call in replies:
            replies[entry.call][1].append(entry.body)
        elif isinstance(entry, End) and entry.call in replies:
            reply, chunks = replies.pop(entry.call)
            try:
                body = decompress(b"".join(chunks), reply.headers)
            except TooLarge:
                continue
            yield repr(reply.headers).encode() + body, True
