"""Raw notes, which show traffic that no dialect could read.

`failure` is the line that names a dialect's exception, and is empty if there was none.
"""

from collections.abc import Callable

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import Message, Stated
from stillframe._core.evidence.datamodel.events import Event, Note
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.payloads import decode_body


def note_for_call(call: Call, failure: str = "") -> Event:
    outcome = ", ".join(filter(None, [str(call.status or "no reply"), call.error]))
    lines = [
        f"{call.request.method} {call.request.target} → {outcome}",
        failure,
        _body_text(lambda: call.request_body),
        _body_text(lambda: call.body),
    ]
    return call.stamp(Note(by="raw", text="\n".join(filter(None, lines))))


def note_for_message(index: int, message: Message, call: Call | None, failure: str = "") -> Note:
    heading = f"Message from the {message.by}"
    if call:
        heading += f" on {call.request.target}"
    return Note(
        by="raw",
        text=_join(heading, failure, [message.body]),
        time=message.time,
        tap=call.request.tap if call else "",
        entries=(index, index),
    )


def note_for_exchange(exchange: Exchange, failure: str) -> Note:
    bodies = [bytes(exchange.command.params)]
    if exchange.reply:
        bodies.append(bytes(exchange.reply.result))
    return Note(by="raw", text=_join(f"{exchange.method} could not be read", failure, bodies))


def note_for_stated(index: int, entry: Stated) -> Note:
    text = f"A stated event could not be read\n{decode_body(entry.body)}"
    return Note(by="raw", text=text, time=entry.time, entries=(index,))


def _join(heading: str, failure: str, bodies: list[bytes]) -> str:
    lines = [heading, failure] if failure else [heading]
    return "\n".join([*lines, *map(decode_body, bodies)])


def _body_text(decompress: Callable[[], bytes]) -> str:
    """The text of a body, or why it is too large to decompress."""
    try:
        return decode_body(decompress())
    except BadInput as refusal:
        return str(refusal)
