"""JSON-RPC ids in MCP messages other than the request and its response.

The MCP SDKs number their calls, and use that number as the call's `progressToken` too. So an agent
that calls in another order must hear of each call's progress, and cancel it, under its new number.
"""

from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.replay.match.request_key import NO_ID, OWN_PROGRESS_TOKEN, RequestKey

_Id = int | str


def is_jsonrpc_call(key: RequestKey) -> bool:
    return key.rpc_id is not NO_ID and b'"jsonrpc":' in key.text


class RpcIds:
    """The ids that differ from the recorded ones, on one socket or pipe or in one HTTP session."""

    def __init__(self) -> None:
        self._recorded_by_current: dict[_Id, _Id] = {}
        self._current_by_recorded: dict[_Id, _Id] = {}
        self._current_tokens: dict[_Id, _Id] = {}

    def __bool__(self) -> bool:
        return bool(self._current_by_recorded)

    def note_match(self, recorded: RequestKey, current: RequestKey) -> None:
        old, new = recorded.rpc_id, current.rpc_id
        if not isinstance(old, _Id) or not isinstance(new, _Id):
            return
        if old == new:  # A client that starts anew uses its numbers again.
            self._recorded_by_current.pop(new, None)
            self._current_by_recorded.pop(old, None)
            self._current_tokens.pop(old, None)
            return
        self._recorded_by_current[new] = old
        self._current_by_recorded[old] = new
        if OWN_PROGRESS_TOKEN.encode() in current.text:
            self._current_tokens[old] = new

    def to_recorded(self, key: RequestKey) -> RequestKey:
        """The key of a cancellation, as it would be under the recorded id. Any other as it is."""
        if not self._recorded_by_current or b'"notifications/cancelled"' not in key.text:
            return key
        head, blank, body = key.text.partition(b"\n\n")
        message = jsontext.try_loads(body)
        match message:
            case {
                "method": "notifications/cancelled",
                "params": {"requestId": int() | str() as new},
            }:
                old = self._recorded_by_current.get(new, new)
                body = body.replace(_spell_request_id(new), _spell_request_id(old))
        return key._replace(text=head + blank + body)

    def progress_to_current(self, body: bytes) -> bytes:
        """A recorded progress notification under this run's token. Any other message as it is."""
        if not self._current_tokens or b"progressToken" not in body:
            return body
        message = jsontext.try_loads(body)
        match message:
            case {
                "method": "notifications/progress",
                "params": {"progressToken": int() | str() as old},
            }:
                message["params"]["progressToken"] = self._current_tokens.get(old, old)
                return jsontext.dumps(message).encode()
        return body

    def find_response_id(self, body: bytes) -> Any:
        """This run's id for a response on an event stream of its own. NO_ID if it is unchanged."""
        match jsontext.try_loads(body):
            case {"jsonrpc": _, "id": int() | str() as old}:
                return self._current_by_recorded.get(old, NO_ID)
        return NO_ID


def _spell_request_id(rpc_id: _Id) -> bytes:
    return b'"requestId":' + jsontext.dumps(rpc_id).encode()
