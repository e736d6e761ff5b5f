"""containerd's and CRI's messages and services, from their own protocol files."""

import functools
from collections.abc import Callable
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

from support.deps import need


@functools.cache
def _pool() -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((need("protocols") / "api.pb").read_bytes()).file:
        pool.Add(file)
    return pool


def message(name: str) -> Any:
    """The class of a message, by its full name."""
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))


def pack(name: str, **fields: Any) -> dict[str, Any]:
    """The fields of an Any, with the bare type URL that containerd uses."""
    return {"type_url": name, "value": message(name)(**fields).SerializeToString()}


def serialize_any(fields: dict[str, Any]) -> bytes:
    return any_pb2.Any(**fields).SerializeToString()


def unpack(packed: Any) -> Any:
    return message(packed.type_url).FromString(packed.value)


class RpcError(Exception):
    """A status other than OK, from gRPC or ttrpc."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(f"code {code}: {text}")
        self.code = code


INVALID_ARGUMENT, NOT_FOUND, ALREADY_EXISTS, RESOURCE_EXHAUSTED = 3, 5, 6, 8
FAILED_PRECONDITION, UNIMPLEMENTED, UNAVAILABLE = 9, 12, 14


class Service:
    """Calls by name: `service.State(id="x")`. Nested messages are dicts."""

    def __init__(self, name: str, transport: Callable[[str, str, bytes], bytes]) -> None:
        self._descriptor = _pool().FindServiceByName(name)
        self._transport = transport

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = self._descriptor.methods_by_name[name]

        def call(**fields: Any) -> Any:
            request = message(method.input_type.full_name)(**fields).SerializeToString()
            return message(method.output_type.full_name).FromString(
                self._transport(self._descriptor.full_name, name, request)
            )

        return call
