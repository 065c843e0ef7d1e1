"""An importer for a made-up agent's log, in which each line of JSON is one episode.

{"acme_log": 1, "task": "Find a book", "solved": true, "turns": [{"reply": "OK", "click": "Books"}]}
"""

from collections.abc import Iterator
from typing import Any

from stillframe import Check, Effect, Element, Event, Prompt, Response, Turn
from stillframe.plugins.importers import Importer, InputFile, RunCollector


def recognises(file: InputFile) -> bool:
    return "acme_log" in file.first_record


def read(file: InputFile, runs: RunCollector) -> None:
    for record in file.json_records():
        episode = record.fields
        if episode["acme_log"] != 1:
            raise file.error(record.place, "it is from a newer Acme. Upgrade stillframe-example.")
        runs.add(events(episode), place=record.place, record={"task": episode["task"]})


def events(episode: dict[str, Any]) -> Iterator[Event]:
    yield Prompt(messages=(Turn(role="user", text=episode["task"]),))
    for turn in episode["turns"]:
        yield Response(text=turn["reply"])
        if "click" in turn:
            yield Effect(action="click", element=Element(name=turn["click"]))
    yield Check(name="solved", ok=episode["solved"], by="agent")


IMPORTER = Importer("an Acme log", recognises, read)
