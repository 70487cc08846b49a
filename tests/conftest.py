import collections
import functools
import os
import random
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from support import COMMAND, PACKAGE_PATH, ROOT, cuda
from support.c_client import Client
from support.daemon import Daemon, daemons_at, run, wait_for

# The tests, and the scripts that they start, import the package that was just built.
sys.path.insert(0, str(PACKAGE_PATH))
os.environ["PYTHONPATH"] = f"{PACKAGE_PATH}:{ROOT / 'tests'}"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# OpenMP's threads spin while they wait, which takes the cores from the daemons.
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def cache_dir(tmp_path_factory):
    """Daemons save their statistics here, never in the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


# A shell starts its background jobs with SIGINT ignored, and children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--cases", type=int, metavar="N", help="run at most N cases of each test")


def sample_cases(items, most):
    """The same ones in every run and every worker."""
    tests = collections.defaultdict(list)
    for item in items:
        tests[item.nodeid.partition("[")[0]].append(item)
    return [
        item
        for name, cases in tests.items()
        for item in random.Random(name).sample(cases, min(most, len(cases)))
    ]


# Last, so that the sample is drawn from what -m and -k have left.
@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    wanted = items
    if os.environ.get("RC_STRESS") != "1":
        wanted = [item for item in wanted if not item.get_closest_marker("stress")]
    if config.option.cases:
        wanted = sample_cases(wanted, config.option.cases)
    kept = set(wanted)
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = [item for item in items if item in kept]


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not cuda.driver():
        pytest.skip("no GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if (
        report.skipped
        and item.get_closest_marker("gpu")
        and os.environ.get("RC_REQUIRE_GPU") == "1"
    ):
        report.outcome, report.longrepr = "failed", f"RC_REQUIRE_GPU=1, but: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def no_launcher(monkeypatch):
    for name in list(os.environ):
        if name in ("RANK", "WORLD_SIZE") or name.startswith("SLURM_"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def runtime_dir(monkeypatch):
    """Loaders with no endpoint start their daemons here, never beside the user's own."""
    with tempfile.TemporaryDirectory(prefix="rc-", dir="/tmp") as folder:
        monkeypatch.setenv("RC_RUNTIME_DIR", folder)
        monkeypatch.setenv("RC_DAEMON", str(COMMAND))
        yield Path(folder)
        if os.listdir(folder):
            for process in daemons_at(folder):
                os.kill(process, signal.SIGTERM)
            wait_for(lambda: not daemons_at(folder))


@pytest.fixture(scope="session")
def sample_data():
    if not os.environ.get("RC_SAMPLE_DATA"):
        pytest.skip("RC_SAMPLE_DATA does not name the folder of sample files")
    return Path(os.environ["RC_SAMPLE_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert run("demo", "--cpu", "--output", folder).returncode == 0
    return folder


@pytest.fixture(scope="session")
def cpu_daemon():
    with Daemon("--cpu", "--kernel", "optimized") as daemon:
        yield daemon


@pytest.fixture(scope="session")
def gpu_daemon():
    with Daemon("--gpu", "0", "--kernel", "optimized") as daemon:
        yield daemon


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture
def backend_flags(backend):
    return ["--cpu"] if backend == "cpu" else ["--gpu", "0"]


@pytest.fixture
def device(backend):
    """As rc_options has it."""
    return -1 if backend == "cpu" else 0


@pytest.fixture
def daemon(backend, request):
    return request.getfixturevalue(f"{backend}_daemon")


@pytest.fixture
def connect(daemon, device):
    """Opens a C client with mapped slots, on each back end in turn."""
    return functools.partial(Client, endpoint=daemon.endpoint, device=device)


@pytest.fixture
def connect_cpu(cpu_daemon):
    """For what happens before any kernel runs."""
    return functools.partial(Client, endpoint=cpu_daemon.endpoint)


@pytest.fixture
def read_epoch(connect):
    def read(spec, **options):
        with connect(spec, **({"batch_size": 64} | options)) as client:
            return client.epoch()

    return read


@pytest.fixture(scope="session")
def sequence_dataset():
    if not os.environ.get("CI"):
        pytest.importorskip("robomimic")
    from robomimic.utils.dataset import SequenceDataset

    return SequenceDataset
