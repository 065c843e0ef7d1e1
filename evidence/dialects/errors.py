"""Telling traffic that cannot be read from a fault in a dialect, and reporting the fault."""

import os
import re

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.events import Event, Note

VARIABLE = "STILLFRAME_DIALECT_ERRORS"
_MAX_MESSAGE_LENGTH = 300
_FAILURE_LINE = re.compile(r"(?m)^The \S+ dialect raised .*")


class UnreadableTraffic(ValueError):
    """Traffic that is unknown, or malformed in a way that the dialect expects.

    It becomes a plain raw note. Any other exception counts as a fault in the dialect.
    """


def report_exception(dialect: str, error: Exception, *, with_message: bool) -> str:
    """Log a dialect's exception, and return a line for its note. Empty if the traffic is at fault.

    Events that may be sealed go without the message. Its wording changes with the version of
    Python, and it can quote a secret cut short or escaped, which redaction would not recognise.
    """
    if isinstance(error, UnreadableTraffic | TooLarge):
        return ""
    logger.debug("The %s dialect raised", dialect, exc_info=error)
    if os.environ.get(VARIABLE) == "raise":
        error.add_note(f"Raised in the {dialect} dialect. With {VARIABLE}=note it is a raw note.")
        raise error
    line = f"The {dialect} dialect raised {type(error).__name__}"
    message = one_line(str(error), _MAX_MESSAGE_LENGTH) if with_message else ""
    return f"{line}: {message}" if message else line


def find_failure(event: Event) -> str | None:
    """The line that `report_exception` put into a raw note, if this is such a note."""
    if not (isinstance(event, Note) and event.by == "raw"):
        return None
    match = _FAILURE_LINE.search("\n".join(event.text.split("\n", 2)[:2]))
    return match[0] if match else None
