"""Increments and means, which come from all the rows of a step's tick, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from support import BUILD, poses, stages
from support.c_client import Client, Fault, assert_same_bytes
from support.daemon import Daemon
from support.files import write

INCREMENT = {"kinds": {":": "increment"}}
EXACT = {"from": "x", "dtype": "float64"}


@pytest.fixture
def spec_of(tmp_path):
    """A stream `x` with a rate or stamps, and anchors with a rate or the stamps of a stream `a`."""

    def make(rows, clock, stream, anchors=None, **output):
        arrays, streams, chosen = {"x": rows}, {"x": dict(stream)}, {"stream": "x"}
        if np.ndim(clock):
            arrays["t"], streams["x"]["time"] = clock, "t"
        else:
            streams["x"]["hz"] = clock
        if np.ndim(anchors):
            arrays |= {"a": np.zeros(len(anchors)), "ta": anchors}
            streams["a"], chosen = {"time": "ta"}, {"stream": "a"}
        elif anchors:
            chosen = {"hz": anchors}
        data = write(tmp_path / f"{len(list(tmp_path.iterdir()))}.h5", arrays)
        outputs = {"x": EXACT | {"mask": True} | output}
        return {"data": data, "streams": streams, "anchors": chosen, "outputs": outputs}

    return make


def uneven(rng, count, step):
    return np.concatenate([[0], rng.uniform(0.4 * step, 1.6 * step, count - 1).cumsum()])


def accrued(rows, stamps, times):
    """The running total at these times. Past the last stamp all has accrued."""
    totals = np.concatenate([np.zeros_like(rows[:1]), rows.cumsum(0)])
    before = np.stack([np.interp(times, stamps, column) for column in totals[:-1].T], axis=-1)
    return np.where((times > stamps[-1] + 1e-9)[..., None], totals[-1], before)


def per_tick(rows, stamps, ticks):
    return np.diff(accrued(rows, stamps, np.append(ticks, np.inf)), axis=0)


def rows_in_tick(stamps, start, end):
    return np.flatnonzero((stamps > start + 1e-9) & (stamps <= end + 1e-9))


@pytest.mark.parametrize(("stored", "wanted"), [(20, 5), (30, 20), (10, 47), (1000, 3)])
def test_increments_keep_their_sum_at_any_rate(stored, wanted, spec_of, read_epoch):
    rows = np.random.default_rng(1).normal(size=(2 * stored + 3, 3))
    got = read_epoch(spec_of(rows, stored, INCREMENT, wanted))
    ticks = np.arange(len(got["x"])) / wanted
    assert_allclose(got["x"], per_tick(rows, np.arange(len(rows)) / stored, ticks), atol=1e-11)
    assert_allclose(got["x"].sum(0), rows.sum(0), atol=1e-11)
    assert not got["x_is_pad"].any()


@pytest.mark.parametrize("share", [0.8, 1.2], ids=["anchors end first", "rows end first"])
@pytest.mark.parametrize("step", [0.004, 0.03])
def test_increments_between_the_stamps_of_another_stream(share, step, spec_of, read_epoch):
    rng = np.random.default_rng(2)
    rows, stamps = rng.normal(size=(150, 2)), uneven(rng, 150, 0.01)
    anchors = uneven(rng, int(1.5 * share / step), step)
    got = read_epoch(spec_of(rows, stamps, INCREMENT | {"tolerance": 0}, anchors))
    assert_allclose(got["x"], per_tick(rows, stamps, anchors), atol=1e-11)
    assert_array_equal(got["x_is_pad"], anchors > stamps[-1])
    assert_allclose(got["x"][~got["x_is_pad"]].sum(0), rows.sum(0), atol=1e-11)


@pytest.mark.parametrize("pad", ["edge", "zero"])
@pytest.mark.parametrize("hz", [None, 7, 10, 50])
def test_a_masked_window_sums_each_increment_once(hz, pad, spec_of, read_epoch):
    rows = np.random.default_rng(3).uniform(1, 2, (44, 1))
    window = {"steps": {"count": 120}, "pad": pad} | ({"hz": hz} if hz else {})
    got = read_epoch(spec_of(rows, 20, INCREMENT, 10, **window))
    times = np.arange(22)[:, None] / 10 + np.arange(121) / (hz or 10)
    if hz in (None, 10):  # the last anchor takes what remains
        times[times > 2.1 + 1e-9] = np.inf
    assert_allclose(got["x"], np.diff(accrued(rows, np.arange(44) / 20, times), axis=1), atol=1e-11)
    assert got["x_is_pad"].any() and not got["x"][got["x_is_pad"]].any()
    assert_allclose(got["x"].sum((1, 2)), [rows[2 * i :].sum() for i in range(22)])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("stamped", [False, True])
def test_on_its_own_rows_a_tick_is_the_row_bit_for_bit(dtype, stamped, spec_of, read_epoch):
    rng = np.random.default_rng(4)
    rows = rng.normal(size=(50, 2)).astype(dtype)
    rows[3, 0], rows[5, 1], rows[9, 0] = np.nan, -0.0, np.inf
    clock = 1.7e9 + uneven(rng, 50, 0.03) if stamped else 30
    for stream in (INCREMENT, {"interp": "mean"}):
        got = read_epoch(spec_of(rows, clock, stream, dtype=dtype))["x"]
        assert_array_equal(got, rows)
        assert np.signbit(got[5, 1])


def test_the_last_row_of_a_latched_stream_accrues_over_one_step(spec_of, read_epoch):
    stream = INCREMENT | {"latched": True}
    got = read_epoch(spec_of(np.array([4.0, 8]), np.array([0, 1.0]), stream, np.arange(12) / 4))
    assert_allclose(got["x"], [1] * 4 + [2] * 4 + [0] * 4)
    assert not got["x_is_pad"].any()


def test_other_columns_beside_an_increment_keep_their_bits(spec_of, read_epoch):
    rows = np.random.default_rng(5).normal(size=(40, 5)).astype("f4")
    beside = {"kinds": {"0:2": "increment", 4: "discrete"}}
    got = read_epoch(spec_of(rows, 30, beside, 20, dtype="float32"))["x"]
    alone = read_epoch(spec_of(rows, 30, {"kinds": {4: "discrete"}}, 20, dtype="float32"))["x"]
    assert got[:, 2:].tobytes() == alone[:, 2:].tobytes()
    assert_allclose(got[:, :2].sum(0), rows[:, :2].sum(0), atol=1e-5)


def test_integer_rewards_at_another_rate_become_floats(tmp_path, read_epoch):
    rewards = np.zeros(43, np.uint8)
    rewards[-2:] = 1
    spec = {
        "data": write(tmp_path / "a.h5", {"rewards": rewards}),
        "hz": 20,
        "outputs": {"r": {"from": "rewards"}},
    }
    assert read_epoch(spec)["r"].tobytes() == rewards.tobytes()
    spec["anchors"] = {"hz": 5}
    got = read_epoch(spec)["r"]
    assert got.dtype == np.float32 and got.tolist() == [0] * 10 + [2]
    spec["outputs"]["r"]["dtype"] = "uint8"
    with pytest.raises(Fault, match=r"'r' would be uint8, which cannot hold .* an increment"):
        read_epoch(spec)


def test_a_mean_removes_a_vibration_that_would_alias(spec_of, read_epoch):
    rows = np.sin(2 * np.pi * 49 * np.arange(2000) / 1000)
    assert np.abs(read_epoch(spec_of(rows, 1000, {"interp": "linear"}, 50))["x"]).max() > 0.99
    got = read_epoch(spec_of(rows, 1000, {"interp": "mean"}, 50))["x"]
    assert_allclose(got, [rows[0], *rows[1:1981].reshape(-1, 20).mean(1)], atol=1e-14)
    assert np.abs(got).max() < 0.021


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize(("stored", "wanted"), [(100, 10), (100, 30), (30, 20), (10, 25)])
def test_a_mean_of_even_rows_is_their_plain_mean(dtype, stored, wanted, spec_of, read_epoch):
    rows = (100 * np.random.default_rng(6).normal(size=(97, 2, 3))).astype(dtype)
    stamps = np.arange(97) / stored
    for clock in (stored, stamps):
        got = read_epoch(spec_of(rows, clock, {"interp": "mean"}, wanted))["x"]
        for tick, value in enumerate(got):
            inside = rows_in_tick(stamps, (tick - 1) / wanted, tick / wanted)
            inside = inside if len(inside) else rows_in_tick(stamps, -1, tick / wanted)[-1:]
            assert_allclose(value, rows[inside].astype(float).mean(0), atol=1e-9)


def test_a_mean_weighs_uneven_rows_by_their_time(spec_of, read_epoch):
    rng = np.random.default_rng(7)
    stamps = uneven(rng, 900, 0.002)
    stamps[300:] += 0.03  # a few rows are dropped
    stamps[600:] += 0.51  # and this is a gap
    rows = rng.normal(size=(900, 3))
    rows[100, 0], rows[:, 2] = np.nan, 0.1
    steps = np.diff(stamps, prepend=-np.inf)
    usual = np.median(steps[1:])
    steps[steps > 0.1] = usual
    got = read_epoch(spec_of(rows, stamps, {"interp": "mean", "tolerance": 0}, 20))
    times = np.arange(len(got["x"])) / 20
    assert_array_equal(got["x_is_pad"], (times > stamps[599]) & (times < stamps[600]))
    assert_array_equal(got["x"][got["x_is_pad"]], rows[[599] * got["x_is_pad"].sum()])
    for time, value in zip(times[~got["x_is_pad"]], got["x"][~got["x_is_pad"]], strict=True):
        inside = rows_in_tick(stamps, time - 0.05, time)
        weights = steps[inside]
        weights[0] = min(weights[0], max(stamps[inside[0]] - (time - 0.05), usual))
        assert_allclose(value, np.average(rows[inside], 0, weights), atol=1e-12)
    assert np.isnan(got["x"]).sum() == 1 and (got["x"][:, 2] == 0.1).all()


def test_a_mean_leaves_out_rows_that_are_marked_as_padding(tmp_path, connect):
    rows, marks = np.random.default_rng(11).normal(size=41), np.zeros(41, bool)
    marks[14:26] = True
    record = {"/": {"robocached_resample": '{"version": 2, "hz": 40}'}}
    spec = {
        "data": write(tmp_path / "a.h5", {"x": rows, "x_is_pad": marks}, record),
        "hz": 40,
        "streams": {"x": {"interp": "mean"}},
        "anchors": {"hz": 10},
        "outputs": {"x": EXACT | {"mask": True}},
    }
    wanted = np.r_[rows[0], rows[1:].reshape(10, 4).mean(1)]
    wanted[4:7], wanted[7] = rows[16:25:4], rows[26:29].mean()
    with connect(spec, 64) as client:
        got = client.epoch()
    assert_array_equal(got["x_is_pad"], marks[::4])
    assert_allclose(got["x"], wanted, atol=1e-14)

    spec["anchors"]["complete"] = True
    with connect(spec, 64) as client:
        assert_allclose(client.epoch()["x"], wanted[~marks[::4]], atol=1e-14)
        assert_allclose(client.get([(0, 9), (0, 5)])["x"], wanted[[9, 5]], atol=1e-14)
        assert_allclose(client.stats()["outputs"]["x"]["mean"], wanted[~marks[::4]].mean())


@pytest.mark.parametrize("kind", ["quat_wxyz", "rotvec", "matrix", "euler_xyz"])
def test_what_a_mean_makes_of_each_kind(kind, spec_of, read_epoch):
    rng = np.random.default_rng(8)
    turns, angles = poses.walk(rng, 81, step=0.1), rng.normal(0.9, 0.3, 81).cumsum()
    numbers = np.c_[(angles + np.pi) % (2 * np.pi) - np.pi, rng.normal(size=(81, 2))]
    rows = np.hstack([numbers, poses.on_any_branch(rng, kind, turns)])
    kinds = {0: "angle", 1: "discrete", 2: "increment", "3:": kind}
    got = read_epoch(spec_of(rows, 80, {"interp": "mean", "kinds": kinds}, 10))["x"][1:]
    inside = np.arange(1, 81).reshape(10, 8)
    assert_allclose(got[:, 0], angles[inside].mean(1) + (rows[:, 0] - angles)[8::8], atol=1e-12)
    assert_array_equal(got[:, 1], rows[8::8, 1])
    assert_allclose(got[:, 2], np.add.reduceat(rows[:, 2], np.arange(8, 81, 8)), atol=1e-12)
    wanted = Rotation.concatenate([turns[each].mean() for each in inside])
    assert poses.angles_between(kind, got[:, 3:], wanted).max() < 1e-9


def test_a_mean_of_pose_matrices(spec_of, read_epoch):
    rng = np.random.default_rng(9)
    turns = poses.walk(rng, 41, step=0.1)
    rows = np.tile(np.eye(4), (41, 1, 1))
    rows[:, :3, :3], rows[:, :3, 3] = turns.as_matrix(), rng.normal(size=(41, 3))
    rows[6] = 0
    got = read_epoch(spec_of(rows, 40, {"interp": "mean", "kinds": {":": "pose_matrix"}}, 10))["x"]
    for tick in [1, *range(3, 11)]:
        inside = slice(4 * tick - 3, 4 * tick + 1)
        wanted = rows[inside].mean(0)
        wanted[:3, :3] = turns[inside].mean().as_matrix()
        assert_allclose(got[tick], wanted, atol=1e-12)
    assert_array_equal(got[2], rows[8])


def test_an_image_has_no_mean(spec_of, connect_cpu):
    spec = spec_of(np.zeros((9, 32, 32, 3), np.uint8), 30, {"interp": "mean"}, 10)
    with pytest.raises(Fault, match="'x' is an image, and the mean of 'x' is for numbers"):
        connect_cpu(spec)


def write_robot(path, episodes, width):
    """A quick force, slower motions and poses, each with stamps of its own, and a slow camera."""
    rng, arrays = np.random.default_rng(10), {}
    for e in range(episodes):
        own = {"force": rng.normal(size=(1200, width)).astype("f4"), "cam": np.zeros(28)}
        own |= {"move": rng.normal(size=(150, width)), "level": rng.normal(size=(150, 2))}
        own["pose"] = np.c_[own["level"], stages.encode("quat_xyzw", poses.walk(rng, 150, 0.1))]
        own |= {"t_force": uneven(rng, 1200, 0.0025), "t": uneven(rng, 150, 0.02)}
        own["t_cam"] = uneven(rng, 28, 0.1)
        arrays |= {f"demo_{e}/{name}": rows for name, rows in own.items()}
    window = {"steps": [3, -2, 0, 0, 1, 9], "dtype": "float64"}
    return {
        "data": write(path, arrays),
        "time": "t",
        "streams": {
            "force": {"time": "t_force", "interp": "mean"},
            "move": INCREMENT,
            "pose": {"interp": "mean", "kinds": {0: "increment", "2:6": "quat_xyzw"}},
            "cam": {"time": "t_cam"},
        },
        "anchors": {"stream": "cam"},
        "outputs": {
            "force": {"from": "force"} | window,
            "move": {"from": "move"} | window,
            "joined": {"from": ["force", "level", "move"], "normalize": "mean_std"} | window,
            "change": {"from": "force", "relative": {"to": "force", "mode": "delta"}} | window,
            "base": {"from": "force", "dtype": "float64", "mask": True},
            "pose": {"from": "pose", "hz": 13, "relative": {"to": "pose"}} | window,
        },
    }


def test_later_stages_and_statistics_take_what_is_delivered(tmp_path, connect):
    spec = write_robot(tmp_path / "a.h5", 2, 3)
    with connect(spec, 64) as client:
        got, stats = client.epoch(), client.stats()["outputs"]
    steps = np.concatenate([got["base"][:, None], got["force"]], axis=1)
    assert_allclose(got["change"], np.diff(steps, axis=1), atol=1e-14)
    for name in ("force", "move", "change", "pose"):
        values = got[name].reshape(-1, got[name].shape[-1])
        assert_allclose(stats[name]["mean"], values.mean(0), atol=1e-12)
        assert_allclose(stats[name]["std"], values.std(0), atol=1e-12)
        assert_allclose(stats[name]["q99"], np.quantile(values, 0.99, axis=0), atol=1e-12)
    assert stats["joined"]["count"] == [56 * 6] * 3 + [300] * 2 + [56 * 6] * 3
    for name, columns in (("force", slice(0, 3)), ("move", slice(5, 8))):
        wanted = (got[name] - got[name].mean((0, 1))) / got[name].std((0, 1))
        assert_allclose(got["joined"][..., columns], wanted, atol=1e-11)


def test_saved_statistics_follow_the_rate(spec_of, connect_cpu):
    spec = spec_of(np.ones(60), 60, INCREMENT, normalize="min_max")
    for hz in (30, 10):
        with connect_cpu(spec | {"anchors": {"hz": hz}}) as client:
            assert client.stats()["outputs"]["x"]["mean"] == [60 / hz]


@pytest.mark.parametrize("kind", ["cpu", "pretend", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_rows_that_are_not_resident_give_the_same_bytes(kind, tmp_path, connect_cpu):
    episodes, budget = (240, 64) if kind == "gpu" else (24, 6)
    spec = write_robot(tmp_path / "a.h5", episodes, 96)
    with connect_cpu(spec, 4) as client:
        wanted = client.epoch()
    flags = ["--gpu=0", f"--gpu-memory={budget}M"] if kind != "cpu" else ["--cpu"]
    program = {"executable": BUILD / "tests/support/pretend_gpu"} if kind == "pretend" else {}
    with Daemon(*flags, f"--host-memory={budget}M", **program) as daemon:
        device = 0 if kind == "gpu" else -1
        with Client(spec, 4, endpoint=daemon.endpoint, device=device, slots=2) as client:
            assert_same_bytes(client.epoch(), wanted)
        made, cached = daemon.cache_use(1)
        assert cached < 0.7 * made
