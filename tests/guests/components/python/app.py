"""A WASI 0.2 handler that describes its request in JSON, or at /files uses some."""

import json
import os
from pathlib import Path

from componentize_py_types import Ok
from wit_world import exports
from wit_world.imports.types import Fields, OutgoingBody, OutgoingResponse, ResponseOutparam


def use_files():
    Path("result.txt").write_text("written")
    try:
        Path("/secrets/new").write_text("written")
        refusal = None
    except OSError as error:
        refusal = error.strerror
    return {"token": Path("/var/run/token").read_text(), "refusal": refusal, "listed": len(os.listdir("many"))}


class IncomingHandler(exports.IncomingHandler):
    def handle(self, request, response_out):
        path = request.path_with_query()
        text = json.dumps(use_files() if path == "/files" else {"language": "python", "path": path})
        response = OutgoingResponse(Fields.from_list([("content-type", b"application/json")]))
        body = response.body()
        ResponseOutparam.set(response_out, Ok(response))
        with body.write() as stream:
            stream.blocking_write_and_flush(text.encode())
        OutgoingBody.finish(body, None)
