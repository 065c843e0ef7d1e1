"""Finds what was typed into secret fields."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Effect
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.evidence.stdin import read_pieces
from stillframe._core.redact.detect.typed_input import find_passwords

_ASSIGNED_TEXT = re.compile(r"""\.value\s*=\s*(["'`])((?:(?!\1)[^\\]|\\.)+)\1""")
# A script's effect has its source, and then the arguments that it was called with.
_ARGUMENTS = re.compile(r"""\)\(((?:"(?:[^"\\]|\\.)*+"|[\w.,\s-])*+)\)$""")
_MIN_CODE_LENGTH = 4
# So many single digits in as many fields are a code, even if no field says so.
_UNMARKED_CODE = re.compile(r"\d{6,8}")


class TypedPassword(NamedTuple):
    element: JsonObject
    value: str
    entries: list[int]
    """The indexes of the entries that typed it. Only the first and the last are sure to be here."""


def take_split_codes(effects: list[JsonObject]) -> tuple[list[TypedPassword], list[JsonObject]]:
    """The codes that were typed into a row of boxes, a character in each, and the other effects."""
    codes: list[TypedPassword] = []
    taken: set[int] = set()
    typing = (it for it in effects if it["action"] == "type" or len(it["value"] or "") == 1)
    for is_single, group in groupby(typing, key=lambda it: len(it["value"] or "") == 1):
        row = list(group)
        elements = [it["element"] for it in row]
        fields = {(it.get("id"), it.get("name"), str(it.get("box"))) for it in elements}
        code = "".join(it["value"] or "" for it in row)
        is_code = any(it.get("secret") for it in elements) or _UNMARKED_CODE.fullmatch(code)
        if is_single and is_code and len(fields) == len(row) >= _MIN_CODE_LENGTH:
            codes.append(TypedPassword({}, code, [*row[0]["entries"], *row[-1]["entries"]]))
            taken.update(map(id, row))
    return codes, [it for it in effects if id(it) not in taken]


def find_in_effects(effects: Iterable[JsonObject]) -> list[TypedPassword]:
    passwords: list[TypedPassword] = []
    for effect in effects:
        element = effect["element"] or {}
        value = (effect["value"] or "").rstrip("\r\n")
        if element.get("secret") and effect["action"] == "script":
            passwords += [TypedPassword(element, text, []) for text in _find_set_texts(value)]
        is_typed = effect["action"] == "type" or (effect["action"] == "press" and len(value) == 1)
        if not (element.get("secret") and is_typed and value.strip()):
            continue
        entries = list(effect["entries"])
        # An agent that looks between two keys types a password as many effects.
        if passwords and _continues(passwords[-1].element, element, value):
            so_far = passwords.pop()
            if len(value) > 1:  # These may be two passwords after all, so each counts alone too.
                passwords += [so_far, TypedPassword(element, value, entries)]
            value = so_far.value + value
            entries = so_far.entries[:1] + entries
        passwords.append(TypedPassword(element, value, entries))
    return passwords


def _continues(last: JsonObject, element: JsonObject, value: str) -> bool:
    """A key for which the page did not answer in time has a secret element with nothing else."""
    identities = [(it.get("id"), it.get("role"), it.get("name")) for it in (last, element)]
    if not all(map(any, identities)):
        return True
    return len(value) == 1 and identities[0] == identities[1]


def _find_set_texts(script: str) -> list[str]:
    """The texts that a script may have put into a field: its literals, and its arguments."""
    texts = [match[2] for match in _ASSIGNED_TEXT.finditer(script)]
    if call := _ARGUMENTS.search(script):
        texts += [it for it in jsontext.try_loads(f"[{call[1]}]") or () if isinstance(it, str)]
    return [text for text in texts if text.strip()]


def find_in_run(run: Run) -> Iterator[str]:
    effects = (msgspec.to_builtins(event) for event in run.events() if isinstance(event, Effect))
    yield from (password.value for password in find_in_effects(effects))
    for piece in read_pieces(run):
        yield from find_passwords(piece)
