"""What a frozen browser gets besides replies: random numbers, clock, time zone and storage."""

from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec

from stillframe._core.evidence.run import Run
from stillframe._core.recorder.pages.chance import VISIT_TOPIC, Visit, chance_script, parse_visit
from stillframe._core.recorder.pages.devtools import DevToolsClient, Json
from stillframe._core.recorder.pages.storage import STORAGE_TOPIC, SavedStorage, storage_script
from stillframe._core.recorder.pages.targets import ScriptPart

_DETERMINISTIC_SCRIPT = Path(__file__).with_name("deterministic.js")


class BrowserState:
    """`secret` is the one that the run was recorded with, if this store has it."""

    def __init__(self, run: Run, secret: bytes) -> None:
        self._secret = secret
        self._start_ms = int((run.header.started or 0) * 1000)
        self._zone = ""
        self._visits: dict[int, deque[Visit]] = {}
        """By address, those yet to be made. The last stays."""
        self._cookies: list[Json] = []
        self._storage: dict[str, dict[str, str]] = {}
        self._read_visits(run)
        for fact in run.facts(STORAGE_TOPIC):
            with suppress(msgspec.ValidationError):
                saved = msgspec.convert(fact, SavedStorage)
                self._cookies += saved.cookies
                if saved.origin:
                    self._storage[saved.origin] = saved.items

    def script(self) -> list[ScriptPart]:
        visits = {str(address): visits[0] for address, visits in self._visits.items()}
        parts = [
            chance_script(self._secret, visits),
            ScriptPart(_DETERMINISTIC_SCRIPT, {"start": self._start_ms}),
        ]
        return [*parts, storage_script(self._storage)] if self._storage else parts

    def restore_cookies(self, browser: DevToolsClient) -> None:
        for cookie in self._cookies:  # One that is refused must not take the others with it.
            browser.call("Storage.setCookies", cookies=[cookie])

    def prepare_target(self, browser: DevToolsClient, session: str, target: Json) -> None:
        if self._zone and target["type"] in ("page", "iframe"):
            browser.call("Emulation.setTimezoneOverride", session, timezoneId=self._zone)

    def take_report(self, report: Json) -> bool:
        """Note that a visit or a storage has been used. Returns whether `script` has changed."""
        if report["kind"] == "storage":
            return self._storage.pop(str(report.get("origin")), None) is not None
        address = report.get("address")
        visits = self._visits.get(address) if isinstance(address, int) else None
        if not visits or len(visits) == 1:
            return False
        visits.popleft()
        return True

    def _read_visits(self, run: Run) -> None:
        zones = set()
        known: dict[tuple[int, int], Visit] = {}
        for visit in filter(None, map(parse_visit, run.facts(VISIT_TOPIC))):
            zones.add(visit.zone)
            first = known.setdefault((visit.address, visit.nonce), visit)
            if first is visit:
                self._visits.setdefault(visit.address, deque()).append(visit)
            else:
                first.times += visit.times
        # With more than one, the agent sets them itself, and the browser takes only one override.
        if len(zones := zones - {""}) == 1:
            [self._zone] = zones
