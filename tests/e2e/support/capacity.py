"""How many sleeping requests a service of tests/guests/services holds at once."""

import contextlib
import http.client

from support.host import Host

# Longer than the server's queue lets a request wait by default.
_REFUSAL = 15


def held_at_once(host: Host, address: tuple[str, int], most: int = 1000) -> int:
    """Opens event streams, which sleep after their first event, until one is refused. Then it closes them all."""
    held = 0
    with contextlib.ExitStack() as streams, host.network(), contextlib.suppress(OSError, http.client.HTTPException):
        while held < most:
            connection = http.client.HTTPConnection(*address, timeout=_REFUSAL)
            streams.callback(connection.close)
            connection.request("GET", "/events?count=2&ms=1000000")
            if streams.enter_context(connection.getresponse()).readline() != b"data: 0\n":
                break
            held += 1
    return held
