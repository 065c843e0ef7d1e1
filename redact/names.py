"""People's names in free text, by a model for named entities. This needs the `names` extra."""

import importlib
import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base.errors import BadInput

DEFAULT_MODEL = "dslim/bert-base-NER"
# A line with no capitalised word holds no name that a cased model would find.
_CANDIDATE = re.compile(r"(?<![^\W\d_])[A-ZÀ-ÞА-Я][^\W\d_A-Z]")
_PART = re.compile(r".{1,400}(?:\s|$)|.{400}")
_SURE = 0.8


class Names:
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
            self._tag = transformers.pipeline("ner", model=model, aggregation_strategy="first")
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise BadInput(f"The model {model} cannot be loaded: {reason}") from None

    def __call__(self, text: str) -> Iterator[str]:
        parts = [part for part in _PART.findall(text) if _CANDIDATE.search(part) and " " in part]
        parts = sorted({part.encode(errors="replace").decode() for part in parts}, key=len)
        tagged: list[list[dict[str, Any]]] = self._tag(parts, batch_size=16) if parts else []
        for part, entities in zip(parts, tagged, strict=True):
            for entity in entities:
                name = part[entity["start"] : entity["end"]]
                is_person = entity["entity_group"] in ("PER", "PERSON")
                if is_person and entity["score"] >= _SURE and len(name) >= 3:
                    yield name
