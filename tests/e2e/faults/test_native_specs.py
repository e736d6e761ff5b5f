"""Specs that would do harm if they reached crun or runc."""

import pytest

from support.marks import one_engine
from support.protocols import RpcError
from support.tasks import NATIVE


@one_engine
def test_an_empty_cgroup_path_is_refused(tasks):
    with pytest.raises(RpcError, match="cgroupsPath is empty"):
        tasks.create(NATIVE, spec={"linux": {"cgroupsPath": ""}})
