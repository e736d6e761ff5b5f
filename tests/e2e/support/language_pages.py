"""Reads a page of docs/languages, and builds its guest by its own commands."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.deps import ROOT, cached, need

PAGES = ROOT / "docs/languages"
# For each page, the recipe of its toolchain, and the folder in it that goes on the PATH.
_TOOLCHAINS = {
    "c": ("guest-tools", "bin"),
    "go": ("go", "bin"),
    "javascript": ("jco", "node/bin"),
    "python": ("language-pages", "bin"),
    "rust": ("rust-wasip2", "bin"),
}


def _scripts(text: str) -> str:
    return "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))


class Page:
    """Its opening has source files, each after "write `NAME`:", and the commands that build them."""

    def __init__(self, language: str) -> None:
        self.language = language
        self._opening, *rest = re.split(r"^## (.*)$", (PAGES / f"{language}.md").read_text(), flags=re.MULTILINE)
        self._sections = dict(zip(rest[::2], rest[1::2], strict=True))

    def commands(self, title: str) -> list[tuple[str, str]]:
        """Each command of a section, with what its comment says that it prints."""
        lines = _scripts(self._sections[title]).replace("\\\n", "").splitlines()
        return [(command.strip(), output) for command, _, output in (line.partition(" # ") for line in lines)]

    def put_guest_in(self, folder: Path) -> None:
        """Leaves the guest where the build would. The build needs the registries, so it runs on this machine."""
        (product,) = set(re.findall(r"\S+\.wasm", _scripts("".join(self._sections.values()))))
        (folder / product).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self._build(product), folder / product)

    def _build(self, product: str) -> Path:
        sources = dict(re.findall(r"write\s`(\S+)`:\n\n```\w+\n(.*?)```", self._opening, re.DOTALL))
        script = _scripts(self._opening)
        copied = [(ROOT / path).read_bytes() for path in re.findall(r'"\$WHERRY/(.*?)"', script)]
        recipe, programs = _TOOLCHAINS[self.language]
        tools = need(recipe) / programs

        def make(output: Path) -> None:
            env = os.environ | {"PATH": f"{tools}:/usr/bin:/bin", "WHERRY": str(ROOT)}
            env.pop("CARGO_TARGET_DIR", None)
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                for path, text in sources.items():
                    (folder / path).parent.mkdir(exist_ok=True)
                    (folder / path).write_text(text)
                # Without its `&&`, which would hide a failure from `-e`.
                subprocess.run(["bash", "-ec", script.replace(" && ", "\n")], cwd=folder, env=env, check=True)
                shutil.copy(folder / product, output)

        return cached("hello.wasm", [repr(sources), script, *copied, str(tools)], make)
