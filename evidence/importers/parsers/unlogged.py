"""Marks where an agent saw something that its log does not hold."""

from stillframe._core.evidence.datamodel.events import Note, Source
from stillframe._core.evidence.importers.run_builder import RunBuilder

LACKS_TOOL_RESULTS = "the results of some tool calls"
LACKS_PICTURES = "pictures that are not in the file's folder"


def mark_unlogged(run: RunBuilder, what: str, source: Source) -> None:
    """Say it once. An audit then knows that a fact which is on no page may still have been seen."""
    if what not in run.lacks:
        run.lacks.append(what)
        text = f"The log lacks {what}."
        run.add(Note(text=text, by="stillframe", data={"unlogged": what}, source=source))
