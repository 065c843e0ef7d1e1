"""Tells when a step cannot be asked faithfully. Each reason completes "a prompt where …"."""

import re
from collections.abc import Collection, Iterator
from itertools import takewhile

from stillframe._core.evidence.datamodel.events import Prompt, Response, Turn
from stillframe._core.evidence.decisions.prompt_texts import PromptText, PromptTexts
from stillframe._core.evidence.dialects.models.base.computer_tool import as_function
from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect
from stillframe._core.evidence.dialects.models.base.strip import is_image_part
from stillframe._core.evidence.dialects.models.base.translate import (
    needs_translation,
    part_type,
    takes_image,
    takes_tool,
)
from stillframe._core.evidence.seal.holes import HOLE

_TRY_NO_IMAGES = "(--no-images asks without it)"
LOST_HISTORY = "the first server kept history that the recording lacks"
MALFORMED_PROMPT = "the messages have no known shape"
_OMITTED = "the source omits the observation"
_HIDDEN_TEXT = "the bundle hides the page or a whole message"
_HIDDEN_PART = "the bundle hides its tools, its settings or part of a message"
_ASKED_FIELDS = ("messages", "tools", "settings")
_HIDDEN_IMAGE = f"the bundle hides an image {_TRY_NO_IMAGES}"
_PLACEHOLDER_IMAGE = f"an image is only a placeholder {_TRY_NO_IMAGES}"
_NO_TOOLS = "the source lacks the definitions of the tools"

_IMAGE_URL = re.compile(r"https?://[^⟦]+|data:[^,]*;base64,(?P<data>[\w+/=\s-]+)", re.ASCII)
_IMAGE_STARTS = ("iVBOR", "/9j/", "R0lG", "UklG")
_MAX_PLACEHOLDER_LENGTH = 100
# With a number in it, the note is the agent's own on a long page, and the model saw it too.
_OMISSION_NOTE = re.compile(
    r"(?i)[(\[<][^()\[\]<>\d]*\b(?:omitted|elided)\b[^()\[\]<>\d]*[)\]>]\W*\Z"
)
_MAX_NOTE_LENGTH = 120
# What OpenInference leaves of a hidden message, and Inspect of one whose attachment is gone.
_WITHHELD = re.compile(r"\s*(?:__REDACTED__|(?:attachment|tc)://\w+)\s*")
_HIDDEN_PAGE = "⟦SITE"
_ONLY_HOLES = re.compile(r"\s*(?:⟦(?:SITE|FIELD|BINARY)[\d.]+⟧\s*)+")
_ATTACHMENT = re.compile(r"(?i)document|file|audio|video|inlineData|compaction")


def find_gap(prompt: Prompt, response: Response | None, texts: PromptTexts) -> str | None:
    """Why no model can be asked this prompt, if the recording lacks part of what was asked."""
    turns = prompt.messages
    latest = list(takewhile(lambda turn: turn.role != "assistant", reversed(turns)))
    if any(_HIDDEN_PAGE in turn.text for turn in latest) or any(
        _ONLY_HOLES.fullmatch(turn.text) for turn in turns if turn.role != "assistant"
    ):
        return _HIDDEN_TEXT
    hidden = [path for path in prompt.hidden_fields or () if path.startswith(_ASKED_FIELDS)]
    if any(not path.endswith(".text") for path in hidden) or isinstance(prompt.schema, str):
        return _HIDDEN_PART
    # Traffic is what the model was sent, whatever it says. A log may have been cut down since.
    if prompt.source:
        if any(map(_is_omitted, latest)) or any(_WITHHELD.fullmatch(turn.text) for turn in turns):
            return _OMITTED
        if response and not prompt.tools and _calls_unknown_tool(prompt, response):
            return _NO_TOOLS
    urls = texts.read(image.url for turn in turns for image in turn.images)
    lacking = {url.text for url in urls if not url.derive(_is_real_image)}
    return next(filter(None, (_find_missing_image(turn, lacking) for turn in turns)), None)


def find_lesser_gaps(prompt: Prompt, texts: PromptTexts) -> Iterator[str]:
    """What is missing from a prompt that is asked all the same."""
    if any(it.derive(_has_hole) for it in texts.read(turn.text for turn in prompt.messages)):
        yield "the values that the bundle hides, for which their labels stand"
    if any(image.is_covered for turn in prompt.messages for image in turn.images):
        yield "the parts of its pictures that the bundle covers"
    # Agents also cut their own history, so the model may have seen no more than this.
    if prompt.source and any(map(_is_omitted, prompt.messages)):
        yield "earlier observations, which the source omits"


def find_obstacle(
    prompt: Prompt, needed_tools: Collection[str], dialect: ModelDialect
) -> str | None:
    """Why a model of this dialect cannot be asked, if it could not see or do what the first did."""
    if not needs_translation(prompt, dialect):
        return None
    features = dialect.features
    for turn in prompt.messages:
        if not all(takes_image(features, image) for image in turn.images):
            return f"{dialect.name} cannot take an image {_TRY_NO_IMAGES}"
        for kind in (*map(part_type, _other_parts(turn)), str((turn.extra or {}).get("type"))):
            if _ATTACHMENT.search(kind) and not kind.endswith("_call"):
                return f"{dialect.name} cannot be sent content of type {kind}"
    # A call need not have the name of its tool: a vendor's set of tools has one name for all.
    offered = [as_function(tool).name for tool in prompt.tools if takes_tool(features, tool)]
    if len(offered) < len(prompt.tools) and not set(needed_tools) <= set(offered):
        return f"{dialect.name} cannot offer the tool that the recorded answer calls"
    return None


def _is_omitted(turn: Turn) -> bool:
    return turn.role in ("user", "tool") and bool(
        _OMISSION_NOTE.search(turn.text[-_MAX_NOTE_LENGTH:])
    )


def _calls_unknown_tool(prompt: Prompt, response: Response) -> bool:
    """Whether the answer calls a tool that no text names. One that is named may be in the text."""
    texts = [response.text, *(turn.text for turn in prompt.messages)]
    return any(all(call.name not in text for text in texts) for call in response.tool_calls)


def _has_hole(message: PromptText) -> bool:
    return bool(HOLE.search(message.text))


def _find_missing_image(turn: Turn, lacking_urls: Collection[str]) -> str | None:
    if any(map(is_image_part, _other_parts(turn))):
        return f"an image is in a file that the recording lacks {_TRY_NO_IMAGES}"
    for image in turn.images:
        if image.url in lacking_urls:
            return _HIDDEN_IMAGE if "⟦" in image.url else _PLACEHOLDER_IMAGE
    return None


def _is_real_image(image_url: PromptText) -> bool:
    url = image_url.text
    match = _IMAGE_URL.fullmatch(url)
    if not match or not match["data"]:
        return bool(match)
    return match["data"].startswith(_IMAGE_STARTS) or len(url) > _MAX_PLACEHOLDER_LENGTH


def _other_parts(turn: Turn) -> list[dict[str, object]]:
    return list((turn.extra or {}).get("parts", ()))
