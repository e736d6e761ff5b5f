"""Marks that many tests share."""

import pytest

from support.tasks import NATIVE, PROBE

one_engine = pytest.mark.one_engine
# Gives the test a `program`: the probe as Wasm, and as native code.
both_kinds = pytest.mark.parametrize("program", [PROBE, NATIVE], ids=["wasm", "native"])
