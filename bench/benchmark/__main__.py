"""Measures Wherry's shims beside others, prints a Markdown table, and saves it with its figures and a chart."""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from support.deps import BUILD, need, shim_path

from . import chart
from .contenders import Contenders, Shim
from .footprint import field_sum
from .measures import density, execution, first_starts, laptop, services, serving, sizes, spin, starts, stores, task_api
from .results import FLOOR, OURS, RUNC, Results, Row, table

Measure = Callable[[Contenders], Iterator[Row]]
IN_ORDER: list[Measure] = [
    task_api.latency,
    task_api.throughput,
    starts.warm,
    starts.roots,
    first_starts.cold,
    first_starts.answers,
    first_starts.optimised,
    first_starts.crowded,
    starts.pods,
    serving.http,
    serving.replicas,
    services.services,
    services.resting,
    services.outgoing,
    stores.keyvalue,
    spin.apps,
    spin.interfaces,
    execution.compute,
    execution.files,
    execution.wasmedge,
    task_api.calls,
    task_api.leak,
    density.scale,
    sizes.sizes,
    sizes.tool,
    laptop.laptop,
    density.memory,  # Last, since a machine is slow for a while after gigabytes are freed.
]
MEASURES = {measure.__name__: measure for measure in IN_ORDER}


def executable(path: str) -> Path:
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{path} is not an executable file")
    return Path(path).absolute()


def peer_list(words: str) -> list[Shim]:
    peers: list[Shim] = []
    for word in words.split():
        name, _, path = word.rpartition("=")
        peer = Shim(name or Path(path).name, executable(path))
        if peer.name in (OURS, RUNC, FLOOR, *(other.name for other in peers)):
            raise argparse.ArgumentTypeError(f"the name {peer.name} is taken; give another as NAME={path}")
        peers.append(peer)
    return peers


def parse_arguments() -> argparse.Namespace:
    listing = "".join(f"\n  {name:<12}{measure.__doc__}" for name, measure in MEASURES.items())
    parser = argparse.ArgumentParser(
        "bench/run",
        description=__doc__,
        epilog=f"measures:{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help="all of them by default")
    peers, wasmtime = os.environ.get("PEERS", ""), os.environ.get("WASMTIME") or None
    parser.add_argument("--peers", type=peer_list, default=peers, help="other Wasm shims, as '[NAME=]PATH ...' (PEERS)")
    parser.add_argument("--wasmtime", type=executable, default=wasmtime, help="Wasmtime's own command (WASMTIME)")
    parser.add_argument(
        "--spin", type=executable, default=os.environ.get("SPIN") or None, help="Spin's own shim (SPIN)"
    )
    parser.add_argument("--quick", action="store_true", help="take fewer samples")
    parser.add_argument("--update", action="store_true", help="keep the saved results of the other measures")
    parser.add_argument("--output", type=Path, default=BUILD / "bench-results", help="default: %(default)s")
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - set(MEASURES):
        parser.error(f"no measure is called {', '.join(sorted(unknown))}; see --help")
    return arguments


def describe_setting(contenders: Contenders) -> dict[str, str]:
    programs = {shim.name: [shim.path, "-v"] for shim in contenders.wasm}
    programs["containerd"] = [need("containerd-2") / "bin/containerd", "--version"]
    programs[RUNC] = [need("oci-runtimes") / "bin/runc", "--version"]
    if contenders.wasmtime_cli:
        programs["Wasmtime's command"] = [contenders.wasmtime_cli, "--version"]
    if contenders.spin_shim:
        programs[spin.SPIN] = [contenders.spin_shim, "-v"]
    setting = {
        name: " ".join(subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout.split())
        for name, command in programs.items()
    }
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = field_sum(Path("/proc/meminfo"), "MemTotal") >> 20
    cgroups = "v2" if Path("/sys/fs/cgroup/cgroup.controllers").exists() else "v1"
    processors = f"{len(os.sched_getaffinity(0))} CPUs ({model[1] if model else platform.machine()})"
    return setting | {"machine": f"{processors}, {memory} GiB, Linux {platform.release()}, cgroup {cgroups}"}


def drop_from_page_cache(executable: Path) -> None:
    """How a file was written decides the size of its cached pages, and with that a tenth of a start's time."""
    with executable.open("rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> int:
    arguments = parse_arguments()
    contenders = Contenders(arguments.peers, arguments.wasmtime, arguments.spin, arguments.quick)
    for path in filter(None, [*(shim.path for shim in contenders.all), shim_path("spin"), arguments.spin]):
        drop_from_page_cache(path)
    saved = arguments.output / "results.json"
    arguments.output.mkdir(parents=True, exist_ok=True)
    kept = Results.load(saved).measures if arguments.update and saved.exists() else {}
    results = Results([peer.name for peer in contenders.peers], describe_setting(contenders), kept)

    failed = []
    for name in arguments.measures or MEASURES:
        print(f"==> {name}: {MEASURES[name].__doc__}", file=sys.stderr)
        start = time.monotonic()
        rows = results.measures[name] = []
        try:
            for row in MEASURES[name](contenders):
                rows.append(row)
                print(table([row], results.peers).splitlines()[-1], file=sys.stderr)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"    {time.monotonic() - start:.0f} s", file=sys.stderr)
        results.save(saved)

    report = table(results.rows(), results.peers) + "\n"
    report += "".join(f"- {name}: {words}\n" for name, words in results.setting.items())
    (arguments.output / "table.md").write_text(report)
    (arguments.output / "chart.svg").write_text(chart.draw(results))
    print(f"\n{report}\nSaved in {arguments.output}")
    if failed:
        print(f"error: these measures failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
