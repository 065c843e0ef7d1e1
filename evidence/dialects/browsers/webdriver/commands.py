"""Tells which WebDriver command an HTTP call is."""

import re
from typing import NamedTuple

_PATH = re.compile(
    r"/session/(?P<session>[^/]+)"
    r"(?:/(?P<scope>element|shadow)/(?!active$)(?P<reference>[^/]+))?"
    r"(?P<rest>/.*)?$"
)
_NAMED_PART = re.compile(r"/(attribute|property)/([^/]+)")


class Command(NamedTuple):
    name: str
    """The method and the path, without their variable parts: `POST /element/click`."""
    session: str
    reference: str
    """The element or shadow root that the path names. Empty if it names none."""
    attribute: str
    """The attribute or property that the path names."""


def parse_command(method: str, path: str) -> Command | None:
    """None unless the path is within a session. A prefix such as `/wd/hub` is ignored."""
    match = _PATH.search(path)
    if not match:
        return None
    scope = f"/{match['scope']}" if match["scope"] else ""
    rest = match["rest"] or ""
    attribute = ""
    if named := _NAMED_PART.fullmatch(rest):
        rest = f"/{named[1]}"
        attribute = named[2]
    name = f"{method} {scope + rest or '/'}"
    return Command(name, match["session"], match["reference"] or "", attribute)
