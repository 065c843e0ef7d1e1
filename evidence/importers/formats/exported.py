"""The JSON Lines that `export` writes."""

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Event, Source
from stillframe._core.evidence.importers.draft import Draft, Drafts
from stillframe._core.evidence.importers.records import Input


def recognises(file: Input) -> bool:
    return {"run", "exit_code", "kind", "step", "entries"} <= file.first.keys()


def read(file: Input, drafts: Drafts) -> None:
    runs: dict[str, Draft] = {}
    for record in file.json_records():
        fields = record.fields
        draft = runs[fields["run"]] = runs.get(fields["run"]) or drafts.begin(record.place)
        draft.exit_code = fields["exit_code"]
        event: Event = msgspec.convert(fields, Event)
        draft.at(0.0)
        draft.at(event.time)
        source = Source(record.place, event.source and event.source.record)
        draft.add(replace(event, entries=(), source=source))
