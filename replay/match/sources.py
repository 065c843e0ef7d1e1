"""Gathers what the hooks saw of the agent's values, when it was recorded and in this replay."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from time import localtime, time
from uuid import UUID

import msgspec

from stillframe._core.recorder.draws.crossed import CrossedDraws
from stillframe._core.recorder.draws.feed import Draw
from stillframe._core.recorder.draws.renderings import Rendering, render
from stillframe._core.recorder.process.hooks import AgentHooks
from stillframe._core.replay.match.index import TrafficIndex
from stillframe._core.replay.match.values.drawn import DrawPairs
from stillframe._core.replay.match.values.readings import ClockReadings
from stillframe._core.replay.match.values.shapes import ShapeGuesser, period
from stillframe._core.replay.match.volatile import ValueSources


def gather_sources(
    index: TrafficIndex, hooks: AgentHooks, task: bytes, cwd: str | None
) -> ValueSources:
    """`task` is all that the agent was given, and `cwd` where it runs, if not here."""
    header, clock = index.run.header, index.clock
    crossed = read_crossed(index)
    now = time()
    started = header.started or now
    then = period(started, started + index.seconds, clock.utc_offset)
    offsets = {clock.utc_offset, localtime().tm_gmtoff}
    return ValueSources(
        DrawPairs(crossed.pieces if crossed else _read_first_uuids(index.drawn), hooks.draws.read),
        ClockReadings(clock, hooks.read_new_wall_readings),
        {"work": header.folder or "", **(crossed.folders if crossed else {})},
        ChainMap({"work": cwd or str(Path.cwd())}, hooks.draws.folders),
        # A hooked clock runs from the recorded start, and any other is today's.
        ShapeGuesser(task, then, lambda: [then, *(period(now, time(), it) for it in offsets)]),
        was_hooked=crossed is not None,
    )


def read_crossed(index: TrafficIndex) -> CrossedDraws | None:
    try:
        return msgspec.json.decode(index.drawn, type=CrossedDraws)
    except ValueError:  # A bundle has none, and the first release's are a dict.
        return None


def _read_first_uuids(drawn: bytes) -> Iterator[Rendering]:
    """The first release kept the random bytes of each UUID, under `PROCESS:drawn:SITE:COUNT`."""
    with suppress(ValueError):
        for ordinal, digits in enumerate(msgspec.json.decode(drawn, type=dict[str, str]).values()):
            with suppress(ValueError):  # A UUID with the time in it has fewer.
                uuid = UUID(bytes=bytes.fromhex(digits), version=4)
                yield from render(Draw("uuid", "", ordinal, "", uuid.hex))
