"""Validation takes the train side's statistics, every sample once, and no augmentation."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.c_client import Fault, Status, assert_same_bytes, ids
from support.commands import save, succeed
from support.files import write, write_demos

NORMALISED = {"x": {"from": "x", "normalize": "mean_std"}}


def write_splits(path, splits, seed=0):
    """Six demos that each have statistics of their own. Returns their rows."""
    rng = np.random.default_rng(seed)
    rows = np.stack([rng.normal(3 * e, e + 1, (9, 2)) for e in range(6)])
    masks = {f"mask/{k}": [f"demo_{e}".encode() for e in v] for k, v in splits.items()}
    write(path, {f"data/demo_{e}/x": rows[e] for e in range(6)} | masks)
    return rows


def normalised(rows, by):
    by = np.vstack(by)
    return (np.vstack(rows) - by.mean(0)) / by.std(0)


def spec_of(*data):
    return {"data": list(data), "outputs": NORMALISED}


@pytest.mark.parametrize(
    ("split", "train"),
    [
        ("valid", "train"),
        ("val", "train"),
        ("validation", "train"),
        ("test", "train"),
        ("20_percent_valid", "20_percent_train"),
        ("fold-2.test", "fold-2.train"),
        ("fold2val", "fold2train"),
        ("betterValid", "betterTrain"),
        ("TEST", "TRAIN"),
    ],
)
def test_a_split_takes_the_statistics_of_its_train_split(split, train, tmp_path, connect):
    path = tmp_path / "a.h5"
    rows = write_splits(path, {"train": [3], split: [4, 5]} | {train: [0, 2]})
    with connect(spec_of({"path": path, "split": train})) as client:
        assert client.warnings == []
        wanted = client.stats()
    with connect(spec_of({"path": path, "split": split})) as client:
        assert client.warnings == [] and client.stats() == wanted
        assert_allclose(client.epoch()["x"], normalised(rows[4:], rows[[0, 2]]), atol=1e-5)


@pytest.mark.parametrize("split", ["interval", "latest", "invalid", "valid_2", "trainval", "eval"])
def test_other_splits_have_their_own_and_say_so(split, tmp_path, connect):
    rows = write_splits(tmp_path / "a.h5", {"train": [0, 1], split: [4, 5]})
    with connect(spec_of({"path": tmp_path / "a.h5", "split": split})) as client:
        assert [f"`split: {split}`" in w and "`stats`" in w for w in client.warnings] == [True]
        assert_allclose(client.epoch()["x"], normalised(rows[4:], rows[4:]), atol=1e-5)


def test_select_warns_unless_the_statistics_are_settled(tmp_path, connect_cpu):
    write_splits(tmp_path / "a.h5", {})
    spec = spec_of({"path": tmp_path / "a.h5", "select": [3, 4, 5]})
    with connect_cpu(spec) as client:
        assert ["`select`" in w and "`stats`" in w for w in client.warnings] == [True]
        (tmp_path / "s.json").write_text(json.dumps(client.stats()))
    for keys in (
        {"stats": tmp_path / "s.json"},
        {"outputs": {"x": {"from": "x"}}},
        {"holdout": {"fraction": 0.3, "part": "val"}},
    ):
        with connect_cpu(spec | keys) as client:
            assert client.warnings == []


@pytest.mark.parametrize("keys", [{}, {"bad_episodes": "skip"}])
def test_without_a_train_split_an_error_asks_for_stats(keys, tmp_path, connect_cpu):
    rows = write_splits(tmp_path / "a.h5", {"train": [0], "few_valid": [4, 5]})
    spec = spec_of({"path": tmp_path / "a.h5", "split": "few_valid"}) | keys
    message = r"line \d+: the split 'few_valid' takes the statistics of 'few_train'.* as `stats`"
    with pytest.raises(Fault, match=message) as fault:
        connect_cpu(spec)
    assert fault.value.status == Status.SPEC
    for command in ("check", "stats"):
        result = succeed(command, save(tmp_path, spec), status=1)
        assert "as `stats`" in result.stdout + result.stderr
    (tmp_path / "s.json").write_text('{"outputs": {"x": {"mean": [1, 1], "std": [2, 2]}}}')
    for mended, wanted in [
        ({"stats": tmp_path / "s.json"}, (rows[4:] - 1) / 2),
        ({"outputs": {"x": {"from": "x"}}}, rows[4:]),
    ]:
        with connect_cpu(spec | mended) as client:
            assert_allclose(client.epoch()["x"], np.vstack(wanted), atol=1e-5)


def test_mixtures_whose_entries_differ(tmp_path, connect):
    a, b = tmp_path / "a.h5", tmp_path / "b.h5"
    x = write_splits(a, {"train": [0, 1], "valid": [2], "test": [3]}, 1)
    y = write_splits(b, {"few_train": [4], "few_val": [5], "test": [0]}, 2)
    (tmp_path / "b.json").write_text('{"outputs": {"x": {"mean": [0, 0], "std": [1, 1]}}}')
    valid, train = {"path": a, "split": "valid"}, {"path": a, "split": "train"}
    own = {"path": b, "stats": tmp_path / "b.json"}
    few = {"path": b, "split": "few_val"}
    for data, wanted, warns in [
        ([valid, few], normalised([x[2], y[5]], [*x[:2], y[4]]), False),
        (
            [valid, valid | {"split": "test"}, few],
            normalised([*x[2:4], y[5]], [*x[:2], y[4]]),
            False,
        ),
        ([valid, own], np.vstack([normalised([x[2]], x[:2]), *y]), False),
        ([valid, own | {"split": "test"}], np.vstack([normalised([x[2]], x[:2]), y[0]]), False),
        ([train, valid], normalised(x[:3], x[:3]), True),
    ]:
        with connect(spec_of(*data)) as client:
            assert len(client.warnings) == warns
            assert_allclose(client.epoch()["x"], wanted, atol=1e-5)
    with pytest.raises(Fault, match=r"b\.h5 has no split to match .* as `stats`"):
        connect(spec_of(valid, {"path": b}))


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("weights", [(9, 1), (1, 0)])
@pytest.mark.parametrize("way", ["holdout", "split"])
def test_weights_are_ignored(way, weights, shuffle, tmp_path, connect_cpu):
    data = [{"path": tmp_path / f"{i}.h5", "weight": w} for i, w in enumerate(weights)]
    for seed, entry in enumerate(data):
        write_splits(entry["path"], {"train": [0, 1, 2], "valid": [3, 4, 5]}, seed)

    def spec(is_validation):
        if way == "holdout":
            part = "val" if is_validation else "train"
            return spec_of(*data) | {"holdout": {"fraction": 0.5, "part": part}}
        return spec_of(
            *(entry | {"split": "valid" if is_validation else "train"} for entry in data)
        )

    with connect_cpu(spec(True), shuffle=shuffle) as client:
        assert client.warnings == []
        assert sorted(ids(client.epoch())) == [(e, t) for e in range(6) for t in range(9)]
        stats = client.stats()
    with connect_cpu(spec(False), shuffle=shuffle) as client:
        share = np.mean(client.epoch()["episode_index"] < 3)
        assert abs(share - weights[0] / sum(weights)) < 1 / 54 and client.stats() == stats


def test_an_entry_that_holdout_leaves_no_validation_episode_is_no_warning(tmp_path, connect_cpu):
    specs = [write_demos(tmp_path / f"{n}.h5", [3] * n, first=n) for n in (30, 1)]
    data = [{"path": spec["data"], "weight": 1} for spec in specs]
    with connect_cpu(spec_of(*data) | {"holdout": {"fraction": 0.1, "part": "val"}}) as client:
        assert client.warnings == [] and {e.dataset for e in client.episodes} == {0}


@pytest.mark.parametrize("per", ["sample", "frame"])
@pytest.mark.parametrize("way", ["holdout", "split"])
def test_random_stages_are_off(way, per, tmp_path, connect):
    frames = np.random.default_rng(0).integers(0, 256, (4, 5, 12, 14, 3), np.uint8)
    masks = {"mask/train": [b"demo_0", b"demo_1"], "mask/valid": [b"demo_2", b"demo_3"]}
    path = write(tmp_path / "a.h5", {f"data/demo_{e}/cam": frames[e] for e in range(4)} | masks)
    jitter = {"brightness": 0.4, "contrast": 0.4, "saturation": [1.5, 1.5], "hue": 0.1}
    crop = {"size": [8, 8], "mode": "random", "per": per}
    outputs = {
        "both": {"from": "cam", "steps": [0], "crop": crop, "jitter": jitter},
        "jittered": {"from": "cam", "jitter": jitter},
    }

    def passes(part, split):
        keys = {"data": [{"path": path, "split": split}]}
        if way == "holdout":
            keys = {"data": path, "holdout": {"fraction": 0.5, "part": part}}
        with connect(keys | {"outputs": outputs}, shuffle=False) as client:
            stored = np.concatenate([frames[int(name[-1])] for name in client.episode_names()])
            first = client.epoch()
            client.set_epoch(1)
            return stored, first, client.epoch(), client.get(ids(first)[:3])

    stored, first, second, asked = passes("val", "valid")
    assert_same_bytes(second, first)
    assert_array_equal(first["both"][:, 0], stored[:, 2:10, 3:11])
    assert_array_equal(first["jittered"], stored)
    assert_array_equal(asked["both"], first["both"][:3])
    _, first, second, _ = passes("train", "train")
    assert all((first[name] != second[name]).any() for name in outputs)
