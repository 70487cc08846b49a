"""An episode with no rows, or a dataset with no columns, is no fault in any layout or command."""

import shutil

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.c_client import Fault
from support.commands import init, save, succeed
from support.files import write
from support.resampled import resample

OUTPUTS = {"outputs": {"actions": {"from": "actions"}, "state": {"from": "state"}}}


def episode(number, rows):
    wave = np.sin(np.arange(rows)[:, None] / 9 + np.arange(3) + number).astype("f4")
    return {"actions": wave, "state": wave[:, :2] + 2, "object": wave[:, :0]}


def named(folder, episodes, pattern):
    arrays = {pattern.format(e, k): v for e, each in enumerate(episodes) for k, v in each.items()}
    write(folder / "a.h5", arrays, {f"data/demo_{e}": {} for e in range(3) if "data" in pattern})


def groups(folder, episodes):
    named(folder, episodes, "data/demo_{}/{}")


def bare_group(folder, episodes):
    groups(folder, [each if len(each["actions"]) else {} for each in episodes])


def empty_lists(folder, episodes):
    """As a recorder leaves it that was stopped after its reset."""
    aborted = {"actions": [], "state": np.ones((1, 2), "f4"), "object": []}
    groups(folder, [each if len(each["actions"]) else aborted for each in episodes])


def suffixes(folder, episodes):
    named(folder, episodes, "{1}_{0}")


def files(folder, episodes):
    for number, each in enumerate(episodes):
        write(folder / f"episode_{number}.h5", each)


def flat(marker, of_lengths):
    def write_flat(folder, episodes):
        arrays = {name: np.concatenate([each[name] for each in episodes]) for name in episodes[0]}
        write(folder / "a.h5", arrays | {marker: of_lengths([len(e["state"]) for e in episodes])})

    write_flat.__name__ = marker
    return write_flat


LAYOUTS = [groups, bare_group, empty_lists, suffixes, files]
LAYOUTS += [flat("episode_ends", np.cumsum), flat("episode_lengths", np.array)]


@pytest.mark.parametrize("lengths", [(0, 21, 31), (21, 0, 31), (21, 31, 0)], ids=str)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_command_notes_it_and_goes_on(tmp_path, connect_cpu, layout, lengths):
    episodes = [episode(number, rows) for number, rows in enumerate(lengths)]
    layout(data := tmp_path / "data", episodes)

    def assert_serves(path, step):
        with connect_cpu(OUTPUTS | {"data": path}, 64) as client:
            got = client.epoch()
            assert len(client.episodes) == 2
            notes = client.warnings
        for name in OUTPUTS["outputs"]:
            assert_array_equal(got[name], np.concatenate([e[name][::step] for e in episodes]))
        return notes

    for _ in ("indexed", "from the saved index"):
        (note,) = assert_serves(data, 1)
        assert note.startswith("note: ") and f"_{lengths.index(0)}" in note
    assert "note: episodes with no rows" in succeed("inspect", data).stdout
    spec = init(data)
    assert "bad_episodes" not in spec
    report = succeed("check", save(tmp_path, spec), "--strict").stdout
    assert "52 samples" in report and "note: " in report
    assert "note: " in resample(data, tmp_path / "out", "--from-hz", 10, hz=5).stderr
    assert_serves(tmp_path / "out", 2)
    resample(data, tmp_path / "out", "--from-hz", 10, hz=5)


def test_a_dataset_with_no_columns_gets_the_new_length(tmp_path):
    groups(tmp_path, [episode(number, 21) for number in range(3)])
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--from-hz", 10, hz=5)
    with h5py.File(tmp_path / "b.h5") as file:
        assert file["data/demo_1/object"].shape == (11, 0)


@pytest.mark.parametrize("rows", [5, 21])
def test_one_empty_stream_of_a_recording_is_still_a_fault(tmp_path, connect_cpu, rows):
    groups(tmp_path, [episode(0, 21), episode(1, rows) | {"state": []}, episode(2, 21)])
    with pytest.raises(Fault, match="demo_1/state: has no rows"):
        connect_cpu(OUTPUTS | {"data": tmp_path})


def test_the_real_empty_file_beside_a_full_one(tmp_path, sample_data, connect_cpu):
    (data := tmp_path / "data").mkdir()
    for name in ("nao_empty.hdf5", "maze2d_umaze.hdf5"):
        shutil.copy(sample_data / "d4rl" / name, data)
    with connect_cpu({"data": data, "outputs": {"a": {"from": "actions"}}}, 512) as client:
        assert "nao_empty.hdf5: the file has no rows" in " ".join(client.warnings)
        with h5py.File(data / "maze2d_umaze.hdf5") as file:
            assert_array_equal(client.epoch()["a"], file["actions"])
    assert "nao_empty.hdf5: the file has no rows" in succeed("inspect", data).stdout
    assert "note: " in succeed("check", save(tmp_path, init(data)), "--strict").stdout
    resample(data / "nao_empty.hdf5", tmp_path / "b.h5", "--from-hz", 10, hz=5)
    with h5py.File(tmp_path / "b.h5") as file:
        assert file["actions"].shape == (0,)
