"""Verifying stored runs."""

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.datamodel.entries import Damaged, Entry, Exit, Stated
from stillframe._core.evidence.datamodel.events import from_entry
from stillframe._core.evidence.datamodel.steps import steps_of
from stillframe._core.evidence.run import Summary, summarise
from stillframe._core.evidence.store.catalog import Store
from stillframe._core.evidence.store.head import read_head
from stillframe._core.evidence.store.reader import StoredRun


class Problem(Struct, frozen=True):
    run: str | None
    step: int | None
    message: str


def check_format(store: Store) -> list[Problem]:
    try:
        store.check_format()
    except Damage as error:
        return [Problem(None, None, f"{error}. Delete it, and the next run writes it again")]
    return []


def check_run(run: StoredRun) -> list[Problem]:
    """All that is wrong with a run. An unfinished run is whole up to its last frame."""
    label = run.header.label
    problems = []
    try:
        # 1. The head is whole, and has the journal's header.
        try:
            head = read_head(run.folder)
            if (head.written or head.header) != run.written_header():
                raise Damage(f"{run.folder / 'journal'} does not begin as its head says")
        except Damage as error:
            problems.append(Problem(label, None, str(error)))
        # 2. Every frame has its checksum and its place in the chain, every blob its hash.
        telling = {i: entry for i, entry in enumerate(run.read()) if _tells_of_outcome(entry)}
        if damage := {i: e.error for i, e in telling.items() if isinstance(e, Damaged)}:
            steps = steps_of(run.built_in_events(), damage)
            problems += dict.fromkeys(Problem(label, steps[i], text) for i, text in damage.items())
        # 3. The outcome in the head, which `ls` prints, is the journal's.
        elif run.head.last and not _same_outcome(run.head.summary, list(telling.values())):
            problems.append(Problem(label, None, f"{run.folder / 'head'} has another outcome"))
    except BadInput as refusal:
        problems.append(Problem(label, None, str(refusal)))
    return problems if run.folder.exists() else []  # To be removed meanwhile is no damage.


def _tells_of_outcome(entry: Entry) -> bool:
    if isinstance(entry, Stated):
        return b'"check"' in entry.body
    return isinstance(entry, Damaged | Exit)


def _same_outcome(summary: Summary, entries: list[Entry]) -> bool:
    # On a full disk the head can be written when the journal's last entry cannot.
    unwritten = Exit(ending="aborted", code=summary.exit_code)
    end = next((e for e in entries if isinstance(e, Exit)), unwritten)
    stated = [from_entry(entry) for entry in entries if isinstance(entry, Stated)]
    return _outcome(summarise(stated, end)) == _outcome(summary)


def _outcome(summary: Summary) -> object:
    return summary.ending, summary.exit_code, [(c.name, c.ok, c.by) for c in summary.checks]
