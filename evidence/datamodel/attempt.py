"""What a run set out to do, and what it answered."""

from msgspec import Struct

ATTEMPT_TOPIC = "attempt"
"""The topic under which a run states its `Attempt`."""


class Attempt(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A run as one try at a task. What is not known is None."""

    task_id: str | None = None
    task: str | None = None
    answer: str | None = None
    """The final answer. It is the empty text where the log says that there was none."""
    claims_success: bool | None = None
    """What the agent said of its own success, where that is not one of the run's checks."""
    unjudged_as: str | None = None
    """The log's word for why the run has no verdict, such as `timeout`."""
    lists_actions: bool = False
    """Whether the log has a list of all the actions, so that an empty one means there were none."""
