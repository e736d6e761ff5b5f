"""How many sleeping requests a service of tests/guests/services holds at once."""

import contextlib
import http.client
import selectors

from support.host import Host

# Longer than the server's queue lets a request wait by default.
_REFUSAL = 20


def held_at_once(host: Host, address: tuple[str, int], most: int = 1000) -> int:
    """Adds sleeping requests for as long as a quick one behind them is still served. Then their clients leave."""

    def send(path: str) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection(*address, timeout=_REFUSAL)
        connections.callback(connection.close)
        connection.request("GET", path)
        return connection

    with contextlib.ExitStack() as connections, host.network(), selectors.DefaultSelector() as sleepers:
        for sent in range(most):
            try:
                sleepers.register(send("/sleep?ms=1000000").sock, selectors.EVENT_READ)
                with contextlib.closing(send("/")) as quick, quick.getresponse() as response:
                    response.read()
            except (OSError, http.client.HTTPException):
                return sent  # The last one was too much for the server.
            if response.status != 200:
                break
        return len(sleepers.get_map()) - len(sleepers.select(0))
