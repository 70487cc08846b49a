"""Running out of something is an error for the request that needed it, and for no other."""

import contextlib
import os
import resource
import subprocess
import sys

import pytest

from support import cuda
from support.c_client import Client, Fault, Status, ids
from support.daemon import Daemon, wait_for
from support.files import assert_stamped, write_demos

MIB = 1 << 20


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [200, 300, 100], columns=256)


@contextlib.contextmanager
def limited(process, kind, soft):
    before = resource.prlimit(process, kind)
    resource.prlimit(process, kind, (soft, before[1]))
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(process, kind, before)


@contextlib.contextmanager
def bystander(daemon, spec, device):
    """Yields a check that a client which came earlier still gets its batches, from that daemon."""

    def goes_on():
        assert_stamped(client.epoch())
        assert daemon.process.poll() is None, daemon.log

    with Client(spec, 64, endpoint=daemon.endpoint, device=device, slots=2) as client:
        goes_on()
        yield goes_on
        goes_on()


def served_or_refused(stack, spec, **options):
    """A client that has had a right batch, and stays open; or None if something had run out."""
    try:
        client = stack.enter_context(Client(spec, **options))
        assert_stamped(client.next())
    except Fault as fault:
        assert fault.status == Status.RESOURCE, fault
        return None
    return client


@pytest.mark.gpu
@pytest.mark.alone
def test_gpu_memory_that_another_process_has_taken(spec, tmp_path):
    other = write_demos(tmp_path / "b.h5", [500] * 8, columns=1024)
    with Daemon("--gpu", "0") as daemon, bystander(daemon, spec, 0) as goes_on:
        options = {"batch_size": 512, "endpoint": daemon.endpoint, "device": 0, "slots": 8}
        with cuda.memory_taken(), contextlib.ExitStack() as stack:
            assert not served_or_refused(stack, other, **options)
            goes_on()
        with Client(other, **options) as client:
            assert_stamped(client.epoch())


def test_host_memory_when_a_client_opens(spec, backend_flags, device):
    with Daemon(*backend_flags) as daemon, bystander(daemon, spec, device) as goes_on:
        if daemon.is_sanitized():
            pytest.skip("a sanitizer needs unlimited addresses")
        options = {"batch_size": 4096, "endpoint": daemon.endpoint, "device": device, "slots": 32}
        options["transport"] = int(device >= 0)  # so that the slots take host memory
        for room in (0, 10, 20, 40, 100):  # each lets the daemon get a little further
            most = daemon.status_field("VmSize") + room * MIB
            with (
                limited(daemon.process.pid, resource.RLIMIT_AS, most),
                contextlib.ExitStack() as stack,
            ):
                assert not served_or_refused(stack, spec, **options)
                goes_on()
        with Client(spec, **options | {"batch_size": 64}) as client:
            assert_stamped(client.epoch())


def test_the_daemons_threads(spec):
    """Root may exceed any limit on their number, so here there is no room for another's stack."""
    with limited(0, resource.RLIMIT_STACK, 1024 * MIB):
        daemon = Daemon("--cpu", "--threads=2")
    with daemon, bystander(daemon, spec, -1) as goes_on:
        if daemon.is_sanitized():
            pytest.skip("a sanitizer needs unlimited addresses")
        before = daemon.holdings()
        most = daemon.status_field("VmSize") + 512 * MIB
        with limited(daemon.process.pid, resource.RLIMIT_AS, most):
            with pytest.raises(Fault, match="cannot start a thread") as fault:
                Client(spec, 64, endpoint=daemon.endpoint)
            assert fault.value.status == Status.RESOURCE
            goes_on()
        daemon.await_holdings(before)
        with Client(spec, 64, endpoint=daemon.endpoint) as client:
            assert_stamped(client.epoch())


@pytest.mark.parametrize("stacks", [0, 1])
def test_the_trainers_threads(spec, cpu_daemon, stacks):
    """ZeroMQ needs two, and would abort the trainer."""
    if cpu_daemon.is_sanitized():
        pytest.skip("a sanitizer needs unlimited addresses")
    script = f"""
import mmap, resource, robocached
size = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
resource.setrlimit(resource.RLIMIT_AS, (size + {(512 + 1024 * stacks) * MIB}, -1))
robocached.Loader({spec!r}, 4, framework="numpy", endpoint={cpu_daemon.endpoint!r})"""
    with limited(0, resource.RLIMIT_STACK, 1024 * MIB):
        result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "robocached.Error: a loader needs 2 threads" in result.stderr


def test_host_memory_for_one_batch(spec):
    """A frame of 80 MiB is more than the heap has to spare."""
    with Daemon("--cpu") as daemon, bystander(daemon, spec, -1) as goes_on:
        if daemon.is_sanitized():
            pytest.skip("a sanitizer needs unlimited addresses")
        with Client(spec, 40_000, endpoint=daemon.endpoint, slots=1, transport=1) as client:
            with limited(daemon.process.pid, resource.RLIMIT_AS, daemon.status_field("VmSize")):
                with pytest.raises(Fault, match="out of host memory") as fault:
                    client.next()
                assert fault.value.status == Status.RESOURCE
                goes_on()
            assert_stamped(batch := client.next())
            assert ids(batch)[0] == (0, 0)


@pytest.mark.parametrize("listen", [None, "tcp://127.0.0.1:*"], ids=["ipc", "tcp"])
def test_the_daemons_descriptors(spec, backend_flags, device, listen):
    with (
        Daemon(*backend_flags, listen=listen) as daemon,
        bystander(daemon, spec, device) as goes_on,
    ):
        options = {"endpoint": daemon.endpoint, "device": device, "slots": 2}
        held = daemon.holdings()
        for room in range(76, 80):  # a client takes several, and any of them may be the last
            with limited(daemon.process.pid, resource.RLIMIT_NOFILE, held["descriptors"] + room):
                with contextlib.ExitStack() as stack:
                    clients = []
                    while client := served_or_refused(stack, spec, **options):
                        clients.append(client)
                        assert len(clients) < room
                    goes_on()
                    for client in clients:
                        assert_stamped(client.epoch())
                daemon.await_holdings(held)
                with Client(spec, **options) as client:
                    assert_stamped(client.next())


@pytest.mark.parametrize("own_daemon", [False, True])
def test_the_trainers_descriptors(spec, cpu_daemon, own_daemon):
    def count():
        return len(os.listdir("/proc/self/fd"))

    options = {} if own_daemon else {"endpoint": cpu_daemon.endpoint}
    Client(spec, **options).close()
    before, served = count(), []
    with open(os.devnull) as probe:
        lowest_free = probe.fileno()
    for most in range(lowest_free, before + 20):
        with limited(0, resource.RLIMIT_NOFILE, most), contextlib.ExitStack() as stack:
            served.append(bool(served_or_refused(stack, spec, **options)))
    assert (served[0], served[-1]) == (False, True)
    wait_for(lambda: count() <= before)
