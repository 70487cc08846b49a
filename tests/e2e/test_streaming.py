"""Rows that do not fit the cache come from the files, with the same bytes."""

import contextlib
import functools
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import BUILD, png
from support.c_client import Client, assert_same_bytes
from support.daemon import Daemon, wait_for
from support.files import assert_stamped, drop_from_page_cache, write, write_demos
from support.jpeg import encode
from support.watching import bytes_read, report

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


def reads_no_file(daemon, client, frames):
    before = bytes_read(daemon)
    assert_epoch(client, frames)
    return bytes_read(daemon) - before < frames[0].nbytes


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
        assert frames.nbytes > 32 << 20
        wait_for(lambda: reads_no_file(daemon, client, frames))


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


@pytest.mark.parametrize("budgets", [(3, 2), (4, 64), (64, 64)], ids=["files", "host", "device"])
def test_pngs_are_decoded_wherever_their_frames_are_kept(tmp_path, kind, serve, budgets):
    rng = np.random.default_rng(0)
    colour = rng.integers(0, 2**8, (12, 30, 67, 45, 3), np.uint8)
    depth = rng.integers(0, 2**16, (12, 30, 67, 45, 1), np.uint16)
    arrays = {}
    for e in range(12):
        arrays[f"demo_{e}/cam"] = np.array([png.encode(f, 8, png.RGB) for f in colour[e]])
        arrays[f"demo_{e}/depth"] = np.array([png.encode(f, 16, png.GREY) for f in depth[e]])
    outputs = {name: {"from": name, "steps": STEPS} for name in ("cam", "depth")}
    spec = {"data": write(tmp_path / "a.h5", arrays), "outputs": outputs}
    if kind == "gpu":  # which allocates in larger steps
        budgets = [16 * budget for budget in budgets]

    def reads_no_png():
        before = bytes_read(daemon)
        for batch in client.batches():
            rows = np.clip(batch["frame_index"][:, None] + STEPS, 0, 29)
            assert np.array_equal(batch["cam"], colour[batch["episode_index"][:, None], rows])
            assert np.array_equal(batch["depth"], depth[batch["episode_index"][:, None], rows])
        return bytes_read(daemon) - before < depth[0].nbytes

    with serve(*budgets) as (daemon, connect), connect(spec, 4) as client:
        if kind == "gpu" or budgets[kind != "cpu"] == 64:
            wait_for(reads_no_png)
        else:
            assert not any(reads_no_png() for _ in range(3))


def test_kept_frames_are_those_that_a_batch_would_decode(tmp_path, serve):
    """Their episodes mix with a raw one, and a damaged one leaves out only itself."""
    jpegs = []
    for i, frame in enumerate(np.random.default_rng(0).integers(0, 256, (30, 67, 45, 3), np.uint8)):
        jpegs.append(encode(frame, quality=75, progressive=i % 3 == 0))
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


@pytest.mark.parametrize("kind", ["cpu"])
def test_decoded_frames_give_way_to_wider_rows(tmp_path, serve):
    jpegs = np.array([encode(np.zeros((64, 64, 3), np.uint8))] * 30)
    arrays = {f"demo_{e}/cam": jpegs for e in range(24)}
    small = {"data": write(tmp_path / "jpegs.hdf", arrays), "outputs": {"x": {"from": "cam"}}}
    (tmp_path / "raw").mkdir()
    frames, wide = write_frames(tmp_path / "raw", SHAPE, 4)
    with serve(8, 8) as (daemon, connect), connect(small, 1):
        wait_for(lambda: report(daemon)["cache_bytes"]["host"] > 6 << 20)
        with connect(wide, 2) as client:
            wait_for(lambda: reads_no_file(daemon, client, frames))


def specs_that_nearly_share_rows(folder):
    """Each differs from another in one thing that decides the cached bytes."""
    random, arrays = np.random.default_rng(0), {}
    for e, rows in enumerate([40, 33, 61, 40, 27, 52] * 2):
        frames = random.integers(0, 256, (rows, 181, 183, 3), np.uint8)
        episode = {
            "t": np.sort(random.uniform(0, 4, rows)),
            "shuffled": random.uniform(0, 4, rows),
            "x": random.random((rows, 600), np.float32),
            "cam": frames,
            "jpeg": np.array([encode(frame[:40, :56]) for frame in frames]),
        }
        arrays |= {f"demo_{e}/{name}": array for name, array in episode.items()}
    path = write(folder / "a.h5", arrays)
    window = {"steps": [-2, 0, 3], "hz": 7}
    outputs = {
        "x": {"from": "x", "ops": [{"op": "softmax"}], **window},
        "held": {"from": "held", "pad": "zero", **window},
        "cam": {"from": "cam", "crop": {"size": [20, 30], "mode": "random"}, **window},
        "jpeg": {"from": "jpeg", **window},
    }
    variants = [
        ({"columns": "0:500"}, {"constant": "first"}, {}),
        ({"columns": "100:600"}, {"constant": "last"}, {}),
        ({"columns": "0:500", "latency": 0.1}, {}, {"time": "shuffled", "unsorted": "sort"}),
        ({"columns": "0:500", "time": "shuffled", "unsorted": "sort"}, {}, {"channels": "bgr"}),
    ]
    common = {"data": path, "time": "t", "anchors": {"hz": 10}, "outputs": outputs}
    return [
        common | {"streams": {"x": x, "held": {"path": "x", **held}, "cam": cam, "jpeg": cam}}
        for x, held, cam in variants
    ]


@pytest.mark.parametrize("kind", ["pretend"])
def test_clients_that_come_seek_and_go_change_no_byte(tmp_path, serve):
    """Both caches are too small, and each newcomer's slots push rows out of them."""
    specs, wanted = specs_that_nearly_share_rows(tmp_path), []
    for spec in specs:
        with serve(24, 24) as (_, connect), connect(spec, 4) as client:
            wanted.append([(client.save(), client.next()) for _ in range(8)])

    def visit(number):
        random, batches = np.random.default_rng(number), wanted[number % len(specs)]
        with connect(specs[number % len(specs)], 4, slots=int(random.choice([1, 3, 12]))) as client:
            for first in random.integers(0, len(batches), 3):
                client.load(batches[first][0])
                for _, batch in batches[first : first + 4]:
                    assert_same_bytes(client.next(), batch)

    with serve(24, 24) as (_, connect), ThreadPoolExecutor(3) as threads:
        list(threads.map(visit, range(24)))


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
