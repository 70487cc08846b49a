"""A container takes one file and one row: tests/support/toy_container.c is served like HDF5."""

import json

import numpy as np
import pytest

from support import BUILD
from support.c_client import Client, Fault
from support.daemon import Daemon, run
from support.files import write

TOY = BUILD / "tests/support/toy_container"
LENGTHS, HZ, HEADER = [17, 12, 23], 10, 16
STARTS = np.cumsum([0, *LENGTHS])


def write_toy(folder, seed=0):
    """`force` has stamps of its own, which after the first lie 0.03 s before those of `state`."""
    rng = np.random.default_rng(seed)
    times = np.concatenate([np.maximum(np.arange(n) / HZ - 0.03, 0) for n in LENGTHS])
    arrays = {
        "force": rng.normal(size=(STARTS[-1], 1)).astype("f4"),
        "force.at": times[:, None].astype("f4"),
        "state": rng.normal(size=(STARTS[-1], 3)).astype("f4"),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        (folder / name).write_bytes(bytes(HEADER) + array.tobytes())
    widths = {name: array.shape[1] for name, array in arrays.items()}
    manifest = {"hz": HZ, "header": HEADER, "lengths": LENGTHS, "widths": widths}
    (folder / "toy.json").write_text(json.dumps(manifest))
    return arrays


def serve(tmp_path, *flags):
    return Daemon("--cpu", *flags, executable=TOY, env={"RC_CACHE_DIR": str(tmp_path / "cache")})


def epoch(daemon, spec):
    with Client(spec, 8, endpoint=daemon.endpoint, shuffle=True) as client:
        return client.episode_names(), client.epoch()


def test_windows_come_from_a_folder_whose_episodes_share_their_files(tmp_path):
    state = write_toy(tmp_path / "toy")["state"]
    outputs = {"x": {"from": "state", "steps": [-1, 0, 2]}}
    with serve(tmp_path) as daemon:
        names, batch = epoch(daemon, {"data": tmp_path / "toy", "outputs": outputs})
    assert names == ["take_0", "take_1", "take_2"]
    episode, row = batch["episode_index"], batch["frame_index"]
    assert sorted(STARTS[episode] + row) == list(range(STARTS[-1]))
    rows = np.clip(row[:, None] + [-1, 0, 2], 0, np.array(LENGTHS)[episode, None] - 1)
    assert np.array_equal(batch["x"], state[STARTS[episode, None] + rows])


def test_an_array_brings_its_own_stamps(tmp_path):
    arrays = write_toy(tmp_path / "toy")
    spec = {
        "data": tmp_path / "toy",
        "streams": {"force": {"path": "force", "interp": "linear"}},
        "anchors": {"hz": 5},
        "outputs": {"f": {"from": "force"}},
    }
    with serve(tmp_path) as daemon:
        _, batch = epoch(daemon, spec)
    for episode in range(len(LENGTHS)):
        own, rows = batch["episode_index"] == episode, slice(*STARTS[episode : episode + 2])
        targets = batch["frame_index"][own] / 5
        wanted = np.interp(targets, arrays["force.at"][rows, 0], arrays["force"][rows, 0])
        assert len(wanted) >= 5
        np.testing.assert_allclose(batch["f"][own, 0], wanted, atol=1e-4)


def test_one_folder_may_hold_both_kinds(tmp_path):
    state = write_toy(tmp_path / "data/a")["state"]
    other = np.random.default_rng(1).normal(size=(11, 3)).astype("f4")
    write(tmp_path / "data/b.h5", {"state": other})
    write(tmp_path / "data/a/inside.h5", {"state": other})  # a source is not searched further
    with serve(tmp_path) as daemon:
        names, batch = epoch(
            daemon, {"data": tmp_path / "data", "outputs": {"x": {"from": "state"}}}
        )
    assert names == ["take_0", "take_1", "take_2", "b"]
    rows = STARTS[batch["episode_index"]] + batch["frame_index"]
    assert np.array_equal(batch["x"], np.concatenate([state, other])[rows])


def test_the_saved_index_keeps_locators_until_any_file_of_the_source_changes(tmp_path):
    state = write_toy(tmp_path / "toy")["state"]
    spec = {"data": tmp_path / "toy", "outputs": {"x": {"from": "state"}}}
    for is_indexed, changes in [(True, False), (False, False), (True, True)]:
        if changes:
            state = -state
            (tmp_path / "toy/state").write_bytes(bytes(HEADER) + state.tobytes())
        with serve(tmp_path) as daemon:
            _, batch = epoch(daemon, spec)
            assert ("indexed the files" in daemon.log) == is_indexed
        rows = STARTS[batch["episode_index"]] + batch["frame_index"]
        assert np.array_equal(batch["x"], state[rows])


def test_a_folder_of_neither_kind_is_told_of_both(tmp_path):
    (tmp_path / "empty").mkdir()
    with serve(tmp_path) as daemon, pytest.raises(Fault, match=r"no HDF5 file .*, and no toy"):
        epoch(daemon, {"data": tmp_path / "empty", "outputs": {"x": {"from": "state"}}})


def test_the_commands_survey_a_new_container(tmp_path):
    def succeed(*arguments):
        result = run(*arguments, program=TOY)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    state = write_toy(tmp_path / "toy")["state"]
    state[STARTS[1] + 4, 2] = np.inf
    (tmp_path / "toy/state").write_bytes(bytes(HEADER) + state.tobytes())
    report = json.loads(succeed("inspect", "--json", tmp_path / "toy"))
    assert [episode["length"] for episode in report["episodes"]] == LENGTHS
    assert [(each["layout"], each["hz"]) for each in report["collections"]] == [(None, HZ)]
    assert {each["path"]: each["shape"] for each in report["streams"]}["state"] == [3]
    warnings = [(each["kind"], each["stream"], each["row"]) for each in report["warnings"]]
    assert warnings == [("infinity", "state", STARTS[1] + 4)]

    spec = tmp_path / "spec.yaml"
    spec.write_text(succeed("init", tmp_path / "toy"))
    checked = succeed("check", spec)
    assert f"{STARTS[-1]} samples from 3 episodes" in checked
    assert f"row {STARTS[1] + 4} holds infinity" in checked
    succeed("preview", spec, "-o", tmp_path / "page.html")
    assert '"name":"take_2"' in (tmp_path / "page.html").read_text()
