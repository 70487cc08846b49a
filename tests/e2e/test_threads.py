"""Many threads at once. tests/threads.sh runs these under ThreadSanitizer."""

import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from support import COMMAND
from support.c_client import Client, Fault, assert_same_bytes
from support.daemon import Daemon, run
from support.files import assert_stamped, stamped
from support.jpeg import encode, ragged
from support.resampled import resample
from support.watching import report

EPISODES, ROWS = 6, 40


def frames(episode):
    return np.random.default_rng(episode).integers(0, 256, (ROWS, 96, 96, 3), np.uint8)


@pytest.fixture
def folder(tmp_path):
    """Each way in which rows are read: whole, in chunks, and by HDF5."""
    folder = tmp_path / "data"
    folder.mkdir()
    for episode in range(EPISODES):
        with h5py.File(folder / f"{episode}.h5", "w") as file:
            file["x"] = stamped(episode, ROWS)
            file["t"] = np.arange(ROWS) / 10
            file.create_dataset("swapped", data=file["x"][:].astype(">f4"), compression="gzip")
            storage = {"chunks": (8, 48, 96, 3), "compression": "lzf"} if episode % 2 else {}
            file.create_dataset("cam", data=frames(episode), **storage)
            file["jpeg"] = ragged([encode(frame[:16, :16]) for frame in frames(episode)])
    return folder


def specs(folder):
    more = [
        {},
        {"cam": {"from": "cam"}},
        {"crop": {"from": "cam", "crop": {"size": [8, 8], "mode": "random"}}},
        {"jpeg": {"from": "jpeg", "resize": {"size": [8, 8]}}},
        {"y": {"from": "swapped", "normalize": "quantile", "ops": [{"op": "softmax"}]}},
    ]
    window = {"x": {"from": "x", "steps": [0, 1]}}
    return [{"data": folder, "time": "t", "outputs": window | outputs} for outputs in more]


def visit(endpoint, spec, turn):
    with Client(spec, endpoint=endpoint, shuffle=True, transport=turn % 2, slots=3) as client:
        batches = [client.next() for _ in range(2 + 4 * turn)]
        assert_stamped(client.get([(turn, 7)]))
        client.set_epoch(1)
        assert_stamped(client.next())
        assert "x" in client.stats()["outputs"]
    for batch in batches:
        assert_stamped(batch)
    return batches[1]


@pytest.mark.parametrize(
    ("program", "budgets"),
    [
        ("robocached", "--cpu --host-memory 6M"),
        ("robocached", "--cpu"),
        ("tests/support/pretend_gpu", "--gpu 0 --gpu-memory 6M --host-memory 12M"),
    ],
)
def test_clients_come_and_go_while_status_is_asked(folder, program, budgets):
    """The small budgets hold only a part of the frames."""
    daemon = Daemon(*budgets.split(), "--threads", "4", executable=COMMAND.parent / program)
    with daemon, ThreadPoolExecutor(6) as threads:
        visits = [
            [threads.submit(visit, daemon.endpoint, spec, turn) for spec in specs(folder)]
            for turn in range(3)
        ]
        while not all(future.done() for future in itertools.chain(*visits)):
            assert len(report(daemon)["clients"]) <= 15
        for first, *others in zip(*visits, strict=True):
            for other in others:
                assert_same_bytes(other.result(), first.result())


def test_the_daemon_ends_while_it_serves(folder):
    def read(client):
        with client, pytest.raises(Fault, match="it got SIGTERM"):
            while True:
                assert_stamped(client.next() or client.next())

    with ThreadPoolExecutor(5) as threads:
        with Daemon("--cpu", "--threads", "4") as daemon:
            clients = [Client(s, endpoint=daemon.endpoint, timeout_ms=3000) for s in specs(folder)]
            readers = [threads.submit(read, client) for client in clients]
        for reader in readers:
            reader.result()


def test_resample(folder, tmp_path):
    out = tmp_path / "out"
    resample(folder, out, "--threads", 4, "--time", "t", hz=5)
    for episode in range(EPISODES):
        with h5py.File(out / f"{episode}.h5") as file:
            np.testing.assert_array_equal(file["x"], stamped(episode, ROWS)[::2])
            np.testing.assert_array_equal(file["cam"], frames(episode)[::2])


def test_inspect_and_check(folder, tmp_path):
    result = run("inspect", folder, "--threads", 4, "--json")
    assert len(json.loads(result.stdout)["episodes"]) == EPISODES
    spec = tmp_path / "spec.json"
    outputs = {name: {"from": name} for name in ("x", "swapped", "cam", "jpeg")}
    spec.write_text(json.dumps({"data": str(folder), "outputs": outputs}))
    result = run("check", spec, "--threads", 4)
    assert result.returncode == 0, result.stdout + result.stderr
