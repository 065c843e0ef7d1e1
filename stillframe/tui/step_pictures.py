"""Chooses a step's pictures, and the actions that can be outlined on each.

The report's `pictures.js` follows the same rules in the browser.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from stillframe._core.evidence.datamodel.events import Box, Effect, Image, Snapshot, Step
from stillframe._core.evidence.decisions.context import effects_after_response
from stillframe._core.evidence.seal.holes import HOLE

_ACTIONS_THAT_MOVE = ("navigate", "scroll", "open", "close", "back", "forward", "reload", "press")
_ROLES_THAT_STAY = ("textbox", "searchbox", "spinbutton", "checkbox", "radio")


class StepPicture(NamedTuple):
    image: Image
    boxes: Sequence[Box] = ()
    """Those of the elements that were acted on while the page looked like this."""
    time: float | None = None
    remark: str = ""
    """Where it is from, unless it shows the page on which the step was decided."""
    address: str | None = None

    @property
    def why_absent(self) -> str | None:
        """None if the recording holds the picture itself."""
        url = self.image.url
        if hole := HOLE.search(url[:200]):
            return f"This picture is hidden: {hole[0]}"
        if not url.startswith("data:"):
            return f"The recording holds only this picture's address: {url}"
        return None


def list_pictures(step: Step) -> list[StepPicture]:
    """The one to lead with is first: the last that was taken before the decision."""
    acted = effects_after_response(step)
    decision = step.response or next(iter(acted), None)
    pictures: list[StepPicture] = []
    boxes: list[Box] | None = None
    lead, remark = 0, ""
    for event in step.events:
        if event is decision:
            lead, remark = max(0, len(pictures) - 1), "after the decision"
        if isinstance(event, Snapshot) and event.image:
            # A second look at a page that nothing has changed shows the same elements.
            boxes = boxes if boxes == [] else []
            pictures.append(StepPicture(event.image, boxes, event.time, remark, event.url))
        elif isinstance(event, Effect) and boxes is not None:
            if event.element and event.element.box and event in acted:
                boxes.append(event.element.box)
            if _may_change_page(event):
                boxes = None
    if pictures:
        return [pictures.pop(lead), *pictures]
    turns = reversed(step.prompt.messages if step.prompt else ())
    new_turns = takewhile(lambda turn: turn.role != "assistant", turns)
    return [from_prompt(image) for turn in new_turns for image in reversed(turn.images)]


def from_prompt(image: Image) -> StepPicture:
    """It may be cropped, or from an earlier step, so no box is placed on it."""
    return StepPicture(image, remark="from the prompt")


def has_picture(step: Step) -> bool:
    turns = step.prompt.messages if step.prompt else ()
    in_snapshots = any(isinstance(event, Snapshot) and event.image for event in step.events)
    return in_snapshots or any(turn.images for turn in turns)


def _may_change_page(effect: Effect) -> bool:
    if effect.action == "click":
        return not (effect.element and effect.element.role in _ROLES_THAT_STAY)
    return effect.action in _ACTIONS_THAT_MOVE
