"""Normalizer against the batches that it must reproduce, and back."""

import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import robocached
from robocached import Normalizer
from support import poses, robots, stages
from support.files import write


@pytest.fixture
def serve(cpu_daemon):
    def read(spec):
        with robocached.Loader(
            spec, 4096, shuffle=False, framework="numpy", endpoint=cpu_daemon.endpoint
        ) as loader:
            return next(iter(loader)), loader.stats()

    return read


def by_hand(**entry):
    return Normalizer({"version": 1, "outputs": {"x": entry}})


def comparable(values, kind):
    """Of a row of robots.py: without the choice of a rotation's or an angle's branch."""
    matrix = stages.encode("matrix", stages.decode(kind, values[..., 3:-2]), values.shape[:-1])
    angle = values[..., -2:-1]
    return np.concatenate(
        [values[..., :3], matrix, np.sin(angle), np.cos(angle), values[..., -1:]], -1
    )


@pytest.mark.filterwarnings(
    "ignore:.*(constant|no output or anchor|has no stage|does nothing|count rows)"
)
@pytest.mark.parametrize("seed", range(50, 71))
def test_apply_gives_the_batch_and_invert_the_input(seed, tmp_path, serve):
    spec = robots.random_case(seed, tmp_path, clip=False)
    joined = ("x", "yz", "turn", "tail")
    outputs = {name: o | {"pad": "edge", "dtype": "float64"} for name, o in spec["outputs"].items()}
    spec["outputs"] = outputs | {
        f"raw_{name}": {key: o[key] for key in ("from", "steps", "hz", "dtype") if key in o}
        for name, o in outputs.items()
    }
    spec["outputs"] |= {
        str(to): {"from": to, "dtype": "float64"} for to in ("pose", "goal", joined)
    }
    batch, stats = serve(spec)
    normalizer = Normalizer(json.loads(json.dumps(stats)))
    bases = {to: batch[str(to)] for to in ("pose", "goal", joined)}
    kind = spec["streams"]["turn"]["kinds"][":"]
    for name in outputs:
        raw, base = batch[f"raw_{name}"], bases if "relative" in outputs[name] else None
        assert_allclose(normalizer.apply(name, raw, base), batch[name], atol=1e-5, equal_nan=False)
        back = normalizer.invert(name, batch[name], base)
        assert_allclose(comparable(back, kind), comparable(raw, kind), atol=1e-5, equal_nan=False)
        one = normalizer.invert(
            name, batch[name][3], base and {to: rows[3] for to, rows in base.items()}
        )
        assert_allclose(comparable(one, kind), comparable(back[3], kind), atol=1e-12)


@pytest.mark.parametrize("mode", ["subtract", "se3", "delta"])
@pytest.mark.parametrize("kind", stages.SIZES)
def test_apply_then_invert_returns_the_input(kind, mode):
    rng, size = np.random.default_rng(0), stages.SIZES[kind]
    hard = poses.hard_rotations(rng)
    turns = Rotation.concatenate([Rotation.random(96, rng=rng), hard])
    x = np.hstack([rng.normal(0, 1000, (190, 3)), stages.encode(kind, turns)]).reshape(19, 10, -1)
    x, base = x.astype("f4"), x[::-1, 0].astype("f4")
    for rotation, width in stages.SIZES.items():
        normalizer = by_hand(
            mean=rng.normal(size=3 + width).tolist(),
            std=rng.uniform(0.1, 9, 3 + width).tolist(),
            stages={"kinds": {"3:": kind}, "relative": {"mode": mode}, "rotation": rotation},
            pad_to=16,
        )
        back = normalizer.invert("x", normalizer.apply("x", x, base), base).reshape(190, -1)
        usual = np.abs(back - x.reshape(190, -1))
        assert usual[:, :3].max() < 1e-5 and usual[:96].max() < 1e-5 * (60 if "deg" in kind else 1)
        assert poses.angles_between(kind, back[:, 3 : 3 + size], turns).max() < 1e-5


@pytest.mark.parametrize("kind", ["matrix", "rot6d", "quat_wxyz"])
def test_a_models_rough_rotation_becomes_a_true_one(kind):
    rng, size = np.random.default_rng(0), stages.SIZES[kind]
    rough = stages.encode(kind, Rotation.random(50, rng=rng)) + rng.normal(0, 0.05, (50, size))
    normalizer = by_hand(
        mean=[0] * size, std=[1] * size, stages={"kinds": {":": "rotvec"}, "rotation": kind}
    )
    assert_allclose(
        normalizer.invert("x", rough), stages.decode(kind, rough).as_rotvec(), atol=1e-12
    )
    assert np.isnan(normalizer.invert("x", [[0.0] * size, [np.nan] * size])).all()
    if kind == "matrix":
        assert np.isnan(normalizer.invert("x", np.diag([3, 0.1, 1]).ravel())).all()


@pytest.mark.parametrize("keys", [{}, {"pad_to": 2}])
def test_a_stream_of_single_numbers(keys, tmp_path, serve):
    rows = np.array([1.0, 2, 4, 8])
    output = {"from": "x", "steps": [0, 1], "relative": {"to": "x", "mode": "delta"}}
    outputs = {"x": output | {"normalize": "min_max"} | keys}
    batch, stats = serve({"data": write(tmp_path / "a.h5", {"x": rows}), "outputs": outputs})
    windows = np.stack([rows, rows[[1, 2, 3, 3]]], 1)
    assert_array_equal(Normalizer(stats).apply("x", windows, rows), batch["x"])
    assert_array_equal(Normalizer(stats).invert("x", batch["x"], base=rows), windows)


def test_a_file_by_hand(tmp_path):
    entry = {"min": [0, 0], "max": [4, 4]}
    (tmp_path / "s.json").write_text(json.dumps({"outputs": {"x": entry}}))
    assert_array_equal(Normalizer(tmp_path / "s.json").apply("x", [3, 8]), [0.5, 3])
    clipped = by_hand(**entry, normalize={"mode": "min_max", "columns": "1:", "clip": True})
    assert_array_equal(clipped.apply("x", [3, 8]), [3, 1])
    assert_array_equal(by_hand(mean=1, std=2).invert("x", [0, 1, 2]), [1, 3, 5])


def test_whole_numbers_may_have_a_point(tmp_path):
    entry = '{"mean": [1.0, 2.0], "std": [2.0, 4.0], "shape": [2.0], "pad_to": 3.0}'
    (tmp_path / "s.json").write_text(f'{{"version": 1.0, "outputs": {{"x": {entry}}}}}')
    assert robocached.Normalizer(tmp_path / "s.json").apply("x", [3, 4]).tolist() == [1, 0.5, 0]


def test_the_arguments_are_left_as_they_were():
    x, base = np.ones((2, 3)), np.full(3, 5.0)
    stats = {
        "outputs": {"x": {"mean": [1] * 3, "std": [2] * 3, "stages": {"relative": {"to": "y"}}}}
    }
    before = copy.deepcopy(stats)
    assert_array_equal(Normalizer(stats).apply("x", x, base), np.full((2, 3), -2.5))
    assert_array_equal(Normalizer(stats).invert("x", x, base), np.full((2, 3), 8))
    assert (x == 1).all() and (base == 5).all() and stats == before


Z = {"mean": [0, 0], "std": [1, 1]}
DELTA = Z | {"stages": {"relative": {"to": "y", "mode": "delta"}}}
SUBTRACT = Z | {"stages": {"relative": {"to": "y"}}}
TWO = Z | {"stages": {"relative": [{"to": "y", "columns": 0}, {"to": "z", "columns": 1}]}}


@pytest.mark.parametrize(
    ("entry", "arguments", "message"),
    [
        (Z, ("y", [0, 0]), r"no statistics of 'y', only \['x'\]"),
        (Z, ("x", [0, 0, 0]), r"must have rows of shape \(2,\)"),
        (Z, ("x", [[0], [0]]), r"must have rows of shape \(2,\)"),
        (Z, ("x", "words"), "must be an array"),
        (Z | {"min": [0, 0], "max": [1, 1]}, ("x", [0, 0]), "add 'normalize'"),
        (Z | {"normalize": "quantile"}, ("x", [0, 0]), "statistics of 'x' are wrong.*q01"),
        (Z | {"std": [1, -1]}, ("x", [0, 0]), "column 1 has no usable mean and std"),
        (Z | {"std": [1]}, ("x", [0, 0]), "flat lists of one length"),
        (Z | {"stages": {"rotation": "rot6d"}}, ("x", [0, 0]), "needs a rotation among"),
        (Z | {"stages": {"relative": {"mode": "se3"}}}, ("x", [0, 0], [0, 0]), "se3 needs"),
        (DELTA, ("x", np.zeros((3, 2))), "is relative; give base, the row of 'y'"),
        (DELTA, ("x", np.zeros((3, 2)), [0]), "the base of 'x' must have rows of shape"),
        (DELTA, ("x", np.zeros((3, 2)), np.zeros((3, 2))), "one base for each window"),
        (DELTA, ("x", np.zeros((4, 3, 2)), np.zeros((3, 2))), "one base for each window"),
        (SUBTRACT, ("x", np.zeros((4, 3, 2)), np.zeros((4, 3, 2))), "one base for each window"),
        (Z, ("x", [0, 0], [0, 0]), "is not relative in these statistics, so it takes no base"),
        (Z | {"normalise": "mean_std"}, ("x", [0, 0]), "'normalise' is an unknown key"),
        (Z | {"normalize": {"mode": "mean_std", "colums": 0}}, ("x", [0, 0]), "'colums' is an"),
        (Z | {"stages": {"relativ": {"to": "y"}}}, ("x", [0, 0]), "'relativ' is an unknown"),
        (Z | {"stages": {"relative": {"mod": "delta"}}}, ("x", [0, 0]), "'mod' is an unknown"),
        (Z | {"stages": {"window": {"step": None}}}, ("x", [0, 0]), "'step' is an unknown"),
        (TWO, ("x", [0, 0], [0, 0]), "give base as a dict"),
    ],
)
def test_what_does_not_fit_is_refused(entry, arguments, message):
    for method in (by_hand(**entry).apply, by_hand(**entry).invert):
        with pytest.raises(robocached.Error, match=message):
            method(*arguments)


def test_wrong_statistics_are_refused(tmp_path):
    for stats, message in [
        ({"version": 2, "outputs": {}}, "of version 1"),
        ({"x": Z}, "what loader.stats"),
        (tmp_path / "none.json", "cannot read statistics from"),
    ]:
        with pytest.raises(robocached.Error, match=message):
            Normalizer(stats)


def test_it_needs_numpy_alone(runtime_dir):
    script = (
        "import sys, robocached\n"
        f"print(robocached.Normalizer({{'outputs': {{'x': {Z}}}}}).apply('x', [1, 2]))\n"
        "print([name for name in ('scipy', 'torch', 'jax', 'h5py') if name in sys.modules])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "[1. 2.]\n[]\n", result.stderr
    assert not list(runtime_dir.iterdir())


def test_it_works_without_the_compiled_extension(tmp_path):
    compiled = shutil.ignore_patterns("*.so*", "*-daemon*", "__pycache__")
    shutil.copytree(Path(robocached.__file__).parent, tmp_path / "robocached", ignore=compiled)
    script = (
        "from robocached import Normalizer\n"
        f"print(Normalizer({{'outputs': {{'x': {Z}}}}}).apply('x', [1, 2]))\n"
        "from robocached import Loader"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path
    )
    assert result.stdout == "[1. 2.]\n", result.stderr
    assert "robocached.Loader needs the compiled extension" in result.stderr


@pytest.mark.parametrize("rotation", [None, "rot6d", "matrix", "rotvec"])
def test_zeroed_deltas_at_the_end_hold_the_last_pose(rotation, tmp_path, serve):
    rng = np.random.default_rng(0)
    turns = Rotation.random(6, rng=rng).as_quat(canonical=True)
    rows = np.hstack([rng.normal(size=(6, 1)), turns])
    output = {"from": "x", "steps": [0, 1, 2], "pad": "zero", "normalize": "mean_std"}
    output |= {"relative": {"to": "x", "mode": "delta"}, "rotation": rotation}
    spec = {"data": write(tmp_path / "a.h5", {"x": rows}), "outputs": {"x": output}}
    batch, stats = serve(spec | {"streams": {"x": {"kinds": {"1:5": "quat_xyzw"}}}})
    wanted = rows[np.minimum(np.arange(6)[:, None] + np.arange(3), 5)]
    assert_allclose(Normalizer(stats).invert("x", batch["x"], rows), wanted, atol=1e-5)


@pytest.mark.parametrize("steps", [None, [0, 1]])
@pytest.mark.parametrize(("source", "to"), [("flat", "column"), ("column", "flat")])
def test_one_number_with_and_without_an_axis(source, to, steps, tmp_path, serve):
    rows = np.random.default_rng(0).normal(size=(2, 5))
    path = write(tmp_path / "a.h5", {"flat": rows[0], "column": rows[1, :, None]})
    raw = {"from": source, "steps": steps}
    outputs = {"x": raw | {"relative": {"to": to}}, "raw": raw, "base": {"from": to}}
    batch, stats = serve({"data": path, "outputs": outputs})
    for part in (slice(None), slice(3, 4), 3):
        got = Normalizer(stats).apply("x", batch["raw"][part], batch["base"][part])
        assert got.shape == batch["x"][part].shape
        assert_allclose(got, batch["x"][part], atol=1e-6)


def test_no_dataset_gets_the_numbers_of_another(tmp_path, serve):
    data = []
    for i, episodes in enumerate([9, 1]):
        arrays = {f"data/demo_{e}/x": [1.0, 2.0] for e in range(episodes)}
        file = tmp_path / f"{i}.json"
        file.write_text(json.dumps({"outputs": {"x": {"mean": 100 * i, "std": 1}}}))
        data.append({"path": write(tmp_path / f"{i}.h5", arrays), "stats": file})
    spec, found = {"data": data, "outputs": {"x": {"from": "x", "normalize": "mean_std"}}}, []
    for part in ("train", "val"):
        _, stats = serve(spec | {"holdout": {"fraction": 0.2, "part": part}})
        try:
            found.append(Normalizer(stats, dataset=1).invert("x", 0))
        except robocached.Error as error:
            assert "had no episode" in str(error)
    assert found == [100]
    for given, dataset in [(stats, 2), (stats, -1), (stats, "0"), (file, 1)]:
        with pytest.raises(robocached.Error, match=r"no dataset|must be an index"):
            Normalizer(given, dataset)


@pytest.mark.parametrize(
    ("keys", "message"), [({}, "has no stage"), ({"ops": [{"op": "softmax"}]}, "has ops")]
)
def test_it_says_what_it_leaves_undone(keys, message, tmp_path, serve):
    path = write(tmp_path / "a.h5", {"x": np.eye(2)})
    _, stats = serve({"data": path, "outputs": {"x": {"from": "x"} | keys}})
    with pytest.warns(UserWarning, match=message):
        assert_array_equal(Normalizer(stats).apply("x", [3, 4]), [3, 4])
