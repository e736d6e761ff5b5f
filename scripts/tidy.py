"""Runs clang-tidy on those of the named files that the build compiles.

A pass is remembered in $WHERRY_DEPS under a hash of the file, the project's headers that it includes, its flags and the
checks. No path of the checkout enters the hash, so a second clone reuses the first one's results.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PASSED = Path(os.environ["WHERRY_DEPS"]) / "tidy"
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-Wno-unknown-warning-option"]


@functools.cache
def scan(path: Path) -> tuple[str, list[str]]:
    """A file's hash, and the names that it includes."""
    data = path.read_bytes()
    return hashlib.sha256(data).hexdigest(), re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', data.decode(), re.MULTILINE)


def inputs(source: Path, command: str) -> set[Path]:
    named = re.findall(r"\0-(?:I|isystem\0)([^\0]+)", "\0".join(shlex.split(command)))
    folders = [Path(folder) for folder in named if Path(folder).is_relative_to(ROOT)]
    found, pending = {source}, [source]
    while pending:
        path = pending.pop()
        candidates = {
            Path(os.path.normpath(folder / name)) for name in scan(path)[1] for folder in [path.parent, *folders]
        }
        new = {candidate for candidate in candidates - found if candidate.is_file()}
        found |= new
        pending += new
    return found


def passes(source: Path, command: str, version: str) -> bool:
    files = sorted((str(path), scan(path)[0]) for path in {*inputs(source, command), ROOT / ".clang-tidy"})
    key = repr([version, TIDY, command, files]).replace(str(ROOT), "")
    stamp = PASSED / hashlib.sha256(key.encode()).hexdigest()
    if not stamp.exists():
        print(f"clang-tidy {source.relative_to(ROOT)}", flush=True)
        done = subprocess.run([*TIDY, "-p", str(BUILD), str(source)], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
            return False
        stamp.touch()
    return True


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    commands = {
        Path(each["file"]): each["command"] for each in json.loads((BUILD / "compile_commands.json").read_text())
    }
    sources = [path for name in sys.argv[1:] if (path := Path(name).resolve()) in commands]
    version = subprocess.check_output([TIDY[0], "--version"], text=True).splitlines()[0]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda source: passes(source, commands[source], version), sources))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
