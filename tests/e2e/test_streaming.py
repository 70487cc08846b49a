"""Rows that do not fit the cache come from the files, with the same bytes."""

import contextlib
import functools
import io
import itertools

import numpy as np
import pytest
from PIL import Image

from support import BUILD
from support.c_client import Client
from support.daemon import Daemon, wait_for
from support.files import assert_stamped, write, write_demos
from support.reading import bytes_read, drop_from_page_cache

SHAPE, STEPS = (96, 100, 3), [-4, 0, 1]
STORAGES = {
    "contiguous": {},
    "a chunk a frame": {"chunks": (1, *SHAPE)},
    "chunks of frames": {"chunks": (7, *SHAPE)},
    "tiles": {"chunks": (4, 50, 100, 3)},
    "lzf": {"chunks": (2, *SHAPE), "compression": "lzf"},
}


@pytest.fixture(params=["cpu", "pretend", pytest.param("gpu", marks=pytest.mark.gpu)])
def kind(request):
    """The pretended GPU is the CPU with memory of its own."""
    return request.param


@pytest.fixture
def serve(kind):
    """Budgets are in MiB. The CPU has one, the device's."""

    @contextlib.contextmanager
    def start(device_memory, host_memory):
        flags = ["--gpu=0", f"--gpu-memory={device_memory}M", f"--host-memory={host_memory}M"]
        if kind == "cpu":
            flags = ["--cpu", f"--host-memory={device_memory}M"]
        program = {"executable": BUILD / "tests/support/pretend_gpu"} if kind == "pretend" else {}
        with Daemon(*flags, "--threads=4", **program) as daemon:
            options = {"endpoint": daemon.endpoint, "device": 0 if kind == "gpu" else -1}
            yield daemon, functools.partial(Client, **options, shuffle=True, slots=2)

    return start


def write_frames(folder, shape, episodes, **storage):
    """In two files. Both the gather and the image kernel read them."""
    frames = np.random.default_rng(0).integers(0, 256, (episodes, 30, *shape), np.uint8)
    for part, own in enumerate(np.array_split(range(episodes), 2)):
        arrays = {f"demo_{e}/cam": frames[e] for e in own}
        drop_from_page_cache(write(folder / f"{part}.h5", arrays, **storage))
    outputs = {"x": {"from": "cam", "steps": STEPS}, "y": {"from": "cam", "flip_vertical": True}}
    return frames, {"data": folder, "outputs": outputs}


def assert_epoch(client, frames):
    for batch in client.batches():
        episode, row = batch["episode_index"], batch["frame_index"]
        rows = np.clip(row[:, None] + STEPS, 0, 29)
        assert np.array_equal(batch["x"], frames[episode[:, None], rows])
        assert np.array_equal(batch["y"], frames[episode, row, ::-1])


@pytest.mark.parametrize("storage", STORAGES)
def test_frames_from_a_cold_disk(tmp_path, kind, serve, storage):
    episodes, batch_size, budget = (120, 64, 64) if kind == "gpu" else (6, 4, 3)
    frames, spec = write_frames(tmp_path, SHAPE, episodes, **STORAGES[storage])
    with serve(budget, budget // 2 + 1) as (daemon, connect):
        with connect(spec, batch_size) as client:
            assert_epoch(client, frames)
        made, cached = daemon.cache_use(1)
        assert made >= 30 * episodes and cached < 0.7 * made


@pytest.mark.parametrize("kind", ["pretend", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("shape", "episodes"), [((181, 183, 3), 14), ((61, 63, 3), 110)])
def test_the_host_holds_what_the_gpu_cannot(tmp_path, serve, shape, episodes):
    """Wide frames go from there straight to the GPU, and narrow ones through staging."""
    frames, spec = write_frames(tmp_path, shape, episodes)
    with serve(32, 256) as (daemon, connect), connect(spec, 12) as client:

        def reads_no_file():
            before = bytes_read(daemon)
            assert_epoch(client, frames)
            return bytes_read(daemon) - before < frames[0].nbytes

        assert frames.nbytes > 32 << 20
        wait_for(reads_no_file)


@pytest.mark.parametrize("kind", ["pretend"])
def test_a_batch_that_takes_turns_in_all_buffers(tmp_path, serve):
    """Its gathers and its images each need two buffers, and its op the rows from both queues."""
    random = np.random.default_rng(0)
    frames = random.integers(0, 256, (20, 30, 181, 183, 3), np.uint8)
    wide = random.random((20, 30, 20_000), np.float32)
    arrays = {f"demo_{e}/cam": rows for e, rows in enumerate(frames)}
    arrays |= {f"demo_{e}/wide": rows for e, rows in enumerate(wide)}
    outputs = {
        "x": {"from": "wide", "steps": STEPS, "ops": [{"op": "relu_scale", "scale": 2}]},
        "y": {"from": "cam", "steps": STEPS, "flip_vertical": True},
    }
    spec = {"data": write(tmp_path / "a.h5", arrays), "outputs": outputs}
    with serve(64, 64) as (_, connect), connect(spec, 48, slots=1) as client:
        for _ in range(4):
            batch = client.next()
            rows = np.clip(batch["frame_index"][:, None] + STEPS, 0, 29)
            places = batch["episode_index"][:, None], rows
            assert np.array_equal(batch["x"], 2 * wide[places])
            assert np.array_equal(batch["y"], frames[places][:, :, ::-1])


def test_an_episode_larger_than_staging_is_cached_in_parts(tmp_path, serve):
    spec = write_demos(tmp_path / "a.h5", [3, 5000, 7, 1], columns=191)
    numbers = itertools.count(1)
    with serve(32, 8) as (daemon, connect):

        def is_cached():
            with connect(spec, 64) as client:
                assert_stamped(client.epoch())
            made, cached = daemon.cache_use(next(numbers))
            return made == cached

        wait_for(is_cached)


def test_kept_frames_are_those_that_a_batch_would_decode(tmp_path, serve):
    """Their episodes mix with a raw one, and a damaged one leaves out only itself."""
    jpegs = []
    for i, frame in enumerate(np.random.default_rng(0).integers(0, 256, (30, 67, 45, 3), np.uint8)):
        Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG", progressive=i % 3 == 0)
        jpegs.append(jpeg.getvalue())
    many = [jpegs[1][:-200]] + jpegs * 10
    episodes = many, jpegs[:7], np.ones((3, 67, 45, 3), np.uint8), jpegs[7:]
    arrays = {f"demo_{e}/cam": np.array(rows) for e, rows in enumerate(episodes)}
    outputs = {"x": {"from": "cam", "steps": [0, 1]}}
    spec = {"data": write(tmp_path / "a.h5", arrays), "outputs": outputs}
    frames = [(e, row) for e in (1, 2, 3) for row in range(len(episodes[e]))]
    # Behind the damaged JPEG, the same ones are never kept.
    twins = [(0, 1 + row) for row in range(30)]
    numbers = itertools.count(1)
    with serve(32, 32) as (daemon, connect):

        def decodes_only_the_twins():
            with connect(spec, len(frames)) as client:
                kept, decoded = (client.get(each)["x"][:, 0] for each in (frames, twins))
            assert np.array_equal(np.delete(kept, [7, 8, 9], 0), decoded)
            assert (kept[7:10] == 1).all()
            return daemon.wait_for_log(rf"client {next(numbers)}: decoded (\d+) JPEGs")[1] == "31"

        wait_for(decodes_only_the_twins)
        daemon.wait_for_log(r"left some rows out of the cache: .*demo_0/cam.* row 0\b")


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
