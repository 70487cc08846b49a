"""Finding files and episodes, and reading what they store."""

import glob
import json
import os

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.c_client import Fault
from support.commands import succeed
from support.files import assert_stamped, stamped, write, write_demos

X = {"outputs": {"x": {"from": "x"}}}


@pytest.fixture
def names(connect_cpu):
    def list_episodes(data, **spec):
        with connect_cpu({"data": data} | X | spec) as client:
            return client.episode_names()

    return list_episodes


def test_folders_globs_and_lists(tmp_path, names):
    folder = tmp_path / "données [v2]"
    for name in ("ep_10.HDF5", "ep_2.h5", "more/ep_1.hdf", "._ep_2.h5", ".trash/ep_3.h5", "a.txt"):
        write(folder / name, {"x": [1.0]})
    assert names(folder) == names(f"{folder}/") == ["ep_2", "ep_10", "more/ep_1"]
    assert names(f"{tmp_path}/*/ep_*") == ["données [v2]/ep_2", "données [v2]/ep_10"]
    assert names([folder / "ep_10.HDF5", folder / "more"]) == ["ep_10", "ep_1"]
    assert names([{"path": folder, "select": ["ep_10.HDF5", 2]}]) == ["ep_10", "more/ep_1"]


def test_globs_match_as_pythons_do(tmp_path, connect_cpu):
    for name in ("a/1.h5", "a/.2.h5", "ab/1.h5", "b/c/1.h5", "b/2.h5", ".d/1.h5", "e.h5"):
        write(tmp_path / name, {"x": [1.0]})
    (tmp_path / "f").symlink_to("a")
    for pattern in ("*/1.h5", "?/*.h5", "[!a]/*/1.h5", ".*/*", "*.h5", "a/../*/2.h5", "*/c/?.h5"):
        with connect_cpu({"data": f"{tmp_path}/{pattern}"} | X) as client:
            files = [episode.file.decode() for episode in client.episodes]
        assert sorted(files) == sorted(glob.glob(f"{tmp_path}/{pattern}"))


def test_a_link_back_to_a_folder_above_lists_nothing_twice(tmp_path, names):
    write(tmp_path / "more/a.h5", {"x": [1.0]})
    (tmp_path / "more/up").symlink_to("..")
    assert names(tmp_path) == ["more/a"]


def test_a_linked_file_is_sought_beside_a_symbolic_links_target(tmp_path, read_epoch):
    write(tmp_path / "store/b.h5", {"x": stamped(1, 2)})
    with h5py.File(tmp_path / "store/a.h5", "w") as file:
        file["x"] = h5py.ExternalLink("b.h5", "x")
    (tmp_path / "a.h5").symlink_to("store/a.h5")
    assert_array_equal(read_epoch({"data": tmp_path / "a.h5"} | X)["x"], stamped(1, 2))


def test_inspect_finds_markers_among_the_fields_of_two_tables(tmp_path):
    rows = np.array([(i // 20, i) for i in range(60)], [("obj_id", "i4"), ("x", "f4")])
    path = write(tmp_path / "a.h5", {"table": rows, "more": rows[:50]})
    assert "/obj_id}" in succeed("inspect", path).stdout


def test_relative_paths_start_at_the_spec_or_the_working_directory(
    tmp_path, connect_cpu, monkeypatch
):
    folder = tmp_path / "a[1]"
    write(folder / "demos" / "ep_0.h5", {"x": [1.0]})
    text = "data: demos/*.h5\noutputs: {x: {from: /x}}\n"
    (folder / "spec.yaml").write_text(text)
    with connect_cpu(folder / "spec.yaml") as client:
        assert client.episodes[0].file.decode() == str(folder / "demos" / "ep_0.h5")
    monkeypatch.chdir(folder)
    with connect_cpu(text) as client:
        assert client.episode_names() == ["ep_0"]


@pytest.mark.parametrize("dtype", ["S8", h5py.string_dtype()])
def test_split_names_robomimics_mask(tmp_path, names, dtype):
    path = write_demos(tmp_path / "a.h5", [2] * 12)["data"]
    with h5py.File(path, "a") as file:
        file["mask/valid"] = np.array([b"demo_11", b"demo_2"], dtype)
        file["mask/stale"] = np.array([b"demo_1", b"demo_12"], dtype)
    assert names([{"path": path, "split": "valid"}]) == ["demo_2", "demo_11"]
    with pytest.raises(Fault, match="no split mask/val; did you mean 'valid'"):
        names([{"path": path, "split": "val"}])
    with pytest.raises(Fault, match="mask/stale: row 1 names 'demo_12', which is no episode"):
        names([{"path": path, "split": "stale"}])


def test_task_texts(tmp_path, connect_cpu):
    demos = {"data/demo_0/x": [1.0], "data/demo_1/x": [1.0]}
    libero = {
        "data": {"problem_info": json.dumps({"language_instruction": "open the “top” drawer"})}
    }
    write(tmp_path / "1.h5", demos, libero)
    write(tmp_path / "2.h5", demos, {"data/demo_1": {"ep_meta": json.dumps({"lang": "pour"})}})
    write(tmp_path / "3.h5", {"x": [1.0]}, {"/": {"current_task": np.bytes_(b"wipe")}})
    with connect_cpu({"data": tmp_path} | X) as client:
        tasks = [episode.task and episode.task.decode() for episode in client.episodes]
    assert tasks == ["open the “top” drawer"] * 2 + [None, "pour", "wipe"]


@pytest.mark.parametrize("order", "<>")
def test_every_number_type_reads_as_h5py_reads_it(tmp_path, read_epoch, order):
    rng = np.random.default_rng(0)
    kinds = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
    arrays = {kind: rng.uniform(0, 100, (9, 2)).astype(order + kind) for kind in kinds}
    outputs = {k: {"from": k} | ({"dtype": "float64"} if k[0] == "f" else {}) for k in kinds}
    got = read_epoch({"data": write(tmp_path / "a.h5", arrays), "outputs": outputs})
    for kind, wanted in arrays.items():
        assert_array_equal(got[kind], wanted)
        assert got[kind].dtype == ("f8" if kind[0] == "f" else kind)


def test_each_kind_of_storage(tmp_path, read_epoch):
    rows = np.random.default_rng(0).normal(size=(70, 9)).astype("f4")
    compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    compact.set_layout(h5py.h5d.COMPACT)
    kinds = {
        "compact": {"dcpl": compact},
        "columns": {"chunks": (32, 2), "compression": "gzip", "shuffle": True, "fletcher32": True},
        "szip": {"compression": "szip"},
    }
    with h5py.File(tmp_path / "a.h5", "w", libver=("v110", "v110")) as file:
        for name, storage in kinds.items():
            file.create_dataset(name, data=rows, **storage)
    got = read_epoch(
        {"data": tmp_path / "a.h5", "outputs": {name: {"from": name} for name in kinds}}
    )
    for name in kinds:
        assert_array_equal(got[name], rows)


def test_user_blocks_links_and_unwritten_data(tmp_path, read_epoch):
    write(tmp_path / "other.h5", {"pad": np.zeros(999), "y": stamped(2, 4)})
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512) as file:
        file["plain"] = stamped(1, 4)
        file["soft"] = h5py.SoftLink("/plain")
        file["external"] = h5py.ExternalLink("other.h5", "/y")
        file.create_dataset("unwritten", (4, 3), "f4", fillvalue=7)
        file.create_dataset("sparse", (4, 3), "f4", chunks=(1, 3), fillvalue=7)[1] = 1
        wanted = {name: file[name][()] for name in file}
    got = read_epoch({"data": tmp_path / "a.h5", "outputs": {n: {"from": n} for n in wanted}})
    for name, rows in wanted.items():
        assert_array_equal(got[name], rows)


def test_bad_episodes_are_skipped_by_name(tmp_path, connect_cpu):
    arrays = {
        "d_0/x": stamped(0, 2, 9),
        "d_1/x": stamped(1, 2),
        "d_2/y": [1],
        "d_3/x": stamped(3, 2),
    }
    write(tmp_path / "a.h5", arrays)
    (tmp_path / "b.h5").write_text("not HDF5")
    with connect_cpu({"data": tmp_path, "bad_episodes": "skip"} | X) as client:
        assert client.episode_names() == ["d_1", "d_3"]
        assert_array_equal(client.epoch()["x"][:, 0], [1000, 1001, 3000, 3001])
        for warning, name in zip(client.warnings, ("d_2/x", "b.h5", "d_0/x"), strict=True):
            assert warning.startswith("skipped") and name in warning


def test_a_rewritten_file_is_never_served_from_the_cache(tmp_path, read_epoch):
    for first in (0, 5, 9):
        spec = write_demos(tmp_path / "a.h5", [4], first=first)
        os.utime(spec["data"], ns=(0, 0))
        assert read_epoch(spec)["x"][0, 0, 0] == 1000 * first


def test_chunks_that_were_never_filled_read_as_h5py_reads_them(tmp_path, read_epoch):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["before"] = np.full(8, 777, "f4")
        file.create_dataset("x", (8,), "f4", chunks=(4,), fill_time="never")[:4] = 1
        wanted = file["x"][()]
    outputs = {name: {"from": name} for name in ("before", "x")}
    assert_array_equal(read_epoch({"data": tmp_path / "a.h5", "outputs": outputs})["x"], wanted)


def test_a_skipped_file_shifts_no_selected_number(tmp_path, names):
    for number in (0, 2, 3):
        write(tmp_path / f"e{number}.h5", {"x": [1.0]})
    (tmp_path / "e1.h5").write_text("not HDF5")
    assert names([{"path": tmp_path, "select": [0, "e2"]}], bad_episodes="skip") == ["e0", "e2"]
    with pytest.raises(Fault, match=r"cannot count episodes past a bad file: .*e1\.h5"):
        names([{"path": tmp_path, "select": [2]}], bad_episodes="skip")


def test_a_holdout_hardly_moves_when_episodes_come_or_files_move(tmp_path, names):
    def validation(data):
        return set(names(data, holdout={"fraction": 0.25, "part": "val"}))

    for number in range(1, 40):
        write(tmp_path / "eps" / f"e{number}.h5", {"x": [1.0]})
    before = validation(tmp_path / "eps")
    write(tmp_path / "eps" / "e0.h5", {"x": [1.0]})
    assert len(before) == 10 and len(validation(tmp_path / "eps") ^ before) <= 2
    before = validation(write_demos(tmp_path / "a.h5", [1] * 40)["data"])
    assert validation((tmp_path / "a.h5").rename(tmp_path / "eps" / "b.h5")) == before


def test_a_corrupt_chunk_fails_its_own_batch_and_no_earlier_one(tmp_path, connect):
    spec = write_demos(tmp_path / "a.h5", [1000], chunks=(100, 3), fletcher32=True)
    with h5py.File(spec["data"]) as file:
        offset = file["data/demo_0/x"].id.get_chunk_info(5).byte_offset
    with open(spec["data"], "r+b") as file:
        file.seek(offset)
        file.write(b"harm")
    with connect(spec, 10) as client:
        for _ in range(49):
            assert_stamped(client.next())
        with pytest.raises(Fault, match=r"a\.h5: data/demo_0/x: cannot read rows 500 to 599"):
            client.next()


@pytest.mark.parametrize("pattern", ["", "*/*.h5", "*/a.h5"])
def test_files_behind_a_dead_link_are_not_passed_over(tmp_path, connect_cpu, pattern):
    spec = write_demos(tmp_path / "day_1/a.h5", [3]) | {"data": tmp_path / pattern}
    (tmp_path / "day_0").mkdir()
    (tmp_path / "clip.mp4").symlink_to("gone")
    with connect_cpu(spec) as client:
        assert not client.warnings
    (tmp_path / "day_2").symlink_to("unmounted")
    with connect_cpu(spec) as client:
        (warning,) = client.warnings
    assert "day_2 is a link that leads nowhere" in warning
    (tmp_path / "day_0/a.h5").symlink_to("gone")
    with pytest.raises(Fault, match=r"day_0/a\.h5: No such file"):
        connect_cpu(spec)
