"""An HTTP/2 client at the level of frames, so that it can stall, cancel and stop midway."""

import socket
import struct
from collections import defaultdict
from collections.abc import Callable, Mapping

from serving import Server

DATA, HEADERS, RESET, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 6, 7, 8, 9
END_STREAM, END_HEADERS = 1, 4
CANCEL = struct.pack(">I", 8)
_FRAME_SIZE = 1 << 14


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


def _string(text: str) -> bytes:
    if len(text) < 127:
        return bytes([len(text)]) + text.encode()
    size, rest = bytearray([127]), len(text) - 127
    while rest >= 128:
        size.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*size, rest]) + text.encode()


def request(stream: int, path: str, method: str = "GET", headers: Mapping[str, str] | None = None) -> bytes:
    """The frames of a head. A POST stays open for its body."""
    fields = {":method": method, ":scheme": "http", ":authority": "test", ":path": path, **(headers or {})}
    block = b"".join(b"\0" + _string(name) + _string(value) for name, value in fields.items())
    frames = b""
    for start in range(0, len(block), _FRAME_SIZE):
        flags = END_HEADERS if start + _FRAME_SIZE >= len(block) else 0
        if start == 0 and method != "POST":
            flags |= END_STREAM
        frames += frame(CONTINUATION if start else HEADERS, flags, stream, block[start : start + _FRAME_SIZE])
    return frames


class Http2:
    """One connection. A stream's window stays at 64 KiB unless the test opens it further."""

    def __init__(self, server: Server) -> None:
        opening = frame(SETTINGS, 0, 0) + frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30))
        self.socket: socket.socket = server.send_raw(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + opening)
        self._input = self.socket.makefile("rb")
        self.bodies: dict[int, bytes] = defaultdict(bytes)
        self.ended: set[int] = set()
        self.reset: set[int] = set()

    def close(self) -> None:
        self._input.close()
        self.socket.close()

    def send(self, *frames: bytes) -> None:
        self.socket.sendall(b"".join(frames))

    def read_until(self, done: Callable[[], object]) -> None:
        while not done():
            header = self._input.read(9)
            assert header, "the connection was closed"
            kind, flags, stream = struct.unpack(">BBI", header[3:])
            payload = self._input.read(int.from_bytes(header[:3]))
            assert kind != GOAWAY, payload
            if kind == SETTINGS and not flags:
                self.send(frame(SETTINGS, 1, 0))
            if kind == RESET:
                self.reset.add(stream)
            if kind == DATA:
                self.bodies[stream] += payload
            if kind in {DATA, HEADERS} and flags & END_STREAM:
                self.ended.add(stream)

    def body(self, stream: int) -> bytes:
        self.read_until(lambda: stream in self.ended | self.reset)
        assert stream in self.ended
        return self.bodies[stream]
