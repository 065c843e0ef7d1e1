"""A change to every prompt: another system prompt, or other settings."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import Prompt, Turn

_NUMBERS = ("temperature", "top_p", "top_k", "min_p", "seed", "max_tokens", "repeat_penalty")
_EXAMPLE = "Write it as temperature=0.7,seed=1 or as system=FILE."


class Variant(Struct, frozen=True, kw_only=True):
    name: str = ""
    system: str | None = None
    settings: dict[str, Any] = {}
    """None takes a setting away. `schema=None` takes away the schema."""

    def of(self, prompt: Prompt) -> Prompt:
        settings = {k: v for k, v in (prompt.settings | self.settings).items() if v is not None}
        if "max_tokens" in self.settings and "max_completion_tokens" in settings:
            settings["max_completion_tokens"] = settings.pop("max_tokens", None)
        if "schema" in self.settings:
            for wrapping in ("schema", "response_format", "output_format", "output_config", "text"):
                settings.pop(wrapping, None)
            prompt = replace(prompt, schema=self.settings["schema"])
        if self.system is not None:
            system = (Turn(role="system", text=self.system),) if self.system else ()
            others = tuple(turn for turn in prompt.messages if turn.role != "system")
            prompt = replace(prompt, messages=system + others)
        return replace(prompt, settings=settings)


def variant(text: str) -> Variant:
    """Read KEY=VALUE,KEY=VALUE. A value is JSON where it can be, and `system` names a file."""
    settings: dict[str, Any] = {}
    system = None
    for pair in re.split(r",(?=\s*[\w-]+\s*=)", text):
        key, equals, value = (part.strip() for part in pair.partition("="))
        key = key.lower().replace("-", "_")
        if not (equals and key.isidentifier() and value):
            raise BadInput(f"The variant {text!r} cannot be read. {_EXAMPLE}")
        if key == "system":
            system = _text_of(Path(value).expanduser())
            continue
        parsed = jsontext.try_loads(value)
        settings[key] = value if parsed is None and value != "null" else parsed
        if key in _NUMBERS and not isinstance(settings[key], int | float | None):
            raise BadInput(f"In the variant {text!r}, {key} must be a number. {_EXAMPLE}")
    return Variant(name=text.strip(), system=system, settings=settings)


def _text_of(path: Path) -> str:
    from stillframe._core.evidence.importers.input_file import SavedFile

    if not path.is_file():
        raise BadInput(f"There is no file {path}. Put the system prompt in a file, and name that.")
    with ExitStack() as held:
        return SavedFile(path, held).whole().replace("\r\n", "\n").strip("\x1a \t\r\n")
