"""Loader(augment=...) and Loader(stats=...)."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robocached
from support.files import write


@pytest.fixture
def read(cpu_daemon):
    def one_batch(spec, **options):
        options |= {"shuffle": False, "framework": "numpy", "endpoint": cpu_daemon.endpoint}
        with robocached.Loader(spec, 256, **options) as loader:
            return next(iter(loader)), loader.stats()

    return one_batch


def test_augment_overrides_what_the_split_says(tmp_path, read):
    frames = np.random.default_rng(0).integers(0, 256, (9, 12, 14, 3), np.uint8)
    masks = {f"mask/{split}": [b"demo_0"] for split in ("train", "valid")}
    path = write(tmp_path / "a.h5", {"data/demo_0/cam": frames} | masks)
    stages = {"crop": {"size": [8, 8], "mode": "random"}, "jitter": {"brightness": 0.5}}

    def images(split, **options):
        spec = {
            "data": [{"path": path, "split": split}],
            "outputs": {"x": {"from": "cam"} | stages},
        }
        return read(spec, **options)[0]["x"]

    centred, augmented = frames[:, 2:10, 3:11], images("train")
    assert (augmented != centred).any()
    assert_array_equal(images("valid"), centred)
    for split in ("train", "valid"):
        assert_array_equal(images(split, augment=True), augmented)
        assert_array_equal(images(split, augment=False), centred)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("as_file", [False, True])
def test_stats_replace_all_that_the_spec_names(as_file, tmp_path, read):
    rows = np.random.default_rng(0).normal(size=(3, 20, 2)) * [[[1]], [[2]], [[3]]]
    paths = [
        write(tmp_path / f"{i}.h5", {"data/demo_0/x": x, "mask/test": [b"demo_0"]})
        for i, x in enumerate(rows)
    ]
    outputs = {"x": {"from": "x", "normalize": "mean_std"}}
    _, stats = read({"data": paths[0], "outputs": outputs})
    (tmp_path / "s.json").write_text(json.dumps(stats))
    data = [
        {"path": paths[1], "split": "test"},
        {"path": paths[2], "select": [0], "stats": "no such file"},
    ]
    spec = {"data": data, "stats": "nor this", "outputs": outputs}
    batch, used = read(spec, stats=tmp_path / "s.json" if as_file else stats)
    wanted = (np.vstack(rows[1:]) - rows[0].mean(0)) / rows[0].std(0)
    assert_allclose(batch["x"], wanted, atol=1e-5)
    assert used["outputs"] == stats["outputs"]


def test_each_entry_of_a_mixture_gets_its_own_back(tmp_path, read):
    """Both have one path, so only their places tell them apart."""
    path = write(tmp_path / "a.h5", {f"data/demo_{e}/x": [1.0, 2.0] for e in range(2)})
    for e in range(2):
        (tmp_path / f"{e}.json").write_text(json.dumps({"outputs": {"x": {"mean": e, "std": 2}}}))
    data = [{"path": path, "select": [e], "stats": tmp_path / f"{e}.json"} for e in range(2)]
    spec = {"data": data, "outputs": {"x": {"from": "x", "normalize": "mean_std"}}}
    assert_array_equal(read(spec, stats=read(spec)[1])[0]["x"], [0.5, 1, 0, 0.5])


@pytest.mark.parametrize(
    ("stats", "message"),
    [
        ({"x": {"mean": 0, "std": 1}}, "statistics need 'outputs'"),
        ({"outputs": {"y": {"mean": 0, "std": 1}}}, "has no statistics under outputs.x"),
        ({"outputs": {"x": {"mean": [0, 0], "std": [1, 1]}}}, "the mean of 'x' has 2 numbers"),
        ({"version": 2, "outputs": {}}, "reads statistics of version 1"),
    ],
)
def test_wrong_stats_are_refused(stats, message, tmp_path, read):
    path = write(tmp_path / "a.h5", {"x": [1.0, 2.0]})
    with pytest.raises(robocached.Error, match=f"the loader's `stats`.*{message}"):
        read({"data": path, "outputs": {"x": {"from": "x", "normalize": "mean_std"}}}, stats=stats)
