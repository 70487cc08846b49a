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
    if endpoint.startswith("tcp://"):
        return socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2])))
    caller = socket.socket(socket.AF_UNIX)
    caller.connect(endpoint.removeprefix("ipc://"))
    return caller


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


@pytest.mark.parametrize("where", ["socket", "socket.fd", "metrics", "tcp"])
def test_silent_connections_neither_pile_up_nor_lock_anyone_out(spec, runtime_dir, where):
    listen = "tcp://127.0.0.1:*" if where == "tcp" else f"ipc://{runtime_dir}/socket"
    flags = ["--cpu", "--metrics", f"ipc://{runtime_dir}/metrics"]
    with (
        Daemon(*flags, listen=listen, **descriptor_limit(128, 128)) as daemon,
        Client(spec, endpoint=daemon.endpoint, slots=2) as earlier,
        contextlib.ExitStack() as crowd,
    ):
        before = daemon.descriptors()
        for _ in range(300):
            target = daemon.endpoint if where == "tcp" else f"ipc://{runtime_dir}/{where}"
            last = crowd.enter_context(call(target))
        if where == "metrics":
            last.sendall(b"\r\n\r\n")
        assert last.recv(1)
        wait_for(lambda: daemon.descriptors() <= before + 128 / 4)
        assert_serves(daemon, spec)
        assert_stamped(earlier.epoch())
        assert report(daemon)["clients_admitted"] == 2, "the earlier one has had to reconnect"


@BOTH
def test_without_descriptors_a_new_client_is_told_and_the_rest_go_on(spec, listen):
    with (
        Daemon("--cpu", listen=listen) as daemon,
        Client(spec, endpoint=daemon.endpoint, slots=2) as earlier,
    ):
        assert_stamped(earlier.epoch())
        used = set(map(int, os.listdir(f"/proc/{daemon.process.pid}/fd")))
        _, hard = limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
        first_free = min(set(range(len(used) + 1)) - used)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (first_free, hard))
        for _ in range(10):
            with pytest.raises(Fault, match="daemon is out of descriptors") as fault:
                Client(spec, endpoint=daemon.endpoint)
            assert fault.value.status == Status.RESOURCE
        assert report(daemon)["clients_refused"] == 10

        with contextlib.ExitStack() as crowd:
            for _ in range(30):
                crowd.enter_context(call(daemon.endpoint))
            daemon.wait_for_log("closed a new connection")
            start = cpu_seconds(daemon)
            time.sleep(0.5)
            assert cpu_seconds(daemon) - start < 0.05
            assert_stamped(earlier.epoch())
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
        assert_serves(daemon, spec)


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
