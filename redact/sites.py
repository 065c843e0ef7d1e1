"""Whole hosts: every step spent on one is hidden, and so is what later prompts repeat of it."""

import re
from collections.abc import Iterator, Sequence

from stillframe._core.evidence.seal.values import Json
from stillframe._core.redact.places import leaves

_CONTENT = ("text", "name", "title", "reasoning", "value")
_SHORTEST = 8


class Sites:
    """Follows one run, record by record."""

    def __init__(self, hosts: Sequence[str]) -> None:
        self._hosts = {
            host: re.compile(rf"(?i)\w+://(?:[\w-]+\.)*{re.escape(host)}(?![\w.-])[^\s\"'<>\\]*")
            for host in hosts
        }
        self._open: str | None = None
        self._elsewhere: set[int] = set()
        self.steps: dict[int, str] = {}
        self.taps: dict[str, str] = {}
        self.calls: dict[int, str] = {}
        self.values: dict[str, str] = {host: host for host in hosts}
        """Texts to hide wherever they are, each with its host."""

    def add(self, kind: str, record: Json) -> None:
        for _, text in leaves(record):
            if type(text) is str and "://" in text:
                for host, pattern in self._hosts.items():
                    self.values |= dict.fromkeys(pattern.findall(text), host)
        if kind == "run":
            taps = record["header"]["taps"]
            self.taps = {tap["name"]: its for tap in taps if (its := self._host_of(tap["url"]))}
        elif kind != "entry":
            self._event(kind, record)
        elif record["type"] == "request" and record.get("tap") in self.taps:
            self.calls[record.get("call", 0)] = self.taps[record["tap"]]

    def host_of(self, step: int, record: Json) -> str | None:
        """The host for whose sake all that a record says is hidden."""
        if "kind" not in record and record.get("type") in ("facts", "exit", "stated", None):
            return None
        is_traffic = "kind" not in record and record["type"] != "output"
        by_call = self.calls.get(record.get("call", 0)) if is_traffic else None
        return self.steps.get(step) or self.taps.get(record.get("tap", "")) or by_call

    def _event(self, kind: str, event: Json) -> None:
        url = event.get("url") or (event.get("action") in ("navigate", "open") and event["value"])
        was_open = self._open
        if url:
            self._open = self._host_of(url)
        # An effect that leaves the host was still chosen on it.
        host = self._open or (was_open if kind == "effect" else None)
        if host:
            self.steps[event["step"]] = host
        host = host or self.taps.get(event["tap"])
        for line in _lines(event):
            if not host:
                self._elsewhere.add(hash(line))
            elif hash(line) not in self._elsewhere and (len(line) >= _SHORTEST):
                self.values[line] = host

    def _host_of(self, url: str) -> str | None:
        return next((host for host, pattern in self._hosts.items() if pattern.match(url)), None)


def _lines(event: Json) -> Iterator[str]:
    for path, text in leaves(event):
        if type(text) is str and (path[-1] in _CONTENT or "arguments" in path):
            yield from map(str.strip, text.splitlines())
