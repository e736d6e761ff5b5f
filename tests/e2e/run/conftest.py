import contextlib

import pytest
from laptop import PREFIX, Laptop

from support import kernel
from support.deps import BUILD
from support.host import Host
from support.leaks import no_leaks


@pytest.fixture(scope="package")
def machine():
    with Host() as host:
        host.run("cmake", "--install", BUILD, "--prefix", PREFIX)
        yield host


@pytest.fixture
def laptop(machine, engine):
    with no_leaks(machine), contextlib.closing(Laptop(machine, engine)) as own:
        yield own
        own.close()
        kernel.end_compiles(machine)
