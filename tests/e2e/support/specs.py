"""OCI runtime specs like containerd's default, for tests to change."""

from typing import Any

Spec = dict[str, Any]

_CAPABILITIES = (
    "CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL"
)


def capabilities(names: str = _CAPABILITIES) -> Spec:
    return {kind: [f"CAP_{name}" for name in names.split()] for kind in ("bounding", "effective", "permitted")}


def process(*args: str, **changes: Any) -> Spec:
    return {
        "args": list(args),
        "env": ["PATH=/bin"],
        "cwd": "/",
        "user": {"uid": 0, "gid": 0},
        "capabilities": capabilities(),
        "rlimits": [{"type": "RLIMIT_NOFILE", "hard": 1024, "soft": 1024}],
        "noNewPrivileges": True,
        **changes,
    }


def mount(destination: str, kind: str, options: str = "") -> Spec:
    return {"destination": destination, "type": kind, "source": kind, "options": options.split()}


def bind(source: object, destination: str, *options: str) -> Spec:
    return {"destination": destination, "type": "bind", "source": str(source), "options": ["rbind", *options]}


def namespaces(**joined: str) -> list[Spec]:
    """The usual five, new unless `joined` gives a path."""
    kinds = ("pid", "ipc", "uts", "mount", "network")
    return [{"type": kind, **({"path": joined[kind]} if kind in joined else {})} for kind in kinds]


def default(*args: str) -> Spec:
    return {
        "ociVersion": "1.1.0",
        "process": process(*args),
        "root": {"path": "rootfs"},
        "annotations": {},
        "mounts": [
            mount("/proc", "proc", "nosuid noexec nodev"),
            mount("/dev", "tmpfs", "nosuid strictatime mode=755 size=65536k"),
            mount("/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"),
            mount("/dev/shm", "tmpfs", "nosuid noexec nodev mode=1777 size=65536k"),
            mount("/dev/mqueue", "mqueue", "nosuid noexec nodev"),
            mount("/sys", "sysfs", "nosuid noexec nodev ro"),
        ],
        "linux": {
            "resources": {"devices": [{"allow": False, "access": "rwm"}]},
            "namespaces": namespaces(),
            "maskedPaths": ["/proc/kcore", "/proc/keys", "/sys/firmware"],
            "readonlyPaths": ["/proc/sys", "/proc/sysrq-trigger"],
        },
    }


def merge(spec: Spec, changes: Spec) -> Spec:
    """Objects merge, `mounts` are appended, and other values are replaced."""
    merged = dict(spec)
    for key, value in changes.items():
        if isinstance(value, dict):
            merged[key] = merge(spec.get(key, {}), value)
        else:
            merged[key] = spec.get(key, []) + value if key == "mounts" else value
    return merged
