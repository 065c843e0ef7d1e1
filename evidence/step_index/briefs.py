"""Makes a run's `Brief`, reading as little of the run as it can."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from stillframe._core.evidence.analysis.attempts import AttemptReader
from stillframe._core.evidence.analysis.totals import Totals
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.events import Event, Step
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.run_brief import Brief, load_brief, save_brief
from stillframe._core.evidence.step_index.stored import open_steps, read_and_index
from stillframe._core.evidence.step_index.summary import StepSummary, is_damage
from stillframe._core.evidence.store import StoredRun

_TOKEN_FIELDS = "input_tokens", "output_tokens"


class BriefReader:
    """For a caller that makes its own pass over a run's events."""

    def __init__(self, run: Run) -> None:
        self._attempt = AttemptReader(run)
        self._totals = Totals()
        self._hidden: set[str] = set()
        self.has_damage = False

    def observe(self, events: Iterable[Event]) -> Iterator[Event]:
        """Pass the events through."""
        for event in self._totals.count_events(events):
            self._attempt.add(event)
            self._hidden.update(event.hidden_fields or ())
            self.has_damage = self.has_damage or is_damage(event)
            yield event

    def read(self, events: Iterable[Event]) -> Brief:
        for _ in self.observe(events):
            pass
        return self.brief()

    def brief(self) -> Brief:
        totals = self._totals if self._hidden.isdisjoint(_TOKEN_FIELDS) else Totals()
        return Brief(self._attempt.attempt(), totals.input_tokens, totals.output_tokens)


def read_brief(run: Run, events: Iterable[Event] | None = None) -> Brief:
    """From the run's cache, or its index, or else `events`, which by default are all its own."""
    if brief := load_brief(run) or read_from_index(run):
        return brief
    reader = BriefReader(run)
    brief = reader.read(run.events() if events is None else events)
    if isinstance(run, StoredRun) and run.head.is_finished and not reader.has_damage:
        save_brief(run, brief)
    return brief


def read_and_cache(run: StoredRun) -> Iterator[Event]:
    """As `read_and_index`. Once all the events have been taken, the run has its brief too."""
    reader = BriefReader(run)
    yield from reader.observe(read_and_index(run))
    try:
        if not (reader.has_damage or run.has_custom_events()):
            save_brief(run, reader.brief())
    except Exception:  # A model's last answer can be anything. The outcome must still be saved.
        logger.debug("The run's brief was not made", exc_info=True)


def select_attempt_events(
    summaries: Sequence[StepSummary], load_step: Callable[[int], Step]
) -> Iterator[Event]:
    """The first prompt, and the last response that is no error."""
    asked = [index for index, it in enumerate(summaries) if it.latest_prompt_index == index]
    yield from filter(None, (load_step(index).prompt for index in asked[:1]))
    responses = (load_step(index).response for index in reversed(range(len(summaries))))
    yield from islice((it for it in responses if it and not it.error), 1)


def read_from_index(run: Run) -> Brief | None:
    with open_steps(run) as steps:
        if not (steps and isinstance(run, StoredRun)):
            return None
        summaries, places, reader = steps
        events = select_attempt_events(summaries, lambda at: reader.load_folded(places[at]).step)
        totals = Totals()
        for step in summaries:
            totals.add(Totals(input_tokens=step.input_tokens, output_tokens=step.output_tokens))
        brief = Brief(
            BriefReader(run).read(events).attempt, totals.input_tokens, totals.output_tokens
        )
        save_brief(run, brief)
        return brief
