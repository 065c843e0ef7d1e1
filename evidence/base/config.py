"""The user's config file: stillframe.toml in the current folder, or STILLFRAME_CONFIG."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from stillframe._core.evidence.base.encoding import decode
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.tool_kinds import NO_TOOLS, ToolKinds

VARIABLE = "STILLFRAME_CONFIG"
_DEFAULT_FILE = "stillframe.toml"
_EXAMPLE_BY_TABLE = {
    "tools": ('snapshots = ["read_*"]', 'effects = ["click", "fill_*"]'),
    "replay": ("ignore = ['params.nonce']", r"volatile = ['job-\d+']", "any_order = true"),
}


class Table(NamedTuple):
    """One table of the config file. Each error names the line of its setting."""

    name: str
    settings: dict[str, Any]
    path: Path
    text: str

    def strings(self, key: str, what: str) -> tuple[str, ...]:
        """A list of strings. A lone string is taken as one item."""
        value = self.settings.get(key, [])
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            raise self.error_at(key, f"`{key}` must be a list of {what} in quotes")
        return tuple(items)

    def flag(self, key: str) -> bool:
        value = self.settings.get(key, False)
        if not isinstance(value, bool):
            raise self.error_at(key, f"`{key}` must be true or false, with no quotes")
        return value

    def error_at(self, key: str, problem: str) -> BadInput:
        spellings = re.escape(key).replace("_", "[-_]")
        match = re.search(rf"(?im)^[^#\n]*\b{spellings}\b[\"' \t]*[=\].]", self.text)
        line = self.text.count("\n", 0, match.end()) + 1 if match else 1
        return BadInput(f"{self.path}, line {line}: {problem}. {_example(self.name)}")


def tool_kinds() -> ToolKinds:
    """Which MCP tools the user counts as snapshots and as effects."""
    table = read_table("tools", ToolKinds._fields)
    if not table.settings:
        return NO_TOOLS
    kinds = ToolKinds(**{key: table.strings(key, "tool names") for key in table.settings})
    in_both = [glob for glob in kinds.effects if glob in kinds.snapshots]
    if in_both:
        raise table.error_at("effects", f"`{in_both[0]}` is under both `snapshots` and `effects`")
    return kinds


def find_file() -> Path | None:
    setting = os.environ.get(VARIABLE)
    path = Path(setting or _DEFAULT_FILE)
    return path if setting or path.is_file() else None


def read_table(name: str, known_keys: Collection[str]) -> Table:
    """A table of the config file, which is empty if there is no such table or file."""
    path = find_file()
    if not path:
        return Table(name, {}, Path(_DEFAULT_FILE), "")
    text = _read_text(path)
    root = Table(name, {}, path, text)
    tables = _normalise_keys(_parse(text, path, name), root)
    if unknown := [key for key in tables if key not in _EXAMPLE_BY_TABLE]:
        raise root.error_at(unknown[0], f"there is no setting `{unknown[0]}` here")
    settings = tables.get(name, {})
    if not isinstance(settings, dict):
        raise root.error_at(name, f"`{name}` must be a table")
    settings = _normalise_keys(settings, root)
    if unknown := [key for key in settings if key not in known_keys]:
        raise root.error_at(unknown[0], f"there is no setting `{unknown[0]}` here")
    return Table(name, settings, path, text)


def _read_text(path: Path) -> str:
    try:
        return re.sub("\r\n?", "\n", decode(path.read_bytes()))
    except OSError as error:
        advice = f"Set {VARIABLE} to a file that can be read, or unset it."
        raise BadInput(f"Cannot read the config file {path}: {error.strerror}. {advice}") from None
    except UnicodeError as error:
        raise BadInput(f"Cannot read the config file {path}: {error}. Save it as UTF-8.") from None


def _parse(text: str, path: Path, table_name: str) -> dict[str, Any]:
    import tomllib  # Most users have no config file, and every command imports this module.

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        problem = str(error).replace("end of document", f"line {len(text.splitlines())}")
        if "Unescaped '\\'" in problem:
            problem += ". Put a regular expression in single quotes"
            table_name = "replay"
        raise BadInput(f"{path} is not valid TOML: {problem}. {_example(table_name)}") from None


def _normalise_keys(table: dict[str, Any], errors: Table) -> dict[str, Any]:
    """Letter case does not count, and a setting may be spelt as its flag is."""
    normalised = {}
    for spelling, value in table.items():
        key = spelling.lower().replace("-", "_")
        if key in normalised:
            raise errors.error_at(key, f"`{key}` is given twice")
        normalised[key] = value
    return normalised


def _example(table_name: str) -> str:
    return "\n  ".join(["Write it like this:", f"[{table_name}]", *_EXAMPLE_BY_TABLE[table_name]])
