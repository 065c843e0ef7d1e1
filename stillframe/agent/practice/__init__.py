"""A practice bookshop, and tasks on it whose answers are known."""

from stillframe.agent.practice.books import BOOKS
from stillframe.agent.practice.site import practice_site
from stillframe.agent.practice.tasks import CHANGED_TASK, CHECKS, TASK, checks_for, task_for

__all__ = ["BOOKS", "CHANGED_TASK", "CHECKS", "TASK", "checks_for", "practice_site", "task_for"]
