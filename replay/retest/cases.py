"""Each recorded prompt with all that scoring it needs."""

from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.events import Prompt, Response, Snapshot
from stillframe._core.evidence.datamodel.provenance import Service, provenance_of
from stillframe._core.evidence.decisions import Scene, scenes
from stillframe._core.evidence.run import Run
from stillframe._core.replay.retest.columns import Recorded


class Case(NamedTuple):
    step: int
    prompt: Prompt
    snapshots: list[Snapshot]
    response: Response | None
    by: Recorded
    digest: str
    """Of the prompt, so that an answer is never taken for another's."""

    @property
    def scene(self) -> Scene:
        return Scene(self.prompt, self.snapshots)


def cases(run: Run) -> Iterator[Case]:
    services = provenance_of(run).services
    urls = {tap.name: tap.url for tap in run.header.taps if run.header.origin == "record"}
    for step, scene in scenes(run.steps()):
        if not (prompt := step.prompt) or not prompt.messages:
            continue
        service = services.get(prompt.tap) or Service(kind="model")
        names = prompt.model, step.response.model if step.response else None
        # A server of several models was asked about the first only.
        is_described = not prompt.model or not str(service.version).startswith("Ollama")
        is_described |= service.model == prompt.model
        weights = (service.model_file, service.model_sha256) if is_described else (None, None)
        by = Recorded(urls.get(prompt.tap), prompt.dialect, *names, *weights)
        snapshots = [replace(snapshot, image=None) for snapshot in scene.snapshots]
        digest = sha256(jsontext.dumps(prompt).encode()).hexdigest()[:16]
        yield Case(step.number, prompt, snapshots, step.response, by, digest)
