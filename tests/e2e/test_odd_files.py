"""On files of random oddities the commands never crash, and what `init` promises holds."""

import json

import h5py
import numpy as np
import pytest

from support import families
from support.commands import save, succeed
from support.daemon import run
from support.jpeg import ragged

NAMES = """actions action obs/x obs/quat obs/cam states rewards time timestamp arm/stamp_ms arm/pose
    imu t_secs t_nsecs cam/12345678_left next_obs/x extra/action"""


def random_array(rng, rows):
    kind = rng.integers(12)
    if kind == 0:
        return ragged(families.jpegs(rng, rows))
    if kind == 1:
        return families.frames(rng, rows, 3, 2)
    if kind == 2:
        table = np.zeros(rows, [("t", "f8"), ("id", "u1"), ("v", "f4", (4,)), ("note", "S3")])
        table["t"], table["v"] = np.arange(rows) / 10, rng.normal(size=(rows, 4))
        return table
    if kind == 3:
        return np.array([b"text"] * rows, "S4")
    if kind < 7:
        start, step, dtype = [(0, 0.1, "f4"), (1.7e9, 0.02, "f8"), (17e11, 33, "i8")][kind - 4]
        return (start + step * np.arange(rows)).astype(dtype)
    shape = [(), (1,), (4,), (7,), (2, 4)][kind - 7]
    return rng.normal(size=(rows, *shape)).astype(rng.choice(["f2", "f4", ">f8", "i4", "?"]))


def spoil(rng, array):
    way = rng.integers(30)
    if way < 4 and array.dtype.kind == "f" and array.size:
        where = [np.s_[:], np.s_[-2:], rng.integers(len(array)), 0][way]
        array[where] = np.inf if way == 3 else np.nan
    return {4: array[:0], 5: array[1:], 6: array[::-1], 7: array[: len(array) // 2]}.get(way, array)


def write_odd_files(folder, seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(NAMES.split(), rng.integers(1, 7), replace=False)
    extra_rows = rng.choice([0, 0, 0, 0, 1, 17], len(names))
    pattern = rng.choice(["data/demo_{1}/{0}", "{0}_{1}", "{0}"])
    for episode in range(rng.integers(1, 6)):
        rows = rng.choice([1, 2, 12, 20, 60])
        with h5py.File(folder / f"{episode * (pattern == '{0}')}.h5", "a") as file:
            for i, name in enumerate(names):
                array = random_array(np.random.default_rng([seed, i]), rows + extra_rows[i])
                if rng.integers(30):
                    file[pattern.format(name, episode)] = spoil(rng, array)


@pytest.mark.parametrize("seed", range(12))
def test_odd_files(seed, tmp_path):
    write_odd_files(tmp_path, seed)
    for flags in ([], ["--json"]):
        result = run("inspect", tmp_path, *flags)
        assert result.returncode in (0, 1) and "Sanitizer" not in result.stderr, result.stderr
    assert json.loads(result.stdout)["version"] == 1
    result = run("init", tmp_path, *(["--preset", "diffusion_policy"] if seed % 3 == 0 else []))
    if not result.stdout:
        assert "has no stream of numbers" in result.stderr or "no episodes" in result.stderr
        return
    if result.returncode and seed % 3 == 0:  # only bad episodes are long enough for the preset
        assert "leave no sample" in result.stderr
        return
    assert result.returncode == 0, result.stdout + result.stderr
    spec = save(tmp_path, result.stdout)
    succeed("check", spec)
    succeed("preview", spec, "-o", tmp_path / "a.html")
