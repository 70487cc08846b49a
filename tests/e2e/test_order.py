"""The order of samples, ranks, saved state, and mixtures."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

from support.c_client import Fault, Status, assert_same_bytes, ids, join
from support.files import assert_stamped, stamped, write, write_demos

LENGTHS = [31, 1, 58, 40, 73]
EVERY = [(episode, row) for episode, length in enumerate(LENGTHS) for row in range(length)]


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "demos" / "a.h5", LENGTHS)


def read_steps(connect, spec, batch_size, world, state=None, epochs=1, **options):
    """Each step's samples over all ranks."""
    ranks = []
    for rank in range(world):
        with connect(spec, batch_size, rank=rank, world=world, shuffle=True, **options) as client:
            if state:
                client.load(state)
            ranks.append([batch for _ in range(epochs) for batch in client.batches()])
    return [join(step) for step in zip(*ranks, strict=True)]


def test_without_shuffling_the_order_is_by_episode_then_anchor(spec, read_epoch):
    assert ids(read_epoch(spec)) == EVERY


def test_each_epoch_and_seed_is_another_permutation(spec, connect):
    orders = []
    for seed in (0, 1):
        with connect(spec, 16, shuffle=True, seed=seed) as client:
            for _ in range(3):
                samples = client.epoch()
                assert_stamped(samples)
                orders.append(ids(samples))
            client.set_epoch(1)
            assert ids(client.epoch()) == orders[-2]
    assert all(sorted(order) == EVERY for order in orders)
    assert len({tuple(order) for order in [*orders, EVERY]}) == 7


def test_other_outputs_change_no_order(spec, read_epoch):
    other = spec | {"outputs": {"y": {"from": "x", "dtype": "float16"}}}
    assert ids(read_epoch(other, shuffle=True)) == ids(read_epoch(spec, shuffle=True))


def test_four_ranks_see_what_one_sees(spec, connect):
    alone, together = read_steps(connect, spec, 64, 1), read_steps(connect, spec, 16, 4)
    assert [len(step["x"]) for step in alone] == [64, 64, 64, 11]
    for one, four in zip(alone[:-1], together[:-1], strict=True):
        assert_same_bytes(four, one)
    assert ids(together[-1]) == ids(alone[-1]) + ids(alone[0])[:1]


def test_more_ranks_than_samples_all_get_a_batch(tmp_path, connect_cpu):
    (step,) = read_steps(connect_cpu, write_demos(tmp_path / "a.h5", [2]), 4, 5)
    assert ids(step) == (ids(step)[:2] * 3)[:5]


@pytest.mark.parametrize(("batch_size", "world"), [(32, 2), (16, 4), (64, 1)])
def test_a_state_resumes_under_other_ranks(spec, connect, batch_size, world):
    options = {"epochs": 2, "drop_last": True}
    whole = read_steps(connect, spec, 32, 2, seed=7, **options)
    with connect(spec, 32, rank=1, world=2, shuffle=True, seed=7, drop_last=True) as client:
        client.next()
        state = client.save()
    rest = read_steps(connect, spec, batch_size, world, state, seed=99, **options)
    assert len(rest) == 5
    assert_same_bytes(join(rest), join(whole[1:]))


def test_a_state_saved_at_an_epochs_edges(spec, connect_cpu):
    with (
        connect_cpu(spec, 203, shuffle=True) as client,
        connect_cpu(spec, 203, shuffle=True) as new,
    ):
        client.next()
        after_last_batch = client.save()
        assert client.next() is None
        after_the_end, second = client.save(), client.epoch()
        new.load(after_last_batch)
        assert new.batches() == []
        assert_same_bytes(new.epoch(), second)
        new.load(after_the_end)
        assert_same_bytes(new.epoch(), second)


def test_setting_the_loaded_epoch_keeps_the_position(spec, connect_cpu):
    with connect_cpu(spec, 100) as client:
        client.next()
        client.load(client.save())
        client.set_epoch(0)
        assert ids(client.next()) == EVERY[100:200]
        client.set_epoch(0)
        assert ids(client.next()) == EVERY[:100]


def test_a_state_of_version_1_keeps_its_meaning(spec, connect_cpu):
    state = '{"version":1,"seed":-5,"epoch":3,"position":100,"episodes":"45e51cb23424f9e3"}'
    with connect_cpu(spec, 4, shuffle=True) as client:
        client.load(state)
        assert json.loads(client.save()).items() >= (json.loads(state) | {"version": 2}).items()
        assert ids(client.next()) == [(4, 60), (2, 8), (4, 51), (4, 46)]


def test_a_state_follows_moved_files_but_not_other_episodes(spec, tmp_path, connect_cpu):
    with connect_cpu(spec) as client:
        client.next()
        state = client.save()
    shutil.move(tmp_path / "demos", tmp_path / "moved")
    with connect_cpu(spec | {"data": tmp_path / "moved"}) as client:
        client.load(state)
        assert ids(client.next()) == EVERY[8:16]
    renamed = write(tmp_path / "b.h5", {f"run_{e}/x": stamped(e, n) for e, n in enumerate(LENGTHS)})
    for other in (write_demos(tmp_path / "c.h5", LENGTHS[::-1]), spec | {"data": renamed}):
        with connect_cpu(other) as client, pytest.raises(Fault, match="names or lengths differ"):
            client.load(state)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "has version 3, and this robocached reads"),
        ({"position": 204}, "out of range"),
        ({"epoch": -1}, "out of range"),
        ({"seed": "7"}, "not a saved state"),
        (None, "not JSON"),
    ],
)
def test_a_damaged_state_is_refused_and_changes_nothing(spec, connect_cpu, change, message):
    with connect_cpu(spec) as client:
        client.next()
        state = client.save()
        with pytest.raises(Fault, match=message) as fault:
            client.load(json.dumps(json.loads(state) | change) if change else state[:-9])
        assert fault.value.status == Status.STATE
        assert client.save() == state


def test_get_returns_any_sample_again_and_keeps_the_place(spec, connect):
    with connect(spec, 8, shuffle=True) as client:
        whole = client.batches()
        client.set_epoch(0)
        for batch in whole[:4]:
            assert_same_bytes(client.get(ids(whole[-1])), whole[-1])
            assert_same_bytes(client.next(), batch)
        for frame, message in [((5, 0), "no episode 5"), ((1, 1), "no anchor at frame 1")]:
            with pytest.raises(Fault, match=message):
                client.get([(0, 0), frame])
        assert_same_bytes(client.next(), whole[4])


@pytest.mark.parametrize("weights", [(1, 1, 1), (0.7, 0.05, 0.25), (5, 0, 2)])
def test_each_item_gets_its_share_and_cycles_through_its_samples(tmp_path, connect_cpu, weights):
    sizes = (11, 100, 46)
    paths = [write_demos(tmp_path / f"{i}.h5", [n], first=i)["data"] for i, n in enumerate(sizes)]
    data = [{"path": path, "weight": weight} for path, weight in zip(paths, weights, strict=True)]
    spec = {"data": data, "outputs": {"x": {"from": "x", "steps": [0, 1]}}}
    with connect_cpu(spec, 50, shuffle=True) as client:
        assert [episode.dataset for episode in client.episodes] == [0, 1, 2]
        epochs = [client.epoch() for _ in range(15)]
    for samples in epochs:
        assert_stamped(samples)
        assert len(samples["x"]) == sum(sizes)
        uses = Counter(ids(samples))
        for item, size in enumerate(sizes):
            counts = [uses[item, row] for row in range(size)]
            assert abs(sum(counts) - sum(sizes) * weights[item] / sum(weights)) < 1
            assert max(counts) - min(counts) <= 1
    drawn = [size for size, weight in zip(sizes, weights, strict=True) if weight]
    assert len(set(ids(join(epochs)))) == sum(drawn)


def test_items_bring_their_own_layouts_streams_and_clocks(tmp_path, read_epoch):
    mimic = write(tmp_path / "mimic.h5", {"data/demo_0/obs/q": np.array([[0, 1], [2, 3]], "f4")})
    log = write(tmp_path / "log.h5", {"arm": [[9.0, 10, 20], [9, 30, 40]], "ms": [500, 1500]})
    stream = {"path": "arm", "columns": "1:3"}
    data = [
        {"path": mimic, "hz": 2},
        {
            "path": log,
            "layout": "file",
            "time": {"path": "ms", "unit": "ms"},
            "streams": {"q": stream},
        },
    ]
    spec = {
        "streams": {"q": {"path": "obs/q"}},
        "anchors": {"hz": 2},
        "outputs": {"q": {"from": "q"}},
    }
    got = read_epoch(spec | {"data": data})
    np.testing.assert_array_equal(got["q"], [[0, 1], [2, 3], [10, 20], [20, 30], [30, 40]])


def test_holdout_splits_whole_episodes_of_every_item(tmp_path, connect_cpu):
    data = [write_demos(tmp_path / f"{i}.h5", [3] * n)["data"] for i, n in enumerate((30, 10))]

    def part(name, seed):
        holdout = {"fraction": 0.2, "part": name, "seed": seed}
        with connect_cpu(
            {"data": data, "holdout": holdout, "outputs": {"x": {"from": "x"}}}
        ) as client:
            assert client.ask("num_samples") == 3 * len(client.episodes)
            return {(episode.dataset, episode.name) for episode in client.episodes}

    train, val = part("train", 0), part("val", 0)
    assert len(train | val) == 40 and not train & val
    assert Counter(item for item, _ in val) == {0: 6, 1: 2}
    assert part("val", 0) == val != part("val", 1)
