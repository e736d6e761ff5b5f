"""A name server for socketserver.UDPServer, which must have a list named `questions`."""

import socket
import socketserver
from typing import Any


class Resolver(socketserver.BaseRequestHandler):
    """Answers every A query with 127.0.0.1, and any other with nothing."""

    server: Any

    def handle(self) -> None:
        query, sock = self.request
        end = query.index(b"\0", 12) + 5
        self.server.questions.append(query[12:end])
        is_a = query[end - 4 : end - 2] == b"\0\1"
        header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, is_a, 0, 0, 0, 0])
        record = bytes([0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]) + socket.inet_aton("127.0.0.1")
        sock.sendto(header + query[12:end] + record * is_a, self.client_address)
