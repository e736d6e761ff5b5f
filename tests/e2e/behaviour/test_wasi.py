"""WASI preview 1 as programs in a container expect it."""

import os
import socket

import pytest

from support.guests import guest, module_text, wat
from support.images import Link, rootfs_image, wasm_image
from support.languages import go_guest
from support.protocols import RpcError
from support.specs import bind
from support.tasks import PROBE
from support.wait import PATIENCE, wait_for

# LLVM takes minutes over a Go program, and would outlast the test.
NO_BACKGROUND_COMPILE = {"wasmedge": {"compile_timeout": "1ms"}}
IN_APP = {"process": {"cwd": "/app"}}


def run_corner(tasks, *args, **bundle):
    return tasks.run("/files.wasm", *args, files={"files.wasm": guest("files.c")}, **bundle)


def test_randomness_is_the_kernels(tasks):
    assert len({run_corner(tasks, "random").stdout for _ in range(3)}) == 3
    # If it came from anywhere else, a profile could not take it away.
    denial = {
        "names": ["getrandom"],
        "action": "SCMP_ACT_ERRNO",
        "args": [{"index": 1, "value": 32, "op": "SCMP_CMP_EQ"}],
    }
    spec = {"linux": {"seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [denial]}}}
    done = run_corner(tasks, "random", spec=spec)
    assert (done.returncode, done.stdout) == (1, "")


def test_a_regular_file_and_an_absent_stdin_are_ready_at_once(tasks):
    assert run_corner(tasks, "poll", "/files.wasm").stdout == "1 ready\n"
    task = tasks.bundle("/files.wasm", "poll", files={"files.wasm": guest("files.c")})
    task.create(stdin="")
    task.start()
    assert task.finish().stdout == "1 ready\n"


def test_a_go_guest_does_other_work_while_it_waits_for_input(tasks, engine):
    task = tasks.start("/app.wasm", files={"app.wasm": go_guest("ticker")}, options=NO_BACKGROUND_COMPILE.get(engine))
    task.stdout.wait_for("tick\n")
    task.stdin.write("this\n")
    assert task.finish().stdout == "tick\nread this\n"


def test_a_large_folder_is_listed_whole_while_it_shrinks(tasks, host):
    volume = host.new_dir()
    for number in range(20_000):
        (volume / f"file-{number}").touch()
    done = run_corner(tasks, "empty", "/data", spec={"mounts": [bind(volume, "/data")]})
    assert (done.stdout, os.listdir(volume)) == ("20000 removed\n", [])


def test_a_read_only_mount_can_be_read_and_says_why_it_cannot_be_written(tasks, host):
    volume = host.new_dir()
    (volume / "note").write_text("kept\n")
    done = tasks.run(
        PROBE, "cat", "/data/note", "write", "/data/note", "x", spec={"mounts": [bind(volume, "/data", "ro")]}
    )
    assert (done.stdout, done.stderr) == ("kept\n", "/data/note: Read-only file system\n")


def test_a_read_only_preopen_holds_in_subfolders(ctr):
    image = rootfs_image({"app.wasm": guest("read_only.c"), "data/sub/file": "kept", "scratch/file": ""})
    done = ctr.run(image, "/app.wasm", options={"preopens": ["/data:ro", "/scratch"]})
    assert (done.returncode, done.stdout) == (0, "kept\ncreate in scratch worked\n"), done.stderr


def test_a_writable_preopen_beneath_a_read_only_one(tasks):
    commands = "write", "new", "x", "write", "/bin/new", "x"
    task = tasks.start(PROBE, *commands, files={"app/a": ""}, spec=IN_APP, options={"preopens": ["/:ro", "/app"]})
    assert task.finish().stderr == "/bin/new: Read-only file system\n"
    assert (task.rootfs / "app/new").read_text() == "x"


def test_a_preopen_that_is_missing_stops_the_guest(tasks):
    done = tasks.run(PROBE, options={"preopens": ["/", "/absent"]})
    assert (done.returncode, done.stdout) == (1, "")
    assert "preopen /absent: No such file or directory" in done.stderr


def test_a_link_resolves_in_the_containers_root_and_not_past_the_preopens(tasks):
    files = {"etc/localtime": Link("/usr/share/zone"), "usr/share/zone": "UTC\n", "var/run": Link("/etc")}

    def run(path, *preopens):
        return tasks.run(PROBE, "cat", path, files=files, options={"preopens": list(preopens)})

    assert run("/var/run/localtime", "/").stdout == "UTC\n"
    assert run("/var/run/localtime", "/var/run", "/usr/share:ro").stdout == "UTC\n"
    assert run("/etc/localtime", "/etc").stderr == "/etc/localtime: Operation not permitted\n"


@pytest.mark.parametrize("preopens", [["/"], ["/app", "/bin"]], ids=["root", "no root"])
def test_relative_paths_are_in_the_working_directory(tasks, preopens):
    commands = (
        "cat",
        "settings",
        "write",
        "result",
        "x",
        "write",
        "./other",
        "x",
        "write",
        "/bin/absolute",
        "x",
        "ls",
        ".",
    )
    task = tasks.start(PROBE, *commands, files={"app/settings": "green\n"}, spec=IN_APP, options={"preopens": preopens})
    done = task.finish()
    assert (sorted(done.stdout.split()), done.stderr) == (["green", "other", "result", "settings"], "")
    assert (task.rootfs / "bin/absolute").exists()


def test_a_name_in_both_folders_is_the_roots_and_is_mentioned_once(tasks):
    files = {"note": "top\n", "app/note": "app\n"}
    done = tasks.run(
        PROBE, "cat", "note", "cat", "/note", "cat", "./note", "cat", "/app/note", files=files, spec=IN_APP
    )
    assert done.stdout == "top\ntop\napp\napp\n"
    (line,) = done.stderr.splitlines()
    assert '"/app/note"' in line


def test_gos_paths_are_exact(tasks, engine):
    task = tasks.start(
        "/pod.wasm",
        "/at-top",
        "bin",
        files={"pod.wasm": go_guest("pod"), "app/a": ""},
        spec=IN_APP,
        options=NO_BACKGROUND_COMPILE.get(engine),
    )
    done = task.finish()
    assert (done.returncode, done.stderr) == (0, "")
    assert (task.rootfs / "at-top").is_file()
    assert (task.rootfs / "app/bin").is_file()


def test_the_stack_is_as_deep_as_a_native_programs_and_has_an_option(tasks):
    assert run_corner(tasks, "descend", "100000").stdout == "100000 deep\n"
    assert run_corner(tasks, "descend", "1000000", options={"stack_size": "96MiB"}).stdout == "1000000 deep\n"
    done = run_corner(tasks, "descend", "100000", options={"stack_size": "64KiB"})
    assert done.returncode == 134
    assert "call stack exhausted" in done.stderr


def test_the_older_name_of_wasi_has_its_own_layouts(tasks):
    module = wat("""(module
      (import "wasi_unstable" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
      (import "wasi_unstable" "fd_seek" (func $seek (param i32 i64 i32 i32) (result i32)))
      (import "wasi_unstable" "fd_filestat_get" (func $stat (param i32 i32) (result i32)))
      (import "wasi_unstable" "proc_exit" (func $exit (param i32)))
      (memory (export "memory") 1) (data (i32.const 0) "seven")
      (func (export "_start")
        (drop (call $open (i32.const 3) (i32.const 0) (i32.const 0) (i32.const 5) (i32.const 0)
                          (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 8)))
        (drop (call $seek (i32.load (i32.const 8)) (i64.const 0) (i32.const 1) (i32.const 16)))  ;; To the end.
        (drop (call $stat (i32.load (i32.const 8)) (i32.const 64)))  ;; The size is at 24.
        (call $exit (i32.mul (i32.load (i32.const 16)) (i32.load (i32.const 88))))))""")
    assert tasks.run("/app.wasm", files={"app.wasm": module, "seven": "1234567"}).returncode == 49


def test_a_large_data_segment(tasks):
    text = module_text(f"""(data (i32.const 0) "{"a" * (32 << 20)}")
        (func (export "_start") (call $exit (i32.load8_u (i32.const {(32 << 20) - 1}))))""")
    module = wat(text.replace('"memory") 1', '"memory") 512'))
    assert tasks.run("/app.wasm", files={"app.wasm": module}).returncode == ord("a")


@pytest.mark.parametrize("name", ["fd_close", "sock_accept"])
def test_an_import_of_the_wrong_type_is_refused(tasks, name):
    module = wat(f"""(module (import "wasi_snapshot_preview1" "{name}" (func (param f32))) (func (export "_start")))""")
    with pytest.raises(RpcError, match=f"wrong type.*{name}"):
        tasks.create("/app.wasm", files={"app.wasm": module})


def test_a_write_just_before_the_exit_reaches_the_file(tasks):
    task = tasks.start(PROBE, "write", "/note", "last words")
    assert task.finish().returncode == 0
    assert (task.rootfs / "note").read_text() == "last words"


def test_sleep_outlasts_a_pause(ctr):
    running = ctr.start(wasm_image(guest("probe.c")), "app.wasm", "idle")
    running.wait_for_output("ready")
    stat = ctr.containerd.host.proc(running.pid) / "stat"
    for _ in range(3):
        wait_for(lambda: ") S " in stat.read_text(), "the guest to sleep")
        ctr("tasks", "pause", running.id)
        ctr("tasks", "resume", running.id)
    running.kill()
    assert (running.wait(), running.stderr) == (143, "")


@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_network_options(ctr, host, protocol):
    with host.network():
        server = socket.socket(type=socket.SOCK_STREAM if protocol == "tcp" else socket.SOCK_DGRAM)
    server.settimeout(PATIENCE)
    server.bind(("127.0.0.1", 0))
    if protocol == "tcp":
        server.listen()
    port = server.getsockname()[1]
    host.write("/etc/hosts", "127.0.0.1 localhost api.wherry.test\n")
    image = wasm_image(guest("sockets.c"))
    refused = "connect failed" if protocol == "tcp" else "send failed"

    with server:
        for target, options, expected in [
            ("127.0.0.1", {"network": False}, "open failed"),
            ("127.0.0.1", {"allowed_hosts": ["127.0.0.2", "127.1.0.0/16", "::/0"]}, refused),
            ("127.0.0.1", {"allowed_hosts": ["api.wherry.test"]}, refused),
            ("api.wherry.test", {"allowed_hosts": ["*.other.test"]}, "resolve failed"),
            ("api.wherry.test", {"allowed_hosts": [f"api.wherry.test:{port + 1}"]}, refused),
            ("API.wherry.test", {"allowed_hosts": [f"*.wherry.test:{port}"]}, "sent"),
            ("127.0.0.1", {"allowed_hosts": ["127.0.0.0/8"]}, "sent"),
            ("api.wherry.test", {}, "sent"),
        ]:
            done = ctr.run(image, "app.wasm", protocol, target, str(port), flags=["--net-host"], options=options)
            assert done.stdout.strip() == expected, (target, options, done.stderr)
            if expected == "sent" and protocol == "tcp":
                with server.accept()[0] as connection:
                    assert connection.recv(16) == b"ping"
            elif expected == "sent":
                assert server.recv(16) == b"ping"
