"""Rows that do not fit the cache come from the files, with the same bytes."""

import contextlib
import os

import numpy as np
import pytest

from support.c_client import Client
from support.daemon import Daemon
from support.files import assert_stamped, write, write_demos

SHAPE = 96, 100, 3
STORAGES = {
    "contiguous": {},
    "a chunk a frame": {"chunks": (1, *SHAPE)},
    "chunks of frames": {"chunks": (7, *SHAPE)},
    "tiles": {"chunks": (4, 50, 100, 3)},
    "lzf": {"chunks": (2, *SHAPE), "compression": "lzf"},
}


def drop_from_page_cache(path):
    with path.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@pytest.mark.parametrize("storage", STORAGES)
def test_frames_from_a_cold_disk(tmp_path, backend, device, storage):
    """On a GPU a batch takes several pieces of both staging buffers."""
    episodes, batch_size = (4, 8) if backend == "cpu" else (120, 128)
    frames = np.random.default_rng(0).integers(0, 256, (episodes, 30, *SHAPE), np.uint8)
    for part in range(2):
        own = range(part * episodes // 2, (part + 1) * episodes // 2)
        arrays = {f"demo_{e}/cam": frames[e] for e in own}
        drop_from_page_cache(write(tmp_path / f"{part}.h5", arrays, **STORAGES[storage]))
    steps = [-4, 0, 1]
    outputs = {"x": {"from": "cam", "steps": steps}, "y": {"from": "cam", "flip_vertical": True}}
    flags = ["--cpu", "--host-memory=3M"] if backend == "cpu" else ["--gpu=0", "--gpu-memory=96M"]
    with Daemon(*flags, "--threads=4") as daemon:
        options = {"endpoint": daemon.endpoint, "device": device, "shuffle": True, "slots": 2}
        with Client({"data": tmp_path, "outputs": outputs}, batch_size, **options) as client:
            for batch in client.batches():
                episode, row = batch["episode_index"], batch["frame_index"]
                rows = np.clip(row[:, None] + steps, 0, 29)
                assert np.array_equal(batch["x"], frames[episode[:, None], rows])
                assert np.array_equal(batch["y"], frames[episode, row, ::-1])
        made, cached = daemon.cache_use(1)
        assert made >= 30 * episodes and cached < 0.7 * made


def test_an_episode_larger_than_staging_is_cached_in_parts(tmp_path, backend, device):
    spec = write_demos(tmp_path / "a.h5", [3, 5000, 7, 1], columns=191)
    flags = ["--cpu"] if backend == "cpu" else ["--gpu=0"]
    with Daemon(*flags, "--host-memory=8M") as daemon:
        options = {"endpoint": daemon.endpoint, "device": device, "slots": 2}
        for number in range(1, 100):
            with Client(spec, 64, **options) as client:
                assert_stamped(client.epoch())
            made, cached = daemon.cache_use(number)
            if made == cached:
                break
        assert made == cached


def test_early_clients_leave_room_for_late_ones(tmp_path, backend, device):
    """Alone, each would take an eighth of the budget for slots, and a sixteenth for staging."""
    spec = write_demos(tmp_path / "a.h5", [100] * 8, columns=2048)
    flags = ["--cpu", "--host-memory=96M"] if backend == "cpu" else ["--gpu=0", "--gpu-memory=1G"]
    batch_size = 8 if backend == "cpu" else 64
    with Daemon(*flags) as daemon, contextlib.ExitStack() as stack:
        options = {"endpoint": daemon.endpoint, "device": device, "shuffle": True}
        clients = [stack.enter_context(Client(spec, batch_size, **options)) for _ in range(64)]
        for client in clients[1:]:
            assert_stamped(client.next())
