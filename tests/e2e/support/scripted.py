"""For tests of the scripted engine in tests/engine."""

from support import specs

# Otherwise it would leave a compile running in the background.
COMPILED = {"wait_for_compile": True}


def user_namespace(ids: int = 65536) -> specs.Spec:
    """For a spec's `linux`. The container's root is the host's user 100000."""
    mapping = [{"containerID": 0, "hostID": 100_000, "size": ids}]
    return {"namespaces": [*specs.namespaces(), {"type": "user"}], "uidMappings": mapping, "gidMappings": mapping}
