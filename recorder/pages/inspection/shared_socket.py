"""Our commands on the agent's own socket, where its sessions and handles are valid."""

from stillframe._core.evidence.base.jsonrpc import Envelope, parse_envelope, parse_object
from stillframe._core.evidence.datamodel.entries import End, Message, Traffic
from stillframe._core.recorder.pages.devtools import DevToolsClient
from stillframe._core.recorder.taps.upstream import Upstream


def open_client(upstream: Upstream) -> DevToolsClient:
    return DevToolsClient(lambda body: upstream.send([Message(by="agent", body=body)]))


def read_envelope(entry: Traffic) -> Envelope:
    """Empty for anything but a command, a reply or an event."""
    try:
        return parse_envelope(entry.body) if isinstance(entry, Message) else Envelope()
    except (ValueError, RecursionError):
        return Envelope()


def take_reply(client: DevToolsClient, entry: Traffic) -> bool:
    """Give the client a reply that it waits for, and say whether this was one."""
    if isinstance(entry, End):
        client.connection_lost()
    if not client.is_waiting:
        return False
    reply_id = read_envelope(entry).id
    if not isinstance(reply_id, int) or not client.is_pending(reply_id):
        return False
    client.receive(parse_object(entry.body))
    return True
