"""The real parts that the agent runs on. Each launcher yields a URL and leaves nothing behind."""

from stillframe.agent.practice.bookshop import practice_site
from stillframe.launchers.editor_packages import editor_packages
from stillframe.launchers.model_file import MODEL, SIZES, small_model
from stillframe.launchers.needs import MissingPart, missing
from stillframe.launchers.servers import chromium, firefox, llama_server

__all__ = [
    "MODEL",
    "SIZES",
    "MissingPart",
    "chromium",
    "editor_packages",
    "firefox",
    "llama_server",
    "missing",
    "practice_site",
    "small_model",
]
