"""Cuts out of a script the functions that it defines and never uses.

A framework may send its whole library with each call, and only what that call can reach says what
it does. This is no parser: where it is unsure, it keeps the code.
"""

import re
from collections import defaultdict
from functools import lru_cache

# Braces, and all that may hold a brace which is not one.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
    r"|(?<=[(,=:!&|?])\s?/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/|[{}]",
    re.DOTALL,
)
_DEFINITION = re.compile(
    r"(?<=[;{}])\s*+(?:async )?function (?P<function>[\w$]++)\s?\([^(){}]*+\)\s*+\{"
    r"|\b(?:const|let|var) (?P<arrow>[\w$]++) ?= ?(?:async ?)?\([^(){}]*+\) ?=> ?\{"
    r"|(?<=[{,])\s*+(?P<export>[\w$]++): ?\(\) ?=> ?[\w$]++(?=\s*[,}])"  # As bundlers write one.
)
_NAME = re.compile(r"[\w$]+")


@lru_cache(64)
def reachable_code(source: str) -> str:
    """The script's top level, and each function whose name that mentions, directly or not."""
    ends = _match_braces(source)
    if ends is None:
        return source
    definitions = defaultdict[str, list[str]](list)
    reached = []
    position = 0
    for match in _DEFINITION.finditer(source):
        end = match.end() if match["export"] else ends.get(match.end() - 1)
        if end and match.start() >= position:
            reached.append(source[position : match.start()])
            name = match["function"] or match["arrow"] or match["export"]
            definitions[name].append(source[match.start() : end])
            position = end
    reached.append(source[position:])
    for code in reached:  # The list grows as more is reached.
        for name in _NAME.findall(code):
            reached += definitions.pop(name, ())
    return "\n".join(reached)


def _match_braces(source: str) -> dict[int, int] | None:
    """Where the block ends that each opening brace begins. None if they do not pair up."""
    ends = {}
    opened = []
    for token in _TOKEN.finditer(source):
        if token[0] == "{":
            opened.append(token.start())
        elif token[0] == "}":
            if not opened:
                return None
            ends[opened.pop()] = token.end()
    return None if opened else ends
