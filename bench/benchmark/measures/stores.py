"""What a read from a local key-value store adds to a request."""

import statistics
from collections.abc import Iterator

from support import components

from ..contenders import Contenders
from ..node import new_node
from ..results import OURS, Row
from .serving import get, serve

# The words, the value's size, the reads in one request, the unit with its nanoseconds, and the most that one may take.
CASES = [("100 bytes", 100, 1000, "µs", 1e3, 20), ("1 MiB", 1 << 20, 1, "ms", 1e6, 2)]
REQUESTS = 51


def keyvalue(contenders: Contenders) -> Iterator[Row]:
    """One read through wasi:keyvalue, by the guest's clock, from a file and from memory."""
    ours = next(shim for shim in contenders.wasm if shim.name == OURS)
    with new_node() as node:
        volume = f"type=bind,src={node.host.new_dir('store')},dst=/data,options=rbind:rw"
        flags = "--mount", volume, "--env=WHERRY_KEYVALUE_FILE=sqlite:/data/store.db", f"--memory-limit={256 << 20}"
        port = serve(node, components.interface_user(), ours, *flags).port
        for store, place in ("file", "a file"), ("default", "memory"):
            for words, size, reads, unit, nanoseconds, limit in CASES:
                get(node, port, f"/draft2/{store}/fill/key/{size}")
                taken = [int(get(node, port, f"/draft2/{store}/time/key/{reads}")[1]) for _ in range(REQUESTS)]
                median = statistics.median(taken) / nanoseconds
                yield Row(f"Key-value read, {words} from {place}", unit, {OURS: median}, limit=limit)
