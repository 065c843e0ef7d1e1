"""Reads from a model's error which setting it refuses, and adapts requests to that.

No table could say what each model takes: that changes with every release. The errors name it.
"""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from stillframe._core.evidence.dialects.models.base.edit import plain_key
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.replay.retest.cut_json import encode_body, parse_whole
from stillframe._core.replay.retest.question import Question, drop_reasoning
from stillframe._core.replay.retest.request import ModelRequest

Remedy = Callable[[Question], Question]

_HEADERS = "(headers)"
# Without one of these it would be another question.
_CONTENT = frozenset(
    {"model", "messages", "input", "contents", "prompt", "suffix", "images", "raw", "template"}
    | {"system", "systeminstruction", "instructions", "tools", "toolconfig", "functions"}
)
# Objects that hold settings, of which a model may refuse just one.
_GROUPS = frozenset(
    {_HEADERS, "options", "generationconfig", "inferenceconfig", "additionalmodelrequestfields"}
    | {"reasoning", "text", "outputconfig"}
)
_TOKEN_LIMITS = ("maxtokens", "maxcompletiontokens", "maxoutputtokens", "numpredict", "npredict")
_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_MIN_TOKEN_LIMIT = 256  # A smaller number in an error is its status, or the start of a range.
_MAX_ERROR_LENGTH = 400  # Some servers go on to quote the whole request.
_WORD = re.compile(r"[A-Za-z][\w-]*")
_TOO_LONG = re.compile(r"(?i)context[ _](?:length|size|window|limit)|(?:prompt|input) is too long")
_MISSING_SIGNATURE = re.compile(r"(?i)missing (?:a )?\W?thought.?signature")
_REFUSED_REASONING = re.compile(
    r"(?i)signature|encrypted.content|reasoning_content|'rs_|item\['content'\]"
    r"|(?:thinking|reasoning)\W* (?:block|item)"
)


class Adaptation(NamedTuple):
    """A change to one setting, wherever it has the value that was refused."""

    group: str | None
    key: str
    refused: Any
    replacement: Json
    """The setting to send instead. Empty to drop it."""

    def __str__(self) -> str:
        kind = "header" if self.group == _HEADERS else "setting"
        name = self.key if self.group in (None, _HEADERS) else f"{self.group}.{self.key}"
        instead = "".join(
            f" (sent as {value if key == self.key else key})"
            for key, value in self.replacement.items()
        )
        return f"the {kind} {name}, which the model refuses{instead}"


def adapt(request: ModelRequest, adaptations: Collection[Adaptation]) -> ModelRequest:
    """The request with those of the adaptations that apply to it, each listed as lost."""
    if not adaptations:
        return request
    fields = _fields(request)
    applied = []
    for adaptation in adaptations:
        group = fields.get(adaptation.group) if adaptation.group else fields
        key = adaptation.key
        if isinstance(group, dict) and key in group and group[key] == adaptation.refused:
            del group[key]
            group |= adaptation.replacement
            applied.append(str(adaptation))
    if not applied:
        return request
    headers = fields.pop(_HEADERS)
    body = {k: v for k, v in fields.items() if v != {} or plain_key(k) not in _GROUPS}
    return ModelRequest(request.model, encode_body(body), headers, (*request.lost, *applied))


def find_remedy(error: str, question: Question) -> Remedy | None:
    """What to do about earlier reasoning that another model or account cannot use, or misses."""
    error = error[:_MAX_ERROR_LENGTH]
    if _MISSING_SIGNATURE.search(error):
        return _write_calls_anew
    if _REFUSED_REASONING.search(error) and drop_reasoning(question) is not question:
        return drop_reasoning
    return None


def _write_calls_anew(question: Question) -> Question:
    """Gemini's dialect then gives each call the placeholder for a signature."""
    has_calls = any(turn.tool_calls for turn in question.prompt.messages)
    return question._replace(body=None) if has_calls else question


def find_adaptation(error: str, request: ModelRequest, fixed: Collection[str]) -> Adaptation | None:
    """What to change about the setting that an error names. The `fixed` ones keep their value."""
    error = error[:_MAX_ERROR_LENGTH]
    if _TOO_LONG.search(error):
        return None
    # Ollama says "thinking" of its setting `think`.
    words = [_meaning(word).removesuffix("ing") for word in _WORD.findall(error)]
    named = [
        (group is None and plain_key(key) in _GROUPS, words.index(word), group, key, value)
        for group, key, value in _settings(_fields(request))
        if (word := _meaning(key).removesuffix("ing")) in words
    ]
    if not named:
        return None
    # A setting goes before its whole group. Of two that exclude each other, the second goes.
    order = -1 if "both" in words else 1
    *_, group, key, value = min(named, key=lambda found: (found[0], order * found[1]))
    if key in _OTHER_LIMIT and re.search(rf"\b{_OTHER_LIMIT[key]}\b", error):
        return Adaptation(group, key, value, {_OTHER_LIMIT[key]: value})
    if _meaning(key) in map(_meaning, fixed):
        return None
    if plain_key(key) in _TOKEN_LIMITS and isinstance(value, int):
        numbers = map(int, re.findall(r"\d{3,9}", error.partition(":")[2]))
        if most := max((n for n in numbers if _MIN_TOKEN_LIMIT <= n < value), default=0):
            return Adaptation(group, key, value, {key: most})
    return Adaptation(group, key, value, {})


def _fields(request: ModelRequest) -> Json:
    return parse_whole(request.body) | {_HEADERS: dict(request.headers)}


def _settings(fields: Json) -> Iterator[tuple[str | None, str, Any]]:
    for key, value in fields.items():
        if plain_key(key) in _GROUPS and isinstance(value, dict):
            yield from ((key, inner, setting) for inner, setting in value.items())
        if plain_key(key) not in _CONTENT:
            yield None, key, value


def _meaning(key: str) -> str:
    """One word for the names that the APIs have for a setting."""
    key = plain_key(key)
    return _TOKEN_LIMITS[0] if key in _TOKEN_LIMITS else key.replace("stopsequences", "stop")
