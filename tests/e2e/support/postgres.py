"""A real PostgreSQL on a test host's loopback."""

import shutil
import signal
from typing import Self

from support.deps import need
from support.host import Arg, Host
from support.wait import wait_for

NOBODY = 65534


class Postgres:
    """Listening and empty. Each of `settings` is `name=value`, and the files that they name must be NOBODY's."""

    address = "127.0.0.1:5432"
    user = "postgres"
    password = "secret"
    url = f"postgres://{user}:{password}@{address}/postgres"

    def __init__(self, host: Host, *settings: str, port: int = 5432) -> None:
        self.address = f"127.0.0.1:{port}"
        self.url = self.url.replace(Postgres.address, self.address)
        self._host = host
        self._folder = host.new_dir("postgres")
        self._data = self._folder / "data"
        self._settings = "listen_addresses=127.0.0.1", "unix_socket_directories=", "autovacuum=off", *settings
        self._settings += f"port={port}", "fsync=off", "jit=off", "shared_buffers=8MB"
        (self._folder / "root").mkdir()
        (self._folder / "password").write_text(self.password)
        shutil.chown(self._folder, NOBODY)
        login = "--auth=scram-sha-256", f"--username={self.user}", f"--pwfile={self._folder}/password"
        host.run(*self._as_nobody("initdb"), *login, "--no-sync", "--no-locale", "--encoding=UTF8", self._data)
        self.start()

    def _as_nobody(self, program: str) -> tuple[Arg, ...]:
        """The server refuses to run as root, and the dependencies may be in root's home, so they are mounted here."""
        root = self._folder / "root"
        path = root / (need("postgres") / "bin").readlink().relative_to("root") / program
        script = f'mount --bind "$1" "$2"; shift 2; exec setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups "$@"'
        return "unshare", "--mount", "sh", "-ec", script, "sh", need("postgres") / "root", root, path

    def start(self) -> None:
        settings = (f"--{setting}" for setting in self._settings)
        self._server = self._host.daemon("postgres", *self._as_nobody("postgres"), "-D", self._data, *settings)
        wait_for(lambda: self.sql("select 1", check=False) == "1", (self._host.dir / "postgres.log").read_text)

    def kill(self) -> None:
        """Returns once the server and all its processes have gone."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def sql(self, *statements: str, check: bool = True) -> str:
        """What the statements return, with a row on each line and `|` between its values."""
        options = "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1"
        commands = (f"--command={statement}" for statement in statements)
        done = self._host.run(need("postgres") / "bin/psql", *options, *commands, self.url, check=check)
        return str(done.stdout).strip()
