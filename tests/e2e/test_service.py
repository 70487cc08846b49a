"""The daemon as a service: starting, resting, logging and stopping."""

import fcntl
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support import BUILD, COMMAND
from support.c_client import Client, Fault
from support.commands import succeed
from support.daemon import Daemon, key_flags, program_environment, run, wait_for
from support.files import assert_stamped, write_demos
from support.peer import connect_peer
from support.watching import READ_FAULTS, cpu_seconds

UNIT = BUILD / "daemon/systemd/robocached@.service"


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [200])


@pytest.mark.parametrize("prefix", ["", "@"])
def test_systemd_hears_when_it_is_ready(runtime_dir, prefix):
    name = f"{prefix}{runtime_dir}/notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name.replace("@", "\0"))
        systemd.settimeout(30)
        with Daemon("--cpu", env={"NOTIFY_SOCKET": name}) as daemon:
            assert systemd.recv(4096).decode() == f"READY=1\nSTATUS=Serving {daemon.endpoint}"
            # Neither one that fails, nor one that a loader starts inside a service of its own.
            for endpoint, flags in (
                (daemon.endpoint, []),
                (f"ipc://{runtime_dir}/a", ["--detach"]),
            ):
                run("--cpu", "--listen", endpoint, *flags, NOTIFY_SOCKET=name)
        systemd.setblocking(False)
        with pytest.raises(BlockingIOError):
            systemd.recv(4096)


def test_the_unit_is_installed_and_sound(tmp_path):
    installed = json.loads((BUILD / "meson-info/intro-installed.json").read_text())
    places = {Path(place).name: place for place in installed.values()}
    assert places[UNIT.name].endswith(f"/lib/systemd/system/{UNIT.name}")
    program = re.search(r"^ExecStart=(\S+)", UNIT.read_text(), re.M)[1]
    assert program in installed.values()
    if not shutil.which("systemd-analyze"):
        pytest.skip("no systemd-analyze")
    unit = tmp_path / "robocached@nobody2.service"
    unit.write_text(UNIT.read_text().replace(program, str(COMMAND)))
    result = run("verify", unit, program="systemd-analyze")
    assert result.returncode == 0 and "robocached" not in result.stderr, result.stderr


def test_sigterm_ends_it_though_a_read_never_returns(tmp_path, spec):
    stuck = write_demos(tmp_path / "stuck.h5", [10])
    with Daemon("--cpu", env=READ_FAULTS) as daemon, connect_peer(daemon.endpoint) as peer:
        peer.open(stuck)
        daemon.wait_for_log("a read is stuck")
        deadline = time.monotonic() + 5
        daemon.process.terminate()
        assert "it got SIGTERM" in peer.error()[2]
        with Daemon("--cpu", listen=daemon.endpoint) as heir:
            assert daemon.process.wait(max(deadline - time.monotonic(), 0)) == 0
            assert "some work has not ended" in daemon.log
            with Client(spec, endpoint=heir.endpoint) as client:
                assert_stamped(client.next())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly(spec, number):
    with Daemon("--cpu") as daemon, Client(spec, endpoint=daemon.endpoint) as client:
        client.borrow()
        daemon.process.send_signal(number)
        assert daemon.process.wait(30) == 0
        assert f"stopping: it got {number.name}" in daemon.log and "not ended" not in daemon.log
        assert set(os.listdir(daemon.folder)) == {"log"}


def test_an_idle_daemon_uses_no_cpu(spec):
    def rests():
        before = cpu_seconds(daemon)
        time.sleep(0.6)  # longer than two of the loop's ticks
        return cpu_seconds(daemon) == before

    if "tsan" in BUILD.name:
        pytest.skip("ThreadSanitizer has a timer of its own")
    with Daemon("--cpu", "--metrics", "tcp://127.0.0.1:*") as daemon:
        with Client(spec, endpoint=daemon.endpoint) as client:
            client.borrow()
            wait_for(rests)
        daemon.wait_for_log("client 1: made")
        wait_for(rests)


def test_asking_for_the_status_keeps_no_daemon_alive():
    with Daemon("--cpu", "--idle-exit", "1") as daemon:
        wait_for(lambda: run("status", "--endpoint", daemon.endpoint, "--timeout", 1).returncode)
        assert daemon.process.wait(30) == 0 and "it was idle" in daemon.log


@pytest.mark.parametrize("listen", ["ipc://{}/socket", "tcp://127.0.0.1:*"])
def test_detach_lets_go_of_its_callers_pipes(runtime_dir, listen):
    # A mark in the arguments lets the fixture find and stop it.
    flags = ["--listen", listen.format(runtime_dir), "--metrics", f"ipc://{runtime_dir}/metrics"]
    flags += key_flags() if listen.startswith("tcp") else []
    said = succeed("--cpu", "--detach", *flags).stderr  # which waits for both pipes to close
    pid, log = re.search(r"process (\d+) logs to (\S+)", said).groups()
    assert "ready on" in said and Path(log).parent == runtime_dir
    os.kill(int(pid), signal.SIGTERM)
    wait_for(lambda: "it got SIGTERM" in Path(log).read_text())


def test_a_log_that_nobody_reads_stops_nothing(spec, runtime_dir):
    endpoint = f"ipc://{runtime_dir}/socket"
    with subprocess.Popen(
        [COMMAND, "--cpu", "--listen", endpoint], stderr=subprocess.PIPE, env=program_environment()
    ) as daemon:
        try:
            assert b"ready on" in daemon.stderr.readline()
            fcntl.fcntl(daemon.stderr, fcntl.F_SETPIPE_SZ, 4096)
            for _ in range(10):
                with pytest.raises(Fault, match="No such file"):
                    Client(spec | {"data": "/absent" * 150}, endpoint=endpoint)
            with Client(spec, endpoint=endpoint) as client:
                assert_stamped(client.next())
                daemon.stderr.read1()
        finally:
            daemon.terminate()
        assert re.search(rb"Z \d+ lines are lost", daemon.stderr.read())


def test_a_fatal_device_error_is_a_failure_to_systemd(spec):
    program = BUILD / "tests/support/pretend_gpu"
    daemon = Daemon("--gpu=0", env={"PRETEND_GPU_FAULT": "1"}, executable=program)
    try:
        with Client(spec, endpoint=daemon.endpoint, transport=1) as client:
            with pytest.raises(Fault):
                client.borrow(timeout_ms=100)
            assert daemon.process.wait(30) == 1 and "the device has failed" in daemon.log
    finally:
        daemon.kill()
