"""The profile as a value, and its private TOML file."""

import os
import re
import tomllib
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.store import files
from stillframe._core.redact.policy import decode_secrets_file
from stillframe._core.redact.profile.dates import parse_date

VARIABLE = "STILLFRAME_PROFILE"
_MIN_NUMBER_LENGTH = 4
_TEMPLATE = """\
# Your own details. stillframe hides them in every bundle that you publish. Keep this file private.
# Write each value once, in full. Its other spellings are found from that.

names = []        # such as ["Ann Marie Lee", "Tom Lee"], with user names and nicknames
addresses = []    # such as ["Flat 3, 14 Marsh Lane, Bristol, BS1 4XY"]
emails = []       # such as ["ann.lee@example.com"]
phones = []       # such as ["+44 7700 900123"]
numbers = []      # cards, accounts, passports and the like, such as ["GB29 NWBK 6016 1331 9268 19"]
birth_dates = []  # such as ["1987-03-14"]
other = []        # any other text, such as your employer. It is hidden as it is written
"""
_KEYS_BY_SINGULAR = {
    "name": "names",
    "address": "addresses",
    "email": "emails",
    "phone": "phones",
    "number": "numbers",
    "birth_date": "birth_dates",
}


class Profile(Struct, frozen=True, kw_only=True):
    path: Path
    names: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()
    emails: tuple[str, ...] = ()
    phones: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    birth_dates: tuple[str, ...] = ()
    other: tuple[str, ...] = ()

    def count_values(self) -> int:
        return sum(len(getattr(self, key)) for key in _KEYS)


_KEYS = Profile.__struct_fields__[1:]


def default_path() -> Path:
    config = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(config, "stillframe", "profile.toml")


def find_profile(choice: bool | str) -> Profile | None:
    """The profile that a policy asks for. Only the user's own may be missing or empty."""
    if choice is True:
        choice = os.environ.get(VARIABLE) or True
    if choice in (False, "off"):
        return None
    path = Path(os.path.expanduser(choice)) if isinstance(choice, str) else default_path()  # noqa: PTH111
    if choice is True and not os.path.lexists(path):
        return None
    profile = load_profile(path)
    if profile.count_values():
        return profile
    if choice is True:
        return None
    raise BadInput(f"The profile {path} is empty. Fill it in, or publish with --no-profile.")


def start_profile(path: Path) -> None:
    """Write a profile with no values, which only its owner can read."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    files.write_atomically(path, _TEMPLATE.encode())


def load_profile(path: Path) -> Profile:
    try:
        text = decode_secrets_file(path.read_bytes(), path)
        settings = tomllib.loads(text)
    except OSError as error:
        raise BadInput(
            f"Cannot read the profile {path}: {error.strerror}. Add --no-profile to publish "
            f"without one, or start your own with: {suggest('profile', store=False)}"
        ) from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(
            f'The profile {path} is not TOML: {error}. Write each line like names = ["Ann Lee"].'
        ) from None
    values: dict[str, tuple[str, ...]] = {}
    for spelling, value in settings.items():
        try:
            key = _parse_key(spelling)
            values[key] = values.get(key, ()) + _parse_values(key, value)
        except ValueError as error:
            found = re.search(rf"(?m)^[ \t\[\"']*{re.escape(spelling)}", text)
            line = text.count("\n", 0, found.start() if found else 0) + 1
            raise BadInput(f"The profile {path}, line {line}, {spelling}: {error}") from None
    return Profile(path=path, **values)


def _parse_key(spelling: str) -> str:
    key = re.sub("[- ]", "_", spelling.lower())
    key = _KEYS_BY_SINGULAR.get(key, key)
    if key not in _KEYS:
        close = get_close_matches(key, _KEYS, 1)
        hint = f"Did you mean {close[0]}?" if close else f"Use {', '.join(_KEYS)}."
        raise ValueError(f"there is no such setting. {hint}")
    return key


def _parse_values(key: str, value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, list) else [value]
    if not all(type(item) in (str, int, date) for item in items):
        raise ValueError('give a list of texts in quotes, such as ["a", "b"].')
    texts = tuple(filter(None, (str(item).strip() for item in items)))
    # A message gives the position and not the value, since it may end up in a log.
    for position, text in enumerate(texts, 1):
        if problem := _find_problem(key, text):
            raise ValueError(f"value {position} {problem}")
    return texts


def _find_problem(key: str, text: str) -> str | None:
    length = sum(map(str.isdigit if key == "phones" else str.isalnum, text))
    if key == "birth_dates" and not parse_date(text):
        return 'is not a whole date. Write it as year, month and day, such as "1987-03-14".'
    if key == "emails" and not re.fullmatch(r"[^@\s]+@[^@\s]+", text):
        return "is not one e-mail address. Put each in quotes of its own."
    if key in ("phones", "numbers") and length < _MIN_NUMBER_LENGTH:
        return "is too short to tell from other numbers. Give all of it."
    return "is too short to tell from other text. Give all of it." if length < 2 else None
