"""Compiling the regular expressions that users write."""

import re


def compile_regex(text: str, flags: int = 0) -> re.Pattern[str]:
    """As `re.compile`, but whatever is wrong with the pattern is raised as `re.error`."""
    try:
        return re.compile(text, flags)
    except (OverflowError, ValueError) as error:  # As for `a{99999999999}` and `(?a)(?u)`.
        raise re.error(str(error)) from None
    except RecursionError:
        raise re.error("its groups are nested too deeply") from None
