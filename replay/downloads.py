"""Puts each recorded download back, just before the agent hears that it is complete."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from stillframe._core.evidence.datamodel.entries import Entry, Facts
from stillframe._core.evidence.datamodel.launched import DOWNLOAD_TOPIC, Download
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.downloads import DownloadTracker, is_file_name
from stillframe._core.replay.match.volatile import Bindings


class DownloadRestorer:
    def __init__(self, run: Run, bindings: Bindings) -> None:
        self.notes: list[str] = []
        self._bindings = bindings
        self._tracker = DownloadTracker()
        self._unread = _read_downloads(run)
        self._waiting: dict[str, Download] = {}
        self._settled: set[str] = set()

    def observe(self, entry: Entry) -> None:
        """Give it the agent's messages as they come, and the browser's as they were recorded."""
        done = self._tracker.observe(entry)
        if not done or done.guid in self._settled:
            return
        self._settled.add(done.guid)
        while done.guid not in self._waiting and (download := next(self._unread, None)):
            self._waiting[download.guid] = download
        download = self._waiting.pop(done.guid, None)
        if reason := self._restore(download) if download else "the run does not hold it":
            self.notes.append(f"The download {done.name} was not put back: {reason}.")

    def _restore(self, download: Download) -> str | None:
        """Why it failed. A run may be a stranger's: it picks no folder and replaces no file."""
        folder = self._bindings.to_current(download.folder.encode()).decode(errors="replace")
        if folder not in self._tracker.folders or not is_file_name(download.name):
            return "the agent has not named its folder"
        path = Path(folder, download.name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.is_file() or path.read_bytes() != download.content:
                with path.open("xb") as file:
                    file.write(download.content)
        except OSError as error:
            return f"{error.strerror} ({path})"
        return None


def _read_downloads(run: Run) -> Iterator[Download]:
    for entry in run.entries_of(Facts):
        if entry.topic == DOWNLOAD_TOPIC:
            try:
                yield msgspec.json.decode(entry.body, type=Download)
            except ValueError:
                continue  # It is then reported as one that the run does not hold.
