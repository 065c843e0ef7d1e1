"""Steps in a file, in compressed batches, of which any one can be read at once."""

import os
from typing import IO, Any, NamedTuple

import msgspec
import zstandard

from stillframe._core.evidence.base.errors import Damage
from stillframe._core.evidence.base.limits import deep_recursion
from stillframe._core.evidence.datamodel.events import Event, Note, Step, Turn
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.step_index.folding import FoldedStep, choose_folded
from stillframe._core.evidence.store import StoredRun
from stillframe._core.evidence.store.frames import decode_frame, encode_frame
from stillframe._core.evidence.store.packed_events import EventPacker, EventUnpacker, PackedJson

_BATCH_SIZE = 1 << 16

_PackedStep = tuple[int, list[PackedJson]]
_decode_batch = msgspec.msgpack.Decoder(list[_PackedStep]).decode


class StepPlace(NamedTuple):
    batch: int
    position: int


class _UnreadPart(NamedTuple):
    number: int


class StepReader:
    """`batches` has the offset and the size of each frame. Both lists may grow meanwhile."""

    def __init__(
        self, run: Run, file: IO[bytes], batches: list[tuple[int, int]], parts: list[PackedJson]
    ) -> None:
        self.file = file
        self.batches = batches
        self.parts = parts
        self._unpacker = EventUnpacker(run.blobs if isinstance(run, StoredRun) else None)

    def load(self, place: StepPlace) -> Step:
        return self._load(place, fold=False).step

    def load_folded(self, place: StepPlace) -> FoldedStep:
        """It takes no longer for a long history, since what is folded is not read."""
        return self._load(place, fold=True)

    @deep_recursion()
    def _load(self, place: StepPlace, *, fold: bool) -> FoldedStep:
        number, packed = self._read_batch(place.batch)[place.position]
        self._unpacker.trim()
        try:
            values = [self._unpacker.unpack(event, _UnreadPart) for event in packed]
            prompts = [value for value in values if value["kind"] == "prompt"]
            folded = self._fold(prompts[0]["messages"]) if fold and prompts else range(0)
            for prompt in prompts:
                prompt["messages"] = list(map(self._read_part, prompt["messages"]))
                prompt["tools"] = list(map(self._read_part, prompt["tools"]))
                prompt["schema"] = self._read_part(prompt["schema"])
        except Damage as damage:
            return FoldedStep(Step(number, (Note(step=number, by="damage", text=str(damage)),)))
        return FoldedStep(Step(number, msgspec.convert(values, tuple[Event, ...])), folded)

    def _fold(self, messages: list[Any]) -> range:
        def read_turn(position: int) -> Turn:
            messages[position] = self._read_part(messages[position])
            return msgspec.convert(messages[position], Turn)

        folded = choose_folded(len(messages), read_turn)
        del messages[folded.start : folded.stop]
        return folded

    def _read_batch(self, number: int) -> list[_PackedStep]:
        offset, size = self.batches[number]
        frame = os.pread(self.file.fileno(), size, offset)
        return _decode_batch(zstandard.decompress(decode_frame(frame)))

    def _read_part(self, value: Any) -> Any:
        if isinstance(value, _UnreadPart):
            return self._unpacker.unpack(self.parts[value.number], _UnreadPart)
        return value


class StepWriter(StepReader):
    """One thread may add steps while another loads those that were added."""

    def __init__(self, run: Run, file: IO[bytes]) -> None:
        uses = run.blob_uses() if isinstance(run, StoredRun) else ()
        self._packer = EventPacker({use.address for use in uses})
        super().__init__(run, file, [], self._packer.parts)
        self._open_batch: tuple[int, list[_PackedStep]] = 0, []
        self._open_size = 0

    def add(self, step: Step) -> StepPlace:
        packed = list(map(self._packer.pack, step.events))
        number, steps = self._open_batch
        steps.append((step.number, packed))
        self._open_size += sum(len(json) + len(links) for json, links in packed)
        if self._open_size > _BATCH_SIZE:
            self.flush()
        return StepPlace(number, len(steps) - 1)

    def flush(self) -> None:
        number, steps = self._open_batch
        frame = encode_frame(zstandard.compress(msgspec.msgpack.encode(steps), 3))
        offset = self.file.seek(0, os.SEEK_END)
        self.file.write(frame)
        self.file.flush()
        self.batches.append((offset, len(frame)))
        self._open_batch = number + 1, []
        self._open_size = 0

    def _read_batch(self, number: int) -> list[_PackedStep]:
        open_number, steps = self._open_batch
        return steps if number == open_number else super()._read_batch(number)
