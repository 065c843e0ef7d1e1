"""Runs a tagging model that bert.py cannot, for those who have transformers and torch."""

import importlib
from collections.abc import Iterator, Sequence

from stillframe._core.redact.detect.bert import TaggedWord


class TransformersTagger:
    def __init__(self, model: str) -> None:
        """Raises ValueError or OSError if there is no such model."""
        transformers = importlib.import_module("transformers")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._pipeline = transformers.pipeline("ner", model=model, aggregation_strategy="first")
        self.tags: dict[str, str] = self._pipeline.model.config.id2label

    def tag(self, texts: Sequence[str]) -> Iterator[list[TaggedWord]]:
        """The words of each text. Those that make up one entity come as one."""
        for found in self._pipeline(list(texts), ignore_labels=[], batch_size=len(texts)):
            yield [
                TaggedWord(it["start"], it["end"], it["entity_group"], it["score"]) for it in found
            ]
