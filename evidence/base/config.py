"""The user's config file: stillframe.toml in the current folder, or STILLFRAME_CONFIG."""

import codecs
import os
import re
from pathlib import Path
from typing import Any

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.tool_kinds import NO_TOOLS, ToolKinds

VARIABLE = "STILLFRAME_CONFIG"
_FILE = "stillframe.toml"
_EXAMPLE = (
    'Write it like this:\n  [tools]\n  snapshots = ["read_*"]\n  effects = ["click", "fill_*"]'
)


def tool_kinds() -> ToolKinds:
    """Which MCP tools the user counts as snapshots and as effects."""
    named = os.environ.get(VARIABLE)
    path = Path(named or _FILE)
    if not named and not path.is_file():
        return NO_TOOLS
    try:
        data = path.read_bytes()
    except OSError as error:
        advice = f"Set {VARIABLE} to a file that can be read, or unset it."
        raise BadInput(f"Cannot read the config file {path}: {error.strerror}. {advice}") from None
    return _parse(_text(data), path)


def _text(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Tool names are ASCII, so a byte of some other encoding can only be in a comment.
    return re.sub("\r\n?", "\n", data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace"))


def _parse(text: str, path: Path) -> ToolKinds:
    import tomllib  # Most users have no config file, and every command imports this module.

    def mistake(key: str, what: str) -> BadInput:
        found = re.search(rf"^[^#\n]*\b{re.escape(key)}\b", text, re.MULTILINE | re.IGNORECASE)
        line = text.count("\n", 0, found.end()) + 1 if found else 1
        return BadInput(f"{path}, line {line}: {what}. {_EXAMPLE}")

    try:
        tables = _lowered(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = str(error).replace("end of document", f"line {len(text.splitlines())}")
        raise BadInput(f"{path} is not valid TOML: {place}. {_EXAMPLE}") from None
    tools = tables.pop("tools", {})
    if not isinstance(tools, dict):
        raise mistake("tools", "`tools` must be a table")
    tools = _lowered(tools)
    if unknown := [*tables, *(key for key in tools if key not in ToolKinds._fields)]:
        raise mistake(unknown[0], f"there is no setting `{unknown[0]}` here")
    globs = {key: [value] if isinstance(value, str) else value for key, value in tools.items()}
    for key, value in globs.items():
        if not isinstance(value, list) or not all(isinstance(glob, str) for glob in value):
            raise mistake(key, f"`{key}` must be a list of tool names in quotes")
    kinds = ToolKinds(**{key: tuple(value) for key, value in globs.items()})
    if both := [glob for glob in kinds.effects if glob in kinds.snapshots]:
        raise mistake("effects", f"`{both[0]}` is under both `snapshots` and `effects`")
    return kinds


def _lowered(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}
