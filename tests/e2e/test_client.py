"""The C client: borrowed slots, waiting, ranks from the environment, and starting a daemon."""

import ctypes
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.c_client import Client, Fault, Status, WaitCallback, assert_same_bytes, call, ids
from support.daemon import Daemon, daemons_at, kill_daemon_at, wait_for
from support.files import assert_stamped, write_demos
from support.watching import report


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [200, 300, 100])


@pytest.fixture
def stopped(spec):
    """A client whose daemon has been frozen."""
    clients = []
    with Daemon("--cpu") as daemon:

        def open_client(**options):
            clients.append(Client(spec, endpoint=daemon.endpoint, **options))
            daemon.freeze()
            return clients[0], daemon.thaw

        yield open_client
        daemon.thaw()
        clients[0].close()


@pytest.mark.parametrize("transport", [0, 1])
def test_held_batches_keep_their_bytes_while_the_rest_go_round(spec, connect, device, transport):
    with connect(spec, 2, slots=6, shuffle=True, transport=transport) as client:
        held = [client.borrow() for _ in range(5)]
        assert client.tensor(held[0], b"x").device_type == (1 if device < 0 else 2)
        before = [client.read(batch) for batch in held]
        for _ in range(200):
            assert_stamped(client.next())
        last = client.borrow()
        with pytest.raises(Fault, match="all 6 slots are held") as fault:
            client.borrow()
        assert fault.value.status == Status.USAGE
        for batch, wanted in zip(held, before, strict=True):
            assert_same_bytes(client.read(batch), wanted)
        client.release(held[0])
        assert_stamped(client.next())
        client.release(last)
        with pytest.raises(Fault, match="already been released"):
            client.release(last)
        with pytest.raises(ValueError, match="NULL pointer"):
            client.tensor(last, b"x")


@pytest.mark.parametrize(
    ("size", "message"), [(0, "RC_OPTIONS_INIT"), (4096, "a newer robocached")]
)
def test_options_of_an_unknown_size_are_refused(spec, connect_cpu, size, message):
    with pytest.raises(Fault, match=message):
        connect_cpu(spec, size=size)


@pytest.mark.gpu
def test_a_slot_waits_for_the_stream_that_reads_it_also_after_a_death(spec, runtime_dir):
    import torch

    stream = torch.cuda.Stream()
    with Client(spec, 2, device=0, slots=2, shuffle=True) as client:
        wanted = client.batches()[:40]
        client.set_epoch(0)
        copies = torch.full((40, 2, 2, 3), torch.nan, device="cuda")
        torch.cuda.synchronize()
        for step, copy in enumerate(copies):
            batch = client.borrow()
            if step == 20:
                kill_daemon_at(runtime_dir)
            with torch.cuda.stream(stream):
                torch.cuda._sleep(2_000_000_000 if step == 20 else 20_000_000)
            to = (ctypes.c_void_p * len(client.names))(copy.data_ptr())
            call("rc_batch_copy", batch, to, ctypes.c_void_p(stream.cuda_stream))
            client.release(batch, stream.cuda_stream)
    stream.synchronize()
    assert copies.cpu().numpy().tobytes() == b"".join(batch["x"].tobytes() for batch in wanted)


@pytest.mark.gpu
def test_gpu_slots_need_that_gpus_daemon(spec, connect_cpu):
    with pytest.raises(Fault, match=r"wanted on GPU-.*, but this daemon runs on the CPU"):
        connect_cpu(spec, device=0)


def test_a_missing_gpu_is_an_error(spec, connect_cpu):
    with pytest.raises(Fault, match="GPU 99: ") as fault:
        connect_cpu(spec, device=99)
    assert fault.value.status == Status.DEVICE


def test_a_state_of_another_seed_drops_the_batches_that_are_under_way(spec, connect_cpu):
    with (
        connect_cpu(spec, shuffle=True, seed=1) as saver,
        connect_cpu(spec, shuffle=True, seed=2) as client,
    ):
        assert ids(saver.next()) != ids(client.next())
        client.load(saver.save())
        assert_same_bytes(client.epoch(), saver.epoch())


def test_a_timeout_consumes_nothing(stopped):
    client, resume = stopped()
    for timeout_ms in (0, 30):
        with pytest.raises(Fault) as fault:
            client.borrow(timeout_ms)
        assert fault.value.status == Status.TIMEOUT
    resume()
    assert ids(client.next())[0] == (0, 0)


def test_the_daemon_is_told_how_long_the_trainer_waited(spec):
    with Daemon("--cpu") as daemon, Client(spec, endpoint=daemon.endpoint, slots=1) as client:
        start = time.monotonic()
        daemon.freeze()
        with pytest.raises(Fault, match="no batch came"):
            client.borrow(500)
        daemon.thaw()
        batch = client.borrow()
        in_calls = time.monotonic() - start
        time.sleep(0.2)  # a training step
        client.release(batch)
        client.borrow()
        waits = report(daemon)["wait_seconds"]
    assert 0.1 < sum(waits.values()) - waits["index"] - waits["statistics"] <= in_calls


def test_the_callback_ends_a_wait(stopped):
    patient = [True]
    client, resume = stopped(on_wait=WaitCallback(lambda *_: patient[0]))
    patient[0] = False
    with pytest.raises(Fault) as fault:
        client.borrow()
    assert fault.value.status == Status.INTERRUPTED
    patient[0] = True
    resume()
    assert ids(client.next())[0] == (0, 0)


def test_a_silent_daemon_is_reported_and_asked_again(stopped):
    client, resume = stopped(timeout_ms=1000)
    with pytest.raises(Fault, match=r"no answer from the daemon at .* after 1 s"):
        client.borrow()
    resume()
    assert ids(client.next())[0] == (0, 0)


def test_an_absent_daemon_is_named(spec, runtime_dir):
    with pytest.raises(Fault, match=r"found no daemon at ipc://.*/nobody after 0\.1 s"):
        Client(spec, endpoint=f"ipc://{runtime_dir}/nobody", timeout_ms=100)


def test_a_long_indexing_shows_progress(tmp_path, connect_cpu):
    path = write_demos(tmp_path / "a.h5", [2] * 500)["data"]
    reports = []
    watch = WaitCallback(lambda _, done, total: reports.append((done, total)) or True)
    copies = 8
    while not any(total for _, total in reports):  # until it takes long enough to be seen
        spec = {"data": [path] * copies, "outputs": {"x": {"from": "x"}}}
        connect_cpu(spec, on_wait=watch).close()
        copies *= 2
        assert copies < 4096
    assert all(done <= total for done, total in reports)


TASK_0 = {"SLURM_JOB_ID": 9, "SLURM_STEP_ID": 2, "SLURM_PROCID": 0, "SLURM_NTASKS": 8}


@pytest.mark.parametrize("on_terminal", [True, False], ids=["the shell", "an srun typed into it"])
def test_under_srun_pty_only_the_shell_is_alone(spec, connect_cpu, monkeypatch, on_terminal):
    ends = os.openpty() if on_terminal else os.pipe()[::-1]
    with subprocess.Popen(["sleep", "600"], stdin=ends[1]) as task:
        try:
            for name, value in (TASK_0 | {"SLURM_PTY_PORT": 4, "SLURM_TASK_PID": task.pid}).items():
                monkeypatch.setenv(name, str(value))
            with connect_cpu(spec, rank=-1, world=-1) as client:
                assert client.ask("world") == (1 if on_terminal else 8)
        finally:
            task.kill()
            for end in ends:
                os.close(end)


@pytest.mark.parametrize(
    ("variables", "wanted"),
    [
        ({}, (0, 1)),
        ({"RANK": 2, "WORLD_SIZE": 3, "SLURM_PROCID": 0, "SLURM_NTASKS": 1}, (2, 3)),
        ({"SLURM_PROCID": 1, "SLURM_NTASKS": 4}, (1, 4)),
        ({"SLURM_PROCID": 1, "SLURM_NTASKS": 4, "WORLD_SIZE": 4}, (1, 4)),
        ({"SLURM_JOB_ID": 9, "SLURM_STEP_ID": 0, "SLURM_PROCID": 0, "SLURM_NTASKS": 4}, (0, 4)),
        ({"SLURM_PROCID": 1, "SLURM_NTASKS": 8, "SLURM_STEP_NUM_TASKS": 2}, (1, 2)),
        ({"SLURM_JOB_ID": 9, "SLURM_PROCID": 0, "SLURM_NTASKS": 4}, (0, 1)),
        # The batch script, the step of ssh logins and salloc's shell, with and without a sign.
        *(
            (TASK_0 | {"SLURM_STEP_ID": step % wrap if wrap else step}, (0, 1))
            for step in (-5, -4, -6)
            for wrap in (0, 2**32)
        ),
        (TASK_0 | {"SLURM_STEP_ID": 0xFFFFFFF0}, (0, 8)),
        (TASK_0 | {"SLURM_PTY_PORT": 4000}, (0, 1)),
        (TASK_0 | {"SLURM_PTY_PORT": 4000, "SLURM_PROCID": 3}, (3, 8)),
        (TASK_0 | {"SLURM_STEP_ID": -5, "RANK": 1, "WORLD_SIZE": 2}, (1, 2)),
    ],
)
def test_ranks_come_from_the_launcher(spec, connect_cpu, monkeypatch, variables, wanted):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    with connect_cpu(spec, rank=-1, world=-1) as client:
        assert (client.ask("rank"), client.ask("world")) == wanted
    with connect_cpu(spec, rank=-1, world=1) as client:
        assert client.ask("num_batches") == 75


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_and_disturbs_nothing(spec, connect_cpu):
    with connect_cpu(spec) as client:
        client.next()
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                client.next()
            except Fault as fault:
                client.close()
                os.write(writer, str(fault).encode())
            finally:
                os._exit(0)
        os.close(writer)
        assert b"opened before a fork" in os.read(reader, 999)
        os.close(reader)
        os.waitpid(child, 0)
        assert ids(client.epoch())[0] == (0, 8)


def test_clients_that_start_at_once_share_a_daemon_that_exits_when_idle(
    spec, device, runtime_dir, monkeypatch
):
    monkeypatch.setenv("RC_IDLE_EXIT", "1")
    with ThreadPoolExecutor(8) as threads:
        clients = list(threads.map(lambda _: Client(spec, device=device), range(8)))
    (first,) = daemons_at(runtime_dir)
    for client in clients:
        assert_stamped(client.next())
        client.close()
    wait_for(lambda: not daemons_at(runtime_dir))
    with Client(spec, device=device) as client:
        assert_stamped(client.next())
        assert daemons_at(runtime_dir) not in ([], [first])


def test_a_daemon_that_cannot_start_gives_its_log(spec, runtime_dir):
    (runtime_dir / "cpu").write_text("in the way")
    with pytest.raises(Fault, match=r"did not start; its log, .*cpu\.log, says:\n.*not a socket"):
        Client(spec)
    with pytest.raises(Fault, match="cannot start the daemon 'no-such-program'"):
        Client(spec, daemon="no-such-program")
    runtime_dir.chmod(0o755)
    with pytest.raises(Fault, match="only you can enter"):
        Client(spec)


@pytest.mark.parametrize(
    "variables",
    [
        {"WORLD_SIZE": "2", "LOCAL_RANK": "1"},
        {"WORLD_SIZE": "2", "SLURM_PROCID": "0", "SLURM_NTASKS": "1"},
        {"RANK": "1"},
    ],
)
def test_half_a_launchers_variables_are_refused(spec, connect_cpu, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Fault, match=r"no rank is given|rank must be from 0 to 0 when world is 1"):
        connect_cpu(spec, rank=-1, world=-1)


def test_each_slurm_job_has_its_own_daemon(spec, runtime_dir, monkeypatch):
    for job in ("7", "8", "8"):
        monkeypatch.setenv("SLURM_JOB_ID", job)
        Client(spec).close()
    daemons = daemons_at(runtime_dir)
    assert [os.readlink(f"/proc/{daemon}/cwd") for daemon in daemons] == ["/", "/"]
