"""The practice sites, and tasks whose answers are known. Each launcher is a context manager."""

from stillframe.agent.practice.bookshop import practice_site
from stillframe.agent.practice.bookshop.books import BOOKS, Book
from stillframe.agent.practice.bookshop.pages import facts
from stillframe.agent.practice.chats import Chat, chat
from stillframe.agent.practice.code_host import REPOSITORIES, forge
from stillframe.agent.practice.comments import Blog, blog
from stillframe.agent.practice.museum import HOURS, Traps, traps
from stillframe.agent.practice.tasks import CHANGED_TASK, CHECKS, TASK, checks_for, task_for
from stillframe.agent.practice.wiki import encyclopedia
from stillframe.agent.practice.wiki.phones import RELEASED

__all__ = [
    "BOOKS",
    "CHANGED_TASK",
    "CHECKS",
    "HOURS",
    "RELEASED",
    "REPOSITORIES",
    "TASK",
    "Blog",
    "Book",
    "Chat",
    "Traps",
    "blog",
    "chat",
    "checks_for",
    "encyclopedia",
    "facts",
    "forge",
    "practice_site",
    "task_for",
    "traps",
]
