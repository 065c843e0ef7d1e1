"""The usual names of the fields that hold a task's id, its text and the final answer.

They are used only where no map names the fields, and the run's origin says which were taken.
"""

import re
from functools import lru_cache

from stillframe._core.evidence.importers.mapped.fields import fold_name

# For each value, patterns for a folded name, the surest first.
_PATTERNS = {
    "task_id": (
        "taskid",
        "(instance|question|problem|sample|example|case)id|taskname",
        r"id|\(key\)",
    ),
    "task": (
        "confirmedtask|task(text|description|prompt|instruction)",
        "task|intent|question|ques|goal|objective|instruction",
    ),
    "answer": (
        "finalresultresponse|final(answer|response|output|result)",
        "(agent|model|predicted)(answer|response|output)|prediction",
        "(?!.*(expected|gold|reference|eval|judge)).*output",
        "answer|response",
    ),
}


@lru_cache(256)
def conventional_fields(names: tuple[str, ...]) -> dict[str, str]:
    """For `task_id`, `task` and `answer`, the field that has its usual name, if just one does."""
    found = {}
    for key, patterns in _PATTERNS.items():
        for pattern in patterns:
            matches = [name for name in names if re.fullmatch(pattern, fold_name(name))]
            if len(matches) == 1:
                found[key] = matches[0]
            if matches:
                break
    return found
