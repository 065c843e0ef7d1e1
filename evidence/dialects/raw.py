"""Notes for traffic that no dialect understands."""

from collections.abc import Callable

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Message
from stillframe._core.evidence.datamodel.events import Event, Note
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.payloads import as_text


def call_note(call: Call) -> Event:
    outcome = ", ".join(filter(None, [str(call.status or "no reply"), call.broken]))
    line = f"{call.request.method} {call.request.target} → {outcome}"
    bodies = _text(lambda: call.request_body), _text(lambda: call.body)
    return call.placed(Note(by="raw", text="\n".join(filter(None, [line, *bodies]))))


def message_note(index: int, message: Message, call: Call | None) -> Note:
    place = f" on {call.request.target}" if call else ""
    return Note(
        by="raw",
        text=f"Message from the {message.by}{place}\n{as_text(message.body)}",
        time=message.time,
        tap=call.request.tap if call else "",
        entries=(index, index),
    )


def _text(body: Callable[[], bytes]) -> str:
    try:
        return as_text(body())
    except BadInput as refusal:
        return str(refusal)
