"""Finds the paths of home folders, which give away a user's name."""

import re
from collections.abc import Iterator

from stillframe._core.redact.detect.secret_rule import SecretRule

_UNIX_HOME = re.compile(
    r"/(?:home|Users)(?<![\w.~-]/home)(?<![\w.~-]/Users)/[\w-]+(?:\.[\w-]+)*(?=/)"
)
_WINDOWS_HOME = re.compile(r":\\Users\\([\w.-]+)")


def _find_home_paths(text: str) -> Iterator[str]:
    yield from _UNIX_HOME.findall(text)
    yield from (f"Users\\{name}" for name in _WINDOWS_HOME.findall(text))


HOME_PATHS = SecretRule(
    name="home-path", hole_class="HOME", find=_find_home_paths, searches_streams=False
)
