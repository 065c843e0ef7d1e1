"""Everything that the panes need to show one step, including parts of earlier steps."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Literal, NamedTuple

from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.events import Prompt, Snapshot, Step
from stillframe._core.evidence.decisions import Candidate
from stillframe._core.evidence.decisions.chosen_element import (
    find_chosen_element,
    snapshot_before_prompt,
    snapshots_with_content,
)
from stillframe._core.evidence.step_index.folding import FoldedStep, fold_step
from stillframe.tui.background import BackgroundJob
from stillframe.tui.publish_state import PublishState
from stillframe.tui.readable_page import choose_fullest
from stillframe.tui.step_index import StepIndex
from stillframe.tui.step_pictures import StepPicture, from_prompt, list_pictures
from stillframe.tui.styles import StyledText

DiffPane = Literal["page", "prompt"]


class StepView(NamedTuple):
    step: Step
    load_whole_step: Callable[[], Step]
    folded: range = range(0)
    """The positions of the messages that `step` lacks, since its history is very long."""
    carried_page: Snapshot | None = None
    """An earlier step's page, if this step took no snapshot before its decision."""
    old_page: Snapshot | None = None
    """If given, the page is shown as a diff from this one."""
    old_prompt: Prompt | None = None
    """If given, the prompt shows only what this one did not have."""
    choice: Candidate | None = None
    has_holes: bool = False
    is_live: bool = False
    remarks: Sequence[StyledText] = ()
    """What the audit and a comparison say about the step."""
    sought: re.Pattern[str] | None = None
    """The search, if it has matched the step."""
    is_prompt_matched: bool = False
    is_raw: bool = False
    """Whether the page is shown as it was recorded, and not set for reading."""

    @property
    def picture(self) -> StepPicture | None:
        """The one that the step leads with."""
        return next(iter(list_pictures(self.step)), None)

    def list_all_pictures(self) -> list[StepPicture]:
        """Return the step's own pictures, then the prompt's from the latest back, each once."""
        pictures = list_pictures(self.step)
        if self.carried_page and self.carried_page.image:
            pictures.append(StepPicture(self.carried_page.image, remark="from an earlier step"))
        if prompt := self.load_whole_step().prompt:
            pictures += [from_prompt(it) for turn in prompt.messages[::-1] for it in turn.images]
        by_url: dict[str, StepPicture] = {}
        for picture in pictures:
            by_url.setdefault(picture.image.url, picture)
        return list(by_url.values())


class StepViewBuilder:
    """Builds the view of any indexed step, as it was recorded or as it would be published."""

    def __init__(self, steps: StepIndex) -> None:
        self._steps = steps
        self._diffs: set[DiffPane] = set()
        self._unfolded_index: int | None = None
        self._prepared: tuple[object, StepView] | None = None

    def toggle_diff(self, pane: DiffPane) -> bool:
        """Switch between a pane's whole text and its changes. Return whether it is now a diff."""
        self._diffs ^= {pane}
        return pane in self._diffs

    def toggle_history(self, index: int) -> None:
        """Show all the messages of a step, or fold them again. Any other step's are folded."""
        self._unfolded_index = None if self._unfolded_index == index else index

    def _prepare(self, index: int) -> StepView:
        """The slow part of `build_private`. It is kept, so it can be done ahead of time."""
        version = self._steps.summaries[index], self._steps.revision
        key = index, version, frozenset(self._diffs), self._unfolded_index
        if self._prepared is None or self._prepared[0] != key:
            view = self._build(index, self._steps.load_step, cache(self._steps.load_folded))
            self._prepared = key, view
        return self._prepared[1]

    def build_private(self, index: int, remarks: Sequence[StyledText]) -> StepView:
        view = self._prepare(index)
        is_bundle = isinstance(self._steps.run, BundleRun)
        return view._replace(has_holes=is_bundle, is_live=self._steps.is_live, remarks=remarks)

    def build_public(self, job: BackgroundJob, state: PublishState, index: int) -> StepView:
        @cache
        def preview_step(index: int) -> Step:
            return state.preview_step(job, self._steps.run, self._steps.summaries[index].number)

        view = self._build(index, preview_step, lambda index: fold_step(preview_step(index)))
        # This view is for checking what is published, so it leaves nothing out.
        return view._replace(has_holes=True, is_raw=True)

    def _build(
        self,
        index: int,
        load_whole: Callable[[int], Step],
        load_folded: Callable[[int], FoldedStep],
    ) -> StepView:
        def load_step(index: int) -> Step:
            return load_folded(index).step

        old_page = old_prompt = None
        if "page" in self._diffs and index > 0:
            old_page = snapshot_before_prompt(load_step(index - 1)) or self._carry_page(
                index - 1, load_step
            )
        if "prompt" in self._diffs and index > 0:
            prompt_index = self._steps.summaries[index - 1].latest_prompt_index
            if prompt_index is not None:
                old_prompt = load_whole(prompt_index).prompt
        is_whole = old_prompt or index == self._unfolded_index
        step, folded = FoldedStep(load_whole(index)) if is_whole else load_folded(index)
        carried_page = self._carry_page(index, load_step)
        choice = find_chosen_element(step, snapshot_before_prompt(step) or carried_page)
        return StepView(
            step, partial(load_whole, index), folded, carried_page, old_page, old_prompt, choice
        )

    def _carry_page(self, index: int, load_step: Callable[[int], Step]) -> Snapshot | None:
        """Return the latest earlier page, unless the step has one of its own."""
        page_index = self._steps.summaries[index - 1].latest_page_index if index else None
        if page_index is None or snapshot_before_prompt(load_step(index)):
            return None
        pages = snapshots_with_content(load_step(page_index).snapshots)
        return choose_fullest(pages) if pages else None
