"""A Spin app that runs the Python which is posted to it. ../README.md describes it."""

import ast
import asyncio
import dataclasses
import enum
import importlib
import inspect
import json
import os
import pkgutil
import socket
import time
import traceback

from componentize_py_types import Err, Ok
from spin_sdk import http, key_value, llm, mqtt, mysql, postgres, redis, sqlite, util, variables, wit
from spin_sdk.wit import imports

# The component holds only the modules that were imported while it was built.
importlib.import_module("encodings.idna")
LIBRARIES = asyncio, json, os, socket, time, wit, http, key_value, llm, mqtt, mysql, postgres, redis, sqlite, variables
NAMES = {
    **{
        each.name: importlib.import_module(f".{each.name}", imports.__name__)
        for each in pkgutil.iter_modules(imports.__path__)
    },
    **{library.__name__.rpartition(".")[2]: library for library in LIBRARIES},
    "collect": util.collect,
    "Err": Err,
    "Ok": Ok,
}


def plain(value):
    """What JSON has no form for."""
    if isinstance(value, bytes | bytearray):
        return value.decode("latin-1")
    if isinstance(value, enum.Enum):
        return value.name
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"type": type(value).__name__, **fields}
    return repr(value)


async def run(source, names):
    """Returns the value of the last statement, if that is an expression."""
    tree = ast.parse(source)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        tree.body[-1] = ast.Assign([ast.Name("_result", ast.Store())], last.value)
    code = compile(ast.fix_missing_locations(tree), "<posted>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if inspect.iscoroutine(running := eval(code, names)):
        await running
    return names.get("_result")


class HttpHandler(http.Handler):
    async def handle_request(self, request):
        if request.method != "POST" or not request.uri.endswith("/run"):
            return http.Response(200, {"content-type": "text/plain"}, b"Hello, Spin!\n")
        try:
            reply = {"ok": await run(request.body.decode(), {**NAMES, "request": request})}
        except Err as error:
            reply = {"error": error.value, "traceback": traceback.format_exc()}
        except Exception as error:
            reply = {"error": {"type": type(error).__name__, "value": str(error)}, "traceback": traceback.format_exc()}
        return http.Response(200, {"content-type": "application/json"}, json.dumps(reply, default=plain).encode())
