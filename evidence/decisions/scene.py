"""What a model had before it at one step, and which element an answer means by a word."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Prompt, Snapshot, Step
from stillframe._core.evidence.decisions.candidates import Candidate, listed, numbered, offered

_TASK = re.compile(r"(?im)^[ \t#*<]*(?:your |user_)?(?:task|goal|objective|request)\W*?[:>]\s*(.+)")
_ID_MARKS = re.compile(r"^[\[@#]*(?:(?:ref|u?id)=)?|\]$")


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


class Scene:
    def __init__(self, prompt: Prompt, snapshots: Sequence[Snapshot] = ()) -> None:
        self.prompt = prompt
        self.snapshots = snapshots

    @cached_property
    def candidates(self) -> list[Candidate]:
        """What the prompt offered."""
        return offered(self.prompt)

    @cached_property
    def on_page(self) -> list[Candidate]:
        """What the snapshots held, the latest first."""
        return [found for seen in reversed(self.snapshots) for found in numbered(seen.elements)]

    @cached_property
    def text(self) -> str:
        """All that the model was told, folded."""
        told = (turn.text for turn in self.prompt.messages if turn.role != "assistant")
        return folded("\n".join([*told, *(tool.description for tool in self.prompt.tools)]))

    @cached_property
    def tasks(self) -> list[str]:
        """The lines that are marked as the task, or else the first that the user wrote."""
        marked = [task for turn in self.prompt.messages for task in _TASK.findall(turn.text)]
        first = [
            t.text.strip().partition("\n")[0] for t in self.prompt.messages if t.role == "user"
        ]
        return marked or first[:1]

    def find(self, target: str) -> Candidate | None:
        """The element that an id, a name, or a line copied from the prompt stands for."""
        target = target.strip()
        # The usual case, which needs no index.
        if found := next((it for it in self.candidates if target == it.element.id != ""), None):
            return self._with_role(found)
        copied = [e.id or str(e) for e in listed(target)][:1]
        for word in (target, _ID_MARKS.sub("", target), *copied):
            if found := self._by_word.get(word) or self._by_word.get(folded(word).strip("\"'")):
                return self._with_role(found)
        return None

    @cached_property
    def _by_word(self) -> dict[str, Candidate]:
        """The prompt's word comes before the page's, an id before a name, exact before folded."""
        index: dict[str, Candidate] = {}
        for group in self.candidates, self.on_page:
            for found in group:
                index.setdefault(found.element.id, found)
            for found in group:
                index.setdefault(found.element.name, found)
                index.setdefault(str(found.element), found)
        for word, found in list(index.items()):
            index.setdefault(folded(word), found)
        index.pop("", None)
        return index

    def _with_role(self, found: Candidate) -> Candidate:
        element = found.element
        if element.role:
            return found
        roles = {it.element.role for it in self.on_page if it.element.name == element.name}
        return (
            found._replace(element=replace(element, role=roles.pop())) if len(roles) == 1 else found
        )


def scenes(steps: Iterable[Step]) -> Iterator[tuple[Step, Scene]]:
    """Each step with its scene. One that took no fresh look is still on the page before."""
    page: list[Snapshot] = []
    for step in steps:
        before = takewhile(lambda event: not isinstance(event, Prompt), step.events)
        page = [e for e in before if isinstance(e, Snapshot) and (e.elements or e.text)] or page
        yield step, Scene(step.prompt or Prompt(), page)
        page = [seen for seen in step.snapshots if seen.elements][-1:] or page
