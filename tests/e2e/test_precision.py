"""The default float32 is refused for values whose steps it cannot hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.c_client import Fault, Status
from support.files import write

ROWS = np.arange(600)
NOISE = np.random.default_rng(0).normal(size=600)
EPOCH = 1.7e9 + ROWS / 30

BLURRED = {
    "seconds since 1970": EPOCH,
    "at 100 kHz": 1.7e9 + ROWS / 1e5,
    "milliseconds": EPOCH * 1000,
    "nanoseconds": 1_700_000_000 * 10**9 + ROWS * 33_333_333,
    "whole seconds": (1_700_000_000 + ROWS // 50).astype("u4"),
    "after a first row of 0": np.where(ROWS > 0, EPOCH, 0),
    "seconds since a boot": 9e5 + ROWS / 100,
    "a counter": (2**26 + ROWS).astype("i4"),
    "a southern UTM northing": -5.4e6 + np.cumsum(0.02 * NOISE),
    "a longitude": 122.08 + ROWS * 1e-6,
}
ORDINARY = {
    "a joint": np.sin(ROWS / 40),
    "a joint at rest": np.pi / 2 + 1e-10 * NOISE,
    "in degrees": 170 + 1e-6 * NOISE,
    "a joint that settles": 90 + 0.01 * np.exp(-ROWS / 3) + 1e-9 * NOISE,
    "a box that creeps": 0.8 + ROWS * 3e-8,
    "millimetres": 1500 + 400 * np.tanh((ROWS - 200) / 9) + 1e-7 * NOISE,
    "a pressure": 101_325 + 3 * NOISE,
    "seconds since the start": 3600 + ROWS / 100,
    "a constant": np.full(600, 1.7e9 + 0.1),
    "large, with large steps": 1e12 * NOISE,
    "with holes": np.where(ROWS % 3 == 1, np.nan, NOISE),
}


def spec_of(path, **keys):
    return {"data": path, "outputs": {"t": {"from": "t"} | keys}}


@pytest.mark.parametrize("name", BLURRED)
def test_a_large_offset_with_small_steps_needs_a_dtype(name, tmp_path, read_epoch):
    path = write(tmp_path / "a.h5", {"t": BLURRED[name], "joints": np.float32(NOISE)})
    both = {"from": ["joints", "t"]}
    message = r"line \d+: 't' would be float32.*a\.h5: t: at row \d+.*`dtype: float64`"
    with pytest.raises(Fault, match=message) as fault:
        read_epoch(spec_of(path, **both))
    assert fault.value.status == Status.SPEC
    for dtype in ("float64", "float32"):
        got = read_epoch(spec_of(path, **both, dtype=dtype))["t"][:, 1]
        assert_array_equal(got, BLURRED[name].astype(dtype))


def test_ordinary_float64_passes(tmp_path, connect):
    rows = np.stack(list(ORDINARY.values()), 1)
    with connect(spec_of(write(tmp_path / "a.h5", {"t": rows})), 600) as client:
        assert client.warnings == []
        assert_array_equal(client.epoch()["t"], rows.astype(np.float32))


def test_a_stage_that_removes_the_offset_passes(tmp_path, read_epoch):
    rows = np.stack([NOISE, NOISE, EPOCH], 1)
    path = write(tmp_path / "a.h5", {"t": rows})
    got = read_epoch(spec_of(path, normalize={"mode": "mean_std", "columns": 2}))["t"]
    assert_allclose(got[:, 2], (EPOCH - EPOCH.mean()) / EPOCH.std(), atol=1e-6)
    got = read_epoch(spec_of(path, steps=[1], relative={"to": "t", "columns": 2}))["t"]
    assert_allclose(got[:-1, 0, 2], np.diff(EPOCH), rtol=1e-6)
    for keys in (
        {"normalize": {"mode": "mean_std", "columns": ":2"}},
        {"relative": {"to": "t", "columns": 0}},
        {"pad_to": 4},
        {"ops": [{"op": "softmax"}]},
    ):
        with pytest.raises(Fault, match=r"column 2 goes by 0\.0333 to 1700000000\.03"):
            read_epoch(spec_of(path, **keys))


def test_any_entry_of_a_mixture_and_its_later_episodes_count(tmp_path, connect_cpu):
    fine = write(tmp_path / "a.h5", {"t": ROWS / 30})
    late = {f"data/demo_{e}/t": EPOCH if e > 6 else ROWS / 30 for e in range(9)}
    with pytest.raises(Fault, match=r"b\.h5: data/demo_8/t"):
        connect_cpu(spec_of([fine, write(tmp_path / "b.h5", late)]))


def test_a_constant_is_judged_across_episodes(tmp_path, connect_cpu):
    arrays = {f"data/demo_{e}/x": np.zeros(3) for e in range(5)}
    starts = {f"data/demo_{e}": {"start": 1.7e9 + 20 * e} for e in range(5)}
    spec = spec_of(write(tmp_path / "a.h5", arrays, starts), **{"from": "@start"})
    with pytest.raises(Fault, match="goes by 20 to 1700000020"):
        connect_cpu(spec | {"anchors": {"stream": "x"}})


@pytest.mark.parametrize("keys", [{}, {"rotation": "rot6d"}])
def test_the_position_in_a_pose_matrix(keys, tmp_path, read_epoch):
    poses = np.tile(np.eye(4), (600, 1, 1))
    poses[:, 1, 3] = BLURRED["a southern UTM northing"]
    path, streams = write(tmp_path / "a.h5", {"t": poses}), {"t": {"kinds": {":": "pose_matrix"}}}
    with pytest.raises(Fault, match="`dtype: float64`"):
        read_epoch(spec_of(path, **keys) | {"streams": streams})
    keys = keys | {"normalize": {"mode": "min_max", "columns": 1 if keys else 7}}
    got = read_epoch(spec_of(path, **keys) | {"streams": streams})["t"]
    assert_allclose([got.min(), got.max()], [-1, 1], atol=1e-6)
