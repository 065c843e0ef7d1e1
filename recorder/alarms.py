"""Alarms: the events that wake the thread which waits for the agent, signals among them."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from queue import SimpleQueue


class Alarm(Enum):
    AGENT_EXITED = auto()
    ABORT = auto()
    """Stop the agent: the run cannot be stored, or a replay is stuck."""


# SimpleQueue.put is reentrant, so a signal handler may call it.
AlarmQueue = SimpleQueue[Alarm | signal.Signals]


@contextmanager
def queue_signals(alarms: AlarmQueue) -> Iterator[None]:
    """Put SIGINT, SIGTERM and SIGHUP on the queue, and restore their handlers afterwards."""

    def enqueue(number: int, _frame: object) -> None:
        alarms.put(signal.Signals(number))

    previous = {number: signal.signal(number, enqueue) for number in _catchable_signals()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def defer_signals(alarms: AlarmQueue) -> Iterator[None]:
    """Queue signals during the block, then raise again those that nothing took off the queue.

    So a signal that comes before the agent starts is passed on to it, and one that comes after
    the agent's end waits until the run is closed.
    """
    with queue_signals(alarms):
        yield
    while not alarms.empty():
        alarm = alarms.get()
        if isinstance(alarm, signal.Signals):
            signal.raise_signal(alarm)


def _catchable_signals() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []  # Python lets only the main thread set handlers.
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup ignores it.
        numbers.append(signal.SIGHUP)
    # A handler that was set outside Python reads as None, and could not be restored.
    return [number for number in numbers if signal.getsignal(number) is not None]
