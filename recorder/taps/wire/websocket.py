"""The WebSocket codec. Fragments are joined. A ping is answered here, and passed on as well."""

from collections import deque

from websockets.exceptions import PayloadTooBig, ProtocolError
from websockets.frames import Close, CloseCode, Frame, Opcode
from websockets.protocol import CLIENT, OPEN, SERVER, Protocol

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import End, Message, Side, Traffic
from stillframe._core.recorder.taps.wire.codec import Codec, WireError
from stillframe._core.recorder.taps.wire.signals import Heartbeat


class WebSocketCodec(Codec):
    def __init__(self, side: Side) -> None:
        super().__init__(side)
        self._protocol = Protocol(SERVER if side == "agent" else CLIENT, max_size=self._max_body)
        self._fragments: list[Frame] = []
        self._unanswered_pings: deque[bytes] = deque(maxlen=64)

    def receive(self, data: bytes) -> None:
        self._protocol.receive_data(data)
        for frame in self._protocol.events_received():
            assert isinstance(frame, Frame)
            self._receive_frame(frame)
        self.output += self._protocol.data_to_send()
        error = self._protocol.parser_exc
        if isinstance(error, PayloadTooBig):
            raise BODY.refusal("A WebSocket message")
        if isinstance(error, ProtocolError | UnicodeError):
            raise WireError(error)

    def _receive_frame(self, frame: Frame) -> None:
        if frame.opcode is Opcode.CLOSE:
            close = Close.parse(frame.data)
            self.entries.append(End(by=self.side, code=int(close.code), body=close.reason.encode()))
            self.finished = True
        elif frame.opcode is Opcode.PONG and frame.data in self._unanswered_pings:
            self._unanswered_pings.remove(bytes(frame.data))  # The other peer has answered it.
        elif frame.opcode in (Opcode.PING, Opcode.PONG):
            is_pong = frame.opcode is Opcode.PONG
            self.entries.append(Heartbeat(body=bytes(frame.data), is_pong=is_pong))
        else:
            self._fragments.append(frame)
            if frame.fin:
                body = b"".join([fragment.data for fragment in self._fragments])
                binary = self._fragments[0].opcode is Opcode.BINARY
                self.entries.append(Message(by=self.side, body=body, binary=binary))
                self._fragments.clear()

    def send(self, entry: Traffic) -> None:
        if self._protocol.state is not OPEN:
            return
        if isinstance(entry, Message) and entry.binary:
            self._protocol.send_binary(entry.body)
        elif isinstance(entry, Message):
            self._protocol.send_text(entry.body)
        elif isinstance(entry, Heartbeat) and entry.is_pong:
            self._protocol.send_pong(entry.body)
        elif isinstance(entry, Heartbeat):
            self._unanswered_pings.append(entry.body)
            self._protocol.send_ping(entry.body)
        elif isinstance(entry, End) and entry.code is None:  # It broke off with no close frame.
            self.finished = True
        elif isinstance(entry, End):
            code = None if entry.code == CloseCode.NO_STATUS_RCVD else entry.code
            self._protocol.send_close(code, entry.body.decode(errors="replace"))
        self.output += self._protocol.data_to_send()
