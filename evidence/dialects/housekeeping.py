"""HTTP calls of known services that decide nothing and change no page."""

import re

from stillframe._core.evidence.dialects.calls import Call

_PATH = re.compile(
    r"""(
        /json(/(version|list|protocol|activate/[^/]+))?   # DevTools
      | /v1/models(/[^/]+)? | /messages/count_tokens      # OpenAI, Anthropic
      | /api/(tags|show|version|ps)                       # Ollama
      | ^/(health|v1/health|props|models|slots)           # llama.cpp
    )$""",
    re.VERBOSE,
)


def is_housekeeping(call: Call) -> bool:
    """One that failed is not: it may be why the run went wrong."""
    return call.status == 200 and bool(_PATH.search(call.path))
