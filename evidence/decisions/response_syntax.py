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
    VERBS_WITHOUT_ARGUMENTS,
    Code,
    RawAction,
    extract_json,
    normalize_verb,
    parse_json_actions,
)
from stillframe._core.evidence.decisions.command_syntax import parse_answer_command, parse_commands
from stillframe._core.evidence.decisions.field_syntax import LABEL, with_fields
from stillframe._core.evidence.decisions.python_syntax import (
    parse_python_actions,
    parse_python_literal,
)

ResponseForm = Literal["call", "json", "code", "bare", "prose"]
"""A tool call, JSON in text, something like code, a word or value alone, or anything else."""

# A stop sequence may have taken the closing tag.
_TAGGED = re.compile(r"(?ims)^[ \t]*<(code|action)>(.*?)(?:</\1>|\Z)")
_ACTION_LABEL = re.compile(r"(?m)(?:^[ \t*#]*(?i:action)|(?<=[.!?] )Action)\**:\**")
_ANSWER_LINE = re.compile(r"(?m)^[ \t*]*(?=ANSWER *[;:]|Final Answer\**:)")
_REACT_INPUT = re.compile(r"(?s)([\w-]+)\s*\nAction Input:(.*)")
_NEXT_LABEL = re.compile(rf"(?m)^{LABEL}")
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
        # It stays code, since an agent that reads JSON could not use it.
        literals = extract_json(text, parse_python_literal) or []
        return "code", [action for value in literals for action in parse_json_actions(value)]
    commands = parse_commands(text, is_marked=False)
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
    if tags := list(_TAGGED.finditer(text)):
        actions = _read_blocks([tag[2] for tag in tags], is_program=True)
        if not actions or _has_own_syntax(tags[-1][2]):
            return actions
        after = _TAGGED.sub("", text[tags[0].start() :])
        return with_fields(actions, text[: tags[0].start()], after)
    if labels := list(_ACTION_LABEL.finditer(text)):
        ends = [label.start() for label in labels[1:]] + [len(text)]
        blocks = [text[label.end() : end] for label, end in zip(labels, ends, strict=True)]
        if actions := _read_blocks(blocks, is_program=False):
            if _has_own_syntax(blocks[-1]):
                return actions
            return with_fields(actions, text[: labels[0].start()], text[labels[0].start() :])
    if answer_line := _ANSWER_LINE.search(text):
        return _read_block(text[answer_line.end() :])
    if answer := parse_answer_command(text):
        return [answer]
    if fenced := CODE_FENCE.findall(text):
        is_program = any(language in _PROGRAM_LANGUAGES for language, _ in fenced)
        return _read_blocks([block for _, block in fenced], is_program)
    return _read_unmarked_program(text)


def _has_own_syntax(block: str) -> bool:
    """Whether this is an answer, a program or a tool with its input, which need no more fields."""
    text = block.strip()
    is_program = text.startswith(("`", "#", "//")) or _CODE_LINE.match(text)
    return bool(is_program or parse_answer_command(text) or _REACT_INPUT.fullmatch(text))


def _read_blocks(blocks: list[str], is_program: bool) -> list[RawAction] | None:
    """The actions of the parts that are marked as acting. None if no part can be read."""
    is_json = [block.lstrip().startswith(("{", "[")) for block in blocks]
    if all(is_json) or (any(is_json) and not is_program):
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
    commands = parse_commands(text, is_marked=True)
    may_be_program = not all(commands) and (_CALL.search(text) or " = " in text)
    if may_be_program and (program := parse_program(block) or _read_unmarked_program(text)):
        return program
    first = commands[0] if commands else None
    if not first:
        return None
    if all(commands):
        return [command for command in commands if command]
    rest = _NEXT_LABEL.split(text.partition("\n")[2], maxsplit=1)[0]
    if first.verb not in KNOWN_VERBS and rest.strip():
        return None
    return [*_with_continuation(first, rest), *filter(None, commands[1:])]


def _with_continuation(command: RawAction, rest: str) -> list[RawAction]:
    """A command with what it takes from the lines after it. Any other prose there is a remark."""
    if not command.positional and command.verb not in VERBS_WITHOUT_ARGUMENTS:
        if values := extract_json(rest):
            return [action for it in values for action in parse_json_actions(it, command.verb)]
        return [command._replace(positional=(rest.strip(),) if rest.strip() else ())]
    paragraph = f"\n{rest}".partition("\n\n")[0].rstrip()
    if command.verb == "type" and paragraph and not any(parse_commands(paragraph, False)):
        *others, typed = command.positional
        return [command._replace(positional=(*others, typed + paragraph))]
    return [command]


def _read_unmarked_program(text: str) -> list[RawAction] | None:
    """The program that the text is, or that stands on its own lines between prose."""
    lines = text.splitlines()
    code_lines = [number for number, line in enumerate(lines) if _CODE_LINE.match(line)]
    if not code_lines or not _CALL.search(text):
        return None
    between_prose = "\n".join(lines[code_lines[0] : code_lines[-1] + 1])
    return parse_program(text) or parse_program(between_prose)
