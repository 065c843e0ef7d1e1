"""Reads the arguments that stand beside an action, on labelled lines or in tags of their own.

ELEMENT: B                <action>click</action>
ACTION: TYPE              <coordinate>450,300</coordinate>
VALUE: red shoes
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from stillframe._core.evidence.decisions.action_syntax import (
    NOTE_KEY,
    REASONING_KEY,
    VERBS_WITHOUT_ARGUMENTS,
    RawAction,
)

_NAME = r"[A-Za-z][\w ]{0,30}"
LABEL = rf"[ \t*#-]*{_NAME}\**:(?!//)"
# A value runs to the next label or blank line.
_LABELLED = re.compile(
    rf"(?m)^[ \t*#-]*({_NAME})\**:(?!//)\**(?:\s*^(?!{LABEL}))?(.*(?:\n(?!{LABEL}).+)*)"
)
_TAGGED = re.compile(r"<(\w+)>([^<]*(?:<(?!/?\w+>)[^<]*)*)</\1>")
_ARGUMENT_KEY = re.compile(
    r"(?:\w+_)?(?:element|target|id|index|ref|selector|xpath|coordinates?|position|value|text"
    r"|content|input|url|query|keys?|option|direction|answer|result|message|args|arguments|param\w+)"
)
_OTHER_KEY = re.compile(r"action|code|think|observation|expected_\w+")


def with_fields(actions: list[RawAction], before: str, after: str) -> list[RawAction]:
    """Give the last action the fields in the text `before` and `after` the first action's mark."""
    *earlier, last = actions
    # An action with arguments of its own is whole, so what leads up to it is reasoning.
    is_bare = any(
        not (it.arguments or it.positional or it.verb in VERBS_WITHOUT_ARGUMENTS) for it in actions
    )
    found: dict[str, list[str]] = defaultdict(list)
    for key, value in _find_fields(f"{before}\n\n{after}" if is_bare else after):
        is_short = is_bare and len(value.split()) <= 2
        is_remark = any(it.fullmatch(key) for it in (_OTHER_KEY, NOTE_KEY, REASONING_KEY))
        if not is_remark and (is_short or _ARGUMENT_KEY.fullmatch(key)):
            found[key].append(value)
    fields = {key: values[0] if len(values) == 1 else values for key, values in found.items()}
    return [*earlier, last._replace(arguments=fields | last.arguments)]


def _find_fields(text: str) -> Iterator[tuple[str, str]]:
    for pattern in _TAGGED, _LABELLED:
        for match in pattern.finditer(text):
            yield match[1].strip().lower().replace(" ", "_"), match[2].strip()
