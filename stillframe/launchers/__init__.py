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

chromium = start_chromium  # fmt: skip  # isort: skip  # FORWARD
firefox = start_firefox  # fmt: skip  # isort: skip  # FORWARD
llama_server = start_llama_server  # fmt: skip  # isort: skip  # FORWARD
small_model = ensure_small_model  # fmt: skip  # isort: skip  # FORWARD
missing = find_missing  # fmt: skip  # isort: skip  # FORWARD
from stillframe.launchers import requirements as needs  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe.experiments.sites.bookshop import serve_bookshop as practice_site  # noqa  # fmt: skip  # isort: skip  # FORWARD
