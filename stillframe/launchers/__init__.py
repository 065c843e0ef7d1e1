"""Finds, fetches and starts real browsers and models.

Each `start_…` is a context manager that yields a URL and leaves nothing behind.
"""

from stillframe.launchers.editor_packages import load_editor_packages
from stillframe.launchers.model_file import DEFAULT_MODEL, ensure_small_model
from stillframe.launchers.requirements import DEFAULT_SIZE, MODEL_SIZES, NotInstalled, find_missing
from stillframe.launchers.servers import start_chromium, start_firefox, start_llama_server

__all__ = [
    "DEFAULT_MODEL",
    "DEFAULT_SIZE",
    "MODEL_SIZES",
    "NotInstalled",
    "ensure_small_model",
    "find_missing",
    "load_editor_packages",
    "start_chromium",
    "start_firefox",
    "start_llama_server",
]
