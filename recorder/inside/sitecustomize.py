"""Installs our hooks. Python imports it at start, as a session puts its folder on PYTHONPATH."""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
_session = os.environ.get("STILLFRAME_SESSION", "")

if sys.version_info >= (3, 8) and os.path.isdir(_session):
    _patch = __import__("_stillframe_imports").patch_on_import
    _client = __import__("_stillframe_session").SessionClient(_session)
    _marks = __import__("_stillframe_marks").install(_session, _patch)
    __import__("_stillframe_clock").install(_marks, _patch)
    __import__("_stillframe_timers").install(_marks, _patch)
    __import__("_stillframe_random").install(_marks, _patch)
    __import__("_stillframe_code").install(_session)
    __import__("_stillframe_network").install(_client, _patch)
    __import__("_stillframe_spawn").install(_client, _patch)

# Leave sys.path, and import the sitecustomize that this one shadows, if there is one.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _here]
_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError:
    sys.modules["sitecustomize"] = _ours
