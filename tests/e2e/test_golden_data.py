"""Version 1 of the spec, the order of samples and the saved index. Their samples never change."""

import json
import shutil
import struct

import numpy as np
import pytest
import yaml

from support import ROOT, reference
from support.c_client import Fault, assert_same_bytes, ids
from support.caching import CachingDaemon, with_checksum
from support.files import write_demos

SPECS, ORDER, INDEX = (ROOT / "tests/golden" / name / "v1" for name in ("spec", "order", "index"))
GROUPS = ["data/demo_0", "data/demo_1"]


def golden_epoch(name):
    """Since 0.2 a base that is padding marks every step. No value has changed."""
    golden = dict(np.load((SPECS / name).with_suffix(".npz")))
    if name == "clocks.yaml":
        spec = yaml.safe_load((SPECS / name).read_text())
        spec["outputs"]["base"] = {"from": "pose", "mask": True}
        in_order = reference.epoch(SPECS / "robot.h5", GROUPS, spec)["base_is_pad"]
        order = np.lexsort([golden["frame_index"], golden["episode_index"]])
        golden["action_is_pad"][order] |= in_order[:, None]
    return golden


@pytest.mark.parametrize("name", ["clocks.yaml", "images.yaml", "mixture.json", "holdout.yaml"])
def test_a_spec_of_version_1_gives_the_same_epoch(name, connect_cpu):
    """Shuffled, so this holds the random crops and jitter too."""
    with connect_cpu(SPECS / name, 64, shuffle=True, seed=1) as client:
        # The mixture's entries have 5 and 10 Hz, and one of the clocks is short.
        due = {"mixture.json": ["count rows"], "clocks.yaml": ["ends 0.333 s early"]}.get(name, [])
        assert all(part in text for part, text in zip(due, client.warnings, strict=True))
        got = client.epoch()
    wanted = golden_epoch(name)
    assert {key: got[key].dtype for key in got} == {key: wanted[key].dtype for key in wanted}
    reference.assert_matches(got, wanted, {"outputs": {}})


def test_the_golden_epoch_is_the_references():
    spec = yaml.safe_load((SPECS / "clocks.yaml").read_text())
    wanted, golden = reference.epoch(SPECS / "robot.h5", GROUPS, spec), golden_epoch("clocks.yaml")
    order = np.lexsort([golden["frame_index"], golden["episode_index"]])
    reference.assert_matches({key: golden[key][order] for key in golden}, wanted, spec)


def test_a_later_spec_is_refused(connect_cpu):
    later = (SPECS / "clocks.yaml").read_text().replace("version: 1", "new_key: 1\nversion: 2")
    with pytest.raises(Fault, match="line 2: this robocached reads specs of version 1"):
        connect_cpu(later)


def order_of(case, folder, connect):
    """The first samples of the case's epoch, and what a saved state calls its episodes."""
    data = []
    for number, entry in enumerate(case["data"]):
        path = write_demos(folder / f"{number}.h5", entry["lengths"], columns=1)["data"]
        data.append({"path": path, "weight": entry.get("weight")})
    spec = {"data": data, "outputs": {"x": {"from": "x"}}} | case.get("spec", {})
    with connect(spec, 16, shuffle=case["shuffle"], seed=case["seed"]) as client:
        client.set_epoch(case["epoch"])
        samples = " ".join(f"{episode}:{frame}" for episode, frame in ids(client.next()))
        return {"samples": samples, "episodes": json.loads(client.save())["episodes"]}


def test_the_order_of_version_1(tmp_path, connect_cpu):
    """A saved state is a place in this order, so another order needs another version of states."""
    cases = json.loads((ORDER / "orders.json").read_text())
    assert len(cases) == 7
    for name, case in cases.items():
        assert order_of(case, tmp_path / name, connect_cpu) == case["order"], name


def file_record(path, status=None):
    """A file as an index lists it. The golden sample's is /robot.h5, with zeros for its version."""
    name = str(path).encode()
    length = len(name) + 1
    head = bytes([length] if length < 128 else [length % 128 + 128, length // 128])
    fields = ("st_dev", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
    return head + name + b"\0" + struct.pack("<5Q", *(getattr(status, f, 0) for f in fields))


def test_a_saved_index_of_this_version_serves_and_others_are_rebuilt(tmp_path):
    """If indexing comes to save other bytes, raise its version and add a sample."""
    data = tmp_path / "robot.h5"
    shutil.copy(SPECS / data.name, data)
    earlier, golden = (
        path.read_bytes().replace(file_record("/robot.h5"), file_record(data, data.stat()))
        for path in (INDEX / "index", INDEX.parent / "v2/index")
    )
    spec = yaml.safe_load((INDEX / "spec.yaml").read_text()) | {"data": data}
    with CachingDaemon(tmp_path / "cache") as daemon:
        wanted, _ = daemon.read(spec)
        (entry,) = daemon.entries()
        saved = with_checksum(entry, golden)
        assert entry.read_bytes() == saved
        got, indexed = daemon.read(spec)
        assert not indexed
        assert_same_bytes(got, wanted)
        others = [with_checksum(entry, body) for body in (earlier, b"\3" + golden[1:])]
        for count, other in enumerate([*others, saved.replace(b"saved 1", b"saved 2")], 1):
            entry.write_bytes(other)
            got, indexed = daemon.read(spec)
            assert indexed and entry.read_bytes() == saved
            assert_same_bytes(got, wanted)
            assert daemon.log.count("index is damaged or of another version") == count
