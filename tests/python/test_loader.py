"""The loader's epochs, state and arguments."""

import copy
import json
import pickle
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

import robocached
from support.c_client import assert_same_bytes, ids, join
from support.files import assert_stamped, write


def test_each_loop_is_the_next_epoch(spec, numpy_loader, connect_cpu):
    with (
        numpy_loader(spec, 100, seed=3) as loader,
        connect_cpu(spec, shuffle=True, seed=3) as client,
    ):
        assert (len(loader), loader.num_samples) == (7, 603)
        wanted = [client.epoch() for _ in range(4)]
        assert_same_bytes(join(list(loader)), wanted[0])
        assert ids(next(iter(loader))) == ids(wanted[1])[:100]
        exactly_all = [batch for _, batch in zip(range(7), loader, strict=False)]
        assert_same_bytes(join(exactly_all), wanted[2])
        assert_same_bytes(join(list(loader)), wanted[3])
        loader.set_epoch(1)
        assert_same_bytes(join(list(loader)), wanted[1])


def test_an_ended_loop_stays_ended_and_an_overtaken_one_says_so(spec, numpy_loader):
    with numpy_loader(spec, 400) as loader:
        ended = iter(loader)
        assert len(list(ended)) == 2 and list(ended) == []
        overtaken = iter(loader)
        next(iter(loader))
        with pytest.raises(robocached.Error, match="a newer loop"):
            next(overtaken)
        with pytest.raises(robocached.Error, match="set_epoch"):
            for _ in loader:
                loader.set_epoch(9)


def test_a_state_resumes_through_json_pickle_and_set_epoch(spec, numpy_loader):
    with numpy_loader(spec, 50, seed=2**64 - 1) as loader:
        loader.set_epoch(4)
        batches = iter(loader)
        next(batches)
        state, rest = loader.state_dict(), list(batches) + list(loader)
    assert (state["epoch"], state["position"], loader.state_dict()["epoch"]) == (4, 50, 6)
    for stored in (json.dumps(state), pickle.loads(pickle.dumps(state))):
        with numpy_loader(spec, 50) as loader:
            next(iter(loader))
            loader.load_state_dict(stored)
            loader.set_epoch(4)
            assert_same_bytes(join(list(loader) + list(loader)), join(rest))


@pytest.mark.parametrize("stage", ["allocate", "finish"])
def test_a_batch_that_was_not_handed_over_is_not_lost(spec, numpy_loader, monkeypatch, stage):
    with numpy_loader(spec, 4, shuffle=False) as loader:
        batches = iter(loader)
        next(batches)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(loader._framework, stage, lambda _: signal.raise_signal(signal.SIGINT))
            next(batches)
        assert loader.state_dict()["position"] == 4
        assert ids(next(batches))[0] == (0, 4)


def test_get_returns_any_samples_again(spec, loader_on):
    with loader_on(spec, 8) as loader:
        batches = iter(loader)
        seen = [next(batches) for _ in range(5)]
        wanted = {name: torch.cat([batch[name] for batch in seen])[:37] for name in seen[0]}
        got = loader.get(zip(wanted["episode_index"], wanted["frame_index"], strict=True))
        assert all(torch.equal(got[name], tensor) for name, tensor in wanted.items())
        assert loader.get([])["x"].shape == (0, 2, 3)
        with pytest.raises(robocached.Error, match="no anchor at frame -1"):
            loader.get([(0, -1)])
        with pytest.raises(TypeError, match="frames must be pairs"):
            loader.get([(0, 1.5)])
        assert len(list(batches)) == len(loader) - 5


def test_episodes_and_warnings(tmp_path, numpy_loader):
    task = {"data": {"problem_info": json.dumps({"language_instruction": "öffne die Tür"})}}
    path = write(tmp_path / "a.h5", {"data/demo_0/y": [1.0], "data/demo_1/x": [1.0, 2, 3]}, task)
    spec = {"data": path, "anchors": {"skip_last": 1}, "outputs": {"x": {"from": "x"}}}
    with pytest.warns(UserWarning, match="skipped demo_0: .*no such dataset"):
        loader = numpy_loader(spec | {"bad_episodes": "skip"}, 1)
    loader.close()
    assert loader.episodes == [
        {
            "dataset": 0,
            "file": str(path),
            "name": "demo_1",
            "length": 3,
            "samples": 2,
            "task": "öffne die Tür",
        }
    ]
    with pytest.raises(robocached.Error, match="closed"):
        next(iter(loader))


def test_a_dict_may_hold_paths_ranges_and_numpy_values(spec, tmp_path, numpy_loader, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = {
        "data": ("a.h5",),
        "hz": np.float32(5),
        "outputs": {"x": {"from": "x", "steps": range(2)}},
    }
    with numpy_loader(spec, np.int64(8)) as loader:
        assert_stamped(next(iter(loader)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"outputs": {"x": {"from": "x", "step": [0]}}}, "at outputs.x.step: unknown key 'step'"),
        (
            {"outputs": {"x": {"from": "x", "steps": [0, "a"]}}},
            r"at outputs.x.steps\[1\]: steps must",
        ),
        ({"data": [{"path": "a"}, {"path": "b", "wieght": 1}]}, r"at data\[1\].wieght: unknown"),
        ({"streams": {"x": {"columns": 9}}}, "those chosen at streams.x.columns are none"),
        ({"data": None}, "the spec, at data: the spec needs 'data'"),
        ({"hz": {1, 2}}, r"spec: \{1, 2\} is no number"),
    ],
)
def test_a_fault_in_a_dict_names_its_keys(spec, numpy_loader, change, message):
    with pytest.raises(robocached.Error, match=message):
        numpy_loader(spec | change, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"batch_size": 0}, "batch_size must be from 1 to 1048576"),
        ({"endpoint": "tcp://127.0.0.1:*"}, "is for --listen"),
        ({"batch_size": 8.0}, "batch_size must be an integer"),
        ({"spec": 7}, "spec cannot be of type int"),
        ({"spec": "nowhere.yaml"}, "nowhere.yaml"),
        ({"rank": -1}, "rank must be from 0 to"),
        ({"rank": 3, "world": 2}, "rank must be from 0 to"),
        ({"shuffle": "false"}, "shuffle must be True or False"),
        ({"drop_last": None}, "drop_last must be True or False"),
        ({"seed": None}, "seed must be an integer"),
        ({"timeout": 0}, "timeout must be a positive number"),
        ({"timeout": "x"}, "timeout must be a positive number"),
        ({"framework": "tf"}, "framework must be one of"),
        ({"device": "tpu"}, "device must be None"),
        ({"device": "cuda:0"}, "host memory"),
        ({"device": "cuda:99", "framework": "dlpack"}, "GPU 99"),
    ],
)
def test_a_wrong_argument_is_named(spec, numpy_loader, arguments, message):
    with pytest.raises(robocached.Error, match=message):
        numpy_loader(**({"spec": spec, "batch_size": 8} | arguments))


def test_what_would_make_ranks_overlap_is_warned_of(spec, numpy_loader):
    with numpy_loader(spec, 8, rank=0, world=2) as loader:
        next(iter(loader))
        with pytest.warns(UserWarning, match="left after one batch"):
            iter(loader)


SPAWNED = """
import json, sys, torch.distributed, robocached
rank, store, spec, endpoint = sys.argv[1:]
torch.distributed.init_process_group("gloo", f"file://{store}", rank=int(rank), world_size=2)
spec = json.loads(spec)
def read(**ranks):
    with robocached.Loader(spec, 64, shuffle=False, endpoint=endpoint, **ranks) as loader:
        return [loader.rank, loader.world, int(next(iter(loader))["frame_index"][0])]
print([read(), read(world=2), read(world=1), read(rank=2, world=3)])
torch.distributed.destroy_process_group()
"""


def test_ranks_come_from_a_process_group_that_no_launcher_made(spec, cpu_daemon, tmp_path):
    arguments = [tmp_path / "store", json.dumps(spec), cpu_daemon.endpoint]
    ranks = [
        subprocess.Popen([sys.executable, "-c", SPAWNED, rank, *arguments], stdout=subprocess.PIPE)
        for rank in "01"
    ]
    for rank, process in enumerate(ranks):
        own = [rank, 2, 64 * rank]
        assert json.loads(process.communicate()[0]) == [own, own, [0, 1, 0], [2, 3, 128]]


def test_set_epoch_starts_afresh_after_a_batch_was_not_handed_over(spec, numpy_loader, monkeypatch):
    def fail_once(batches):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(loader._framework, "finish", lambda _: signal.raise_signal(signal.SIGINT))
            next(batches)

    with numpy_loader(spec, 4, shuffle=False) as loader:
        batches = iter(loader)
        next(batches)
        state = loader.state_dict()
        fail_once(batches)
        loader.set_epoch(0)
        assert ids(next(iter(loader)))[0] == (0, 0)

        loader.load_state_dict(state)
        fail_once(iter(loader))
        loader.set_epoch(0)
        assert ids(next(iter(loader)))[0] == (0, 4), "nothing was read since the state was loaded"


def test_only_what_is_documented_is_public(spec, numpy_loader):
    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    assert public(robocached) == {"DLPackTensor", "Episode", "Error", "Loader", "Normalizer", "ops"}
    assert public(robocached.ops) == set(robocached.ops.__all__)
    assert public(robocached.Normalizer) == {"apply", "invert"}
    facts = {"batch_size", "episodes", "num_samples", "rank", "world"}
    methods = {"close", "get", "load_state_dict", "set_epoch", "state_dict", "stats"}
    with numpy_loader(spec, 4, framework="dlpack") as loader:
        assert public(loader) == facts | methods
        assert public(loader.get([(0, 0)])["x"]) == {"dtype", "shape"}
        for name in facts:
            with pytest.raises(AttributeError):
                setattr(loader, name, 1)
        for duplicate in (copy.copy, pickle.dumps):
            with pytest.raises(robocached.Error, match="state_dict"):
                duplicate(loader)


def test_a_pickled_normalizer_names_nothing_private(spec, numpy_loader):
    spec["outputs"]["x"]["normalize"] = "min_max"
    with numpy_loader(spec, 4) as loader:
        normalizer = robocached.Normalizer(loader.stats(), dataset=0)
    wanted = normalizer.apply("x", np.ones((2, 3)))
    stored = pickle.dumps(normalizer, protocol=0)
    assert not re.search(rb"\._|\nV_", stored)
    np.testing.assert_array_equal(pickle.loads(stored).apply("x", np.ones((2, 3))), wanted)
