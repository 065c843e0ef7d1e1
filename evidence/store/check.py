"""Checking stored runs for damage."""

from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.datamodel.entries import Damaged, Entry, Exit, Stated
from stillframe._core.evidence.datamodel.events import from_entry
from stillframe._core.evidence.datamodel.pieces import CutEntry
from stillframe._core.evidence.datamodel.steps import steps_of_entries
from stillframe._core.evidence.run import Summary, summarise
from stillframe._core.evidence.store.catalog import Store
from stillframe._core.evidence.store.journal import read_head, read_journal_header
from stillframe._core.evidence.store.reader import StoredRun


class Problem(Struct, frozen=True):
    """One thing that is wrong with some evidence, with its run and step where those are known."""

    run: str | None
    step: int | None
    message: str


def check_format(store: Store) -> list[Problem]:
    """What is wrong with the store's `format` file."""
    try:
        store.layout.check_format()
    except Damage as error:
        return [Problem(None, None, f"{error}. Delete it, and the next run writes it again")]
    return []


def check_run(run: StoredRun) -> list[Problem]:
    """All that is wrong with a run. An unfinished run is checked up to its last entry."""
    label = run.header.label
    problems = []
    try:
        # 1. The head is intact, and has the journal's header.
        try:
            head = read_head(run.folder)
            if (head.original_header or head.header) != read_journal_header(run.journal_path):
                raise Damage(f"{run.journal_path} does not begin as its head says")
        except Damage as error:
            problems.append(Problem(label, None, str(error)))
        # 2. Every frame matches its checksum, the hash chain is unbroken, and every blob matches
        #    its address. Reading checks all three, and gives `Damaged` where one fails.
        damage: dict[int, str] = {}
        outcome_entries: list[Entry] = []
        for index, entry in enumerate(run.scan_entries()):
            if isinstance(entry, CutEntry):
                if isinstance(entry.entry, Stated) and _may_be_check(entry.body[0]):
                    outcome_entries.append(entry.join())
            elif isinstance(entry, Damaged):
                damage[index] = entry.error
            elif _may_affect_outcome(entry):
                outcome_entries.append(entry)
        if damage:
            steps = steps_of_entries(run.built_in_events(), damage)
            found = (Problem(label, steps[index], message) for index, message in damage.items())
            problems += dict.fromkeys(found)
        # 3. The outcome in the head, which `ls` prints, is the journal's.
        elif run.head.is_finished and not _has_outcome(outcome_entries, run.head.summary):
            problems.append(Problem(label, None, f"{run.folder / 'head'} has another outcome"))
    except BadInput as refusal:
        problems.append(Problem(label, None, str(refusal)))
    return problems if run.folder.exists() else []  # A run removed meanwhile is not damaged.


def _may_affect_outcome(entry: Entry) -> bool:
    return isinstance(entry, Exit) or (isinstance(entry, Stated) and _may_be_check(entry.body))


def _may_be_check(event: bytes) -> bool:
    return b'"check"' in event


def _has_outcome(entries: list[Entry], summary: Summary) -> bool:
    # On a full disk the head can be written when the journal's last entry cannot.
    unwritten = Exit(ending="aborted", code=summary.exit_code)
    end = next((entry for entry in entries if isinstance(entry, Exit)), unwritten)
    events = [from_entry(entry) for entry in entries if isinstance(entry, Stated)]
    return _outcome_of(summarise(events, end)) == _outcome_of(summary)


def _outcome_of(summary: Summary) -> object:
    checks = [(check.name, check.ok, check.by) for check in summary.checks]
    return summary.ending, summary.exit_code, checks
