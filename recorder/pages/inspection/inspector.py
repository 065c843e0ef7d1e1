"""The middleware that looks at the page before each input command, and logs what it saw.

Our own commands and their replies reach neither the agent nor the log. A protocol's probe is
imported only when an agent speaks it. See docs/dialects.md.
"""

import asyncio
import re
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import Entry, Facts, Message, Request, Traffic
from stillframe._core.evidence.datamodel.events import Element
from stillframe._core.evidence.datamodel.inspections import (
    INSPECTION_TOPIC,
    STILL_TOPIC,
    Inspection,
)
from stillframe._core.evidence.dialects.models.base.read import is_prompt
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.capture.launches import find_browser_owner
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.pages.inspection.secret_fields import SecretFieldWatch
from stillframe._core.recorder.taps.upstream import Connector, Middleware, ReplayBackend, Upstream
from stillframe._core.recorder.taps.wire.peer import Deliver

if TYPE_CHECKING:
    from stillframe._core.recorder.pages.inspection.probe import Look, Probe

# A page that answers this late is busy, and would have kept the agent's command waiting too.
_LOOK_SECONDS = 2
# While an earlier look is still unanswered, as it is for as long as a dialog is open.
_STALLED_LOOK_SECONDS = 0.02
_STILL_SECONDS = 2
# A model's reply waits for this look, which a page with an open dialog never answers.
_PROMPT_LOOK_SECONDS = 0.5
# Parsing each prompt of a long run would cost more than a look too many does.
_LONG_REQUEST_BYTES = 200_000
_ENTER_KEY = re.compile(rb'"Enter"|\\ue00[67]|\xee\x80[\x86\x87]')
_CDP_METHOD = re.compile(rb'"method":\s*"[A-Z]\w+\.[a-z]\w+"')
_BIDI_METHOD = re.compile(rb'"method":\s*"(?:session|browser|browsingContext|input|script)\.\w+"')


class PageInspector:
    """Its `connect` method is a session's middleware, and must be the outermost.

    The taps that `backend` serves have no browser to look at. `inner` is another middleware,
    which is put between this one and the service.
    """

    def __init__(
        self,
        log: EntryLog,
        backend: ReplayBackend | None,
        inner: Middleware | None = None,
        *,
        stills: bool = False,
    ) -> None:
        self._log = log
        self._backend = backend
        self._inner = inner
        self._takes_stills = stills
        self._last_command = Inspection(call=0, time=0)
        self._probes: dict[Probe, str] = {}
        """Those whose browser can still be asked, each with the name of its tap."""
        self._drivers: dict[str, Probe] = {}
        self._late_looks: dict[Probe, asyncio.Future[Sequence[Element | None]]] = {}
        self._missed_stills = 0
        self._secret_fields = SecretFieldWatch(log)
        self._last_elements: list[Element | None] = []
        log.add_sink(self._observe)

    def _observe(self, entries: Sequence[Entry]) -> None:
        """A relay logs a command just before it sends it, and only the log knows its time."""
        for entry in entries:
            if isinstance(entry, Request | Message):
                self._last_command = Inspection(call=entry.call, time=entry.time)

    def connect(self, connect: Connector, tap: Tap, deliver: Deliver) -> Upstream:
        def connect_inner(tap: Tap, deliver: Deliver) -> Upstream:
            return self._inner(connect, tap, deliver) if self._inner else connect(tap, deliver)

        if find_browser_owner(tap.name) or (self._backend and self._backend.serves(tap.name)):
            return connect_inner(tap, deliver)
        return _InspectedUpstream(self, connect_inner, tap, deliver)

    def hints(self) -> list[str]:
        if not self._missed_stills:
            return []
        return [
            f"No still was taken at {self._missed_stills} of the prompts. A still needs a tab that "
            "the agent has used over CDP, BiDi or WebDriver, and that has no dialog open."
        ]

    # The rest is for the upstreams.

    def find_driver(self, connect: Connector, tap: Tap, request: Request) -> "Probe | None":
        """The probe of a tap on which the agent has begun a classic WebDriver session."""
        if request.target.endswith("/session") and b'"capabilities"' in request.body:
            from stillframe._core.recorder.pages.inspection.webdriver import WebDriverProbe

            self.forget(self._drivers.get(tap.name))
            probe = self._drivers[tap.name] = WebDriverProbe(connect, tap)
            self._probes[probe] = tap.name
        return self._drivers.get(tap.name)

    def open_probe(self, upstream: Upstream, tap: Tap, first: Message) -> "Probe | None":
        """The probe for a socket, by the first message on it. None if it is no browser's."""
        probe: Probe
        if _CDP_METHOD.search(first.body):
            from stillframe._core.recorder.pages.inspection.cdp import CdpProbe

            probe = CdpProbe(upstream)
        elif _BIDI_METHOD.search(first.body):
            from stillframe._core.recorder.pages.inspection.bidi import BidiProbe

            probe = BidiProbe(upstream)
        else:
            return None
        self._probes[probe] = tap.name
        return probe

    def forget(self, probe: "Probe | None") -> None:
        if probe:
            self._probes.pop(probe, None)
            self._late_looks.pop(probe, None)

    def plan(self, probe: "Probe", command: Traffic) -> "_PlannedLook | None":
        try:
            look = probe.plan_look(command)
        except Exception:  # A malformed command is for the browser to refuse.
            logger.debug("A command could not be inspected", exc_info=True)
            return None
        if look and _ENTER_KEY.search(command.body):  # It may send what was pasted into the field.
            self._last_elements = []
        return (probe, look, self._last_command) if look else None

    async def inspect(self, probe: "Probe", look: "Look", command: Inspection) -> None:
        late = self._late_looks.get(probe)
        seconds = _STALLED_LOOK_SECONDS if late and not late.done() else _LOOK_SECONDS
        found = asyncio.ensure_future(look())
        task = asyncio.ensure_future(self._then_list_secret_fields(probe, found))
        task.add_done_callback(_log_failure)
        await asyncio.wait([task], timeout=seconds)
        elements: Sequence[Element | None] = [None]
        if not found.done():
            self._late_looks[probe] = found
        elif not found.exception():
            elements = found.result()
        if elements:
            self._log.add([Facts.of(INSPECTION_TOPIC, replace(command, elements=tuple(elements)))])

    async def _then_list_secret_fields(
        self, probe: "Probe", found: asyncio.Future[Sequence[Element | None]]
    ) -> None:
        elements = await found
        unplaced = [element and replace(element, box=None) for element in elements]
        # Once for each field, and not for each key: half a password is no secret of its own.
        if probe.last_used and (not elements or unplaced != self._last_elements):
            await self._secret_fields.look(probe, _LOOK_SECONDS / 2, is_for_picture=not elements)
        self._last_elements = unplaced

    def start_prompt_look(self, request: Request) -> asyncio.Task[None] | None:
        """If the request is a prompt, the task that looks at the page which it is about."""
        probe = max(self._probes, key=lambda probe: probe.last_used, default=None)
        if not self._takes_stills and not (probe and probe.last_used):
            return None
        is_taken_for_prompt = not self._takes_stills and len(request.body) > _LONG_REQUEST_BYTES
        if not is_taken_for_prompt and not is_prompt(request):
            return None
        return asyncio.create_task(self._look_for_prompt(probe))

    async def _look_for_prompt(self, probe: "Probe | None") -> None:
        if probe and probe.last_used:
            is_for_picture = self._takes_stills
            await self._secret_fields.look(
                probe, _PROMPT_LOOK_SECONDS, is_for_picture=is_for_picture
            )
        if self._takes_stills:
            await self._take_still(probe)

    async def _take_still(self, probe: "Probe | None") -> None:
        if not probe or not probe.last_used or probe not in self._probes:
            self._missed_stills += 1
            return
        tap = self._probes[probe]
        try:
            async with asyncio.timeout(_STILL_SECONDS):
                still = await probe.take_still()
        except Exception:
            logger.debug("No still could be taken", exc_info=True)
            self._missed_stills += 1
        else:
            self._log.add([Facts.of(STILL_TOPIC, replace(still, tap=tap))])


_PlannedLook = tuple["Probe", "Look", Inspection]


class _InspectedUpstream:
    """Holds a command, and those that follow it, while we look at what it will act on.

    A prompt is not held. Its reply is, until we have looked, so that the page is as it was.
    """

    def __init__(
        self, inspector: PageInspector, connect: Connector, tap: Tap, deliver: Deliver
    ) -> None:
        self._inspector = inspector
        self._connect = connect
        self._tap = tap
        self._deliver = deliver
        self._socket_probe: Probe | None = None
        self._has_message = False
        self._held_commands: deque[tuple[Traffic, _PlannedLook | None]] = deque()
        self._sending: asyncio.Task[None] | None = None
        self._prompt_look: asyncio.Task[None] | None = None
        self._held_replies: list[Sequence[Traffic]] = []
        self._upstream = connect(tap, self._receive)

    def send(self, entries: Sequence[Traffic]) -> None:
        for entry in entries:
            probe = self._find_probe(entry)
            planned = self._inspector.plan(probe, entry) if probe else None
            if not planned and not self._held_commands:
                self._upstream.send([entry])
                continue
            if not self._held_commands:
                self._sending = asyncio.create_task(self._send_held())
            self._held_commands.append((entry, planned))

    def set_paused(self, paused: bool) -> None:
        self._upstream.set_paused(paused)

    def close(self) -> None:
        if self._sending:
            self._sending.cancel()
        while self._held_commands:  # The agent sent these, and need not wait for their replies.
            self._upstream.send([self._held_commands.popleft()[0]])
        self._inspector.forget(self._socket_probe)
        self._upstream.close()

    def _find_probe(self, entry: Traffic) -> "Probe | None":
        if isinstance(entry, Request):
            if look := self._inspector.start_prompt_look(entry):
                self._prompt_look = look
                look.add_done_callback(self._release_replies)
            return self._inspector.find_driver(self._connect, self._tap, entry)
        if isinstance(entry, Message) and not self._has_message:
            self._has_message = True
            self._socket_probe = self._inspector.open_probe(self._upstream, self._tap, entry)
        return self._socket_probe

    async def _send_held(self) -> None:
        while self._held_commands:
            entry, planned = self._held_commands[0]
            if planned:
                await self._inspector.inspect(*planned)
            self._upstream.send([entry])
            self._held_commands.popleft()

    def _receive(self, entries: Sequence[Traffic]) -> None:
        if probe := self._socket_probe:
            entries = [entry for entry in entries if not _is_own(probe, entry)]
        if self._prompt_look:
            self._held_replies.append(entries)
        elif entries:
            self._deliver(entries)

    def _release_replies(self, _: asyncio.Task[None]) -> None:
        held, self._held_replies = self._held_replies, []
        self._prompt_look = None
        for entries in filter(None, held):
            self._deliver(entries)


def _is_own(probe: "Probe", entry: Traffic) -> bool:
    try:
        return probe.take_own(entry)
    except Exception:  # A malformed message is for the agent to make sense of.
        logger.debug("A message could not be inspected", exc_info=True)
        return False


def _log_failure(look: asyncio.Future[None]) -> None:
    """Whatever a page or a browser answers, the agent's command must go on."""
    if not look.cancelled() and (error := look.exception()):
        logger.debug("A look at the page failed", exc_info=error)
