"""The endpoint at STILLFRAME_URL, where an agent in any language posts checks and notes."""

from collections.abc import Sequence

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Chunk, End, Reply, Request, Traffic
from stillframe._core.evidence.datamodel.events import Check, Event, Note, to_entry
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.taps.rewrite import with_content_length
from stillframe._core.recorder.taps.wire.http import AgentHttp
from stillframe._core.recorder.taps.wire.peer import Peer

_USAGE = 'POST {"name": "…", "ok": true} to /check, or {"text": "…", "data": …} to /note.\n'


def create_control_peer(secret_path: str, log: EntryLog) -> Peer:
    """Serve one connection. The path is secret, because any web page can post to loopback."""

    def respond(entries: Sequence[Traffic]) -> None:
        for entry in entries:
            if not isinstance(entry, Request):
                continue
            event = _parse_event(entry, secret_path)
            if event and log.add([to_entry(event)]):
                peer.send([Reply(status=204, reason="No Content"), End()])
            else:
                usage = _USAGE.encode()
                reply = with_content_length(Reply(status=400, reason="Bad Request"), usage)
                peer.send([reply, Chunk(body=usage), End()])

    peer = Peer(AgentHttp(), respond)
    return peer


def _parse_event(request: Request, secret_path: str) -> Event | None:
    """The check or note that was posted, or None if the request is neither."""
    try:
        fields = jsontext.loads(request.body)
        if request.target == f"{secret_path}/check":
            check = {"name": fields["name"], "ok": fields["ok"], "by": "agent"}
            return msgspec.convert(check, Check)
        if request.target == f"{secret_path}/note":
            return msgspec.convert({"text": fields["text"], "data": fields.get("data")}, Note)
    except (ValueError, KeyError, TypeError, BadInput):
        return None
    return None
