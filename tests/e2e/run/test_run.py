"""`wherry run`, as an ordinary user and without containerd."""

import signal
import threading

import pytest
from laptop import AS_NOBODY, NOBODY, PREFIX

from support import components, kernel
from support.guests import exits_with, guest, laborious, module_text, unique
from support.images import Layer, Link, rootfs_image, wasm_image
from support.marks import one_engine
from support.packages import packages
from support.wait import wait_for

wasmtime_only = pytest.mark.engines("wasmtime")


@pytest.fixture
def probe(laptop):
    return laptop.put("probe.wasm", guest("probe.c"))


def guests(host):
    return [pid for pid, command in host.processes().items() if command[:2] == ["wherry", "jail"]]


def test_a_command_gets_its_arguments_streams_and_exit_code(laptop, probe):
    done = laptop.run(probe, "--", "echo", "--not a flag", "warn", "oops", "stdin", "exit", "7", input="typed\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, "--not a flag\ntyped\n", "oops\n")
    assert laptop.output(f"{probe}#health") == "healthy\n"


def test_a_trap_is_as_in_a_pod(laptop):
    done = laptop.run(laptop.put("trap.wat", module_text('(func (export "_start") unreachable)').encode()))
    assert done.returncode == 134 and "unreachable" in done.stderr


def test_the_guest_has_only_the_variables_that_it_is_given(laptop, probe):
    flags = "--env", "A=1=2", "-e", "PASSED", "-e", "UNSET", "--workdir", "/work"
    printed = laptop.output(*flags, probe, "env", env={"PASSED": "on", "SECRET": "x"})
    assert sorted(printed.splitlines()) == ["A=1=2", "PASSED=on", "PWD=/work"]


def test_the_guest_sees_only_its_volumes(laptop, probe):
    laptop.put("in:put/note", b"kept\n")
    laptop.put("out/old", b"")
    (laptop.folder / "in:put/escape").symlink_to(f"{laptop.home}/probe.wasm")
    volumes = "-v", "in:put:/in:ro", "-v", "out:/data/out", "-v", "in:put/note:/etc/note"
    assert set(laptop.output(*volumes, probe, "ls", "/").split()) == {"data", "dev", "etc", "in", "tmp"}
    commands = "cat", "/in/note", "cat", "/etc/note", "write", "new", "text", "write", "/tmp/scratch", "x"
    assert laptop.output(*volumes, "-w", "/data/out", probe, *commands) == "kept\nkept\n"
    written = laptop.folder / "out/new"
    assert (written.read_text(), written.stat().st_uid) == ("text", NOBODY)
    assert "Read-only" in laptop.run(*volumes, probe, "write", "/in/note", "x").stderr
    assert "No such file" in laptop.run(*volumes, probe, "cat", "/in/escape").stderr
    assert "No such file" in laptop.run(probe, "cat", "/tmp/scratch").stderr


@pytest.mark.parametrize("kind", ["layers", "rootfs"])
def test_an_image_runs_with_its_config_and_files(laptop, kind):
    config = {"Env": ["FROM=image", "BOTH=image"], "WorkingDir": "/srv", "Cmd": ["env"]}
    if kind == "layers":
        image = wasm_image(
            Layer(exits_with(3), title="other.wasm"), guest("probe.c"), entrypoint=["probe.wasm"], **config
        )
    else:
        lower = {"opt/app.wasm": guest("probe.c"), "srv/gone": "", "srv/kept": ""}
        image = rootfs_image([lower, {"srv/.wh.gone": "", "app": Link("/opt/app.wasm")}], ["/app"], **config)
    archive = laptop.put("app.tar", image.archive())
    assert sorted(laptop.output("-e", "BOTH=flag", archive).split()) == ["BOTH=flag", "FROM=image", "PWD=/srv"]
    assert laptop.output(archive, "ls", "/srv").split() == ([] if kind == "layers" else ["kept"])
    assert laptop.output(f"{archive}#health") == "healthy\n"


@one_engine
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--volume", "missing:/x"], '--volume "missing": No such file'),
        (["--volume", "run"], "is not SOURCE:/DEST"),
        (["--workdir", "here"], "not an absolute path"),
        (["--memory", "much"], "--memory: "),
        (["--listen", "localhost:80"], "is not an IP address and a port"),
        (["--listen", "80", "--option", "network=false"], "listen is set, and network is false"),
        (["--option", "network"], "is not KEY=VALUE"),
        (["--option", "novel=1"], 'option "novel": there is no such option'),
        (["--env", "=x"], "names no variable"),
    ],
)
def test_a_wrong_flag_is_named(laptop, probe, flags, message):
    done = laptop.run(*flags, probe)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


@one_engine
def test_a_wrong_target_or_engine_is_named(laptop, probe):
    assert "No such file" in laptop.run("absent.wasm").stderr
    assert "invalid.wasm" in laptop.run(laptop.put("invalid.wasm", b"\0asm\1\0\0\0\x03\x02\x01\x00")).stderr
    laptop.engine = "absent"
    assert 'found no Wherry shim for "absent"' in laptop.run(probe).stderr


def test_options_hold_as_on_a_node(laptop, probe):
    done = laptop.run("--option", "preopens=/tmp:ro, /dev", probe, "write", "/tmp/x", "y")
    assert "Read-only" in done.stderr


def test_a_guest_past_its_memory_is_killed(laptop, probe):
    assert laptop.run("--memory", "64Mi", probe, "allocate", "16", "sleep", "50").returncode == 0
    done = laptop.run("--memory", "64Mi", probe, "allocate", "128", "idle")
    assert done.returncode == 137 and "used more than --memory" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_guest_is_confined_and_ends_with_the_tool(laptop, probe, number):
    running = laptop.start(probe, "idle")
    running.wait_for("ready")
    (pid,) = guests(laptop.host)
    process = laptop.host.proc(pid)
    assert (kernel.status(process)["Uid"].split()[0], kernel.status(process)["NoNewPrivs"]) == (str(NOBODY), "1")
    own, outer = kernel.namespaces(process), kernel.namespaces(laptop.host.proc(1))
    assert {kind for kind in own if own[kind] == outer[kind]} == {"net", "cgroup"}
    running.process.send_signal(number)
    assert running.process.wait() == (-number if number == signal.SIGKILL else 128 + number)
    wait_for(lambda: not guests(laptop.host), "the guest to end")


@wasmtime_only
def test_the_cache_is_the_users_own_and_a_compile_shows_progress(laptop):
    module = laptop.put("slow.wasm", laborious(8))
    running = laptop.start(module)
    compiler = kernel.hold_compiler(laptop.host)
    running.wait_for("wherry: compiling slow.wasm")
    laptop.host.kill(compiler, signal.SIGCONT)
    assert running.process.wait() == 0
    assert len(list(laptop.folder.glob(".cache/wherry/entries/*"))) == 1
    assert not laptop.host.path("/var/cache/wherry").exists() and not laptop.host.path("/run/wherry").exists()
    assert "cache hit" in laptop.run("--option", "log_level=debug", module).stderr


@one_engine
@pytest.mark.parametrize("user", [AS_NOBODY, ()], ids=["nobody", "root"])
def test_it_needs_no_home(laptop, probe, user):
    tool = f"{PREFIX}/bin/wherry", "run", f"{laptop.home}/{probe}"
    script = 'mount -t tmpfs tmpfs /tmp && exec "$@"'
    done = laptop.host.run("unshare", "--mount", "sh", "-c", script, "sh", *user, "env", "-i", *tool, cwd="/")
    assert done.stdout == "hello\n"


@one_engine
def test_a_system_without_user_namespaces_is_explained(laptop, probe):
    # This limit belongs to the user namespace that the test makes.
    script = 'echo 1 >/proc/sys/user/max_user_namespaces && exec unshare --map-user=1 --map-group=1 "$@"'
    command = laptop.command(probe)[len(AS_NOBODY) :]
    done = laptop.host.run(*AS_NOBODY, "unshare", "-r", "sh", "-c", script, "sh", *command, check=False)
    assert done.returncode == 1 and "needs user namespaces" in done.stderr


@wasmtime_only
def test_a_handler_is_served_on_loopback_whatever_its_image_says(laptop):
    image = wasm_image(components.rust("hello"), Env=["WASMTIME_HTTP_PROXY_SOCKET_ADDR=0.0.0.0:80"])
    running = laptop.start(laptop.put("app.tar", image.archive()))
    assert running.served_port() == 8080
    assert running.get(8080) == "hello\n"
    # A command leaves that port alone.
    assert laptop.output(laptop.put("probe.wasm", guest("probe.c"))) == "hello\n"
    assert "Address already in use" in laptop.run("app.tar").stderr
    running.process.send_signal(signal.SIGINT)
    assert running.process.wait() == 0


@wasmtime_only
def test_watch_takes_up_a_rebuilt_handler_and_drops_no_request(laptop):
    hello = components.rust("hello").read_bytes()
    running = laptop.start("--watch", "--listen", "0", laptop.put("app.wasm", hello))
    port, answers, done = running.served_port(), [], threading.Event()

    def ask():
        while not done.is_set():
            try:
                answers.append(running.get(port))
            except Exception as error:
                answers.append(repr(error))

    client = threading.Thread(target=ask)
    client.start()
    try:
        laptop.put("app.wasm", hello[:-100])
        running.wait_for("the last good version runs on")
        laptop.put("app.new", hello.replace(b"hello\n", b"howdy\n"))
        (laptop.folder / "app.new").rename(laptop.folder / "app.wasm")
        wait_for(lambda: answers[-1] == "howdy\n", lambda: running.log)
    finally:
        done.set()
        client.join()
    assert set(answers) == {"hello\n", "howdy\n"}
    running.process.send_signal(signal.SIGINT)
    assert running.process.wait() == 0


def test_watch_runs_a_command_again(laptop):
    running = laptop.start("--watch", laptop.put("app.wasm", exits_with(3)))
    running.wait_for("the guest exited with 3")
    laptop.put("app.wasm", unique(guest("probe.c"), "rebuilt"))
    running.wait_for("hello\nwherry: the guest exited with 0")


@pytest.mark.slow
@pytest.mark.timeout(1800)
@wasmtime_only
def test_the_package_serves_flask(laptop):
    laptop.host.run("tar", "-C", PREFIX, "-xzf", packages().tarball)
    running = laptop.start("--memory", "128Mi", "--listen", "0", laptop.put("flask.wasm", components.service("flask")))
    port = running.served_port()
    assert running.get(port).strip() == "hello"
    assert "wherry: compiling flask.wasm" in running.log
    running.get(port, "/allocate?mib=32&ms=50")
