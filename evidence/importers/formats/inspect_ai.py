"""Imports Inspect's logs, as .json or .eval. Each sample of each epoch is a run."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import (
    Check,
    CheckedBy,
    Effect,
    Element,
    Image,
    Note,
    Prompt,
    Response,
    Snapshot,
    Source,
    Tool,
    Turn,
)
from stillframe._core.evidence.dialects.models.base.parse import parse_turn
from stillframe._core.evidence.dialects.models.base.response import parse_tool_call
from stillframe._core.evidence.dialects.page import markup
from stillframe._core.evidence.dialects.payloads import Json, error_text
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.origin import ClaimedFigure
from stillframe._core.evidence.importers.parsers.chat import to_text
from stillframe._core.evidence.importers.parsers.values import parse_time
from stillframe._core.evidence.importers.run_builder import RunBuilder, RunCollector, Where
from stillframe._core.evidence.importers.zip_archive import ZipArchive

# A log that was cut short has only the second.
_HEADER_MEMBERS = ("header.json", "_journal/start.json")
_SAMPLE_MEMBER = re.compile(r"samples/(?P<id>.+)_epoch_(?P<epoch>\d+)(?P<end>\.json|/sample\.json)")
_RECORD_KEYS = ("id", "epoch", "input", "target", "scores", "metadata", "total_time", "error")
_SCORES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_SETTINGS = (
    *("temperature", "top_p", "top_k", "max_tokens", "seed", "stop_seqs", "reasoning_effort"),
    *("frequency_penalty", "presence_penalty", "parallel_tool_calls"),
)
_BROWSER_TOOL_PREFIX = "web_browser_"
_ACTIONS = {"go": "navigate", "type_submit": "type"}
_ACCESSIBILITY_NODE = re.compile(r'^\s*\[(\w+)\] (\w+) "(.*?)"(?: +\[| *$)', re.MULTILINE)


def recognises(file: InputFile) -> bool:
    if file.archive:
        return any(name in file.archive.names for name in _HEADER_MEMBERS)
    spec = file.first_record.get("eval")
    return isinstance(spec, dict) and "task" in spec


def read(file: InputFile, runs: RunCollector) -> None:
    archive = file.archive
    if archive:
        member = next(name for name in _HEADER_MEMBERS if name in archive.names)
        header = jsontext.loads(archive.read(member))
        header_place = f"{member} "
        samples = _read_zipped_samples(archive)
    else:
        header = file.first_record
        header_place = ""
        samples = (
            (f"/samples/{index}", sample)
            for index, sample in enumerate(header.get("samples") or ())
        )
    if header.get("status") != "success":
        file.warn("The evaluation did not end in success, so samples may be missing.")
    records = []
    has_graders = False
    about = {key: header["eval"].get(key) for key in ("task", "model")}
    for place, sample in samples:
        run = runs.begin(place)
        reader = _SampleReader(sample, run)
        reader.read(f"{place} " if archive else place)
        has_graders |= bool(reader.graders)
        records.append((run, about | {key: sample.get(key) for key in _RECORD_KEYS}))
    # The header's tokens include those of graders, which are not the agent's.
    figures = [
        replace(figure, whole=not (has_graders and figure.figure.endswith("_tokens")))
        for figure in _claimed_figures(header, header_place)
    ]
    for run, record in records:
        run.describe(record, figures)


IMPORTER = Importer("an Inspect log", recognises, read, order=20)


def score_value(value: Any) -> float | None:
    """A score as the number that Inspect's metrics take it for."""
    if isinstance(value, str):
        if re.fullmatch(r"-?\d+(\.\d+)?", value):
            return float(value)
        return _SCORES.get(value, _SCORES.get(value.lower()))
    return float(value) if isinstance(value, int | float) else None


def _read_zipped_samples(archive: ZipArchive) -> Iterator[tuple[str, Json]]:
    """Each sample with the name of its member, by epoch and then by id."""
    matches = filter(None, map(_SAMPLE_MEMBER.fullmatch, archive.names))
    for match in sorted(matches, key=lambda match: (int(match["epoch"]), match["id"].zfill(20))):
        member = match[0]
        sample = jsontext.loads(archive.read(member))
        if match["end"] != ".json":
            sample |= _read_chunks(archive, member.removesuffix("sample.json"))
        yield member, sample


def _read_chunks(archive: ZipArchive, folder: str) -> Json:
    """The parts of a large sample, each in files that are named by their first index."""

    def read_list(part: str) -> list[Any]:
        pattern = re.compile(rf"{re.escape(folder)}{part}/(\d+)\.json")
        matches = filter(None, map(pattern.fullmatch, archive.names))
        chunks = sorted(matches, key=lambda match: int(match[1]))
        return [item for chunk in chunks for item in jsontext.loads(archive.read(chunk[0]))]

    metadata = f"{folder}metadata.json"
    return {
        "events": read_list("events"),
        "message_pool": read_list("messages"),
        "attachments": {str(index): text for index, text in enumerate(read_list("attachments"))},
        "metadata": jsontext.loads(archive.read(metadata)) if metadata in archive.names else {},
    }


def _claimed_figures(header: Json, header_place: str) -> Iterator[ClaimedFigure]:
    def claim(figure: str, value: float, pointer: str) -> ClaimedFigure:
        return ClaimedFigure(figure=figure, value=value, place=header_place + pointer, over="file")

    usages = list(((header.get("stats") or {}).get("model_usage") or {}).values())
    if usages:
        pointer = "/stats/model_usage"
        yield claim("input_tokens", sum(_input_tokens(usage) or 0 for usage in usages), pointer)
        yield claim(
            "output_tokens", sum(usage.get("output_tokens", 0) for usage in usages), pointer
        )
    results = header.get("results") or {}
    if "total_samples" in results:
        yield claim("runs", results["total_samples"], "/results/total_samples")
    for index, score in enumerate(results.get("scores") or ()):
        for name, metric in (score.get("metrics") or {}).items():
            if isinstance(metric.get("value"), int | float):
                pointer = f"/results/scores/{index}/metrics/{name}"
                yield claim(f"{score['name']}.{name}", metric["value"], pointer)


def _input_tokens(usage: Json) -> int | None:
    """The input tokens with the cached ones, which older logs count in and newer ones apart."""
    tokens: int | None = usage.get("input_tokens")
    cached = sum(usage.get(f"input_tokens_cache_{use}") or 0 for use in ("read", "write"))
    uncounted = usage.get("total_tokens", 0) - usage.get("output_tokens", 0) - (tokens or 0)
    return tokens + cached if tokens is not None and uncounted >= cached else tokens


class _SampleReader:
    """Adds the transcript and scores of one sample to a run."""

    def __init__(self, sample: Json, run: RunBuilder) -> None:
        self._sample = sample
        self._run = run
        self._transcript = sample.get("transcript") or sample
        self._attachments = (
            self._transcript.get("attachments") or self._transcript.get("content") or {}
        )
        pooled = (sample.get("events_data") or {}).get("messages")
        self._message_pool = pooled or sample.get("message_pool") or []
        self._elements: dict[str, Element] = {}
        """The elements of the latest snapshot, by id."""
        self._scorer: str | None = None
        """The scorer that is at work. Scoring comes last, so all later events are a scorer's."""
        self.graders: set[str] = set()
        """The scorers that asked a model."""

    def read(self, place: str) -> None:
        sample, run = self._sample, self._run
        events_place = f"{place}/transcript" if sample.get("transcript") else place
        self._read_events(self._transcript.get("events") or [], events_place)
        run.seconds = sample.get("total_time")
        run.attempt = self._parse_attempt()
        if sample.get("error"):
            source = Source(f"{place}/error")
            run.add(Note(text=error_text(sample["error"]), source=source))
            run.add(Check(name="ran without error", ok=False, by="harness", source=source))
        for scorer, name, value in _list_scores(sample):
            source = Source(f"{place}/scores/{scorer}")
            number = score_value(value)
            if number is not None and 0 <= number <= 1:
                run.add(Check(name=name, ok=number == 1, by=self._whose(scorer), source=source))
            else:
                run.add(Note(text=f"Score {name}: {to_text(value)}", source=source))

    def _parse_attempt(self) -> Attempt:
        given = self._resolve(self._sample.get("input"))
        if isinstance(given, list):
            asked = (_parse_turn(message).text for message in given if message["role"] == "user")
            given = "\n".join(asked)
        output = self._resolve(self._sample.get("output") or {})
        message = (output.get("choices") or [{}])[0].get("message")
        answer = output.get("completion") or (_parse_turn(message).text if message else None)
        return Attempt(
            task_id=to_text(self._sample.get("id")) or None,
            task=given or None,
            answer=answer,
        )

    def _whose(self, scorer: str) -> CheckedBy:
        edits = (self._sample.get("scores") or {}).get(scorer, {}).get("history") or ()
        if any(edit.get("provenance") and edit.get("value") != "UNCHANGED" for edit in edits):
            return "unknown"  # Someone changed the score later, by hand or with a program.
        return "judge" if scorer in self.graders or scorer.startswith("model_graded") else "script"

    def _read_events(self, events: list[Json], place: str) -> None:
        for index, event in enumerate(events):
            source = Source(f"{place}/events/{index}")
            time = self._run.elapsed(parse_time(event.get("timestamp")))
            where: Where = {"source": source, "time": time}
            if event["event"] in ("span_begin", "step") and event.get("type") == "scorer":
                self._scorer = event["name"]
            elif event["event"] == "model" and self._scorer:
                self.graders.add(self._scorer)
                graded = self._parse_response(event, where)
                data = {"role": "grader", "model": graded.model}
                self._run.add(Note(text=graded.error or graded.text, data=data, **where))
            elif event["event"] == "model":
                self._run.add(self._parse_prompt(event, where))
                self._run.add(self._parse_response(event, where))
            elif event["event"] == "tool" and not self._scorer:
                self._read_tool_call(event, where)
            elif event["event"] == "sample_limit":
                self._run.add(Note(text=event.get("message") or "A limit was reached", **where))
            self._read_events(event.get("events") or [], source.place)

    def _parse_prompt(self, event: Json, where: Where) -> Prompt:
        ranges = event.get("input_refs") or ()
        pooled = [message for start, end in ranges for message in self._message_pool[start:end]]
        config = event.get("config") or {}
        return Prompt(
            model=event.get("model"),
            messages=tuple(map(_parse_turn, self._resolve(pooled or event.get("input") or []))),
            tools=tuple(
                Tool(
                    name=tool["name"],
                    description=tool["description"],
                    parameters=tool.get("parameters"),
                )
                for tool in self._resolve(event.get("tools") or [])
            ),
            schema=(config.get("response_schema") or {}).get("json_schema"),
            settings={key.removesuffix("_seqs"): config[key] for key in _SETTINGS if key in config},
            **where,
        )

    def _parse_response(self, event: Json, where: Where) -> Response:
        output = event.get("output") or {}
        choice = self._resolve((output.get("choices") or [{}])[0])
        message = _parse_turn(choice.get("message") or {"role": "assistant"})
        # An answer from Inspect's cache repeats the counts of the call that it was saved from.
        usage = (event.get("cache") != "read" and output.get("usage")) or {}
        return Response(
            model=output.get("model") or event.get("model"),
            text=message.text,
            reasoning=message.reasoning,
            tool_calls=message.tool_calls,
            finish=choice.get("stop_reason"),
            input_tokens=_input_tokens(usage),
            output_tokens=usage.get("output_tokens"),
            error=event.get("error") or output.get("error") or (None if choice else "no answer"),
            seconds=output.get("time"),
            **where,
        )

    def _read_tool_call(self, event: Json, where: Where) -> None:
        name = event["function"]
        arguments = self._resolve(event.get("arguments") or {})
        error = error_text(event["error"]) if event.get("error") else None
        result = self._resolve(event.get("result"))
        content = result if isinstance(result, list) else to_text(result)
        turn = _parse_turn({"role": "tool", "content": content})
        output = turn.text
        outcome: Where = where | {"error": error, "seconds": event.get("working_time")}
        if not name.startswith(_BROWSER_TOOL_PREFIX):
            self._run.add(Effect(action=name, value=to_text(arguments), **outcome))
            self._run.add(Note(text=output, data={"role": "tool"}, **where))
            for image in turn.images:
                if image.url.startswith(("data:", "http")):  # Else it was not logged.
                    self._run.add(Snapshot(how=name, image=Image(url=image.url), **where))
            return
        action = name.removeprefix(_BROWSER_TOOL_PREFIX)
        id = to_text(arguments.get("element_id"))
        element = self._elements.get(id, Element(id=id)) if id else None
        value = arguments.get("url") or arguments.get("text") or arguments.get("direction")
        self._run.add(
            Effect(action=_ACTIONS.get(action, action), element=element, value=value, **outcome)
        )
        if not error:
            nodes = _ACCESSIBILITY_NODE.findall(output)
            self._elements = {node[0]: markup.element_from_role(*node) for node in nodes}
            elements = tuple(self._elements.values())
            self._run.add(Snapshot(how=name, text=output, elements=elements, **where))

    def _resolve(self, value: Any) -> Any:
        """A copy with attachments in place. What an attachment holds is never resolved again."""
        if isinstance(value, str) and value.startswith(("attachment://", "tc://")):
            return self._attachments.get(value.partition("://")[2], value)
        if isinstance(value, dict):
            return {key: self._resolve(item) for key, item in value.items()}
        return [self._resolve(item) for item in value] if isinstance(value, list) else value


def _parse_turn(message: Json) -> Turn:
    content = message.get("content")
    reasoning = []
    if isinstance(content, list):
        reasoning = [part["reasoning"] for part in content if part["type"] == "reasoning"]
        content = [
            {"image_url": part["image"]} if part["type"] == "image" else part
            for part in content
            if part["type"] != "reasoning"
        ]
    if message.get("error"):
        content = content or f"Error: {error_text(message['error'])}"
    return parse_turn(
        message["role"],
        content,
        reasoning="\n".join(reasoning),
        tool_calls=tuple(
            parse_tool_call(call.get("id"), call["function"], call.get("arguments"))
            for call in message.get("tool_calls") or ()
        ),
        answers=message.get("tool_call_id") if message["role"] == "tool" else None,
    )


def _list_scores(sample: Json) -> Iterator[tuple[str, str, Any]]:
    """Each score's scorer, name and value. One scorer can give several by name."""
    scores = sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else {})
    for scorer, score in scores.items():
        values = score["value"] if isinstance(score["value"], dict) else {scorer: score["value"]}
        yield from ((scorer, name, value) for name, value in values.items())
