"""`**` in a path finds what Python's glob finds."""

import glob
import os
from pathlib import Path

import pytest

from support.c_client import Fault
from support.files import write

FILES = """top.h5 a/t.h5 a/u.hdf5 a/ok/t.h5 a/ok/deep/t.h5 a/ok/ok/t.h5 b/bad/t.h5 b/ok/v.h5
    b/.hidden/t.h5 b/.t.h5 d[1]/t.h5"""
X = {"outputs": {"x": {"from": "x"}}}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    top = tmp_path_factory.mktemp("tree")
    for number, name in enumerate(FILES.split()):
        write(top / "data" / name, {"x": [number]})
    write(top / "elsewhere/ok/t.h5", {"x": [99]})
    (top / "data/linked").symlink_to("../elsewhere")
    (top / "data/empty").mkdir()
    return top / "data"


def numbers(connect, pattern):
    with connect(X | {"data": str(pattern)}) as client:
        return sorted(client.epoch()["x"].tolist())


@pytest.mark.parametrize(
    "pattern",
    "**/*.h5 **/t.h5 a/**/t.h5 **/ok/*.h5 **/ok/**/*.h5 **/**/t.h5 */**/*.hdf5 **/*/*.h5 **.h5 "  # noqa: SIM905
    "a/** a/**/ **/* **/ok **/.hidden/*.h5".split(),
)
def test_the_files_are_those_of_python(tree, connect_cpu, pattern):
    """Each once. A folder that matches stands for the files below it."""
    found = glob.glob(f"{tree}/{pattern}", recursive=True)
    found += [p for top in found for p in glob.glob(f"{glob.escape(top)}/**", recursive=True)]
    names = {os.path.relpath(path, tree) for path in found if Path(path).is_file()}
    wanted = [99 if name.startswith("linked") else FILES.split().index(name) for name in names]
    assert wanted and numbers(connect_cpu, f"{tree}/{pattern}") == sorted(wanted)


def test_a_link_to_a_folder_above_adds_no_file(tmp_path, connect_cpu):
    write(tmp_path / "a/t.h5", {"x": [1]})
    (tmp_path / "a/up").symlink_to("..")
    assert numbers(connect_cpu, tmp_path / "**/*.h5") == [1]
    with pytest.raises(Fault, match="found no HDF5 file"):
        numbers(connect_cpu, tmp_path / "**/none.h5")


def test_a_folder_for_each_of_many_episodes_is_no_maze(tmp_path, connect_cpu):
    for i in range(10_500):
        (tmp_path / str(i)).mkdir()
    write(tmp_path / "77/t.h5", {"x": [1]})
    assert numbers(connect_cpu, tmp_path / "**/*/*.h5") == [1]
