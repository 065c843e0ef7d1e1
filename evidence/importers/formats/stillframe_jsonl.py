"""Imports the JSON Lines that `stillframe export` writes."""

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.attempt import Attempt
from stillframe._core.evidence.datamodel.events import Event, Source
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.run_builder import RunBuilder, RunCollector


def recognises(file: InputFile) -> bool:
    return {"run", "exit_code", "kind", "step", "entries"} <= file.first_record.keys()


def read(file: InputFile, runs: RunCollector) -> None:
    by_label: dict[str, RunBuilder] = {}
    for record in file.json_records():
        label = record.fields["run"]
        if label not in by_label:
            by_label[label] = runs.begin(record.place)
        run = by_label[label]
        run.exit_code = record.fields["exit_code"]
        if "attempt" in record.fields:
            run.attempt = msgspec.convert(record.fields["attempt"], Attempt)
        event: Event = msgspec.convert(record.fields, Event)
        run.extend_to(event.time)
        source = Source(record.place, event.source.record if event.source else None)
        run.add(replace(event, entries=(), source=source))


IMPORTER = Importer("a stillframe export", recognises, read, order=90)
