"""The loader among threads, signals, forks, terminals and the garbage collector."""

import gc
import multiprocessing
import os
import pty
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import robocached
from support.c_client import assert_same_bytes, ids, join
from support.commands import save, succeed
from support.daemon import Daemon, daemons_at, kill_daemon_at, wait_for
from support.files import assert_stamped, write_demos


@pytest.fixture
def stalled(spec):
    """A loader whose daemon is frozen, and the function that thaws it."""
    with (
        Daemon("--cpu") as daemon,
        robocached.Loader(
            spec, 4, shuffle=False, framework="numpy", endpoint=daemon.endpoint
        ) as loader,
    ):
        daemon.freeze()
        yield loader, daemon.thaw
        daemon.thaw()


def soon(function, *arguments):
    """On another thread, which can run only if the wait releases the GIL."""
    threading.Timer(0.3, function, arguments).start()


def test_ctrl_c_ends_a_wait_and_loses_nothing(stalled, spec, runtime_dir):
    loader, thaw = stalled
    batches = iter(loader)
    waits = [
        lambda: next(batches),
        lambda: loader.get([(0, 0)]),
        lambda: robocached.Loader(spec, 4, framework="numpy", endpoint=f"ipc://{runtime_dir}/none"),
    ]
    for wait in waits:
        with pytest.raises(KeyboardInterrupt):
            soon(os.kill, os.getpid(), signal.SIGINT)
            wait()
    thaw()
    assert ids(next(batches))[0] == (0, 0)


def test_during_a_wait_others_may_save_or_close_but_not_read(stalled):
    loader, _ = stalled
    seen = []

    def interfere():
        seen.append(loader.state_dict()["position"])
        try:
            loader.get([(0, 0)])
        except robocached.Error as error:
            seen.append(str(error))
        loader.close()

    with pytest.raises(robocached.Error, match="closed"):
        soon(interfere)
        next(iter(loader))
    assert seen == [0, "the loader is in use by another thread"]


def in_a_forked_child(action):
    """What `action` returns there, or the text of its error."""
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()

    def child():
        try:
            answers.put(action())
        except robocached.Error as error:
            answers.put(str(error))

    process = context.Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0
    return answers.get()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork_the_child_reconnects_or_says_why_not(spec, loader_on, place):
    def read_and_close():
        try:
            return ids(next(batches))
        finally:
            loader.close()

    with loader_on(spec, 4, shuffle=False, framework="dlpack" if place else "numpy") as loader:
        batches = iter(loader)
        next(batches)
        answer = in_a_forked_child(read_and_close)
        if place:
            assert "CUDA does not work after a fork" in answer
        else:
            assert answer == [(0, row) for row in range(4, 8)]
        assert len(list(batches)) == len(loader) - 1


def test_abandoned_loaders_leak_nothing(spec, backend_flags, place):
    def holdings():
        maps = Path("/proc/self/maps").read_text()
        return len(os.listdir("/proc/self/fd")), threading_count(), maps.count("memfd:robocached")

    def threading_count():
        return len(os.listdir("/proc/self/task"))

    def train_and_validate():
        train, validation = (
            robocached.Loader(spec, 8, endpoint=daemon.endpoint, device=place) for _ in range(2)
        )
        for batch, other in zip(train, validation, strict=True):
            assert batch["x"].equal(other["x"])
            break

    with Daemon(*backend_flags) as daemon:
        train_and_validate()
        daemon.cache_use(1), daemon.cache_use(2)
        gc.collect()
        ours, daemons = holdings(), daemon.descriptors()
        gc.disable()  # reference counts alone must be enough
        try:
            for _ in range(10):
                train_and_validate()
            wait_for(lambda: all(now <= then for now, then in zip(holdings(), ours, strict=True)))
        finally:
            gc.enable()
        wait_for(lambda: daemon.descriptors() <= daemons)


def test_eight_ranks_start_one_daemon_that_outlives_them(spec, place, runtime_dir, monkeypatch):
    monkeypatch.delenv("RC_DAEMON")
    monkeypatch.setenv("RC_IDLE_EXIT", "2")
    script = (
        "import os, robocached\n"
        f"loader = robocached.Loader({spec!r}, 4, framework='dlpack', device={place!r})\n"
        "print(len(list(loader)), flush=True), input(), os.killpg(0, 9)"
    )
    ranks = [
        subprocess.Popen(
            [sys.executable, "-c", script],
            env=os.environ | {"RANK": str(rank), "WORLD_SIZE": "8"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        for rank in range(8)
    ]
    assert [rank.stdout.readline() for rank in ranks] == [b"19\n"] * 8
    (daemon,) = daemons_at(runtime_dir)
    with robocached.Loader(spec, 4, framework="dlpack", device=place) as loader:
        for rank in ranks:
            rank.communicate(b"\n")  # returns only if the daemon holds none of its pipes
        assert len(list(loader)) == 151
        assert daemons_at(runtime_dir) == [daemon]
    wait_for(lambda: not daemons_at(runtime_dir))


@pytest.mark.gpu
def test_cuda_visible_devices_is_honoured(spec, runtime_dir):
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    uuid = subprocess.check_output(query, text=True).split()[-1]
    script = (
        f"import robocached; robocached.Loader({spec!r}, 4, framework='dlpack', device='cuda:0')"
    )

    def open_with(visible):
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": visible}
        return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)

    assert b"robocached.Error: GPU 0" in open_with("").stderr and not daemons_at(runtime_dir)
    assert open_with(uuid).returncode == 0
    assert (runtime_dir / uuid).is_socket()


def test_a_daemon_that_cannot_start_gives_its_log(spec, monkeypatch):
    monkeypatch.setenv("RC_IDLE_EXIT", "never")
    with pytest.raises(robocached.Error, match=r"says:\n.*'never' is no SECONDS"):
        robocached.Loader(spec, 4, framework="numpy")


def test_the_daemons_death_is_an_error_until_a_successor_comes(spec, runtime_dir):
    endpoint = f"ipc://{runtime_dir}/socket"
    with Daemon("--cpu", listen=endpoint) as daemon:
        options = {"shuffle": False, "framework": "numpy", "endpoint": endpoint, "timeout": 2}
        batches = iter(robocached.Loader(spec, 8, **options))
        daemon.kill()
    with pytest.raises(robocached.Error, match=r"has died; then: found no daemon at .* after 2 s"):
        next(batches)
    with Daemon("--cpu", listen=endpoint):
        samples = join(list(batches))
    assert_stamped(samples)
    assert ids(samples) == sorted(set(ids(samples))) and len(ids(samples)) == 603


def test_a_loop_goes_on_through_its_daemons_death(spec, place, runtime_dir):
    def read(last_step_of_the_daemon):
        with robocached.Loader(spec, 1, device=place) as loader:  # more batches than slots
            for step, batch in enumerate(loader):
                if step == last_step_of_the_daemon:
                    kill_daemon_at(runtime_dir)
                yield {name: tensor.cpu().numpy() for name, tensor in batch.items()}

    interrupted = join(list(read(3)))
    assert daemons_at(runtime_dir)
    assert_same_bytes(interrupted, join(list(read(None))))


def test_only_rank_0_on_a_terminal_shows_progress(tmp_path, numpy_loader, monkeypatch, capsys):
    spec = write_demos(tmp_path / "a.h5", [2] * 500)

    def shown(copies, rank):
        reader, writer = pty.openpty()
        with open(writer, "w") as terminal, monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", terminal)
            numpy_loader(spec | {"data": [spec["data"]] * copies}, 1, rank=rank, world=2).close()
            print("end", file=terminal, flush=True)
            text = b""
            while b"end" not in text:
                text += os.read(reader, 1 << 16)
        os.close(reader)
        return text

    copies = 8
    while b"robocached: opening [" not in (text := shown(copies, 0)):  # until it takes long enough
        copies *= 2
        assert copies < 2048
    assert text.endswith(b"\r\x1b[Kend\r\n")
    assert shown(2 * copies, 1) == b"end\r\n"
    numpy_loader(spec | {"data": [spec["data"]] * copies}, 1).close()
    assert capsys.readouterr().err == ""


def test_keys_serve_for_a_successor_too_and_a_wrong_one_is_told(spec, tmp_path):
    for name in ("daemon", "trainer"):
        succeed("keygen", tmp_path / name)
    flags = ["--cpu", "--key", tmp_path / "daemon.key", "--allow", tmp_path / "trainer.pub"]
    with Daemon(*flags, listen="tcp://127.0.0.1:*") as first:
        options = {
            "framework": "numpy",
            "endpoint": first.endpoint,
            "key": tmp_path / "trainer.key",
        }
        with pytest.raises(robocached.Error, match="another key than the client's server_key"):
            robocached.Loader(spec, 8, server_key=tmp_path / "trainer.pub", **options)
        with robocached.Loader(spec, 8, server_key=tmp_path / "daemon.pub", **options) as loader:
            first.kill()
            with Daemon(*flags, listen=first.endpoint):
                assert_stamped(join(list(loader)))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_set_epoch_does_in_a_forked_child_what_it_would_in_the_parent(spec, numpy_loader):
    def first_of_epoch_0():
        loader.set_epoch(0)
        return ids(next(iter(loader)))[0]

    with numpy_loader(spec, 4, shuffle=False) as loader:
        next(iter(loader))
        assert in_a_forked_child(first_of_epoch_0) == (0, 0)
        loader.load_state_dict(loader.state_dict())
        assert in_a_forked_child(first_of_epoch_0) == (0, 4)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_its_parents_spec_and_data(spec, tmp_path, numpy_loader):
    path = save(tmp_path, spec)
    with numpy_loader(path, 4) as loader:
        save(tmp_path, spec | {"outputs": {"x": {"from": "x", "steps": [2, 3]}}})
        assert_stamped(in_a_forked_child(lambda: loader.get([(0, 0)])))
        write_demos(tmp_path / "a.h5", [200, 300, 103], first=7)
        assert f"{tmp_path}/a.h5 has changed" in in_a_forked_child(lambda: loader.get([(0, 0)]))
