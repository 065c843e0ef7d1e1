"""Notes which fields a page marks as secret, so that `publish` can hide what they hold."""

import asyncio
import re
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import Chunk, Entry, Facts, Message, Request
from stillframe._core.evidence.datamodel.events import Element
from stillframe._core.evidence.datamodel.inspections import SECRET_FIELDS_TOPIC
from stillframe._core.recorder.log import EntryLog

if TYPE_CHECKING:
    from stillframe._core.recorder.pages.inspection.probe import Probe

_RECENT_BYTES = 8 << 20
# A longer request is a prompt, which repeats what the browser has said.
_MAX_REQUEST_BYTES = 1 << 20
_MAX_VALUES = 64
_PLAIN_RUN = re.compile(r"[A-Za-z0-9]{3,}")


class SecretFieldWatch:
    """A value is stored only if it has crossed a tap: the browser may have filled in a password
    that the agent never saw, and our look must not put that in the store.
    """

    def __init__(self, log: EntryLog) -> None:
        self._log = log
        self._fields: tuple[Element, ...] = ()
        self._is_stored: BoundedDict[str, bool] = BoundedDict(_MAX_VALUES)
        """By each value that was seen."""
        self._recent_bodies = deque[bytes]()
        self._recent_bytes = 0
        log.add_sink(self._observe)

    async def look(self, probe: "Probe", seconds: float, *, is_for_picture: bool) -> None:
        """For a picture, it is worth logging even that the page has no such field."""
        names = [field.name for field in self._fields if field.name]
        try:
            async with asyncio.timeout(seconds):
                found = (await probe.ask_tab({"secrets": names})).secrets
        except Exception:  # Whatever a page answers, the agent must go on.
            logger.debug("The secret fields could not be listed", exc_info=True)
            return
        if not found:
            return
        values = self._take_crossed(found.values)
        if values or is_for_picture or found.fields != self._fields:
            self._log.add([Facts.of(SECRET_FIELDS_TOPIC, replace(found, values=values))])
        self._fields = found.fields

    def _take_crossed(self, values: Sequence[str]) -> tuple[str, ...]:
        """Of these values and earlier ones, those that the traffic has and the store has not."""
        for value in filter(str.strip, values):
            if value not in self._is_stored:
                self._is_stored[value] = False
        waiting = [value for value, is_stored in self._is_stored.items() if not is_stored]
        crossed = tuple(filter(self._has_crossed, waiting))
        for value in crossed:
            self._is_stored[value] = True
        for value in set(waiting).difference(crossed, values):  # Its page is gone.
            del self._is_stored[value]
        return crossed

    def _has_crossed(self, value: str) -> bool:
        # No encoding changes letters and digits, whatever it does to the characters between them.
        if runs := _PLAIN_RUN.findall(value):
            spellings = [[run.encode() for run in runs]]
        else:
            spellings = [[value.encode(errors="replace")], [jsontext.dumps(value)[1:-1].encode()]]
        return any(
            all(part in body for part in parts)
            for body in reversed(self._recent_bodies)
            for parts in spellings
        )

    def _observe(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            is_short_request = isinstance(entry, Request) and len(entry.body) < _MAX_REQUEST_BYTES
            if entry.body and (is_short_request or isinstance(entry, Message | Chunk)):
                self._recent_bodies.append(entry.body)
                self._recent_bytes += len(entry.body)
        while self._recent_bytes > _RECENT_BYTES and len(self._recent_bodies) > 1:
            self._recent_bytes -= len(self._recent_bodies.popleft())
