"""Everything that the panes need to show one step, including parts of earlier steps."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.datamodel.events import Image, Prompt, Snapshot, Step
from stillframe._core.evidence.decisions.chosen_element import (
    snapshot_before_prompt,
    snapshots_with_content,
)
from stillframe.tui.background import BackgroundJob
from stillframe.tui.publish_state import PublishState
from stillframe.tui.step_index import StepIndex
from stillframe.tui.styles import StyledText

DiffPane = Literal["page", "prompt"]


class StepView(NamedTuple):
    step: Step
    carried_page: Snapshot | None = None
    """An earlier step's page, if this step took no snapshot before its decision."""
    old_page: Snapshot | None = None
    """If given, the page is shown as a diff from this one."""
    old_prompt: Prompt | None = None
    """If given, the prompt shows only what this one did not have."""
    has_holes: bool = False
    is_live: bool = False
    remarks: Sequence[StyledText] = ()
    """What the audit and a comparison say about the step."""

    def list_images(self) -> list[Image]:
        """Return the screenshots, then the prompt's images from the latest back, each once."""
        images = [page.image for page in (self.carried_page, *self.step.snapshots) if page]
        if self.step.prompt:
            for turn in reversed(self.step.prompt.messages):
                images += turn.images
        return list({image.url: image for image in images if image}.values())


class StepViewBuilder:
    """Builds the view of any indexed step, as it was recorded or as it would be published."""

    def __init__(self, steps: StepIndex) -> None:
        self._steps = steps
        self._diffs: set[DiffPane] = set()

    def toggle_diff(self, pane: DiffPane) -> bool:
        """Switch between a pane's whole text and its changes. Return whether it is now a diff."""
        self._diffs ^= {pane}
        return pane in self._diffs

    def build_private(self, index: int, remarks: Sequence[StyledText]) -> StepView:
        view = self._build(index, cache(self._steps.load_step))
        is_bundle = isinstance(self._steps.run, BundleRun)
        return view._replace(has_holes=is_bundle, is_live=self._steps.is_live, remarks=remarks)

    def build_public(self, job: BackgroundJob, state: PublishState, index: int) -> StepView:
        @cache
        def preview_step(index: int) -> Step:
            return state.preview_step(job, self._steps.run, self._steps.summaries[index].number)

        return self._build(index, preview_step)._replace(has_holes=True)

    def _build(self, index: int, load_step: Callable[[int], Step]) -> StepView:
        old_page = old_prompt = None
        if "page" in self._diffs and index > 0:
            old_page = snapshot_before_prompt(load_step(index - 1)) or self._carry_page(
                index - 1, load_step
            )
        if "prompt" in self._diffs and index > 0:
            prompt_index = self._steps.summaries[index - 1].latest_prompt_index
            if prompt_index is not None:
                old_prompt = load_step(prompt_index).prompt
        return StepView(load_step(index), self._carry_page(index, load_step), old_page, old_prompt)

    def _carry_page(self, index: int, load_step: Callable[[int], Step]) -> Snapshot | None:
        """Return the latest earlier page, unless the step has one of its own."""
        page_index = self._steps.summaries[index - 1].latest_page_index if index else None
        if page_index is None or snapshot_before_prompt(load_step(index)):
            return None
        pages = snapshots_with_content(load_step(page_index).snapshots)
        return pages[-1] if pages else None
