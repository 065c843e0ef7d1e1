"""Takes out of a prompt what a model cannot be sent: its images, or another model's reasoning."""

from collections.abc import Callable

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Prompt, Turn
from stillframe._core.evidence.dialects.models.base.translate import is_reasoning_part, part_type
from stillframe._core.evidence.dialects.payloads import Json

_NO_IMAGE = "(An image is left out here.)"  # Servers refuse a message that is empty.


def is_image_part(part: Json) -> bool:
    """Whether a part that is kept in `extra` points at an image, by a path or a file's id."""
    file = part.get("fileData")
    kind = str(file.get("mimeType")) if isinstance(file, dict) else part_type(part)
    return "image" in kind or "screenshot" in kind


def without_images(prompt: Prompt) -> Prompt:
    turns = []
    for turn in prompt.messages:
        stripped = _without_parts(replace(turn, images=()), is_image_part)
        if stripped != turn and not stripped.text.strip():
            stripped = replace(stripped, text=_NO_IMAGE)
        turns.append(stripped)
    return replace(prompt, messages=tuple(turns))


def without_reasoning(prompt: Prompt) -> Prompt:
    """Without earlier reasoning and its signatures, which only the first service can check."""
    turns = [turn for turn in prompt.messages if (turn.extra or {}).get("type") != "reasoning"]
    # The Responses API refuses an item by its id, if the reasoning that came with it is gone.
    fields = (
        ("thoughtSignature", "id") if len(turns) < len(prompt.messages) else ("thoughtSignature",)
    )
    for index, turn in enumerate(turns):
        extra = {key: value for key, value in (turn.extra or {}).items() if key not in fields}
        turn = replace(turn, reasoning="", extra=extra or None)
        turns[index] = _without_parts(turn, is_reasoning_part)
    return replace(prompt, messages=tuple(turns))


def _without_parts(turn: Turn, is_unwanted: Callable[[Json], bool]) -> Turn:
    if not turn.extra or "parts" not in turn.extra:
        return turn
    extra = dict(turn.extra)
    if parts := [part for part in extra.pop("parts") if not is_unwanted(part)]:
        extra["parts"] = parts
    return replace(turn, extra=extra or None)
