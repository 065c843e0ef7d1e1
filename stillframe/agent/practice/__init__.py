"""The practice sites, and tasks whose answers are known. Each launcher is a context manager."""

from stillframe.agent.practice.bookshop import practice_site
from stillframe.agent.practice.bookshop.books import BOOKS, Book
from stillframe.agent.practice.bookshop.pages import facts
from stillframe.agent.practice.code_host import REPOSITORIES, forge
from stillframe.agent.practice.tasks import CHANGED_TASK, CHECKS, TASK, checks_for, task_for
from stillframe.agent.practice.wiki import encyclopedia
from stillframe.agent.practice.wiki.phones import RELEASED

__all__ = [
    "BOOKS",
    "CHANGED_TASK",
    "CHECKS",
    "RELEASED",
    "REPOSITORIES",
    "TASK",
    "Book",
    "checks_for",
    "encyclopedia",
    "facts",
    "forge",
    "practice_site",
    "task_for",
]
