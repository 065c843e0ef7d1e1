"""Reads actions written as commands: `Click [5]`, `Type [3]; soap`, `stop [42]`, `CLICK a12`."""

import re

from stillframe._core.evidence.decisions.action_syntax import (
    DONE,
    KNOWN_VERBS,
    VERBS_WITHOUT_ARGUMENTS,
    RawAction,
    normalize_verb,
)

# An answer runs to the end of the text, over any number of lines.
_ANSWER = re.compile(
    r"(?:ANSWER *[;:]|(?i:answer *;|final answer\**:\**|(?:answer|stop|finish) *(?=\[)))(.*)",
    re.DOTALL,
)
_COMMAND = re.compile(r"([A-Za-z]\w*)(.*)")
_COMMAND_SHAPE = re.compile(r"[a-z][a-z_]* ?\[.*\]|(?:new|close|go)_[a-z]+")
_BRACKETED = re.compile(r"(?: *\[(.*?)\](?= *(?:\[|;|\.?$)))")
_WEBARENA_KEYWORD = re.compile(r"^(?:direction(?==(?:up|down)$)|press_enter_after)=")
_ID_AND_REMARK = re.compile(r" *\[(\w+)\] [^\[;]+")
_WORDS = re.compile(r""" +(?:(?:link|button|textbox) (?="))?(".*?"|\S+)(?: "(.*)")?""")


def parse_answer_command(text: str) -> RawAction | None:
    """The final answer that the text starts with, if it does."""
    match = _ANSWER.match(text)
    return RawAction(DONE, {}, (_without_brackets(match[1]),)) if match else None


def parse_commands(text: str, is_marked: bool) -> list[RawAction | None]:
    """The action of each line, or None where it is prose. `is_marked` holds for the first."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    # In a script of commands, one with an unknown verb must not be passed over as prose.
    is_script = is_marked or all(_parse_command(it, False) or _is_command(it) for it in lines)
    return [
        _parse_command(line, (is_marked and number == 0) or (is_script and _is_command(line)))
        for number, line in enumerate(lines)
    ]


def _is_command(line: str) -> bool:
    return bool(_COMMAND_SHAPE.fullmatch(line)) or normalize_verb(line) in VERBS_WITHOUT_ARGUMENTS


def _parse_command(line: str, is_marked: bool) -> RawAction | None:
    """The action in one line. Unless the line is marked as an action, its verb must be known."""
    match = _COMMAND.fullmatch(line.strip())
    if not match:
        return None
    verb, rest = normalize_verb(match[1]), match[2]
    if not (is_marked or verb in KNOWN_VERBS):
        return None
    if rest in ("", "."):
        return RawAction(verb, {}) if is_marked else None
    if is_marked and verb == "click" and (remarked := _ID_AND_REMARK.fullmatch(rest)):
        return RawAction(verb, {}, (remarked[1],))
    arguments: list[str] = []
    position = 0
    while bracketed := _BRACKETED.match(rest, position):
        arguments.append(_WEBARENA_KEYWORD.sub("", bracketed[1]))
        position = bracketed.end()
    rest, semicolon, text = rest[position:].partition(";")
    if words := _WORDS.fullmatch(rest):
        if verb not in KNOWN_VERBS or (verb == DONE and not is_marked):
            return None
        arguments += [word.strip('"') for word in words.groups() if word is not None]
    elif rest.strip() not in ("", "."):
        return None
    if semicolon and text.strip():
        arguments.append(_without_brackets(text))
    return RawAction(verb, {}, tuple(arguments))


def _without_brackets(text: str) -> str:
    text = text.strip()
    is_wrapped = text.startswith("[") and text.endswith("]") and "] [" not in text
    return text[1:-1] if is_wrapped else text
