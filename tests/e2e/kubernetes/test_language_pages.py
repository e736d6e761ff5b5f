"""Follows each page of docs/languages, from its source to `wherry run` to its pod."""

import contextlib

import pytest

from support import kernel
from support.deps import need
from support.language_pages import PAGES, Page
from support.registry import Registry
from support.wait import PATIENCE, wait_for

QUICK = {"c"}
LANGUAGES = [
    pytest.param(page.stem, marks=[] if page.stem in QUICK else pytest.mark.slow) for page in sorted(PAGES.glob("*.md"))
]


class Terminal:
    """A user's shell, in a folder of the cluster's host."""

    def __init__(self, host):
        self.host = host
        self.folder = host.new_dir("project")
        self.env = {"REGISTRY": Registry.ADDRESS, "XDG_CACHE_HOME": str(host.new_dir("cache"))}
        self.log = self.folder / "background.log"
        self.log.touch()

    def follow(self, commands):
        """Runs them in order, and then stops those that went to the background."""
        assert commands[-1][1], "the last command shows no answer"
        with contextlib.ExitStack() as background:
            for command, output in commands:
                if command.endswith("&"):
                    background.enter_context(self.running(command.removesuffix("&")))
                elif output:
                    self.repeat(command, until=f"{output}\n")
                else:
                    self.run(command)

    def run(self, command, **options):
        return self.host.run("bash", "-uc", command, cwd=self.folder, env=self.env, **options)

    def repeat(self, command, until):
        attempts = []

        def answers():
            attempts.append(self.run(command, check=False, timeout=4 * PATIENCE))
            return attempts[-1].stdout == until

        wait_for(answers, lambda: f"{until!r}, but got {attempts[-1]}\n{self.log.read_text()}", 4 * PATIENCE)

    @contextlib.contextmanager
    def running(self, command):
        with self.log.open("a") as log:
            job = self.host.popen("bash", "-uc", command, cwd=self.folder, env=self.env, stdout=log, stderr=log)
        try:
            yield
            assert job.poll() is None, self.log.read_text()
        finally:
            job.terminate()
            job.wait(PATIENCE)


@pytest.fixture(scope="module")
def registry(cluster):
    settings = f'[[registry]]\nlocation = "{Registry.ADDRESS}"\ninsecure = true\n'
    cluster.host.write("/etc/containers/registries.conf", settings)
    running = Registry(cluster.host)
    yield running
    running.stop()


@pytest.fixture
def terminal(cluster, registry):
    need("language-pages")
    yield Terminal(cluster.host)
    print(cluster.kubectl("describe", "pods", "--selector=run").stdout)
    cluster.kubectl("delete", "pods,services", "--selector=run", "--wait=false")
    kernel.end_compiles(cluster.host)


@pytest.mark.engines("wasmtime")
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("language", LANGUAGES)
def test_a_page_leads_from_source_to_a_pod(terminal, engine, language):
    page = Page(language)
    page.put_guest_in(terminal.folder)
    terminal.follow(page.commands("On your machine"))
    terminal.follow(page.commands("In a pod"))
