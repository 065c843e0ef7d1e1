"""Finds a run's task and final answer: as the run states them, or else in its events."""

import re
import unicodedata
from collections.abc import Iterable
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.text import strip_ansi
from stillframe._core.evidence.datamodel.attempt import ATTEMPT_TOPIC, Attempt
from stillframe._core.evidence.datamodel.entries import Output
from stillframe._core.evidence.datamodel.events import Event, Prompt, Response
from stillframe._core.evidence.decisions.final_answer import final_answer
from stillframe._core.evidence.run import Run

_LABEL = r"(?:(?:your|the|user|ultimate|new)[ _])*(?:task|goal|objective|request|instruction)"
_LABEL += "(?:[ _]description)?"
_MARKED_TASKS = (
    re.compile(rf"(?is)<({_LABEL})>\s*(?P<task>.+?)\s*</\1>"),
    re.compile(rf'(?is)\b{_LABEL}(?: is)?:? *"""(?P<task>.+?)"""'),
    re.compile(rf"(?ims)^[ \t#*]*{_LABEL}[ *]*(?::[ *]*|$)\s*(?P<task>\S.*?)(?=\n\s*\n|\n#|\Z)"),
)
_NEXT_SECTION = re.compile(r"\n[ \t#*]*(?:[A-Z][\w ]{1,30}:|RootWebArea|\[\d+\]|<)")
_SAME_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_MAX_TASK_LENGTH = 2000
_MAX_NAME_LENGTH = 64


def attempt_of(run: Run) -> Attempt:
    """The run's task and final answer. Its events are read only if it does not state them."""
    reader = AttemptReader(run)
    if not reader.is_complete:
        reader.add_all(run.events())
    return reader.attempt()


def stated_attempt(run: Run) -> Attempt:
    """Only what `record --task` or the imported log said."""
    for fields in run.facts(ATTEMPT_TOPIC):
        try:
            return msgspec.convert(fields, Attempt)
        except msgspec.ValidationError:  # In a bundle, a hole can stand for a value of any type.
            logger.debug("%s has a hidden or malformed attempt", run.reference, exc_info=True)
    return Attempt()


class AttemptReader:
    """For a caller that makes its own pass over a run's events."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.stated = stated_attempt(run)
        self._task = self.stated.task
        self._last_response: Response | None = None

    @property
    def is_complete(self) -> bool:
        return self._task is not None and self.stated.answer is not None

    def add(self, event: Event) -> None:
        if type(event) is Prompt and self._task is None:
            self._task = find_task(event)
        elif type(event) is Response and not event.error:
            self._last_response = event

    def add_all(self, events: Iterable[Event]) -> None:
        for event in events:
            self.add(event)

    def own_answer(self) -> str | None:
        """The answer that the log states, or else the one in the model's last response."""
        if self.stated.answer is None and self._last_response:
            return final_answer(self._last_response)
        return self.stated.answer

    def attempt(self) -> Attempt:
        answer = self.own_answer()
        if answer is None:
            answer = _last_printed_line(self._run)
        task_id = self.stated.task_id or (self._task and task_id_of(self._task))
        return replace(self.stated, task_id=task_id or None, task=self._task, answer=answer)


def task_id_of(task: str) -> str:
    """An id that every attempt at a task shares: the task if it is one word, or else its hash."""
    words = task.split()
    if len(words) == 1 and len(words[0]) <= _MAX_NAME_LENGTH:
        return words[0]
    return sha256(" ".join(words).encode(errors="surrogatepass")).hexdigest()[:12]


def normalize_task(text: str) -> str:
    """A task's text, without what saving it in another file can change."""
    text = unicodedata.normalize("NFC", text).translate(_SAME_QUOTES)
    return " ".join(text.casefold().split()).rstrip(".")


def find_task(prompt: Prompt) -> str | None:
    """The text that a prompt marks as the task, or else the first thing that the user wrote."""
    from_user = [turn.text for turn in prompt.messages if turn.role == "user" and turn.text.strip()]
    from_system = [turn.text for turn in prompt.messages if turn.role == "system"]
    marked = _find_marked_task(from_user)
    # A short message with no mark is the task itself. A long one is more likely a page.
    if not marked and (not from_user or len(from_user[0]) > _MAX_TASK_LENGTH):
        marked = _find_marked_task(from_system)
    task = marked or next(iter(from_user), "")
    return task.strip()[:_MAX_TASK_LENGTH] or None


def _find_marked_task(texts: list[str]) -> str | None:
    for pattern in _MARKED_TASKS:
        for text in texts:
            if match := pattern.search(text):
                is_delimited = pattern is not _MARKED_TASKS[-1]
                return match["task"] if is_delimited else _NEXT_SECTION.split(match["task"])[0]
    return None


def _last_printed_line(run: Run) -> str | None:
    """Where the model gave no final answer, the agent's own code usually prints one."""
    if run.header.origin == "import":
        return None
    tail = b""
    for output in run.entries_of(Output):
        if output.stream == "stdout":
            tail = (tail + output.body)[-4 * _MAX_TASK_LENGTH :]
    return strip_ansi(tail.decode(errors="replace")).strip().rpartition("\n")[2].strip() or None
