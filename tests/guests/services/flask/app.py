"""The service in Flask. A component holds only the modules that were imported while it was built."""

import encodings.idna  # noqa: F401
import functools
import os
import time

import redis
import wasi_http
from flask import Flask, Response, request
from wit_world.imports.types import Fields

app = Flask(__name__)
leaked = []


def number(name, default=0):
    return request.args.get(name, default, int)


def sleep(milliseconds):
    if milliseconds:
        time.sleep(milliseconds / 1000)


@app.get("/")
def hello():
    return "hello\n"


@app.get("/sleep")
def sleeping():
    sleep(number("ms"))
    return f"slept {number('ms')}"


@app.get("/events")
def events():
    def stream(count, pause):
        for index in range(count):
            sleep(index and pause)
            yield f"data: {index}\n\n"

    return Response(stream(number("count"), number("ms")), content_type="text/event-stream")


@app.get("/bytes")
def many_bytes():
    return b"x" * number("count")


@app.post("/upload")
def upload():
    return str(sum(map(len, iter(lambda: request.stream.read(1 << 16), b""))))


@app.get("/allocate")
def allocate():
    memory = b"x" * (number("mib") << 20)
    sleep(number("ms"))
    return f"allocated {len(memory) >> 20}"


@app.get("/leak")
def leak():
    leaked.append(b"x" * (number("mib") << 20))
    return f"leaked {sum(map(len, leaked)) >> 20}"


@app.get("/fields")
def fields():
    header = [("padding", b"x" * 4000)]
    return f"made {len([Fields.from_list(header) for _ in range(number('count'))])}"


@app.get("/log")
def log():
    for index in range(number("lines")):
        print(f"line {index} {'x' * number('bytes')}", flush=True)
    return f"logged {number('lines')}"


@app.get("/call")
def call():
    try:
        for _ in range(number("times", 1)):
            status, body = wasi_http.get(request.args["url"])
    except OSError as error:
        return str(error), 502
    return body, status


@app.get("/fail")
def fail():
    raise RuntimeError("on purpose")


@app.get("/write")
def write():
    with open(request.args["path"], "a", buffering=1) as file:
        try:
            for index in range(number("count")):
                file.write(f"{index}\n")
                sleep(number("ms"))
        finally:
            file.write("finally\n")
    return f"wrote {number('count')}"


@functools.cache
def database():
    return redis.Redis.from_url(f"redis://{os.environ['REDIS']}")


@app.get("/redis")
def increment():
    return str(database().incr(request.args["key"]))


class IncomingHandler(wasi_http.WsgiHandler):
    application = app
