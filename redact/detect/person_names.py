"""Finds people's names with a named-entity model. This needs the `names` extra."""

import re
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from stillframe._core.evidence.base import optional
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.redact.apply.common_words import is_common_word
from stillframe._core.redact.detect.everyday_words import is_everyday

if TYPE_CHECKING:
    from stillframe._core.redact.detect.bert import BertTagger
    from stillframe._core.redact.detect.transformers_tagger import TransformersTagger

DEFAULT_MODEL = "dslim/bert-base-NER"
# A cased model finds no name in text that lacks such a word. Those inside code do not count.
_CAPITALISED_WORD = re.compile(r"(?<![\w.$])[A-ZÀ-ÞА-Я][^\W\d_A-Z]+(?![a-z_(]|\.\w)")
_PART = re.compile(r"[^\n\t<>{}]{1,200}(?=[\s<>{}]|$)|[^\n]{200}")
_CODE = re.compile(r"^(?://|/?\*)|=>| = |\w\(|;$")
_MIN_SCORE = 0.8
_BATCH_SIZE = 32
_MAX_CONTEXTS = 3
"""The model is slow and pages repeat themselves, so it sees each word in only so many texts."""


class NameRecognizer:
    """Call it with a text to get the names in it."""

    def __init__(self, model: str) -> None:
        """`model` is a folder, or a name on Hugging Face."""
        try:
            self._tagger = _load_tagger(model)
            if not any(map(_is_person, self._tagger.tags.values())):
                raise ValueError("it has no tag for people")
        except (OSError, ValueError, KeyError) as error:
            raise BadInput(
                f"The model {model} cannot be used: {error}. `names` needs a BERT model that tags "
                f"people, with a model.safetensors and a vocab.txt, such as {DEFAULT_MODEL}. "
                "Other models need the packages transformers and torch."
            ) from None
        self._seen_parts: set[str] = set()
        self._contexts = Counter[str]()

    def __call__(self, text: str) -> Iterator[str]:
        parts = list(self._select_parts(text))
        for first in range(0, len(parts), _BATCH_SIZE):
            batch = parts[first : first + _BATCH_SIZE]
            for part, tagged in zip(batch, self._tagger.tag(batch), strict=True):
                for is_name, group in groupby(tagged, lambda word: _is_person(word.tag)):
                    words = list(group)
                    name = part[words[0].start : words[-1].end]
                    score = sum(word.score for word in words) / len(words)
                    if is_name and score >= _MIN_SCORE and _can_be_name(name):
                        yield name

    def _select_parts(self, text: str) -> Iterator[str]:
        for part in map(str.strip, _PART.findall(text)):
            words = set(_CAPITALISED_WORD.findall(part)) if " " in part else set()
            if _CODE.search(part) and not re.search("[\"'`]", part):
                continue
            is_wanted = any(self._contexts[word] < _MAX_CONTEXTS for word in words)
            if is_wanted and part not in self._seen_parts:
                self._seen_parts.add(part)
                self._contexts.update(words)
                yield part.encode(errors="replace").decode()


def _load_tagger(model: str) -> "BertTagger | TransformersTagger":
    try:
        from stillframe._core.redact.detect import bert
        from stillframe._core.redact.detect.transformers_tagger import TransformersTagger
    except ImportError:
        raise BadInput(optional.NAMES.hint()) from None
    folder = Path(model).expanduser()
    try:
        return bert.BertTagger(folder if folder.is_dir() else _download(model, bert.FILES))
    except (OSError, ValueError, KeyError):
        if not (find_spec("transformers") and find_spec("torch")):
            raise
    return TransformersTagger(str(folder) if folder.is_dir() else model)


def _can_be_name(name: str) -> bool:
    """The model takes a lone label, such as Username, or a class in a script for a person."""
    if re.search("[a-z]{3}[A-Z]", name):
        return False
    return len(name) >= 3 and (" " in name or is_common_word(name) or not is_everyday(name))


def _is_person(tag: str) -> bool:
    return tag.rpartition("-")[2] in ("PER", "PERSON")


def _download(model: str, files: tuple[str, ...]) -> Path:
    """The model's folder in the hub's cache."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model, allow_patterns=list(files)))
    # The hub's client raises the errors of whichever HTTP library its version is built on.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise BadInput(
            f"The model {model} is not a folder, and cannot be downloaded: {cause}"
        ) from None
