"""A WSGI server and a client, both on wasi:http 0.2."""

import io
import sys
from urllib.parse import unquote, urlsplit

from componentize_py_types import Err, Ok
from wit_world import exports
from wit_world.imports import outgoing_handler, types
from wit_world.imports.streams import StreamError_Closed


class Body(io.RawIOBase):
    """The body of an incoming request or response."""

    def __init__(self, message):
        self.body = message.consume()
        self.stream = self.body.stream()

    def readable(self):
        return True

    def readinto(self, buffer):
        try:
            while not (piece := self.stream.blocking_read(len(buffer))):
                pass
        except Err as error:
            if isinstance(error.value, StreamError_Closed):
                return 0
            raise OSError("the body broke off") from None
        buffer[: len(piece)] = piece
        return len(piece)

    def close(self):
        if not self.closed:
            with self.body, self.stream:
                super().close()


def write_all(stream, data):
    rest = memoryview(data)
    with stream.subscribe() as writable:
        while rest:
            writable.block()
            permitted = stream.check_write()
            stream.write(bytes(rest[:permitted]))
            rest = rest[permitted:]


def environment(request, body):
    path, _, query = request.path_with_query().partition("?")
    method = request.method()
    environ = {
        "REQUEST_METHOD": getattr(method, "value", type(method).__name__.removeprefix("Method_").upper()),
        "PATH_INFO": unquote(path, "latin-1"),
        "QUERY_STRING": query,
        "SERVER_PROTOCOL": "HTTP/1.1",
        "HTTP_HOST": request.authority(),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": "http",
        "wsgi.input": body,
        "wsgi.input_terminated": True,
        "wsgi.errors": sys.stderr,
    }
    with request.headers() as headers:
        for name, value in headers.entries():
            key = name.upper().replace("-", "_")
            environ[key if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{key}"] = value.decode("latin-1")
    return environ


class WsgiHandler(exports.IncomingHandler):
    """Serves the `application` of its subclass."""

    def handle(self, request, response_out):
        body = None

        def start_response(status, headers):
            nonlocal body
            fields = types.Fields.from_list([(name, value.encode("latin-1")) for name, value in headers])
            response = types.OutgoingResponse(fields)
            response.set_status_code(int(status[:3]))
            body = response.body()
            types.ResponseOutparam.set(response_out, Ok(response))

        with request, Body(request) as incoming:
            pieces = self.application(environment(request, incoming), start_response)
            try:
                with body.write() as stream:
                    for piece in pieces:
                        write_all(stream, piece)
                types.OutgoingBody.finish(body, None)
            except Err:
                pass  # The client has left.
            finally:
                pieces.close()


def get(url):
    """The answer's status and body."""
    parts = urlsplit(url)
    request = types.OutgoingRequest(types.Fields())
    request.set_scheme(types.Scheme_Https() if parts.scheme == "https" else types.Scheme_Http())
    request.set_authority(parts.netloc)
    request.set_path_with_query(parts._replace(scheme="", netloc="").geturl() or "/")
    try:
        pending = outgoing_handler.handle(request, None)
    except Err as error:
        raise OSError(repr(error.value)) from None
    with pending:
        with pending.subscribe() as answered:
            answered.block()
        result = pending.get().value
        if isinstance(result, Err):
            raise OSError(repr(result.value))
        with result.value as response, Body(response) as body:
            return response.status(), body.read()
