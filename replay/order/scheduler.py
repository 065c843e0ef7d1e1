"""The scheduler: gives the agent its answers and fires its timers, one by one, in recorded order.

docs/matcher.md gives the rules and their reasons.
"""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import inf
from time import monotonic
from typing import Protocol

from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.process.hooks import AgentHooks
from stillframe._core.replay.match.matcher import RequestMatcher
from stillframe._core.replay.order.activity import AgentActivity
from stillframe._core.replay.order.sequence import SLOW_SECONDS, HeldAnswer, SequenceCheck
from stillframe._core.replay.order.timers import AgentTimers, WaitingTimer, is_lapse

# Entries of one connection that were recorded closer than this are sent together.
_BURST_SECONDS = 0.005
# How long an idle agent must stay so before we take it that a timer or a request is not coming.
_QUIET_SECONDS = 0.02
# The most of a recorded gap that an answer waits for an agent that never stops computing.
_MAX_BUSY_SECONDS = 0.5
# What a missing request gets beyond its recorded gap. An agent that asks in another order must not
# crawl, so each wait in vain halves it. But a divergence is only declared after the longer time.
_MAX_GRACE_SECONDS = 0.5
_MIN_GRACE_SECONDS = 0.002
_GRACE_BEFORE_DIVERGING_SECONDS = 2.0
# A shortened timeout that ends this close to an answer is taken to have been beaten by it.
_TIE_SECONDS = 0.05
_POLL_SECONDS = 0.001, 0.02


class Connection(Protocol):
    """One of the agent's connections, with what the recording has left to send on it."""

    tap: Tap

    def next_due(self) -> int | None:
        """The next entry to send, if every request that was recorded before it has come."""

    def is_in_reply(self) -> bool:
        """Whether that entry goes on with an HTTP reply whose head has been sent."""

    def send_due(self, until: float) -> None:
        """Send that entry, and with it the rest of its reply that was recorded before a time."""

    def next_held(self) -> HeldAnswer | None:
        """The first answer that the agent has asked for, and that is not due."""

    def send_held(self) -> None:
        """Send that answer."""

    def awaited(self) -> Iterable[HeldAnswer]:
        """The last entry of each answer that the agent may be waiting for."""


@dataclass
class _Moment:
    """The last thing that happened: a request came, an entry was sent, or a timer fired."""

    source: object
    """Its connection or timer."""
    began: float = field(default_factory=monotonic)
    cpu_seconds: float | None = None
    """What the agent had used when we first looked after it."""
    idle_since: float | None = None


class Scheduler:
    """With `real_time`, each entry comes after its recorded gap, and no timer is ours to fire."""

    def __init__(
        self,
        matcher: RequestMatcher,
        sequence: SequenceCheck,
        hooks: AgentHooks,
        *,
        real_time: bool,
    ) -> None:
        self.connections: dict[Connection, None] = {}  # An ordered set.
        """Those that may have entries left."""
        self.last_progress = monotonic()
        """When a request last came, or something that was recorded last happened again."""
        self._matcher = matcher
        self._sequence = sequence
        self._hooks = hooks
        self._real_time = real_time
        self._activity = AgentActivity(hooks.read_agent_pid)
        self._timers = AgentTimers(hooks.timer_socket, self.advance)
        self._moment = _Moment(None)
        self._recorded_time = 0.0
        """How far the recording has been played."""
        self._grace_seconds = _MAX_GRACE_SECONDS
        self._poll: asyncio.TimerHandle | None = None
        self._is_advancing = False
        self._publish_progress()

    async def run(self) -> None:
        """Listen to the agent's timers until this is cancelled."""
        self._timers.start(self._hooks.timers)
        try:
            await asyncio.Event().wait()
        finally:
            self._timers.close()

    def note_request(self, connection: Connection, index: int | None) -> None:
        """`index` is the recorded request that it matched, if any."""
        is_in_turn = index is not None and self._time_of(index) <= self._next_request_time()
        if index is not None:
            self._check_for_haste(connection.tap, index, is_in_turn=is_in_turn)
        self._note_progress(connection, self._time_of(index) if index and is_in_turn else 0.0)

    def _check_for_haste(self, tap: Tap, request: int, *, is_in_turn: bool) -> None:
        """Has a request come without the answer that it had clearly waited for?"""
        expected = self._timers.first_expected()
        if expected and expected[1].time < self._time_of(request):
            return
        if not is_in_turn:
            self._sequence.note_overtaking(request, tap.name)
            return
        seconds = monotonic() - self._moment.began
        for other in self.connections:
            for answer in other.awaited() if other.tap.name == tap.name else ():
                self._sequence.note_not_waiting(request, answer, self._recorded_time, seconds)

    def advance(self) -> None:
        """Do all that can be done now. Call this whenever more may have become due."""
        if self._is_advancing:  # Sending the end of a reply can start a pipelined request.
            return
        if self._poll:
            self._poll.cancel()
        self._is_advancing = True
        try:
            self._publish_progress()
            while self._step():
                pass
        finally:
            self._is_advancing = False

    def _step(self) -> bool:
        """Release the next thing, if its time has come. Returns whether to look again at once."""
        due = [
            (entry, each) for each in [*self.connections] if (entry := each.next_due()) is not None
        ]
        due.sort(key=lambda pair: pair[0])
        entry_time, next_time = [*(self._time_of(entry) for entry, _ in due[:2]), inf, inf][:2]
        timer = min(self._timers.waiting(), key=_recorded_time_of, default=None)
        if timer and timer.recorded:
            time = timer.recorded.time
            if time < self._next_request_time() and time - timer.recorded.lead < entry_time:
                return self._release(timer, time, lambda: self._timers.fire(timer))
        if not due:
            return self._break_stall()
        _, connection = due[0]
        if outlasted := self._find_outlasted_timer(entry_time):
            return self._time_out(outlasted)
        expected = self._timers.first_expected()
        others = next_time, self._next_request_time(), expected[1].time if expected else inf
        until = min([*others, *map(_latest_time_of, self._timers.waiting())])
        return self._release(connection, entry_time, lambda: connection.send_due(until))

    def _find_outlasted_timer(self, entry_time: float) -> WaitingTimer | None:
        """A timer that is shorter than any was when recorded, and would not wait for this entry."""
        shortened = [timer for timer in self._timers.waiting() if timer.shortened_to]
        for timer in shortened:
            if timer.would_fire is None:
                timer.would_fire = self._recorded_time + timer.shortened_to
        first = min(shortened, key=_latest_time_of, default=None)
        return first if first and _latest_time_of(first) < entry_time else None

    def _time_out(self, timer: WaitingTimer) -> bool:
        self._recorded_time = max(self._recorded_time, timer.would_fire or 0.0)
        is_ours_to_fire = not is_lapse(timer.key or "") or timer.deadline < monotonic()
        if not (is_ours_to_fire and self._has_settled(_MAX_BUSY_SECONDS)):
            return self._poll_again()
        self._note_progress(timer, 0.0)
        self._timers.fire(timer)
        return True

    def _release(
        self, source: Connection | WaitingTimer, time: float, release: Callable[[], None]
    ) -> bool:
        """Release what was recorded at this time, once the agent has taken in all before it."""
        gap = max(time - self._recorded_time, 0.0)
        expected = self._timers.first_expected()
        if expected and expected[1].time < time:
            key, timer = expected
            if is_lapse(key):  # It ends by itself, in real time.
                is_missing = self._has_stalled(timer.seconds + self._grace_seconds)
            else:
                is_missing = self._has_settled(gap, _QUIET_SECONDS)
            if is_missing and not self._timers.update():
                self._timers.give_up(key)
            return is_missing or self._poll_again()
        if not self._is_ready_for(source, gap):
            return self._poll_again()
        self._note_progress(source, time)
        release()
        return True

    def _is_ready_for(self, source: Connection | WaitingTimer, gap: float) -> bool:
        if self._real_time:
            return monotonic() >= self.last_progress + gap
        if isinstance(source, WaitingTimer):
            return self._has_settled(gap)
        if source is self._moment.source and (gap < _BURST_SECONDS or source.is_in_reply()):
            return True
        # An agent can look idle while its next request, or a timer, is on its way to us.
        quiet_seconds = _QUIET_SECONDS if gap >= SLOW_SECONDS else 0.0
        return self._has_settled(min(gap, _MAX_BUSY_SECONDS), quiet_seconds)

    def _break_stall(self) -> bool:
        """Nothing is due. If the missing request does not come, release something out of turn."""
        timers = list(self._timers.waiting())
        overdue = [timer for timer in timers if timer.deadline <= monotonic()]
        held = [(answer, each) for each in self.connections if (answer := each.next_held())]
        if not timers and not held:
            return False
        gap = max(self._next_request_time() - self._recorded_time, 0.0)
        expected = self._timers.first_expected()
        if expected and is_lapse(expected[0]) and expected[1].time < self._next_request_time():
            gap += expected[1].seconds
        has_waited = gap < inf and self._has_stalled(gap + self._grace_seconds)
        overdue = [timer for timer in overdue if has_waited or not timer.recorded]
        if overdue:
            if not self._has_settled(_MAX_BUSY_SECONDS, _QUIET_SECONDS):
                return self._poll_again()
            timer = min(overdue, key=lambda timer: timer.deadline)
            self._timers.fire(timer)
            self._moment = _Moment(timer)
        if not (held and has_waited):
            return bool(overdue) or self._poll_again()
        answer, connection = min(held, key=lambda pair: pair[0])
        would_diverge = self._sequence.would_diverge(answer.request)
        if would_diverge and not self._has_stalled(gap + _GRACE_BEFORE_DIVERGING_SECONDS):
            return self._poll_again()
        self._sequence.note_went_on(answer.request)
        self._grace_seconds = max(self._grace_seconds / 2, _MIN_GRACE_SECONDS)
        self._note_progress(connection, min(self._time_of(answer.entry), self._next_request_time()))
        connection.send_held()
        return True

    def _has_stalled(self, seconds: float) -> bool:
        """Whether nothing has happened for this long, and not because the agent is at work."""
        return monotonic() - self.last_progress >= seconds and self._has_settled(seconds)

    def _has_settled(self, gap: float, quiet_seconds: float = 0.0) -> bool:
        """Whether the agent has taken in the last moment, for which it had `gap` when recorded."""
        moment = self._moment
        activity = self._activity.sample()
        now = monotonic()
        if activity is None:
            return now - moment.began >= max(min(gap, _QUIET_SECONDS), quiet_seconds)
        if moment.cpu_seconds is None:
            moment.cpu_seconds = activity.cpu_seconds
        if activity.is_idle:
            moment.idle_since = moment.idle_since or now
            return now - moment.idle_since >= quiet_seconds
        # By CPU time, a loaded machine does not make the agent look as if it had been busy then.
        return activity.cpu_seconds - moment.cpu_seconds >= 2 * gap + _QUIET_SECONDS

    def _poll_again(self) -> bool:
        shortest, longest = _POLL_SECONDS
        seconds = min(max((monotonic() - self._moment.began) / 10, shortest), longest)
        self._poll = asyncio.get_running_loop().call_later(seconds, self.advance)
        return False

    def _note_progress(self, source: object, recorded_time: float) -> None:
        self._moment = _Moment(source)
        self.last_progress = self._moment.began
        self._recorded_time = max(self._recorded_time, recorded_time)
        self._publish_progress()

    def _publish_progress(self) -> None:
        self._hooks.write_progress(self._next_request_time(), self._recorded_time)

    def _time_of(self, index: int) -> float:
        return self._matcher.index.links(index).time

    def _next_request_time(self) -> float:
        pending = self._matcher.first_pending
        return inf if pending is None else self._time_of(pending)


def _latest_time_of(timer: WaitingTimer) -> float:
    """The recorded time by which it has surely fired."""
    if timer.would_fire is None:
        return _recorded_time_of(timer)
    return timer.would_fire + _TIE_SECONDS


def _recorded_time_of(timer: WaitingTimer) -> float:
    return timer.recorded.time if timer.recorded else inf
