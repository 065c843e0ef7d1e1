"""Python imports this as it starts, because a session puts this folder on PYTHONPATH."""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
_session = os.environ.get("STILLFRAME_SESSION", "")

if sys.version_info >= (3, 8) and os.path.isdir(_session):
    __import__("_stillframe_clock").install(_session)
    __import__("_stillframe_reach").install(_session)

# Step aside, and let the sitecustomize that we hid have its turn.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _ours
