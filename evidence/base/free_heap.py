"""Gives memory that was freed back to the system."""

from contextlib import suppress


def return_free_heap() -> None:
    """glibc keeps what one thread has freed for that thread, so each would add to the peak."""
    with suppress(ImportError, OSError, AttributeError):  # Other C libraries have no such function.
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
