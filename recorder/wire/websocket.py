"""WebSocket frames. Fragments are joined, and pings are answered here and not passed on."""

from websockets.exceptions import PayloadTooBig, ProtocolError
from websockets.frames import Close, CloseCode, Frame, Opcode
from websockets.protocol import CLIENT, OPEN, SERVER, Protocol

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.datamodel.entries import End, Message, Side, Traffic
from stillframe._core.recorder.wire.codec import Codec, Garbled


class WebSocket(Codec):
    def __init__(self, side: Side) -> None:
        super().__init__(side)
        self._socket = Protocol(SERVER if side == "agent" else CLIENT, max_size=self.most)
        self._fragments: list[Frame] = []

    def receive(self, data: bytes) -> None:
        self._socket.receive_data(data)
        for frame in self._socket.events_received():
            assert isinstance(frame, Frame)
            self._take(frame)
        self.output += self._socket.data_to_send()
        if isinstance(self._socket.parser_exc, PayloadTooBig):
            raise BODY.refusal("A WebSocket message")
        if isinstance(self._socket.parser_exc, ProtocolError | UnicodeError):
            raise Garbled(self._socket.parser_exc)

    def _take(self, frame: Frame) -> None:
        if frame.opcode is Opcode.CLOSE:
            close = Close.parse(frame.data)
            self.entries.append(End(by=self.side, code=int(close.code), body=close.reason.encode()))
            self.finished = True
        elif frame.opcode not in (Opcode.PING, Opcode.PONG):
            self._fragments.append(frame)
            if frame.fin:
                body = b"".join([fragment.data for fragment in self._fragments])
                binary = self._fragments[0].opcode is Opcode.BINARY
                self.entries.append(Message(by=self.side, body=body, binary=binary))
                self._fragments.clear()

    def send(self, entry: Traffic) -> None:
        if self._socket.state is not OPEN:
            return
        if isinstance(entry, Message):
            (self._socket.send_binary if entry.binary else self._socket.send_text)(entry.body)
        elif isinstance(entry, End) and entry.code is None:
            self.finished = True
        elif isinstance(entry, End):
            code = None if entry.code == CloseCode.NO_STATUS_RCVD else entry.code
            self._socket.send_close(code, entry.body.decode(errors="replace"))
        self.output += self._socket.data_to_send()
