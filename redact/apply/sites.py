"""Hides whole sites: each step spent on a policy's host, and what later prompts repeat of it."""

import re
from collections.abc import Iterator, Sequence

from stillframe._core.evidence.datamodel.inspections import INSPECTION_TOPIC, STILL_TOPIC
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply.field_rules import walk_leaves

_CONTENT_KEYS = ("text", "name", "title", "reasoning", "value")
_MIN_LINE_LENGTH = 8


class SiteTracker:
    """Follows one run, record by record, to learn what belongs to the hidden hosts."""

    def __init__(self, hosts: Sequence[str]) -> None:
        self._url_patterns = {
            host: re.compile(rf"(?i)\w+://(?:[\w-]+\.)*{re.escape(host)}(?![\w.-])[^\s\"'<>\\]*")
            for host in hosts
        }
        self._current_host: str | None = None
        """The hidden host that the browser is on."""
        self._public_lines: set[int] = set()
        """The hashes of lines that were seen on other sites, and so give nothing away."""
        self._hosts_by_step: dict[int, str] = {}
        self._hosts_by_tap: dict[str, str] = {}
        self._hosts_by_call: dict[int, str] = {}
        self.values: dict[str, str] = {host: host for host in hosts}
        """Texts to hide wherever they are, each with its host."""

    def add(self, kind: str, record: JsonObject) -> None:
        for _, text in walk_leaves(record):
            if type(text) is str and "://" in text:
                for host, pattern in self._url_patterns.items():
                    self.values |= dict.fromkeys(pattern.findall(text), host)
        if kind == "run":
            for tap in record["header"]["taps"]:
                if tap_host := self._match_host(tap["url"]):
                    self._hosts_by_tap[tap["name"]] = tap_host
        elif kind != "entry":
            self._add_event(kind, record)
        elif record["type"] == "request" and record.get("tap") in self._hosts_by_tap:
            self._hosts_by_call[record.get("call", 0)] = self._hosts_by_tap[record["tap"]]

    def find_host(self, step: int, record: JsonObject) -> str | None:
        """The hidden host that a record belongs to, in which case all that it says is hidden."""
        if record.get("topic") in (INSPECTION_TOPIC, STILL_TOPIC):
            return self._hosts_by_step.get(step)
        if "kind" not in record and record.get("type") in ("facts", "exit", "stated", None):
            return None
        is_traffic = "kind" not in record and record["type"] != "output"
        by_call = self._hosts_by_call.get(record.get("call", 0)) if is_traffic else None
        return (
            self._hosts_by_step.get(step)
            or self._hosts_by_tap.get(record.get("tap", ""))
            or by_call
        )

    def _add_event(self, kind: str, event: JsonObject) -> None:
        url = event.get("url")
        if not url and event.get("action") in ("navigate", "open"):
            url = event["value"]
        previous_host = self._current_host
        if url:
            self._current_host = self._match_host(url)
        # An effect that walk_leaves the host was still chosen on it.
        host = self._current_host or (previous_host if kind == "effect" else None)
        if host:
            self._hosts_by_step[event["step"]] = host
        host = host or self._hosts_by_tap.get(event["tap"])
        for line in _content_lines(event):
            if not host:
                self._public_lines.add(hash(line))
            elif hash(line) not in self._public_lines and len(line) >= _MIN_LINE_LENGTH:
                self.values[line] = host

    def _match_host(self, url: str) -> str | None:
        return next(
            (host for host, pattern in self._url_patterns.items() if pattern.match(url)), None
        )


def _content_lines(event: JsonObject) -> Iterator[str]:
    for path, text in walk_leaves(event):
        if type(text) is str and (path[-1] in _CONTENT_KEYS or "arguments" in path):
            yield from map(str.strip, text.splitlines())
