"""Statistics files and saved statistics of version 1 keep their meaning."""

import ctypes
import json
import shutil

import h5py
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

import robocached
from support import ROOT, reference
from support.c_client import Fault
from support.daemon import run

GOLDEN = ROOT / "tests/golden/statistics/v1"
DATA, GROUPS = GOLDEN / "arm.h5", ["demo_0", "demo_1"]


@pytest.fixture
def golden_spec():
    return yaml.safe_load((GOLDEN / "spec.yaml").read_text()) | {"data": DATA}


def assert_measures(entry, wanted):
    for key, numbers in wanted.items():
        assert_allclose(entry[key], numbers, atol=1e-9, err_msg=key)


def test_the_daemon_normalises_by_the_file(golden_spec, connect_cpu):
    golden = json.loads((GOLDEN / "stats.json").read_text())
    wanted = reference.statistics(DATA, GROUPS, golden_spec)
    for name, measures in wanted.items():
        assert_measures(golden["outputs"][name], measures)
    # Of one episode, whose own statistics are others.
    spec = golden_spec | {"data": [{"path": DATA, "select": [1]}], "stats": GOLDEN / "stats.json"}
    with connect_cpu(spec) as client:
        assert client.warnings == []
        reference.assert_matches(
            client.epoch(), reference.epoch(DATA, GROUPS[1:], golden_spec, wanted), golden_spec
        )


def test_a_normalizer_does_and_undoes_the_files_stages(golden_spec):
    normalizer = robocached.Normalizer(GOLDEN / "stats.json")
    wanted = reference.epoch(DATA, GROUPS, golden_spec)
    windows = {
        name: {key: output[key] for key in ("from", "steps", "hz") if key in output}
        for name, output in golden_spec["outputs"].items()
    }
    raw = reference.epoch(DATA, GROUPS, golden_spec | {"outputs": windows})
    bases = {"state": None, "action": raw["state"][:, :8], "push": raw["state"][:, 8:]}
    for name, base in bases.items():
        assert_allclose(normalizer.apply(name, raw[name], base), wanted[name], atol=1e-4)
        assert_allclose(normalizer.invert(name, wanted[name], base), raw[name], atol=1e-4)


def test_each_item_of_a_mixture_has_its_own(connect_cpu):
    with h5py.File(DATA) as file:
        items = [np.float64(file["demo_0/wrench"]), np.float64(file["demo_1/wrench"][:, :2])]
    wanted = [2 * (rows - rows.min(0)) / np.ptp(rows, axis=0) - 1 for rows in items]
    wanted[1] = np.pad(wanted[1], [(0, 0), (0, 1)])
    for dataset, rows in enumerate(items):
        normalizer = robocached.Normalizer(GOLDEN / "mixture.json", dataset)
        assert_allclose(normalizer.apply("x", rows), wanted[dataset], atol=1e-12)
    spec = yaml.safe_load((GOLDEN / "mixture.yaml").read_text()) | {"stats": "mixture.json"}
    with connect_cpu(spec, base_dir=str(GOLDEN)) as client:
        assert client.warnings == []
        assert_allclose(client.epoch()["x"], np.vstack(wanted), atol=1e-6)


def test_a_later_file_is_refused(golden_spec, tmp_path, connect_cpu):
    later = tmp_path / "later.json"
    later.write_text(json.dumps(json.loads((GOLDEN / "stats.json").read_text()) | {"version": 2}))
    with pytest.raises(Fault, match=r"later\.json .* reads statistics of version 1"):
        connect_cpu(golden_spec | {"stats": later})
    with pytest.raises(robocached.Error, match="reads statistics of version 1"):
        robocached.Normalizer(later)


def saved_entry(key, body, version=1):
    """The checksum is seeded by the two halves of the key, which is the entry's name."""
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    xxh3.restype = ctypes.c_uint64
    checksum = xxh3(body, len(body), int(key[:16], 16) ^ int(key[16:], 16))
    return b"robocached saved %d %016x\n%b" % (version, checksum, body)


def test_saved_statistics_are_taken_and_later_ones_measured_anew(golden_spec, tmp_path):
    (sample,) = (ROOT / "tests/golden/saved_statistics/v1").iterdir()
    body = sample.read_bytes().split(b"\n", 1)[1]
    assert saved_entry(sample.name, body) == sample.read_bytes()
    spec = {"data": "arm.h5", "layout": golden_spec["layout"], "outputs": {"x": {"from": "wrench"}}}
    assert_measures(json.loads(body), reference.statistics(DATA, GROUPS, spec)["x"])

    # A key holds its files' inodes, so the sample goes under the key of other data.
    shutil.copyfile(DATA, tmp_path / "arm.h5")
    with h5py.File(tmp_path / "arm.h5", "a") as file:
        file["demo_0/wrench"][...] = 99
    (tmp_path / "s.json").write_text(json.dumps(spec))

    def measures():
        result = run("stats", tmp_path / "s.json", RC_CACHE_DIR=tmp_path / "cache")
        return json.loads(result.stdout)["outputs"]["x"]

    own = measures()
    (entry,) = (path for path in (tmp_path / "cache/statistics").iterdir() if not path.suffix)
    entry.write_bytes(saved_entry(entry.name, body))
    assert measures() == own | json.loads(body) != own
    entry.write_bytes(saved_entry(entry.name, body, version=2))
    assert measures() == own and own["max"] == [99] * 3
