"""The next free name."""

from collections.abc import Callable


def free_name(name: str, is_taken: Callable[[str], bool], separator: str = "-") -> str:
    """The name itself, or else the first of NAME-2, NAME-3… that is not taken."""
    candidate, number = name, 1
    while is_taken(candidate):
        number += 1
        candidate = f"{name}{separator}{number}"
    return candidate
