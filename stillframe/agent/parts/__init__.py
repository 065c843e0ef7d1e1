"""The real parts that the agent runs on. Each launcher yields a URL and leaves nothing behind."""

from stillframe.agent.parts.editor_packages import editor_packages
from stillframe.agent.parts.model_file import MODEL, SIZES, small_model
from stillframe.agent.parts.needs import MissingPart, missing
from stillframe.agent.parts.servers import chromium, firefox, llama_server
from stillframe.agent.practice.bookshop import practice_site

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
