"""A recorded WebSocket or event stream, played to a page as its state allows."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.entries import Chunk, End, Message, Reply, Request
from stillframe._core.recorder.pages.credentials import find_message_secrets, mask_request_body
from stillframe._core.replay.live.archive import Miss, PageArchive
from stillframe._core.replay.live.page_index import RecordedCall, sent_key
from stillframe._core.replay.live.page_match import PageRequest, find_ids
from stillframe._core.replay.live.roles import Role, message_role
from stillframe._core.replay.live.site_state import Track
from stillframe._core.replay.match.request_key import message_key

Deliver = Callable[[Message | Chunk | End], None]

_MAX_WAIT_SECONDS = 3.0


class FrozenStream:
    """What the site sent is delivered once the page has sent and written all that came before it.

    Call `start` when the page is ready for that, and `close` when it has gone.
    """

    def __init__(
        self, archive: PageArchive, track: Track, call: RecordedCall, deliver: Deliver
    ) -> None:
        self.reply: Reply | None = call.reply
        """None if the recorded connection failed."""
        self._archive = archive
        self._track = track
        self._call = call
        self._request = call.request
        self._deliver = deliver
        self._is_started = False
        self._rpc_ids: dict[object, object] = {}
        """The page's present JSON-RPC ids, by the recorded ones."""
        entries = ((index, call.run.entry(index)) for index in call.entries)
        self._pending = deque(
            (index, entry) for index, entry in entries if isinstance(entry, Message | Chunk | End)
        )
        self._pongs = _find_pongs([entry for _, entry in self._pending])
        self._question_of = _find_questions(call.request, self._pending)
        self._named_questions = set(self._question_of.values())
        self._last_sent = 0
        self._secrets_sent = 0

    def start(self) -> None:
        self._is_started = True
        self._archive.on_write.append(self._deliver_due)
        self._deliver_due()

    def close(self) -> None:
        if self._is_started:
            self._is_started = False
            self._archive.on_write.remove(self._deliver_due)

    async def send(self, message: Message) -> None:
        """Take a message from the page. One that was not recorded is noted as a gap."""
        archive = self._archive
        other_secrets = []
        if not message.binary:
            other_secrets = self._compare_secrets(message.body)
            message = replace(message, body=mask_request_body(message.body))
        asked = PageRequest(self._request, sent_key(self._request, message), [], self._request)
        role = message_role(message.body)
        if role is Role.UPKEEP:
            if pong := self._pongs.get(message.body):
                self._deliver(pong)
            return
        if role is Role.WRITE:
            await archive.wait_until(lambda: not archive.is_later_write(asked), _MAX_WAIT_SECONDS)
        is_recorded = not other_secrets and self._take_sent(message, asked.key)
        if is_recorded and (role is Role.READ or archive.make_write(asked)):
            self._deliver_due()
            return
        what = f"A message to {self._request.target}"
        shown = "" if message.binary else f": {one_line(message.body.decode(errors='replace'))}"
        reason = f"{what} was never recorded{shown or '.'}"
        if other_secrets:
            reason = f"{what} was recorded with other values: {', '.join(other_secrets)}."
        if role is Role.WRITE:
            self.close()
            archive.gaps.leave(reason)
        else:
            archive.gaps.lack(what, reason)

    def _compare_secrets(self, text: bytes) -> list[str]:
        """The names of a message's secret fields that do not have their recorded values."""
        secrets = find_message_secrets(text, self._secrets_sent)
        self._secrets_sent += bool(secrets)
        asked = PageRequest(self._request, b"", secrets, self._request)
        results = self._archive.matcher.compare_secrets(self._track.pages, self._call, asked)
        address = self._request.target.partition("?")[0]
        for name, is_same in results.items():
            if is_same is None:
                self._archive.gaps.doubt(f"whether {name!r}, sent to {address}, was as recorded.")
        return [name for name, is_same in results.items() if is_same is False]

    def _take_sent(self, message: Message, key: bytes) -> bool:
        matcher, pages = self._archive.matcher, self._track.pages
        for item in self._pending:
            entry = item[1]
            if isinstance(entry, Message) and entry.by == "agent":
                recorded = sent_key(self._request, entry)
                if matcher.is_same_key(pages, recorded, key):
                    matcher.bind_ids(pages, recorded, key)
                    old, new = message_key(entry).rpc_id, message_key(message).rpc_id
                    if isinstance(old, int | str) and old != new:
                        self._rpc_ids[old] = new
                    self._pending.remove(item)
                    self._last_sent = max(self._last_sent, item[0])
                    return True
        return False

    def _with_new_ids(self, entry: Message | Chunk) -> Message | Chunk:
        """The page looks for its own ids in the answers."""
        body = self._archive.matcher.with_new_ids(entry.body)
        match jsontext.try_loads(body) if self._rpc_ids else None:
            case {"id": int(old) | str(old), **rest} if "method" not in rest:
                body = jsontext.dumps({"id": self._rpc_ids.get(old, old), **rest}).encode()
        return replace(entry, body=body)

    def _deliver_due(self) -> None:
        """A question that the page has not asked holds back only its answers, if those name it."""
        unasked: set[int] = set()
        waiting = []
        while self._is_started and self._pending:
            index, entry = self._pending[0]
            state = self._track.state
            if state is None or state < self._track.pages.state_at(index):
                break
            if _is_question(entry):
                if index not in self._named_questions:
                    break
                unasked.add(index)
            if index in unasked or self._question_of.get(index) in unasked:
                waiting.append((index, entry))
            elif isinstance(entry, End):
                if entry.by == "service" and not entry.error:
                    self._deliver(entry)
            elif not isinstance(entry, Message) or entry.by == "service":
                self._archive.matcher.note_received(entry.body)
                self._deliver(self._with_new_ids(entry))
            self._pending.popleft()
        self._note_overtaken()
        self._pending.extendleft(reversed(waiting))

    def _note_overtaken(self) -> None:
        """If the page has sent a message out of turn, it may be waiting for the answer."""
        what = f"An answer from {self._request.target}"
        if self._pending and self._pending[0][0] < self._last_sent:
            reason = f"{what} was recorded only after something that this run has not sent."
            self._archive.gaps.lack(what, reason)
        else:
            self._archive.gaps.missing.pop(what, None)


def _is_question(entry: Message | Chunk | End) -> bool:
    is_sent = isinstance(entry, Message) and entry.by == "agent"
    return is_sent and message_role(entry.body) is not Role.UPKEEP


def _find_questions(
    request: Request, entries: Iterable[tuple[int, Message | Chunk | End]]
) -> dict[int, int]:
    """By a message from the site, the last one from the page whose own id it names."""
    sender: dict[object, int | None] = dict.fromkeys(find_ids(request.target.encode()))
    questions = {}
    for index, entry in entries:
        if isinstance(entry, Message):
            ids: set[object] = {*find_ids(entry.body)}
            match jsontext.try_loads(entry.body):
                case {"id": int(number) | str(number)}:
                    ids.add(number)
            if named := [at for it in ids if (at := sender.get(it)) and entry.by == "service"]:
                questions[index] = max(named)
            for it in ids:
                sender.setdefault(it, index if entry.by == "agent" else None)
    return questions


def _find_pongs(entries: Sequence[Message | Chunk | End]) -> dict[bytes, Message]:
    """By a page's heartbeat, the answer. A page that gets none takes its socket for dead."""
    beats = [
        it for it in entries if isinstance(it, Message) and message_role(it.body) is Role.UPKEEP
    ]
    pairs = pairwise(beats if beats and beats[0].by == "agent" else ())
    return {ping.body: pong for ping, pong in pairs if (ping.by, pong.by) == ("agent", "service")}


async def open_stream(
    archive: PageArchive, request: Request, deliver: Deliver
) -> FrozenStream | Miss:
    """Give a Miss to the archive's `note_miss`."""
    asked = await archive.wait_for_turn(request)
    found = archive.take_recorded(asked)
    if isinstance(found, Miss):
        return found
    track, call = found
    archive.matcher.bind_ids(track.pages, call.key, asked.key)
    return FrozenStream(archive, track, call, deliver)
