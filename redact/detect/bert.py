"""Runs a BERT model that tags tokens, in NumPy. Torch is many times the size of the model."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

FILES = ("config.json", "model.safetensors", "tokenizer_config.json", "vocab.txt")

_WORD = re.compile(r"[^\W_\u3400-\u9fff]+|\S")
_Array = NDArray[Any]


class TaggedWord(NamedTuple):
    start: int
    end: int
    tag: str
    """Such as B-PER for the first word of a person's name, and I-PER for a later one."""
    score: float


class BertTagger:
    def __init__(self, folder: Path) -> None:
        """Raises ValueError or OSError if the folder does not hold such a model."""
        self._config = json.loads((folder / "config.json").read_bytes())
        kind = self._config.get("model_type"), self._config.get("hidden_act", "gelu")
        if kind != ("bert", "gelu"):
            raise ValueError(f"it is of the type {kind[0]}")
        try:
            weights = load_file(folder / "model.safetensors")
        except (SafetensorError, TypeError) as error:
            raise ValueError(f"its weights cannot be read ({error})") from None
        self._weights = {
            name.removeprefix("bert."): array.astype(np.float32, copy=False)
            for name, array in weights.items()
        }
        if "classifier.weight" not in self._weights:
            raise ValueError("it was not trained to tag words")
        self.tags: dict[str, str] = self._config["id2label"]
        vocabulary = (folder / "vocab.txt").read_text("utf-8").split("\n")
        self._ids = {token: number for number, token in enumerate(vocabulary)}
        settings = json.loads((folder / "tokenizer_config.json").read_bytes())
        self._is_uncased = settings.get("do_lower_case", True)

    def tag(self, texts: Sequence[str]) -> Iterator[list[TaggedWord]]:
        """The words of each text, which must fit the model. A word has its first token's tag."""
        start, end = self._ids["[CLS]"], self._ids["[SEP]"]
        words = [list(_WORD.finditer(text)) for text in texts]
        tokens = [[self._split(word[0]) for word in text] for text in words]
        scores = self._run([[start, *chain.from_iterable(text), end] for text in tokens])
        row = 1
        for text_words, text_tokens in zip(words, tokens, strict=True):
            tagged = []
            for word, ids in zip(text_words, text_tokens, strict=True):
                best = int(scores[row].argmax())
                tagged.append(TaggedWord(*word.span(), self.tags[str(best)], scores[row, best]))
                row += len(ids)
            row += 2
            yield tagged

    def _split(self, word: str) -> list[int]:
        """WordPiece: the longest known start of a word, and then of what is left of it."""
        if self._is_uncased:
            letters = unicodedata.normalize("NFD", word.lower())
            word = "".join(it for it in letters if not unicodedata.combining(it))
        ids: list[int] = []
        while word:
            prefix = "##" if ids else ""
            ends = range(len(word), 0, -1)
            end = next((end for end in ends if prefix + word[:end] in self._ids), 0)
            if not end:
                break
            ids.append(self._ids[prefix + word[:end]])
            word = word[end:]
        return ids if ids and not word else [self._ids["[UNK]"]]

    def _run(self, texts: list[list[int]]) -> _Array:
        """Each tag's probability for each token. The texts are joined, so that none is padded."""
        weights = self._weights
        positions = np.concatenate([np.arange(len(ids)) for ids in texts])
        cuts = np.cumsum([len(ids) for ids in texts])[:-1]
        state = self._normalize(
            "embeddings",
            weights["embeddings.word_embeddings.weight"][np.concatenate(texts)]
            + weights["embeddings.position_embeddings.weight"][positions]
            + weights["embeddings.token_type_embeddings.weight"][0],
        )
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            by_text = [
                np.split(self._linear(f"{layer}.attention.self.{name}", state), cuts)
                for name in ("query", "key", "value")
            ]
            attended = np.concatenate([self._attend(*text) for text in zip(*by_text, strict=True)])
            state = self._add(f"{layer}.attention.output", state, attended)
            wide = _gelu(self._linear(f"{layer}.intermediate.dense", state))
            state = self._add(f"{layer}.output", state, wide)
        return _softmax(self._linear("classifier", state))

    def _attend(self, *inputs: _Array) -> _Array:
        heads = self._config["num_attention_heads"]
        query, key, value = (it.reshape(len(it), heads, -1).swapaxes(0, 1) for it in inputs)
        attention = _softmax(query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5)
        return np.reshape((attention @ value).swapaxes(0, 1), inputs[0].shape)

    def _add(self, name: str, state: _Array, change: _Array) -> _Array:
        return self._normalize(name, state + self._linear(f"{name}.dense", change))

    def _linear(self, name: str, state: _Array) -> _Array:
        result: _Array = state @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return result

    def _normalize(self, name: str, state: _Array) -> _Array:
        centred = state - state.mean(-1, keepdims=True)
        variance = (centred * centred).mean(-1, keepdims=True) + self._config["layer_norm_eps"]
        scale, shift = (self._weights[f"{name}.LayerNorm.{it}"] for it in ("weight", "bias"))
        result: _Array = centred / np.sqrt(variance) * scale + shift
        return result


def _gelu(x: _Array) -> _Array:
    """The usual approximation, since NumPy has no erf."""
    result: _Array = 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
    return result


def _softmax(x: _Array) -> _Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    result: _Array = powers / powers.sum(-1, keepdims=True)
    return result
