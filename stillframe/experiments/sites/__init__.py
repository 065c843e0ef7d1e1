"""The practice sites, and tasks whose answers are known. Each `serve_…` is a context manager."""

from stillframe.experiments.sites.blog import BlogSite, serve_blog
from stillframe.experiments.sites.bookshop import serve_bookshop
from stillframe.experiments.sites.bookshop.books import BOOKS, Book
from stillframe.experiments.sites.chats import ChatSite, serve_chat
from stillframe.experiments.sites.code_host import REPOSITORY_NAMES, serve_code_host
from stillframe.experiments.sites.museum import OPENING_HOURS, MuseumSite, serve_museum
from stillframe.experiments.sites.tasks import CHANGED_TASK, CHECKS, TASK, checks_for, task_for
from stillframe.experiments.sites.wiki import serve_wiki
from stillframe.experiments.sites.wiki.phones import RELEASE_DATES

__all__ = [
    "BOOKS",
    "CHANGED_TASK",
    "CHECKS",
    "OPENING_HOURS",
    "RELEASE_DATES",
    "REPOSITORY_NAMES",
    "TASK",
    "BlogSite",
    "Book",
    "ChatSite",
    "MuseumSite",
    "checks_for",
    "serve_blog",
    "serve_bookshop",
    "serve_chat",
    "serve_code_host",
    "serve_museum",
    "serve_wiki",
    "task_for",
]
