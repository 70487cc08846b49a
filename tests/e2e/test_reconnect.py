"""The daemon dies, and its clients go on byte for byte with its successor, or say why not."""

import contextlib
import json
import os
import random
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import memset
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import BUILD, COMMAND
from support.c_client import Client, Fault, Status, assert_same_bytes, ids, join
from support.daemon import Daemon, daemons_at, kill_daemon_at, wait_for
from support.files import assert_stamped, stamped, write, write_demos

LENGTHS = [50, 70, 37]  # 20 batches of 8, the last one short


@pytest.fixture
def spec(tmp_path):
    """With statistics and random draws, which a successor must arrive at too."""
    pixels = np.random.default_rng(0)
    arrays = {}
    for episode, rows in enumerate(LENGTHS):
        arrays[f"data/demo_{episode}/x"] = stamped(episode, rows)
        arrays[f"data/demo_{episode}/cam"] = pixels.integers(0, 256, (rows, 12, 12, 3), np.uint8)
    outputs = {
        "x": {"from": "x", "steps": [0, 1]},
        "scaled": {"from": "x", "normalize": "quantile"},
        "cam": {"from": "cam", "crop": {"size": [8, 8], "mode": "random"}},
    }
    return {"data": str(write(tmp_path / "a.h5", arrays)), "outputs": outputs}


@pytest.fixture
def endpoint(runtime_dir):
    return f"ipc://{runtime_dir}/socket"


def mapped_rings():
    return Path("/proc/self/maps").read_text().count("memfd:robocached")


def borrow_across_epochs(client):
    return client.borrow() or client.borrow()


@pytest.mark.parametrize(
    ("deaths", "slots"),
    [(4, 1), (4, 3), *(pytest.param(50, slots, marks=pytest.mark.stress) for slots in (1, 3))],
)
def test_the_daemon_is_killed_at_random_batches(spec, connect, device, runtime_dir, deaths, slots):
    # With one slot the very next batch is the successor's. With more, some are under way.
    chance = random.Random(deaths)
    places = [(19, 0, chance.randrange(20), chance.randrange(20))[i % 4] for i in range(deaths)]
    steps = {40 * i + place for i, place in enumerate(places)}
    options = {"shuffle": True, "seed": 5, "slots": slots}
    with connect(spec, **options) as calm, Client(spec, device=device, **options) as client:
        for step in range(40 * deaths):
            batch = borrow_across_epochs(client)
            if step in steps:
                kill_daemon_at(runtime_dir)
            got = client.read(batch)
            client.release(batch)
            assert_stamped(got)
            assert_same_bytes(got, calm.next() or calm.next())
            assert client.save() == calm.save()
    assert len(daemons_at(runtime_dir)) == 1
    left = {path.name.partition(".")[2] for path in runtime_dir.iterdir()}
    assert left == {"", "fd", "lock", "start", "log", "log.old"}


@pytest.mark.parametrize("deaths", [10, pytest.param(300, marks=pytest.mark.stress)])
def test_the_daemon_is_killed_while_it_starts_indexes_or_measures(
    spec, connect_cpu, runtime_dir, tmp_path, monkeypatch, deaths
):
    def persist(action):
        late = 0
        while True:
            late += over.is_set()
            try:
                return action()
            except Fault as fault:  # deaths in quick succession are reported
                assert fault.status == Status.CONNECTION and late < 2, fault

    def read(transport):
        with persist(lambda: Client(spec, shuffle=True, transport=transport)) as client:
            while True:
                is_last = over.is_set()
                client.set_epoch(0)
                assert_same_bytes(join(list(iter(lambda: persist(client.next), None))), wanted)
                if is_last:
                    return

    with connect_cpu(spec, shuffle=True) as calm:
        wanted = calm.epoch()
    monkeypatch.setenv("RC_CACHE_DIR", str(tmp_path / "cache"))
    chance, over = random.Random(0), threading.Event()
    with ThreadPoolExecutor(2) as threads:
        readers = [threads.submit(read, transport) for transport in (0, 1)]
        try:
            for death in range(deaths):
                victims = wait_for(lambda: daemons_at(runtime_dir))
                time.sleep(0.2 * chance.random() ** 2)
                for victim in victims + daemons_at(runtime_dir):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(victim, signal.SIGKILL)
                if death % 4 == 0:  # the next daemon has it all to do again
                    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
            wait_for(lambda: not set(victims) & set(daemons_at(runtime_dir)))
        finally:
            over.set()
        for reader in readers:
            reader.result()


@pytest.mark.parametrize("transport", [0, 1])
def test_borrowed_batches_outlive_their_daemons(spec, device, runtime_dir, transport):
    with Client(spec, device=device, slots=4, transport=transport) as client:
        rings, descriptors = mapped_rings(), len(os.listdir("/proc/self/fd"))
        held = []
        for _ in range(2):
            batch = client.borrow()
            held.append((batch, client.read(batch)))
            kill_daemon_at(runtime_dir)
            for _ in range(6):
                assert_stamped(client.next())
        others = [client.borrow(), client.borrow()]
        with pytest.raises(Fault, match="all 4 slots are held"):
            client.borrow()
        for batch, wanted in held:
            assert_same_bytes(client.read(batch), wanted)
        for batch in [batch for batch, _ in held] + others:
            client.release(batch)
            with pytest.raises(Fault, match="already been released"):
                client.release(batch)
        assert ids(client.next())[0] == (2, 8)
        assert mapped_rings() == rings
        assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_get_and_stats_are_asked_again(spec, runtime_dir, connect_cpu):
    frames = [(2, 36), (0, 0)]
    with connect_cpu(spec) as calm, Client(spec) as client:
        kill_daemon_at(runtime_dir)
        assert_same_bytes(client.get(frames), calm.get(frames))
        kill_daemon_at(runtime_dir)
        assert client.stats() == calm.stats()
        assert_same_bytes(client.epoch(), calm.epoch())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("tcp", [False, True])
def test_a_waiting_client_finds_the_successor_at_its_endpoint(
    spec, backend_flags, device, read_epoch, endpoint, tcp, number
):
    with (
        Daemon(*backend_flags, listen="tcp://127.0.0.1:*" if tcp else endpoint) as first,
        Client(spec, 64, endpoint=first.endpoint, device=device, slots=1) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        batches = [client.read(batch := client.borrow())]
        first.process.send_signal(number)
        first.process.wait()
        client.release(batch)
        rest = thread.submit(client.batches)
        with Daemon(*backend_flags, listen=first.endpoint):
            assert_same_bytes(join(batches + rest.result()), read_epoch(spec))


def test_a_death_is_noticed_on_tcp_while_the_client_only_listens(spec):
    with (
        Daemon("--cpu", listen="tcp://127.0.0.1:*") as first,
        Client(spec, endpoint=first.endpoint) as client,
    ):
        first.freeze()
        with pytest.raises(Fault, match="no batch came"):
            client.borrow(50)
        first.kill()
        with Daemon("--cpu", listen=first.endpoint):
            assert ids(client.next())[0] == (0, 0)


def test_calls_that_never_wait_still_get_the_daemon_started_again(spec, runtime_dir):
    def poll():
        try:
            return client.borrow(0)
        except Fault as fault:
            assert fault.status == Status.TIMEOUT
            timeouts.append(fault)

    timeouts = []
    with Client(spec) as client:
        kill_daemon_at(runtime_dir)
        assert ids(client.read(wait_for(poll)))[0] == (0, 0)
    assert timeouts


def test_ranks_start_one_successor_between_them(spec, connect, device, runtime_dir):
    world, daemons = 8, []

    def kill():
        daemons.append(daemons_at(runtime_dir))
        kill_daemon_at(runtime_dir)

    in_step = threading.Barrier(world, action=kill, timeout=120)

    def read(rank):
        options = {"shuffle": True, "rank": rank, "world": world, "slots": 2}
        with (
            Client(spec, 2, device=device, **options) as client,
            connect(spec, 2, **options) as calm,
        ):
            for _ in range(3):
                in_step.wait()
                assert_same_bytes(client.epoch(), calm.epoch())

    with ThreadPoolExecutor(world) as threads:
        list(threads.map(read, range(world)))
    assert len({daemon for (daemon,) in [*daemons, daemons_at(runtime_dir)]}) == 4


def test_a_daemon_that_the_user_started_is_waited_for_and_not_replaced(spec, runtime_dir):
    default = f"ipc://{runtime_dir}/cpu"
    with Daemon("--cpu", listen=default) as first, Client(spec, timeout_ms=2000) as client:
        first.kill()
        with pytest.raises(
            Fault, match=r"has died; then: found no daemon at .* after 2 s"
        ) as fault:
            client.borrow()
        assert fault.value.status == Status.CONNECTION and not daemons_at(runtime_dir)
        with Daemon("--cpu", listen=default):
            assert ids(client.next())[0] == (0, 0)


def test_a_successor_gets_the_spec_and_environment_of_the_first(
    spec, tmp_path, runtime_dir, monkeypatch
):
    path = tmp_path / "spec.yaml"
    path.write_text("data: a.h5\noutputs: {x: {from: x, steps: [0, 1]}}")
    monkeypatch.setenv("MARK", "first")
    monkeypatch.chdir(COMMAND.parent)
    with Client(path, daemon=f"./{COMMAND.name}") as client:
        path.unlink()
        monkeypatch.setenv("MARK", "second")
        monkeypatch.chdir("/")
        kill_daemon_at(runtime_dir)
        assert_stamped(client.epoch())
        (successor,) = daemons_at(runtime_dir)
        assert b"\0MARK=first\0" in b"\0" + Path(f"/proc/{successor}/environ").read_bytes()


@pytest.fixture
def files(tmp_path):
    """A spec that reads a folder, a linked file, weights and statistics."""
    for name in "ac":
        write_demos(tmp_path / f"data/{name}.h5", [20, 30])
    write(tmp_path / "linked.h5", {"x": stamped(0, 9)})
    with h5py.File(tmp_path / "data/a.h5", "a") as file:
        file["data/demo_2/x"] = h5py.ExternalLink(tmp_path / "linked.h5", "x")
    write(tmp_path / "weights.h5", {"w": np.ones((2, 3), np.float32)})
    write_statistics(tmp_path / "stats.json", 0)
    linear = {"op": "linear", "weight": {"file": tmp_path / "weights.h5", "path": "w"}}
    outputs = {"x": {"from": "x", "normalize": "mean_std", "ops": [linear]}}
    return {"data": tmp_path / "data", "stats": tmp_path / "stats.json", "outputs": outputs}


def write_statistics(path, mean):
    path.write_text(json.dumps({"outputs": {"x": {"mean": [mean] * 3, "std": [1] * 3}}}))


CHANGES = [
    ("data/c.h5", "has changed", lambda path: write_demos(path, [20, 30], first=7)),
    ("data/c.h5", "has changed", lambda path: write_demos(path, [20, 31])),
    ("data/a.h5", "has gone", Path.unlink),
    ("linked.h5", "has changed", lambda path: write(path, {"x": stamped(1, 9)})),
    ("weights.h5", "has changed", lambda path: write(path, {"w": np.eye(2, 3, dtype="f4")})),
    ("stats.json", "has changed", lambda path: write_statistics(path, 1)),
]


def growing(folder, data, **keys):
    """Files of one episode each, among which a recorder will put others."""
    for number in range(2, 14, 2):
        write(folder / f"ep_{number}.h5", {"x": stamped(number, 10 + number)})
    outputs = {"x": {"from": "x"}, "scaled": {"from": "x", "normalize": "mean_std"}}
    return {"data": data, "outputs": outputs} | keys


def record_more(folder):
    for name in ("ep_1", "ep_5", "ep_99", "later/ep_0"):
        write(folder / f"{name}.h5", {"x": stamped(50, 9)})


GROWING = {
    "folder": lambda at: growing(at, at),
    "glob": lambda at: growing(at, [at / "ep_*.h5", at / "ep_2.h5"]),
    "select": lambda at: growing(at, {"path": at, "select": [0, 3]}),
    "train": lambda at: growing(at, at, holdout={"fraction": 0.4, "part": "train"}),
    "val": lambda at: growing(at, at, holdout={"fraction": 0.4, "part": "val"}),
}


@pytest.mark.parametrize("name", GROWING)
def test_a_successor_serves_the_files_that_the_loader_opened(
    tmp_path, runtime_dir, connect_cpu, monkeypatch, name
):
    monkeypatch.setenv("RC_CACHE_DIR", str(tmp_path / "cache"))
    spec = GROWING[name](tmp_path / "data")
    with connect_cpu(spec, 4, shuffle=True) as calm:
        wanted, statistics = calm.epoch(), calm.stats()
    with Client(spec, 4, shuffle=True, slots=1) as client:
        batches = [client.next()]
        record_more(tmp_path / "data")
        for _ in range(2):
            kill_daemon_at(runtime_dir)
            shutil.rmtree(tmp_path / "cache")
            batches += [client.next(), client.next()]
        got = join(batches + client.batches())
        assert_same_bytes(got, wanted)
        for row, (episode, frame) in zip(got["x"], ids(got), strict=True):
            with h5py.File(client.episodes[episode].file) as file:
                np.testing.assert_array_equal(row.ravel(), file["x"][frame])
        assert client.stats() == statistics
        with Client(spec, 4) as later:
            assert [e.file for e in later.episodes] != [e.file for e in client.episodes]


def test_statistics_that_are_measured_late_are_of_the_same_files(tmp_path, connect_cpu):
    spec = GROWING["val"](tmp_path / "data")
    del spec["outputs"]["scaled"]
    with connect_cpu(spec) as early, connect_cpu(spec) as late:
        wanted = early.stats()
        record_more(tmp_path / "data")
        assert late.stats() == wanted


@pytest.mark.parametrize("own_entry", [False, True])
def test_a_file_that_was_skipped_stays_out_once_it_is_finished(tmp_path, runtime_dir, own_entry):
    unfinished = tmp_path / ("other.h5" if own_entry else "data/ep_3.h5")
    data = [tmp_path / "data", unfinished] if own_entry else tmp_path / "data"
    spec = growing(tmp_path / "data", data, bad_episodes="skip")
    unfinished.write_bytes(b"\x89HDF")
    with Client(spec, slots=1) as client:
        wanted = client.epoch()
        write(unfinished, {"x": stamped(3, 9)})
        kill_daemon_at(runtime_dir)
        assert_same_bytes(client.epoch(), wanted)


@pytest.mark.parametrize(("name", "message", "change"), CHANGES)
def test_a_successor_with_other_data_is_refused(
    files, tmp_path, runtime_dir, name, message, change
):
    with Client(files, slots=1) as client:
        held = client.borrow()
        kill_daemon_at(runtime_dir)
        client.release(held)
        change(path := tmp_path / name)
        if path.exists():
            os.utime(path, (0, 0))  # whatever the grain of the file system's clock
        for _ in range(2):
            with pytest.raises(Fault, match=f"has died; then: .*: {path} {message}") as fault:
                client.borrow()
            assert fault.value.status == Status.DATA
        assert client.ask("position") == 8


def test_a_successor_with_other_flags_is_accepted(files, endpoint, tmp_path):
    with Daemon("--cpu", listen=endpoint) as first, Client(files, endpoint=endpoint) as client:
        wanted = client.get([(2, 8)])
        first.kill()
        write_statistics(tmp_path / "stats.json", 0.0)  # the same numbers in a new file
        with Daemon(
            "--cpu", "--host-memory=1M", "--threads=3", "--kernel=baseline", listen=endpoint
        ):
            assert_same_bytes(client.get([(2, 8)]), wanted)


@pytest.mark.parametrize("transport", [0, 1])
@pytest.mark.parametrize("calls", [400, pytest.param(20000, marks=pytest.mark.stress)])
def test_any_sequence_of_calls_and_deaths_gives_the_order(
    spec, connect_cpu, runtime_dir, transport, calls
):
    """The trainer also writes over its batches, so a slot that is not filled anew shows."""

    def release():
        batch, wanted = held.pop(chance.randrange(len(held)))
        assert_same_bytes(client.read(batch), wanted)
        for name in client.names:
            memset(client.tensor(batch, name).data, 0xA5, wanted[name.decode()].nbytes)
        client.release(batch)

    spec["outputs"]["scaled"] |= {"steps": [-1, 0], "pad": "zero", "pad_to": 5}
    spec["outputs"]["cam"]["resize"] = {"size": [8, 12], "mode": "letterbox"}
    del spec["outputs"]["cam"]["crop"]
    with connect_cpu(spec, shuffle=True) as calm:
        epochs, statistics = [calm.batches() for _ in range(3)], calm.stats()
        frames = [(2, 36), (0, 0), (1, 5)]
        chosen = calm.get(frames)
    chance, held, epoch, step, just_loaded = random.Random(calls + transport), [], 0, 0, False
    weights = {"next": 70, "get": 5, "bad get": 3, "stats": 1, "save": 5, "load": 3, "seek": 3}
    with Client(spec, shuffle=True, slots=4, transport=transport) as client:
        saved = client.save(), 0, 0
        for action in chance.choices([*weights, "kill"], [*weights.values(), 1], k=calls):
            while len(held) == 4 or (held and chance.random() < 0.4):
                release()
            if action == "seek" or epoch == len(epochs):
                client.set_epoch(wanted := chance.randrange(len(epochs)))
                if not just_loaded or wanted != epoch:
                    epoch, step, just_loaded = wanted, 0, False
            elif action == "next":
                try:
                    batch = client.borrow(chance.choice([-1, 0, 1]))
                except Fault as fault:
                    assert fault.status == Status.TIMEOUT, fault
                    continue
                assert (batch is None) == (step == len(epochs[epoch]))
                held += [(batch, epochs[epoch][step])] if batch else []
                epoch, step, just_loaded = (
                    (epoch, step + 1, False) if batch else (epoch + 1, 0, False)
                )
            elif action == "get":
                assert_same_bytes(client.get(frames), chosen)
            elif action == "bad get":
                with pytest.raises(Fault, match="no anchor"):
                    client.get([(0, 0), (0, 999)])
            elif action == "stats":
                assert client.stats() == statistics
            elif action == "save":
                saved = client.save(), epoch, step
            elif action == "load":
                client.load(saved[0])
                epoch, step, just_loaded = *saved[1:], True
            else:
                client.get(frames)  # so that there is one daemon, and it is ready
                kill_daemon_at(runtime_dir)


def failing_daemon(folder, gather):
    """Loaders start it for the CPU, but it has a pretended GPU that faults at this gather."""
    script = folder / "failing-daemon"
    script.write_text(
        f"#!/bin/sh\necho >>{folder}/starts\nshift\n"
        f'PRETEND_GPU_FAULT={gather} exec {BUILD}/tests/support/pretend_gpu --gpu=0 "$@"\n'
    )
    script.chmod(0o700)
    return {"daemon": script, "transport": 1}


def test_clients_resume_after_a_fatal_device_error(spec, cpu_daemon, tmp_path, runtime_dir):
    options = {"shuffle": True, "slots": 2}
    with Client(spec, endpoint=cpu_daemon.endpoint, **options) as calm:
        wanted = calm.epoch()
    with Client(spec, **failing_daemon(tmp_path, 10), **options) as client:
        held = client.borrow()
        assert_same_bytes(join([client.read(held), *client.batches()]), wanted)
        assert_stamped(client.read(held))
    assert "the device has failed" in next(runtime_dir.glob("*.log.old")).read_text()


def test_a_daemon_that_dies_at_the_same_batch_is_given_up(spec, tmp_path):
    with Client(spec | {"outputs": {"x": {"from": "x"}}}, **failing_daemon(tmp_path, 1)) as client:
        message = r"lost the daemon 5 times in a row, at position 0 of epoch 0: .*; see .*cpu\.log"
        with pytest.raises(Fault, match=message) as fault:
            client.borrow()
    assert fault.value.status == Status.CONNECTION
    assert (tmp_path / "starts").read_text() == "\n" * 5
