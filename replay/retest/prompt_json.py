"""Writes and hashes the prompts of a chat as JSON, and each long text in them only once."""

import secrets
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Prompt, Turn
from stillframe._core.evidence.decisions.prompt_texts import PromptText, PromptTexts

_MIN_LENGTH = 1024
_MARKER = secrets.token_hex(16)  # No recorded text can hold it.


def encode_prompt(prompt: Prompt, texts: PromptTexts) -> list[bytes]:
    """Joined, these are what `jsontext.dumps` gives."""
    return list(_write(prompt, texts, _encode))


def hash_prompt(prompt: Prompt, texts: PromptTexts) -> str:
    return sha256(b"".join(_write(prompt, texts, _hash))).hexdigest()


def _write(
    prompt: Prompt, texts: PromptTexts, write_text: Callable[[PromptText], bytes]
) -> Iterator[bytes]:
    long_texts: list[str] = []

    def take_out(text: Any) -> Any:
        if type(text) is not str or len(text) < _MIN_LENGTH:
            return text
        long_texts.append(text)
        return _MARKER

    def outline(turn: Turn) -> Turn:
        text = take_out(turn.text)
        images = tuple(replace(image, url=take_out(image.url)) for image in turn.images)
        return replace(turn, text=text, images=images, reasoning=take_out(turn.reasoning))

    outlined = replace(prompt, messages=tuple(map(outline, prompt.messages)))
    first, *gaps = jsontext.dumps(outlined).encode().split(f'"{_MARKER}"'.encode())
    yield first
    for text, gap in zip(texts.read(long_texts), gaps, strict=True):
        yield text.derive(write_text)
        yield gap


def _encode(text: PromptText) -> bytes:
    return jsontext.dumps(text.text).encode()


def _hash(text: PromptText) -> bytes:
    return sha256(text.text.encode(errors="surrogatepass")).digest()
