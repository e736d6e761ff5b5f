"""The client's ends of a task's FIFOs."""

import os
import select
import threading
from pathlib import Path

from support.wait import PATIENCE, wait_for


class Output:
    """A FIFO that is open from the start, and read in the background from the first look at it."""

    def __init__(self, path: Path) -> None:
        os.mkfifo(path)
        self.path = path
        self._data = bytearray()
        self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._closing = False
        self._reader = threading.Thread(target=self._read, daemon=True)

    def follow(self) -> None:
        if self._reader.ident is None:
            self._reader.start()

    def so_far(self) -> str:
        self.follow()
        return self._data.decode(errors="replace")

    def wait_for(self, text: str) -> None:
        wait_for(lambda: text in self.so_far(), lambda: f"{text!r} in {self.so_far()[-2000:]!r}")

    def all(self) -> str:
        """Waits for the end of the output."""
        self.follow()
        self._reader.join(PATIENCE)
        assert not self._reader.is_alive(), f"{self.path} stayed open after {self.so_far()[-2000:]!r}"
        return self.so_far()

    def close(self) -> None:
        self._closing = True
        self.follow()

    def _read(self) -> None:
        # Until a writer has come, a FIFO reads as ended but does not poll as ended.
        waiting = select.poll()
        waiting.register(self._fd, select.POLLIN)
        while not self._closing:
            if waiting.poll(200):
                try:
                    if not (chunk := os.read(self._fd, 1 << 16)):
                        break
                    self._data += chunk
                except BlockingIOError:
                    continue
        os.close(self._fd)


class Input:
    def __init__(self, path: Path) -> None:
        os.mkfifo(path)
        self.path = path
        self._file = open(path, "r+b", buffering=0)  # noqa: SIM115

    def write(self, text: str) -> None:
        self._file.write(text.encode())

    def close(self) -> None:
        self._file.close()
