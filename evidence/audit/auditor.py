"""The types that an audit check is made of, whether it is built in or a plug-in."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from stillframe._core.evidence.audit.context.run_context import Inference, RunContext
from stillframe._core.evidence.audit.results import Finding, Results
from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.run import Run


class Auditor:
    """Follows one run for one check. Override the hooks that you need, and give verdicts in them.

    A check fails if `fails` was ever called, or else holds if `holds` was. Otherwise it cannot be
    checked. `context`, `on_read` and `on_inference` serve the built-in checks, and may change.
    """

    def __init__(self, name: str, context: RunContext, results: Results) -> None:
        self.run: Run = context.run
        self.context = context
        # Name-mangled, so that a subclass is free to choose its own attributes.
        self.__name = name
        self.__results = results
        self.start()

    def start(self) -> None:
        """Set up the state for a new run."""

    def on_read(self, event: Event) -> None:
        """See an event in the order of the record, before events are sorted into steps."""

    def on_event(self, event: Event) -> None:
        """See an event, step by step. The context does not include it yet."""

    def on_inference(self, inference: Inference) -> None:
        """See a choice, a sent message or a statement that the context inferred from events."""

    def finish(self) -> None:
        """Give any last verdict, once the whole run has been seen."""

    def holds(self) -> None:
        """Count one case in which the check held."""
        self.__results.holds(self.__name)

    def not_checked(self) -> None:
        """Count one case in which the record does not tell."""
        self.__results.not_checked(self.__name)

    def hidden_by_holes(self) -> None:
        """Count one case that depends on what a bundle's holes hide. Labels prove nothing."""
        self.__results.not_checked(self.__name)
        self.__results.hidden[self.__name] += 1

    def fails(self, message: str, at: Event | int | None = None, kind: str = "") -> None:
        """Report a finding at an event, at a step's number, or about the run as a whole.

        Findings of one `kind` are counted together. By default it is the check's name.
        """
        self.__results.add_finding(self.__make_finding(message, at, kind))

    def remark(self, message: str, at: Event | int | None = None) -> None:
        """Report something that is worth knowing, and is not a failure."""
        self.__results.add_remark(self.__make_finding(message, at))

    def __make_finding(self, message: str, at: Event | int | None, kind: str = "") -> Finding:
        if not isinstance(message, str):
            raise TypeError(f"a message must be a str, not {type(message).__name__}")
        if isinstance(at, int | None):
            step, place = at, None
        else:
            step, place = at.step, at.source.place if at.source else None
        return Finding(
            run=self.run.reference,
            task_id=self.context.stated.task_id,
            step=step,
            message=message,
            about=self.__name,
            kind=kind,
            place=place,
        )


@dataclass(frozen=True, kw_only=True)
class AuditCheck:
    """One thing that `audit` tests of each run."""

    name: str
    """One word: the `about` of its findings, and its key in `tallies`."""
    description: str
    """What is true when it holds, such as "a send was not repeated"."""
    auditor: Callable[[str, RunContext, Results], Auditor]
    """A subclass of `Auditor`. One instance is made for each run."""
    order: int = 100
    """Checks are listed by this number, then by name. Plug-ins come after the built-in ones."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+", self.name):
            raise ValueError(f"the name of an audit check must be one word, not {self.name!r}")
