"""Where a replay stands in each recorded run: which of that run's writes it has made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from stillframe._core.evidence.datamodel.entries import Request
from stillframe._core.replay.live import roles
from stillframe._core.replay.live.page_index import RecordedCall, RecordedWrite, RunPages, path_of


@dataclass(eq=False)
class Track:
    """A recorded run, as one way that the site can go."""

    pages: RunPages
    made: int | None = 0
    """How many of its writes the replay has made. None once the replay has made another."""
    follows: "Track | None" = None
    """Its pages were fetched later, from the site as that run left it."""
    is_offset: bool = False
    """Whether it may have begun on a site that another run had changed, or was yet to change."""

    @property
    def state(self) -> int | None:
        """The state whose replies are current, if there is one."""
        if self.follows and not self.follows.is_at_end:
            return None
        if self.is_offset and not lasting_writes(self.pages.writes[: self.made or 0]):
            return None
        return self.made

    @property
    def is_at_end(self) -> bool:
        return self.state == len(self.pages.writes)

    def upcoming(self) -> list[RecordedWrite]:
        return [] if self.made is None else self.pages.writes[self.made :]

    def next_writes(self) -> list[RecordedWrite]:
        """Any of these may come next. One that the next overwrites can be left out."""
        upcoming = self.upcoming()
        count = 1
        while count < len(upcoming) and replaces(
            upcoming[count].call.request, upcoming[count].key, upcoming[0].key
        ):
            count += 1
        return upcoming[:count]

    def current(self, calls: list[RecordedCall]) -> list[RecordedCall]:
        """Of some replies to one request, those that hold now."""
        state = self.state
        if now := [call for call in calls if call.state == state]:
            return now
        if all(call.is_asset for call in calls) and _are_alike(calls):
            return calls
        if state is None:
            return []
        before = [call for call in calls if call.state < state][-1:]
        after = [call for call in calls if call.state > state][:1]
        if before and after and _are_alike(before + after):
            between = self.pages.writes[before[0].state : after[0].state]
            return [] if _may_cancel_out(between) else before
        return []


def lay_tracks(runs: Sequence[RunPages]) -> list[Track]:
    """A track for each run. The first that is no child of another is the one being replayed."""
    tracks = {pages.run.header.id: Track(pages) for pages in runs}
    for track in tracks.values():
        if parent := track.pages.run.header.parent:
            track.follows = tracks.get(parent)
    originals = [track for track in tracks.values() if not track.follows]
    own = origin_of(next(iter(tracks.values())))
    for track in originals:
        first, last = sorted([own.pages, track.pages], key=lambda pages: pages.started)
        between = [it.pages for it in originals if first.started <= it.pages.started < last.started]
        track.is_offset = any(
            lasting_writes(pages.writes) and not _was_undone(pages, last) for pages in between
        )
    return list(tracks.values())


def origin_of(track: Track) -> Track:
    return origin_of(track.follows) if track.follows else track


def lasting_writes(writes: Sequence[RecordedWrite]) -> list[RecordedWrite]:
    return [write for write in writes if not roles.is_sign_in(write.call.request)]


def replaces(request: Request, key: bytes, earlier: bytes) -> bool:
    """Whether a write leaves nothing of an earlier one, as a second PUT to an address does."""
    return roles.overwrites(request) and _address(key) == _address(earlier)


def _address(key: bytes) -> list[bytes]:
    path, *fields = key.partition(b"\n\n")[0].split(b"\n")
    return [path, *(field for field in fields if field.startswith(b"?"))]


def _are_alike(calls: Sequence[RecordedCall]) -> bool:
    return len(calls) == 1 or len({call.content for call in calls}) == 1


def _may_cancel_out(writes: Sequence[RecordedWrite]) -> bool:
    """Whether a page that was the same before and after these may have differed in between."""
    is_repeated = max(Counter(path_of(write.key) for write in writes).values()) > 1
    return is_repeated or any(roles.may_undo(write.call.request) for write in writes[1:])


def _was_undone(writer: RunPages, later: RunPages) -> bool:
    """Whether a page that one run changed was as before when a later run began."""
    untouched = writer.writes.index(lasting_writes(writer.writes)[0])
    for path, calls_by_key in writer.calls_by_path.items():
        for key, calls in calls_by_key.items():
            again = later.calls_by_path.get(path, {}).get(key)
            first, last = calls[0], calls[-1]
            if (
                again
                and not lasting_writes(later.writes[: again[0].state])
                and first.state == again[0].state == untouched < last.state
                and again[0].content == first.content != last.content
            ):
                return True
    return False
