"""CDP's nested sessions, whose messages travel as strings inside those of a parent session."""

from typing import Any, NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.jsonrpc import Envelope, parse_envelope, parse_object

SEND_METHOD = "Target.sendMessageToTarget"
RECEIVE_METHOD = "Target.receivedMessageFromTarget"
WRAPPER_METHODS = (SEND_METHOD, RECEIVE_METHOD)


class NestedMessage(NamedTuple):
    session: str
    """The nested session that the wrapper names."""
    body: bytes
    envelope: Envelope
    """As it would be in a flat session: it names its session."""


def unwrap(wrapper: Envelope) -> NestedMessage:
    """The message in a wrapper, which may be a wrapper too. Raises ValueError if it has none."""
    match parse_object(bytes(wrapper.params)):
        case {"sessionId": str(session), "message": str(text)}:
            body = text.encode(errors="surrogatepass")
            inner = parse_envelope(body)
            # A nested session can have flat children, and their messages name them.
            return NestedMessage(session, body, replace(inner, session=inner.session or session))
    raise ValueError("no session, or no message")


def unwrap_json(message: Any) -> Any:
    """The innermost message of a parsed wrapper. Any other value is returned as it is."""
    while True:
        match message:
            case {"method": method, "params": {"message": str(text)}} if method in WRAPPER_METHODS:
                message = jsontext.try_loads(text)
            case _:
                return message
