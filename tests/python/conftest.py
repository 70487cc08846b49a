import functools

import pytest

import robocached
from support.files import write_demos


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [200, 300, 103])


@pytest.fixture
def place(backend):
    """As Loader takes it."""
    return None if backend == "cpu" else "cuda:0"


@pytest.fixture
def loader_on(daemon, place):
    """Opens a loader on each back end in turn."""
    return functools.partial(robocached.Loader, endpoint=daemon.endpoint, device=place)


@pytest.fixture
def numpy_loader(cpu_daemon):
    return functools.partial(robocached.Loader, endpoint=cpu_daemon.endpoint, framework="numpy")
