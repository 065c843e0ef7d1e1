"""The candidates of one message or page, indexed by each word that can stand for them."""

from collections.abc import Iterable
from functools import cached_property
from itertools import tee

from stillframe._core.evidence.datamodel.events import Element
from stillframe._core.evidence.decisions.candidates import Candidate, parse_elements, to_candidates
from stillframe._core.evidence.decisions.prompt_texts import Memo, PromptText


def normalize_text(text: str) -> str:
    """Fold case and collapse whitespace."""
    return " ".join(text.casefold().split())


class Listing(Memo):
    """Each index is made when it is first used. Where candidates share a word, the first has it."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        super().__init__()
        self._for_ids, self._for_list = tee(candidates)
        self._by_id: dict[str, Candidate] = {}

    def find_id(self, id: str) -> Candidate | None:
        """This reads no further than it must, since an id is all that most answers need."""
        while id not in self._by_id and (candidate := next(self._for_ids, None)):
            self._by_id.setdefault(candidate.element.id, candidate)
        return self._by_id.get(id)

    @cached_property
    def candidates(self) -> list[Candidate]:
        return list(self._for_list)

    @cached_property
    def elements(self) -> set[Element]:
        return {candidate.element for candidate in self.candidates}

    @cached_property
    def names(self) -> set[str]:
        return {candidate.element.name for candidate in self.candidates}

    @cached_property
    def has_ids(self) -> bool:
        return any(candidate.element.id for candidate in self.candidates)

    @cached_property
    def has_roles(self) -> bool:
        return any(candidate.element.role for candidate in self.candidates)

    @cached_property
    def by_id(self) -> dict[str, Candidate]:
        return _index((candidate.element.id, candidate) for candidate in self.candidates)

    @cached_property
    def by_name(self) -> dict[str, Candidate]:
        """With its role too, as in `link "Travel"`."""
        return _index(
            (word, it) for it in self.candidates for word in (it.element.name, str(it.element))
        )

    @cached_property
    def by_normalized_id(self) -> dict[str, Candidate]:
        return _normalize_index(self.by_id)

    @cached_property
    def by_normalized_name(self) -> dict[str, Candidate]:
        return _normalize_index(self.by_name)


def read_listing(message: PromptText, role: str) -> Listing:
    return message.derive(_parse_system_message if role == "system" else _parse_message)


def _parse_message(message: PromptText) -> Listing:
    return Listing(to_candidates(parse_elements(message.text)))


def _parse_system_message(message: PromptText) -> Listing:
    """Its numbered rules are not candidates."""
    return Listing(it for it in _parse_message(message).candidates if it.element.role)


def _index(pairs: Iterable[tuple[str, Candidate]]) -> dict[str, Candidate]:
    index: dict[str, Candidate] = {}
    for word, candidate in pairs:
        index.setdefault(word, candidate)
    return index


def _normalize_index(index: dict[str, Candidate]) -> dict[str, Candidate]:
    """It leaves out the words that are normal already, since exact words are tried first."""
    return _index(
        (normalized, candidate)
        for word, candidate in index.items()
        if (normalized := normalize_text(word)) != word
    )
