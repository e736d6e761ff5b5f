"""The completion scripts, run by their shells."""

import shlex
import subprocess

import pytest

from support.deps import need
from support.tool import run_tool, wherry

FILES = {"only-file"}


def bash(script, line):
    words = shlex.join(line.split(" "))
    return f"""source {script}; COMP_WORDS=({words}); COMP_CWORD={line.count(" ")}; _wherry
               [ ${{#COMPREPLY[@]}} = 0 ] && compgen -f || printf '%s\\n' "${{COMPREPLY[@]}}" """


def zsh(script, line):
    # Outside a terminal there is no completion system, so its three entry points are stood in for.
    return f"""compdef() {{ :; }}; _files() {{ print -l *; }}; compadd() {{ print -l -- ${{(M)@[2,-1]:#$words[-1]*}}; }}
               source {script}; words=({shlex.join(line.split(" "))}); CURRENT=$#words; _wherry"""


def fish(script, line):
    return f"source {script}; function wherry; end; complete -C {shlex.quote(line)} | cut -f1"


@pytest.mark.parametrize("shell", [bash, zsh, fish])
def test_a_shell_offers_commands_flags_choices_and_files(shell, tmp_path):
    need("shells")
    script = tmp_path / "script"
    script.write_text(wherry("completion", shell.__name__))
    (tmp_path / "work").mkdir()
    (tmp_path / "work/only-file").touch()
    for line, expected in {
        "wherry in": {"inspect", "install"},
        "wherry cache ": {"list", "prune", "warm"},
        "wherry cache prune --k": {"--keep"},
        "wherry pack app.wasm --fo": {"--format"},
        "wherry pack --format ": {"wasm", "artifact", "rootfs"},
        "wherry cache warm --engine s": {"spin"},
        "wherry pack -o ": FILES,
        "wherry inspect --json ": FILES,
        "wherry completion ": {"bash", "zsh", "fish"},
    }.items():
        command = [shell.__name__, "-c", shell(script, line)]
        env = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
        done = subprocess.run(command, cwd=tmp_path / "work", env=env, capture_output=True, text=True, check=False)
        assert (set(done.stdout.split()), done.stderr) == (expected, ""), line


@pytest.mark.parametrize("args", [["pakc"], ["pack"], ["completion", "csh"], ["cache"]])
def test_a_wrong_command_line_exits_with_2(args):
    done = run_tool(*args)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--help" in done.stderr
