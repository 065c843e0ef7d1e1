"""Inspect's logs, as .json or .eval. Each sample of each epoch is a run."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.archive import Archive
from stillframe._core.evidence.importers.draft import Drafts
from stillframe._core.evidence.importers.formats.inspect_samples import input_tokens, read_sample
from stillframe._core.evidence.importers.origin import Claimed
from stillframe._core.evidence.importers.records import Input

# A log that was cut short has only the second.
_HEADERS = ("header.json", "_journal/start.json")
_SAMPLE = re.compile(r"samples/(.+)_epoch_(\d+)(\.json|/sample\.json)")


def recognises(file: Input) -> bool:
    if file.archive:
        return any(name in file.archive.names for name in _HEADERS)
    return isinstance(spec := file.first.get("eval"), dict) and "task" in spec


def read(file: Input, drafts: Drafts) -> None:
    if archive := file.archive:
        top = next(name for name in _HEADERS if name in archive.names)
        header, samples = jsontext.loads(archive.read(top)), _zipped(archive)
    else:
        top, header = "", file.first
        samples = ((f"/samples/{i}", each) for i, each in enumerate(header.get("samples") or ()))
    if header.get("status") != "success":
        file.warn("The evaluation did not end in success, so samples may be missing.")
    claims = list(_claims(header, top and f"{top} "))
    about = {key: header["eval"].get(key) for key in ("task", "model")}
    for place, sample in samples:
        draft = drafts.begin(place)
        read_sample(sample, draft, f"{place} " if archive else place)
        own = ("id", "epoch", "input", "target", "scores", "metadata", "total_time", "error")
        draft.describe(about | {key: sample.get(key) for key in own}, claims)


def _zipped(archive: Archive) -> Iterator[tuple[str, Json]]:
    found = filter(None, map(_SAMPLE.fullmatch, archive.names))
    for name in sorted(found, key=lambda name: (int(name[2]), name[1].zfill(20))):
        sample = jsontext.loads(archive.read(name[0]))
        if name[3] != ".json":
            sample |= _chunked(archive, name[0].removesuffix("sample.json"))
        yield name[0], sample


def _chunked(archive: Archive, folder: str) -> Json:
    """The parts of a large sample, each in files that are named by their first index."""

    def sequence(part: str) -> list[Any]:
        found = map(re.compile(rf"{re.escape(folder)}{part}/(\d+)\.json").fullmatch, archive.names)
        chunks = sorted(filter(None, found), key=lambda name: int(name[1]))
        return [item for name in chunks for item in jsontext.loads(archive.read(name[0]))]

    metadata = f"{folder}metadata.json"
    return {
        "events": sequence("events"),
        "message_pool": sequence("messages"),
        "attachments": {str(index): text for index, text in enumerate(sequence("attachments"))},
        "metadata": jsontext.loads(archive.read(metadata)) if metadata in archive.names else {},
    }


def _claims(header: Json, top: str) -> Iterator[Claimed]:
    def claim(figure: str, value: float, place: str) -> Claimed:
        return Claimed(figure=figure, value=value, place=top + place, over="file")

    if usages := list(((header.get("stats") or {}).get("model_usage") or {}).values()):
        place = "/stats/model_usage"
        yield claim("input_tokens", sum(input_tokens(usage) or 0 for usage in usages), place)
        yield claim("output_tokens", sum(usage.get("output_tokens", 0) for usage in usages), place)
    results = header.get("results") or {}
    if "total_samples" in results:
        yield claim("runs", results["total_samples"], "/results/total_samples")
    for index, score in enumerate(results.get("scores") or ()):
        for name, metric in (score.get("metrics") or {}).items():
            if isinstance(metric.get("value"), int | float):
                place = f"/results/scores/{index}/metrics/{name}"
                yield claim(f"{score['name']}.{name}", metric["value"], place)
