"""The endpoint at STILLFRAME_URL, where an agent in any language posts checks and notes."""

from collections.abc import Sequence

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Chunk, End, Reply, Request, Traffic
from stillframe._core.evidence.datamodel.events import Check, Event, Note, to_entry
from stillframe._core.recorder.addresses import sized
from stillframe._core.recorder.log import Log
from stillframe._core.recorder.wire.http import AgentHttp
from stillframe._core.recorder.wire.peer import Peer

_USAGE = 'POST {"name": "…", "ok": true} to /check, or {"text": "…", "data": …} to /note.\n'


def control_peer(secret_path: str, log: Log) -> Peer:
    """The path is a secret, because any web page can post to a port on loopback."""

    def answer(entries: Sequence[Traffic]) -> None:
        for request in (entry for entry in entries if isinstance(entry, Request)):
            event = _event(request, secret_path)
            if event and log.add([to_entry(event)]):
                peer.send([Reply(status=204, reason="No Content"), End()])
            else:
                usage = _USAGE.encode()
                refusal = sized(Reply(status=400, reason="Bad Request"), usage)
                peer.send([refusal, Chunk(body=usage), End()])

    peer = Peer(AgentHttp(), answer)
    return peer


def _event(request: Request, path: str) -> Event | None:
    try:
        fields = jsontext.loads(request.body)
        if request.target == f"{path}/check":
            check = {"name": fields["name"], "ok": fields["ok"], "by": "agent"}
            return msgspec.convert(check, Check)
        if request.target == f"{path}/note":
            return msgspec.convert({"text": fields["text"], "data": fields.get("data")}, Note)
    except (ValueError, KeyError, TypeError, BadInput):
        pass
    return None
