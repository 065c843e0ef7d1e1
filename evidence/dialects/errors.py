"""Telling traffic that cannot be read from a fault in a dialect, and reporting the fault."""

import os

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.base.text import one_line

VARIABLE = "STILLFRAME_DIALECT_ERRORS"
_MAX_MESSAGE_LENGTH = 300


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
