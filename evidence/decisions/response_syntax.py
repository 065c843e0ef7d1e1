"""Finds the part of a response that acts, and reads it in whichever notation it has."""

import re
import textwrap
from typing import Literal

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Response, ToolCall
from stillframe._core.evidence.decisions.action_syntax import (
    CODE_FENCE,
    KNOWN_VERBS,
    RUN,
    Code,
    RawAction,
    extract_json,
    normalize_verb,
    parse_json_actions,
)
from stillframe._core.evidence.decisions.command_syntax import parse_answer_command, parse_command
from stillframe._core.evidence.decisions.python_syntax import parse_python_actions

ResponseForm = Literal["call", "json", "code", "bare", "prose"]
"""A tool call, JSON in text, something like code, a word or value alone, or anything else."""

# A stop sequence may have taken the closing tag.
_TAGGED = re.compile(r"(?ms)^[ \t]*<(code|action)>(.*?)(?:</\1>|\Z)")
_ACTION_LABEL = re.compile(r"(?m)(?:^[ \t*#]*(?i:action)|(?<=[.!?] )Action)\**:\**")
_ANSWER_LINE = re.compile(r"(?m)^[ \t*]*(?=ANSWER *[;:]|Final Answer\**:)")
_REACT_INPUT = re.compile(r"(?s)([\w-]+)\s*\nAction Input:(.*)")
_CALL = re.compile(r"[\w\])]\(")
_CODE_LINE = re.compile(
    r"\s*(?:(?:await |const |let |var )?[\w.$]+(?:\(| = )|(?:import|from) [\w.]+(?: import |$)"
    r"|(?:for|if|while|with|try|def)\b.*[:{]$|[)\]}]+;?$)"
)
# `click("a", {force: true})` is also Python, in which `force` and `true` would be variables.
_MAY_BE_JAVASCRIPT = re.compile(r"\{\s*\w+\s*:|[(,:]\s*(?:true|false)\b")
_PROGRAM_LANGUAGES = ("py", "python", "js", "javascript", "bash", "sh", "shell")
_MAX_PROGRAM_LENGTH = 100_000


def read_actions(response: Response) -> tuple[ResponseForm, list[RawAction]]:
    """The form of a response, and its actions. Code with no actions is broken JSON."""
    calls = response.tool_calls
    if not calls:
        return _read_text(response.text)
    # An importer may have cut the calls out of the text. Another model answers with such a text,
    # so both must be read in the same way.
    if response.source and all(not call.id and call.name in response.text for call in calls):
        form, actions = _read_text(response.text)
        if actions:
            return form, actions
    return _read_tool_calls(calls)


def _read_text(text: str) -> tuple[ResponseForm, list[RawAction]]:
    text = text.rpartition("</think>")[2].strip()
    if not isinstance(jsontext.try_loads(text), dict | list) and (actions := _read_code(text)):
        return "code", actions
    values = extract_json(text)
    if values:
        return "json", [action for value in values for action in parse_json_actions(value)]
    if values is not None:
        return "code", []
    commands = [parse_command(line, is_marked=False) for line in text.splitlines()]
    # In the middle of a text, a line such as "Select all" is part of what it says.
    if commands and (commands[0] or commands[-1]):
        return "code", [command for command in commands if command]
    return "prose", []


def parse_program(source: str) -> list[RawAction] | None:
    """An action for each statement. None if it is neither Python nor JavaScript."""
    if len(source) > _MAX_PROGRAM_LENGTH:
        return None
    python = parse_python_actions(textwrap.dedent(source).strip())
    if python and not _MAY_BE_JAVASCRIPT.search(source):
        return python
    # The parser is slow to import, and most agents write no JavaScript.
    from stillframe._core.evidence.decisions.javascript_syntax import parse_javascript_actions

    return parse_javascript_actions(source) or python


def _read_tool_calls(calls: tuple[ToolCall, ...]) -> tuple[ResponseForm, list[RawAction]]:
    # Arguments that are still text did not parse as JSON.
    if any(isinstance(call.arguments, str) and call.arguments.startswith("{") for call in calls):
        return "code", []
    return "call", [
        action
        for call in calls
        for action in parse_json_actions(call.arguments, normalize_verb(call.name))
    ]


def _read_code(text: str) -> list[RawAction] | None:
    """The actions of a text that holds commands or a program."""
    if tagged := [block for _, block in _TAGGED.findall(text)]:
        return _read_blocks(tagged, is_program=True)
    if labels := list(_ACTION_LABEL.finditer(text)):
        ends = [label.start() for label in labels[1:]] + [len(text)]
        blocks = [text[label.end() : end] for label, end in zip(labels, ends, strict=True)]
        if actions := _read_blocks(blocks, is_program=False):
            return actions
    if answer_line := _ANSWER_LINE.search(text):
        return _read_block(text[answer_line.end() :])
    if answer := parse_answer_command(text):
        return [answer]
    if fenced := CODE_FENCE.findall(text):
        is_program = any(language in _PROGRAM_LANGUAGES for language, _ in fenced)
        return _read_blocks([block for _, block in fenced], is_program)
    return _read_unmarked_program(text)


def _read_blocks(blocks: list[str], is_program: bool) -> list[RawAction] | None:
    """The actions of the parts that are marked as acting. None if no part can be read."""
    if any(block.lstrip().startswith(("{", "[")) for block in blocks):
        return None
    read = [_read_block(block) for block in blocks]
    if not (is_program or any(read)):
        return None
    # What cannot be read is compared as written, since leaving it out could hide a difference.
    return [
        action
        for block, actions in zip(blocks, read, strict=True)
        for action in actions or [RawAction(RUN, {"code": Code(block.strip())})]
    ]


def _read_block(block: str) -> list[RawAction] | None:
    if fenced := CODE_FENCE.fullmatch(block.strip()):
        block = fenced[2]
    text = block.strip()
    if text.startswith("`"):
        block = text = text.strip("`")
    if answer := parse_answer_command(text):
        return [answer]
    if react := _REACT_INPUT.fullmatch(text):
        arguments = jsontext.try_loads(react[2]) or react[2].strip()
        return list(parse_json_actions(arguments, normalize_verb(react[1])))
    lines = [line for line in text.splitlines() if line.strip()]
    commands = [parse_command(line, is_marked=number == 0) for number, line in enumerate(lines)]
    may_be_program = not all(commands) and (_CALL.search(text) or " = " in text)
    if may_be_program and (program := parse_program(block) or _read_unmarked_program(text)):
        return program
    first = commands[0] if commands else None
    if first and (len(lines) == 1 or first.verb in KNOWN_VERBS):  # Prose may follow.
        return [command for command in commands if command]
    return None


def _read_unmarked_program(text: str) -> list[RawAction] | None:
    """The program that the text is, or that stands on its own lines between prose."""
    lines = text.splitlines()
    code_lines = [number for number, line in enumerate(lines) if _CODE_LINE.match(line)]
    if not code_lines or not _CALL.search(text):
        return None
    between_prose = "\n".join(lines[code_lines[0] : code_lines[-1] + 1])
    return parse_program(text) or parse_program(between_prose)
