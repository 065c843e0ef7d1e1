"""One sample of an Inspect log, as events."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Element,
    Note,
    Prompt,
    Response,
    Snapshot,
    Source,
    Tool,
    Turn,
)
from stillframe._core.evidence.dialects.browsers import markup
from stillframe._core.evidence.dialects.models.answer import tool_call
from stillframe._core.evidence.dialects.models.turns import turn
from stillframe._core.evidence.dialects.payloads import Json, error_text
from stillframe._core.evidence.importers.chat import text_of
from stillframe._core.evidence.importers.draft import Draft
from stillframe._core.evidence.importers.values import moment

_SCORES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_SETTINGS = (
    *("temperature", "top_p", "top_k", "max_tokens", "seed", "stop_seqs", "reasoning_effort"),
    *("frequency_penalty", "presence_penalty", "parallel_tool_calls"),
)
_ACTIONS = {"go": "navigate", "type_submit": "type"}
_NODE = re.compile(r'^\s*\[(\w+)\] (\w+) "(.*?)"(?: +\[| *$)', re.MULTILINE)


def input_tokens(usage: Json) -> int | None:
    """With the cached ones, which older logs count in and newer logs count apart."""
    tokens: int | None = usage.get("input_tokens")
    cached = sum(usage.get(f"input_tokens_cache_{use}") or 0 for use in ("read", "write"))
    spare = usage.get("total_tokens", 0) - usage.get("output_tokens", 0) - (tokens or 0)
    return tokens + cached if tokens is not None and spare >= cached else tokens


def score_value(value: Any) -> float | None:
    """A score as the number that Inspect's metrics take it for."""
    if isinstance(value, str):
        if re.fullmatch(r"-?\d+(\.\d+)?", value):
            return float(value)
        return _SCORES.get(value, _SCORES.get(value.lower()))
    return float(value) if isinstance(value, int | float) else None


def read_sample(sample: Json, draft: Draft, place: str) -> None:
    _Sample(sample, draft).read(place)


class _Sample:
    def __init__(self, sample: Json, draft: Draft) -> None:
        self._sample, self._draft = sample, draft
        self._transcript = sample.get("transcript") or sample
        self._attached = (
            self._transcript.get("attachments") or self._transcript.get("content") or {}
        )
        pooled = (sample.get("events_data") or {}).get("messages")
        self._pool = pooled or sample.get("message_pool") or []
        self._elements: dict[str, Element] = {}

    def read(self, place: str) -> None:
        sample, draft = self._sample, self._draft
        inside = "/transcript" if sample.get("transcript") else ""
        self._events(self._transcript.get("events") or [], place + inside)
        draft.seconds = sample.get("total_time")
        if sample.get("error"):
            source = Source(f"{place}/error")
            draft.add(Note(text=error_text(sample["error"]), source=source))
            draft.add(Check(name="ran without error", ok=False, by="script", source=source))
        for scorer, name, value in _scores(sample):
            source = Source(f"{place}/scores/{scorer}")
            if (number := score_value(value)) is not None and 0 <= number <= 1:
                draft.add(Check(name=name, ok=number == 1, by="script", source=source))
            else:
                draft.add(Note(text=f"Score {name}: {text_of(value)}", source=source))

    def _events(self, events: list[Json], place: str) -> None:
        for index, event in enumerate(events):
            source = Source(f"{place}/events/{index}")
            where: Json = {"source": source, "time": self._draft.at(moment(event.get("timestamp")))}
            if event["event"] == "model":
                self._model(event, where)
            elif event["event"] == "tool":
                self._tool(event, where)
            elif event["event"] == "sample_limit":
                self._draft.add(Note(text=event.get("message") or "A limit was reached", **where))
            self._events(event.get("events") or [], source.place)

    def _model(self, event: Json, where: Json) -> None:
        pooled = [each for a, b in event.get("input_refs") or () for each in self._pool[a:b]]
        config, output = event.get("config") or {}, event.get("output") or {}
        prompt = Prompt(
            model=event.get("model"),
            messages=tuple(map(_turn, self._resolved(pooled or event.get("input") or []))),
            tools=tuple(
                Tool(name=t["name"], description=t["description"], parameters=t.get("parameters"))
                for t in self._resolved(event.get("tools") or [])
            ),
            schema=(config.get("response_schema") or {}).get("json_schema"),
            settings={key.removesuffix("_seqs"): config[key] for key in _SETTINGS if key in config},
            **where,
        )
        self._draft.add(prompt)
        choice = self._resolved((output.get("choices") or [{}])[0])
        said = _turn(choice.get("message") or {"role": "assistant"})
        usage = output.get("usage") or {}
        response = Response(
            model=output.get("model") or event.get("model"),
            text=said.text,
            reasoning=said.reasoning,
            tool_calls=said.tool_calls,
            finish=choice.get("stop_reason"),
            input_tokens=input_tokens(usage),
            output_tokens=usage.get("output_tokens"),
            error=event.get("error") or output.get("error") or (None if choice else "no answer"),
            seconds=output.get("time"),
            **where,
        )
        self._draft.add(response)

    def _tool(self, event: Json, where: Json) -> None:
        name, arguments = event["function"], self._resolved(event.get("arguments") or {})
        error = error_text(event["error"]) if event.get("error") else None
        result = self._resolved(event.get("result"))
        seen = _turn(
            {"role": "tool", "content": result if isinstance(result, list) else text_of(result)}
        )
        done: Json = where | {"error": error, "seconds": event.get("working_time")}
        if (action := name.removeprefix("web_browser_")) == name:
            self._draft.add(Effect(action=name, value=text_of(arguments), **done))
            self._draft.add(Note(text=seen.text, data={"role": "tool"}, **where))
            return
        id = text_of(arguments.get("element_id"))
        element = self._elements.get(id, Element(id=id)) if id else None
        value = arguments.get("url") or arguments.get("text") or arguments.get("direction")
        self._draft.add(
            Effect(action=_ACTIONS.get(action, action), element=element, value=value, **done)
        )
        if not error:
            self._elements = {
                node[0]: markup.accessible(*node) for node in _NODE.findall(seen.text)
            }
            elements = tuple(self._elements.values())
            self._draft.add(Snapshot(how=name, text=seen.text, elements=elements, **where))

    def _resolved(self, value: Any) -> Any:
        """A copy with attachments in place. What an attachment holds is never resolved again."""
        if isinstance(value, str) and value.startswith(("attachment://", "tc://")):
            return self._attached.get(value.partition("://")[2], value)
        if isinstance(value, dict):
            return {key: self._resolved(item) for key, item in value.items()}
        return [self._resolved(item) for item in value] if isinstance(value, list) else value


def _turn(message: Json) -> Turn:
    content, reasoning = message.get("content"), []
    if isinstance(content, list):
        reasoning = [part["reasoning"] for part in content if part["type"] == "reasoning"]
        content = [
            {"image_url": part["image"]} if part["type"] == "image" else part
            for part in content
            if part["type"] != "reasoning"
        ]
    if message.get("error"):
        content = content or f"Error: {error_text(message['error'])}"
    calls = message.get("tool_calls") or ()
    return turn(
        message["role"],
        content,
        reasoning="\n".join(reasoning),
        tool_calls=tuple(tool_call(c.get("id"), c["function"], c.get("arguments")) for c in calls),
        answers=message.get("tool_call_id") if message["role"] == "tool" else None,
    )


def _scores(sample: Json) -> Iterator[tuple[str, str, Any]]:
    """Each score's scorer, name and value. One scorer can give several by name."""
    scores = sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else {})
    for scorer, score in scores.items():
        values = score["value"] if isinstance(score["value"], dict) else {scorer: score["value"]}
        yield from ((scorer, name, value) for name, value in values.items())
