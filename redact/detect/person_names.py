"""Finds people's names with a named-entity model. This needs the `names` extra."""

import importlib
import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base.errors import BadInput

DEFAULT_MODEL = "dslim/bert-base-NER"
# A line with no capitalised word holds no name that a cased model would find.
_CAPITALISED_WORD = re.compile(r"(?<![^\W\d_])[A-ZÀ-ÞА-Я][^\W\d_A-Z]")
# The model reads only so much at once.
_PART = re.compile(r".{1,400}(?:\s|$)|.{400}")
_MIN_SCORE = 0.8


class NameRecognizer:
    """Call it with a text to get the names in it."""

    def __init__(self, model: str) -> None:
        try:
            transformers = importlib.import_module("transformers")
        except ImportError:
            raise BadInput(
                'Finding names needs an extra. In a clone, run: pip install ".[names]"'
            ) from None
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._pipeline = transformers.pipeline("ner", model=model, aggregation_strategy="first")
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise BadInput(f"The model {model} cannot be loaded: {reason}") from None

    def __call__(self, text: str) -> Iterator[str]:
        parts = [
            part for part in _PART.findall(text) if _CAPITALISED_WORD.search(part) and " " in part
        ]
        parts = sorted({part.encode(errors="replace").decode() for part in parts}, key=len)
        tagged: list[list[dict[str, Any]]] = self._pipeline(parts, batch_size=16) if parts else []
        for part, entities in zip(parts, tagged, strict=True):
            for entity in entities:
                name = part[entity["start"] : entity["end"]]
                is_person = entity["entity_group"] in ("PER", "PERSON")
                if is_person and entity["score"] >= _MIN_SCORE and len(name) >= 3:
                    yield name
