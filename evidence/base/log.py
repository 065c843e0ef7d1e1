"""The logger. STILLFRAME_LOG=debug prints its output, with the traceback of each handled error."""

import logging
import os

VARIABLE = "STILLFRAME_LOG"

logger = logging.getLogger("stillframe")
logger.addHandler(logging.NullHandler())


def _print_to_stderr(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(module)s: %(message)s"))
    logger.addHandler(handler)
    # Any other word, such as 1 or true, also asks for output.
    logger.setLevel(logging.getLevelNamesMapping().get(level.upper(), logging.DEBUG))


if _level := os.environ.get(VARIABLE):
    _print_to_stderr(_level)
