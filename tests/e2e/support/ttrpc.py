"""Both ends of ttrpc: a client for a shim, and a sink for the events that it sends."""

import contextlib
import itertools
import socket
import struct
import threading
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from support.protocols import UNAVAILABLE, RpcError, message, unpack
from support.wait import PATIENCE, wait_for

REQUEST, RESPONSE = 1, 2
_HEADER = struct.Struct(">IIBB")


def frame(stream: int, kind: int, payload: bytes) -> bytes:
    return _HEADER.pack(len(payload), stream, kind, 0) + payload


def read_frame(connection: socket.socket) -> tuple[int, bytes] | None:
    """The next frame's stream and payload, or None at the end of the connection."""
    with contextlib.suppress(OSError, struct.error):
        length, stream, _, _ = _HEADER.unpack(connection.recv(_HEADER.size, socket.MSG_WAITALL))
        return stream, connection.recv(length, socket.MSG_WAITALL) if length else b""
    return None


class Client:
    """One connection, on which any number of threads may call at once."""

    def __init__(self, address: Path) -> None:
        self.metadata = [{"key": "containerd-namespace-ttrpc", "value": "default"}]
        self.timeout = 0.0  # The deadline that calls announce, in seconds.
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(address))
        self._streams = itertools.count(1, 2)
        self._pending: dict[int, Future[bytes]] = {}
        self._sending = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def call(self, service: str, method: str, payload: bytes) -> bytes:
        request = message("ttrpc.Request")(service=service, method=method, payload=payload, metadata=self.metadata)
        request.timeout_nano = int(self.timeout * 1e9)
        reply: Future[bytes] = Future()
        with self._sending:
            stream = next(self._streams)
            self._pending[stream] = reply
            try:
                self._socket.sendall(frame(stream, REQUEST, request.SerializeToString()))
            except OSError as error:
                raise RpcError(UNAVAILABLE, str(error)) from None
        response = message("ttrpc.Response").FromString(reply.result(PATIENCE))
        if response.status.code:
            raise RpcError(response.status.code, response.status.message)
        return bytes(response.payload)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._socket.close()

    def _read(self) -> None:
        while received := read_frame(self._socket):
            self._pending.pop(received[0]).set_result(received[1])
        with self._sending:
            for reply in self._pending.values():
                reply.set_exception(RpcError(UNAVAILABLE, "the connection closed"))


class EventSink:
    """Stands in for containerd's event service."""

    def __init__(self, address: Path) -> None:
        self.address = address
        self.received: list[tuple[str, Any]] = []
        self._listener = socket.create_server(str(address), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.address.unlink(missing_ok=True)

    def of(self, container_id: str) -> list[tuple[str, Any]]:
        """A container's events, in order. Topics lack their `/tasks/`."""
        return [(topic, event) for topic, event in self.received if event.container_id == container_id]

    def topics(self, container_id: str, until: str = "delete") -> list[str]:
        def seen() -> list[str]:
            return [topic for topic, _ in self.of(container_id)]

        wait_for(lambda: until in seen(), lambda: f"the event {until} after {seen()}")
        return seen()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            while received := read_frame(connection):
                payload = message("ttrpc.Request").FromString(received[1]).payload
                envelope = message("containerd.services.events.ttrpc.v1.ForwardRequest").FromString(payload).envelope
                self.received.append((envelope.topic.removeprefix("/tasks/"), unpack(envelope.event)))
                connection.sendall(frame(received[0], RESPONSE, b""))
