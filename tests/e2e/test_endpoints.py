"""Taking an endpoint, and keeping it usable: rivals, leftovers, crowds and no descriptors."""

import contextlib
import fcntl
import os
import resource
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import COMMAND
from support.c_client import Client, Fault, Status, ids
from support.commands import succeed
from support.daemon import Daemon, daemons_at, key_flags, program_environment, wait_for
from support.files import assert_stamped, write_demos
from support.watching import cpu_seconds, report

BOTH = pytest.mark.parametrize("listen", [None, "tcp://127.0.0.1:*"], ids=["ipc", "tcp"])


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [200])


def assert_serves(daemon, spec):
    with Client(spec, endpoint=daemon.endpoint) as client:
        assert_stamped(client.next())


def call(endpoint):
    """A connection that says nothing."""
    caller = socket.socket(socket.AF_UNIX)
    caller.connect(endpoint.removeprefix("ipc://"))
    return caller


def scrape_file(path):
    with call(f"ipc://{path}") as caller:
        caller.settimeout(30)
        caller.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
        return caller.makefile("rb").read()


def descriptor_limit(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


@BOTH
def test_a_second_daemon_is_refused_and_a_killed_one_blocks_nothing(spec, listen):
    with Daemon("--cpu", listen=listen) as first, Client(spec, endpoint=first.endpoint) as client:
        refusal = succeed("--cpu", *key_flags(), "--listen", first.endpoint, status=1).stderr
        assert ("already in use" if listen else "another robocached already serves") in refusal
        assert_serves(first, spec)
        assert_stamped(client.next())
        first.kill()
        with Daemon("--cpu", listen=first.endpoint) as heir:
            assert_serves(heir, spec)
        assert set(os.listdir(first.folder)) <= {"log", "socket.lock"}


@pytest.mark.parametrize("removes_its_lock", [False, True])
def test_a_successor_waits_for_a_daemon_that_is_still_dying(spec, runtime_dir, removes_its_lock):
    path = runtime_dir / "socket"
    with (
        ThreadPoolExecutor(1) as thread,
        open(f"{path}.lock", "w") as lock,
        socket.socket(socket.AF_UNIX) as dying,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        dying.bind(str(path))
        dying.listen()
        dying.settimeout(30)
        starting = thread.submit(Daemon, "--cpu", listen=f"ipc://{path}")
        for _ in range(2):
            dying.accept()[0].close()
        dying.close()
        if removes_its_lock:
            os.unlink(lock.name)
        lock.close()
        with starting.result() as heir, open(lock.name) as now:
            assert_serves(heir, spec)
            with pytest.raises(BlockingIOError):
                fcntl.flock(now, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("name", ["socket", "socket.fd", "metrics"])
def test_a_file_is_never_removed(runtime_dir, name):
    flags = ["--cpu", "--metrics", f"ipc://{runtime_dir}/metrics"]
    endpoint, path = f"ipc://{runtime_dir}/socket", runtime_dir / name
    with Daemon(*flags, listen=endpoint):
        path.unlink()
        path.write_text("mine")
    assert "is not a socket" in succeed(*flags, "--listen", endpoint, status=1).stderr
    assert path.read_text() == "mine"
    assert os.listdir(runtime_dir) == [name]


def test_a_file_with_the_locks_name_is_kept(runtime_dir):
    (runtime_dir / "uv.lock").write_text("mine")
    with Daemon("--cpu", listen=f"ipc://{runtime_dir}/uv"):
        pass
    assert {path.name: path.read_text() for path in runtime_dir.iterdir()} == {"uv.lock": "mine"}


def test_another_programs_socket_is_left_alone(runtime_dir):
    endpoint = f"ipc://{runtime_dir}/socket"
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(f"{runtime_dir}/socket")
        other.listen()
        assert "another program listens" in succeed("--cpu", "--listen", endpoint, status=1).stderr
        call(endpoint).close()
    assert os.listdir(runtime_dir) == ["socket"]


@pytest.mark.parametrize("named", [False, True], ids=["default", "named"])
@pytest.mark.parametrize("pattern", ["cpu", "cpu.fd", "cpu.*", "*"])
def test_new_loaders_are_served_after_its_sockets_are_deleted(spec, runtime_dir, pattern, named):
    endpoint = f"ipc://{runtime_dir}/cpu"
    options = {"endpoint": endpoint} if named else {}
    with contextlib.ExitStack() as stack:
        if named:
            daemon = stack.enter_context(Daemon("--cpu", listen=endpoint))
        busy = stack.enter_context(Client(spec, slots=2, **options))
        first = daemons_at(runtime_dir)
        for step in range(2):
            for path in list(runtime_dir.glob(pattern)):
                path.unlink()
            with Client(spec, **options) as client:
                assert_stamped(client.epoch())
            assert ids(busy.next())[0] == (0, 8 * step)
        assert set(first) <= set(daemons_at(runtime_dir))
        if named:
            assert report(daemon)["clients_admitted"] == 3, "the busy one has had to reconnect"
        if pattern != "*" or named:  # with nothing left, a loader may be quicker and start another
            assert daemons_at(runtime_dir) == first
        assert {(runtime_dir / name).stat().st_mode & 0o777 for name in ("cpu", "cpu.fd")} == {
            0o600
        }


def test_a_daemon_returns_to_its_endpoint_once_it_can(spec, runtime_dir):
    endpoint = f"ipc://{runtime_dir}/own/socket"
    (runtime_dir / "own").mkdir()
    with Daemon("--cpu", listen=endpoint) as first:
        first.freeze()
        shutil.rmtree(runtime_dir / "own")
        (runtime_dir / "own").mkdir()
        with Daemon("--cpu", listen=endpoint) as second:
            first.thaw()
            first.wait_for_log("another robocached has taken over")
            assert report(second)["pid"] == second.process.pid
            second.kill()
        assert_serves(first, spec)
        assert report(first)["pid"] == first.process.pid


def test_clients_past_the_limit_are_refused(spec):
    with Daemon("--cpu", "--max-clients", "2") as daemon:
        with (
            Client(spec, endpoint=daemon.endpoint) as stays,
            Client(spec, endpoint=daemon.endpoint),
        ):
            with pytest.raises(Fault, match=r"already has 2 clients.*--max-clients") as fault:
                Client(spec, endpoint=daemon.endpoint)
            assert fault.value.status == Status.RESOURCE
            assert report(daemon)["clients_refused"] == 1
            assert_stamped(stays.epoch())
        daemon.wait_for_log("client 2: left")
        assert_serves(daemon, spec)


@BOTH
def test_more_loaders_at_once_than_descriptors_are_served_or_told(tmp_path, listen):
    for i in range(40):
        spec = write_demos(tmp_path / f"{i}.h5", [8]) | {"data": tmp_path / "*.h5"}

    def load(_):
        try:
            return Client(spec, endpoint=daemon.endpoint, slots=2)
        except Fault as fault:
            assert fault.status == Status.RESOURCE, fault
            return str(fault)

    with Daemon("--cpu", listen=listen, **descriptor_limit(100, 100)) as daemon:
        with ThreadPoolExecutor(90) as threads:
            results = list(threads.map(load, range(90)))
        clients = [result for result in results if isinstance(result, Client)]
        assert "the daemon is out of descriptors; raise ulimit -n from 100" in results
        assert clients and report(daemon)["clients_connected"] == len(clients)
        for client in clients:
            with client:
                assert len(client.epoch()["x"]) == 320
        wait_for(lambda: not report(daemon)["clients"])
        assert_serves(daemon, spec)


@pytest.mark.parametrize("where", ["socket.fd", "metrics"])
def test_silent_connections_wait_outside(spec, runtime_dir, where):
    flags = ["--cpu", "--metrics", f"ipc://{runtime_dir}/metrics"]
    listen = f"ipc://{runtime_dir}/socket"
    with (
        Daemon(*flags, listen=listen, **descriptor_limit(128, 128)) as daemon,
        Client(spec, endpoint=daemon.endpoint, slots=2) as earlier,
    ):
        with contextlib.ExitStack() as crowd:
            for _ in range(200):
                crowd.enter_context(call(f"ipc://{runtime_dir}/{where}"))
            start = cpu_seconds(daemon)
            time.sleep(0.5)
            assert cpu_seconds(daemon) - start < 0.1 and daemon.descriptors() <= 64
            assert_stamped(earlier.epoch())
            assert report(daemon)["clients_admitted"] == 1
        assert_serves(daemon, spec)
        assert scrape_file(runtime_dir / "metrics").startswith(b"HTTP/1.1 200")


def test_a_deleted_metrics_socket_comes_back(runtime_dir):
    flags = ["--cpu", "--metrics", f"ipc://{runtime_dir}/metrics"]
    with Daemon(*flags, listen=f"ipc://{runtime_dir}/socket"):
        for name in ("metrics", "socket"):
            (runtime_dir / name).unlink()
        wait_for((runtime_dir / "metrics").exists)
        assert b"robocached_clients" in scrape_file(runtime_dir / "metrics")


def test_the_soft_descriptor_limit_is_raised_and_a_tiny_one_is_an_error(runtime_dir):
    with Daemon("--cpu", **descriptor_limit(20, 512)) as daemon:
        assert resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE) == (512, 512)
    result = subprocess.run(
        [COMMAND, "--cpu"],
        capture_output=True,
        env=program_environment(),
        **descriptor_limit(16, 16),
    )
    assert result.returncode == 1 and b"raise ulimit -n" in result.stderr
