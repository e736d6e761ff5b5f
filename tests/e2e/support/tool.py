"""The `wherry` tool, for commands that need no host."""

import json
import subprocess
from typing import Any

from support.deps import BIN
from support.host import Arg
from support.wait import PATIENCE


def run_tool(*args: Arg, name: str = "wherry", **options: Any) -> subprocess.CompletedProcess[Any]:
    options = {"capture_output": True, "text": True, "timeout": PATIENCE, **options}
    return subprocess.run([BIN / name, *map(str, args)], check=False, **options)


def wherry(*args: Arg, **options: Any) -> Any:
    """The output of a command that must succeed."""
    done = run_tool(*args, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*args: Arg, **options: Any) -> str:
    """The message of a command that must fail without crashing."""
    done = run_tool(*args, **options)
    assert done.returncode == 1, f"exit {done.returncode}: {done.stdout}{done.stderr}"
    return str(done.stderr)


def inspect(path: Arg) -> Any:
    return json.loads(wherry("inspect", "--json", path))
