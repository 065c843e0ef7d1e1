"""Reads a shell's command line that runs just one program."""

import re
from typing import NamedTuple

from stillframe._core.recorder.capture.programs import has_hook

_WORD = r"""(?:[^\s"'`;&|<>\\]|\\.|"[^"`]*"|'[^']*')+"""
_TOKEN = re.compile(rf"(?P<redirection>\d?(?:>>|[<>]&?)[ \t]*{_WORD})|(?P<word>{_WORD})|[^ \t]")
_QUOTED = re.compile(r"""\\(.)|"([^"]*)"|'([^']*)'""")


class ShellLine(NamedTuple):
    words: list[str]
    redirections: str = ""
    """As they were written."""
    is_background: bool = False


def read_shell_line(command: list[str]) -> ShellLine:
    """Any other command is its own words."""
    if len(command) != 3 or command[1] != "-c" or has_hook(command[0]):
        return ShellLine(command)
    line = command[2].strip()
    tokens = list(_TOKEN.finditer(line.removesuffix("&")))
    words = [_QUOTED.sub(r"\1\2\3", token[0]) for token in tokens if token["word"]]
    if words[:1] == ["exec"]:
        del words[0]
    if not words or not all(token.lastgroup for token in tokens):
        return ShellLine(command)
    redirections = " ".join(token[0] for token in tokens if token["redirection"])
    return ShellLine(words, redirections, line.endswith("&"))
