"""The user's config file: stillframe.toml in the current folder, or STILLFRAME_CONFIG."""

import os
import re
from pathlib import Path
from typing import Any

from stillframe._core.evidence.base.encoding import decode
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.tool_kinds import NO_TOOLS, ToolKinds

VARIABLE = "STILLFRAME_CONFIG"
_DEFAULT_FILE = "stillframe.toml"
_EXAMPLE = (
    'Write it like this:\n  [tools]\n  snapshots = ["read_*"]\n  effects = ["click", "fill_*"]'
)


def tool_kinds() -> ToolKinds:
    """Which MCP tools the user counts as snapshots and as effects."""
    setting = os.environ.get(VARIABLE)
    path = Path(setting or _DEFAULT_FILE)
    if not setting and not path.is_file():
        return NO_TOOLS
    try:
        text = decode(path.read_bytes())
    except OSError as error:
        advice = f"Set {VARIABLE} to a file that can be read, or unset it."
        raise BadInput(f"Cannot read the config file {path}: {error.strerror}. {advice}") from None
    except UnicodeError as error:
        raise BadInput(f"Cannot read the config file {path}: {error}. Save it as UTF-8.") from None
    return _parse(re.sub("\r\n?", "\n", text), path)


def _parse(text: str, path: Path) -> ToolKinds:
    import tomllib  # Most users have no config file, and every command imports this module.

    def error_at(key: str, problem: str) -> BadInput:
        match = re.search(rf"^[^#\n]*\b{re.escape(key)}\b", text, re.MULTILINE | re.IGNORECASE)
        line = text.count("\n", 0, match.end()) + 1 if match else 1
        return BadInput(f"{path}, line {line}: {problem}. {_EXAMPLE}")

    try:
        tables = _lowercase_keys(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = str(error).replace("end of document", f"line {len(text.splitlines())}")
        raise BadInput(f"{path} is not valid TOML: {problem}. {_EXAMPLE}") from None
    tools = tables.pop("tools", {})
    if not isinstance(tools, dict):
        raise error_at("tools", "`tools` must be a table")
    tools = _lowercase_keys(tools)
    unknown = [*tables, *(key for key in tools if key not in ToolKinds._fields)]
    if unknown:
        raise error_at(unknown[0], f"there is no setting `{unknown[0]}` here")
    globs = {key: [value] if isinstance(value, str) else value for key, value in tools.items()}
    for key, value in globs.items():
        if not isinstance(value, list) or not all(isinstance(glob, str) for glob in value):
            raise error_at(key, f"`{key}` must be a list of tool names in quotes")
    kinds = ToolKinds(**{key: tuple(value) for key, value in globs.items()})
    in_both = [glob for glob in kinds.effects if glob in kinds.snapshots]
    if in_both:
        raise error_at("effects", f"`{in_both[0]}` is under both `snapshots` and `effects`")
    return kinds


def _lowercase_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}
