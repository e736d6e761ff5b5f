"""A private test host (scripts/test-host), driven from outside.

Tests stay on the machine, where they have the network. `Host.dir` has the same path on both sides, and `Host.path`
reaches any other file. Pids that the host's programs report are the host's: see `Host.proc` and `Host.kill`.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from support.deps import BIN, ROOT
from support.wait import PATIENCE

Arg = str | int | Path
_libc = ctypes.CDLL(None, use_errno=True)


def _setns(fd: int) -> None:
    if _libc.setns(fd, 0) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Host:
    """With `direct`, this machine itself is the host, which suits only a throwaway one."""

    def __init__(self, direct: bool = False) -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="wherry-", dir="/tmp"))
        self.dir.chmod(0o755)
        self.env = {"PATH": f"{BIN}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
        self.env |= {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        self.direct = direct
        self.pid = 1
        self._children: list[subprocess.Popen[Any]] = []
        self._enter: list[str] = []
        if direct:
            return
        # The host ends with its input, so it cannot outlive this process.
        hold = 'echo "$WHERRY_HOST_PID $WHERRY_HOST_CGROUPS"; read -r _; exit 0'
        self._keeper = subprocess.Popen(
            [ROOT / "scripts/test-host", "sh", "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        assert self._keeper.stdout
        if not (greeting := self._keeper.stdout.readline()):
            raise RuntimeError("scripts/test-host failed")
        pid, *cgroups = greeting.split()
        self.pid = int(pid)
        join = "".join(f"echo 0 >{cgroup}/cgroup.procs; " for cgroup in cgroups)
        self._enter = ["/bin/sh", "-ec", f'{join}exec nsenter -t {pid} -m -n -u -i -C --wdns="$PWD" "$@"', "enter"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self.dir.exists():
            return
        if not self.direct:
            # First, and not through its input: only the script's clean-up thaws what is frozen.
            self._keeper.terminate()
        for child in self._children:
            child.kill()
            child.wait()
        if not self.direct:
            self._keeper.communicate()
        shutil.rmtree(self.dir, ignore_errors=self.direct)

    def add_to_path(self, folder: Path) -> None:
        self.env["PATH"] = f"{folder}:{self.env['PATH']}"

    def path(self, inside: Arg) -> Path:
        """The path by which this process reaches a file or a Unix socket of the host."""
        return Path(f"/proc/{self.pid}/root{inside}")

    def proc(self, pid: int) -> Path:
        return self.path(f"/proc/{pid}")

    def write(self, inside: Arg, text: str) -> None:
        self.path(inside).parent.mkdir(parents=True, exist_ok=True)
        self.path(inside).write_text(text)

    def new_dir(self, prefix: str = "dir") -> Path:
        folder = Path(tempfile.mkdtemp(prefix=f"{prefix}-", dir=self.dir))
        folder.chmod(0o755)
        return folder

    def kill(self, pid: int, number: int = signal.SIGKILL) -> None:
        fd = os.open(self.proc(pid), os.O_DIRECTORY)
        try:
            signal.pidfd_send_signal(fd, number)
        finally:
            os.close(fd)

    def processes(self) -> dict[int, list[str]]:
        """The command line of each process, but for the kernel's threads."""
        for child in self._children:
            child.poll()  # One that has ended would show as a zombie.
        found = {}
        for entry in self.path("/proc").iterdir():
            with contextlib.suppress(OSError):
                if entry.name.isdigit():
                    name, _, stat = (entry / "stat").read_text().rpartition(")")
                    kernel_thread = int(stat.split()[6]) & 0x200000
                    if not kernel_thread:
                        command = (entry / "cmdline").read_text(errors="replace").rstrip("\0")
                        found[int(entry.name)] = command.split("\0") if command else [name.partition("(")[2]]
        return found

    def network(self) -> contextlib.AbstractContextManager[None]:
        """Sockets that this thread opens meanwhile, and threads that it starts, belong to the host's network."""
        return self._namespace("net")

    def popen(self, *command: Arg, env: Mapping[str, str] | None = None, **options: Any) -> subprocess.Popen[Any]:
        """Starts a program in the host. It is killed when the host closes, at the latest."""
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("cwd", self.dir)
        with self._namespace("pid"):
            child = subprocess.Popen([*self._enter, *map(str, command)], env={**self.env, **(env or {})}, **options)
        self._children = [*(other for other in self._children if other.poll() is None), child]
        return child

    def daemon(self, name: str, *command: Arg, env: Mapping[str, str] | None = None) -> subprocess.Popen[Any]:
        """Starts a program whose output is appended to `dir`/NAME.log."""
        with open(self.dir / f"{name}.log", "ab") as log:
            return self.popen(*command, env=env, stdout=log, stderr=log)

    def run(
        self,
        *command: Arg,
        check: bool = True,
        input: str | bytes | None = None,
        timeout: float = PATIENCE,
        **options: Any,
    ) -> subprocess.CompletedProcess[Any]:
        """Runs a program in the host and captures its output, as text unless `text=False`."""
        options.setdefault("text", True)
        if input is not None:
            options["stdin"] = subprocess.PIPE
        child = self.popen(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        try:
            stdout, stderr = child.communicate(input, timeout)
        finally:
            child.kill()
            child.wait()
        words = list(map(str, command))
        if check and child.returncode != 0:
            raise RuntimeError(f"{' '.join(words)} exited with {child.returncode}:\n{stdout}{stderr}")
        return subprocess.CompletedProcess(words, child.returncode, stdout, stderr)

    @contextlib.contextmanager
    def _namespace(self, kind: str) -> Iterator[None]:
        with open(f"/proc/thread-self/ns/{kind}") as ours, open(f"/proc/{self.pid}/ns/{kind}") as theirs:
            _setns(theirs.fileno())
            try:
                yield
            finally:
                _setns(ours.fileno())
