"""The daemon as a process: flags, endpoints, budgets, many clients, and how things end."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import cuda
from support.c_client import Client, Fault, Status, assert_same_bytes, ids
from support.daemon import Daemon, run, wait_for
from support.files import assert_stamped, write_demos


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [200, 300, 100])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--gpu-memroy", "1G"], "did you mean --gpu-memory"),
        (["--gpu-memory", "lots"], "'lots' is no SIZE"),
        (["--gpu"], "--gpu needs a value"),
        (["--gpu", "0", "--cpu"], "not both"),
        (["--kernel", "fast"], "auto, optimized or baseline"),
        (["--gpu-memory", "20000"], "such as 512M or 20G"),
        (["--host-memory", "0.5"], "such as 512M or 20G"),
        (["dmeo"], "no command 'dmeo'; did you mean 'demo'"),
        (["serve", "--cpu"], "robocached alone"),
        (["stop"], "kill the pid"),
        (["spec.yaml"], "needs a command before it"),
        (["--cpu", "--listen", "socket"], "is not an endpoint"),
        (["--cpu", "--listen", "ipc:///tmp/" + "a" * 100], "at most 104 bytes"),
        (["--cpu", "--listen", "tcp://127.0.0.1:65536"], "a port is a number"),
        (["--cpu", "--max-clients", "0"], "from 1 to 4096"),
        (["--cpu", "--data-root", "/dev/null"], "an existing folder"),
        (["status", "--json", "--prometheus"], "not both"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, message):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_help_and_version_go_to_stdout():
    assert "--gpu-memory SIZE" in run("--help").stdout
    assert "--output FOLDER" in run("demo", "-h").stdout
    assert run("--version").stdout.startswith("robocached 0.")


def test_a_gpu_that_is_asked_for_must_exist():
    result = run("--gpu", "99")
    assert result.returncode == 1 and "GPU 99" in result.stderr


def test_a_gpu_budget_on_the_cpu_is_pointed_out(cpu_daemon):
    with Daemon("--cpu", "--gpu-memory", "1G") as daemon:
        assert "--gpu-memory does nothing" in daemon.log
    assert "--gpu-memory does nothing" not in cpu_daemon.log


def test_without_flags_it_takes_a_gpu_or_says_why_not():
    with Daemon() as daemon:
        assert ("using the CPU, since" in daemon.log) == ("with CPU" in daemon.log)
        assert cuda.driver() or "with CPU" in daemon.log


def test_tcp_gives_the_same_bytes(spec, backend_flags, device, read_epoch):
    with (
        Daemon(*backend_flags, listen="tcp://127.0.0.1:*") as daemon,
        Client(spec, 64, endpoint=daemon.endpoint, device=device, shuffle=True) as client,
    ):
        assert_same_bytes(client.epoch(), read_epoch(spec, shuffle=True))


def test_many_clients_at_once_and_one_that_never_reads(spec, connect):
    def read(seed):
        with connect(spec, 7, shuffle=True, seed=seed, transport=seed % 2) as client:
            return client.epoch()

    with connect(spec) as idle, ThreadPoolExecutor(8) as threads:
        idle.borrow()
        for seed, samples in enumerate(threads.map(read, range(16))):
            assert_stamped(samples)
            assert ids(samples) == ids(read(seed))


def test_what_does_not_fit_is_served_and_gives_way_to_a_new_client(tmp_path, backend, device):
    spec = write_demos(tmp_path / "a.h5", [500] * 40, columns=512)
    flags = ["--cpu", "--host-memory"] if backend == "cpu" else ["--gpu", "0", "--gpu-memory"]
    with Daemon(*flags, "32M") as daemon:
        options = {"endpoint": daemon.endpoint, "device": device, "shuffle": True}
        with Client(spec, 64, **options) as first:
            assert_stamped(first.epoch())
            with Client(spec, 512, slots=4, **options) as second:
                for _ in range(20):
                    assert_stamped(first.next())
                    assert_stamped(second.next())
            with pytest.raises(Fault, match=rf"{flags[-1]} is 32.0 MiB") as fault:
                Client(spec, 16384, **options)
            assert fault.value.status == Status.RESOURCE
            assert_stamped(first.next())
        made, cached = daemon.cache_use(1)
        assert 0.1 < cached / made < 0.9


def test_a_second_client_uses_the_first_ones_copy(tmp_path):
    spec = write_demos(tmp_path / "a.h5", [500] * 20, columns=512)
    with Daemon("--cpu", "--host-memory", "32M") as daemon:
        with Client(spec, 16, endpoint=daemon.endpoint, slots=4) as first:
            first.epoch()
            with Client(spec, 16, endpoint=daemon.endpoint, slots=4) as second:
                assert_stamped(second.epoch())
        made, cached = daemon.cache_use(2)
        assert made == cached


@pytest.mark.parametrize("listen", [None, "tcp://127.0.0.1:*"])
def test_a_killed_client_leaves_nothing_behind(spec, backend_flags, device, listen):
    with Daemon(*backend_flags, listen=listen) as daemon:
        script = (
            "from support.c_client import Client\n"
            f"client = Client({spec!r}, endpoint={daemon.endpoint!r}, device={device})\n"
            "client.borrow(), print(flush=True), input()"
        )
        counts = []
        for client in (1, 2, 3):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
                assert child.stdout.readline() == b"\n"
                child.kill()
            daemon.cache_use(client)
            counts.append(daemon.descriptors())
        wait_for(lambda: daemon.descriptors() <= counts[0])


@pytest.mark.parametrize(
    ("number", "message"), [(signal.SIGTERM, "it got SIGTERM"), (signal.SIGKILL, "has died")]
)
def test_when_the_daemon_ends_clients_hear_and_keep_their_batches(
    spec, backend_flags, device, number, message
):
    with (
        Daemon(*backend_flags) as daemon,
        Client(spec, endpoint=daemon.endpoint, device=device, timeout_ms=2000, slots=8) as client,
    ):
        held = client.borrow()
        daemon.process.send_signal(number)
        assert daemon.process.wait(5) == (0 if number == signal.SIGTERM else -number)
        with pytest.raises(Fault, match=message) as fault:
            while batch := client.next():
                assert_stamped(batch)
        assert fault.value.status == Status.CONNECTION
        assert ids(client.read(held)) == [(0, row) for row in range(8)]
        assert_stamped(client.read(held))


def test_names_from_files_cannot_forge_log_lines(tmp_path):
    with Daemon("--cpu") as daemon:
        with pytest.raises(Fault):
            spec = {"data": tmp_path / "a\nready on b\x1b[2J", "outputs": {"x": {"from": "x"}}}
            Client(spec, endpoint=daemon.endpoint)
        daemon.wait_for_log(r"a\\x0aready on b\\x1b\[2J")
