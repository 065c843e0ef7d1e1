"""Calls to a model server that hold no prompt, such as listing its models. They give no event."""

import re

from stillframe._core.evidence.dialects.calls import Call

_PATH = re.compile(
    r"""(
        /v1/models(/[^/]+)? | /messages/count_tokens      # OpenAI, Anthropic
      | /api/(tags|show|version|ps)                       # Ollama
      | ^/(health|v1/health|props|models|slots)           # llama.cpp
    )$""",
    re.VERBOSE,
)


def is_housekeeping(call: Call) -> bool:
    """A call that failed does not count, since it may be why the run went wrong."""
    return call.status == 200 and bool(_PATH.search(call.path))
