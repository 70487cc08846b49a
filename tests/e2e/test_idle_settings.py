"""A setting that does nothing, or not what it seems to, is warned of or refused."""

import numpy as np
import pytest
import yaml

from support.c_client import Fault
from support.files import write


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, arrays = tmp_path_factory.mktemp("idle"), {"mask/one": [b"demo_1"]}
    for episode in ("data/demo_1", "data/demo_2"):
        arrays |= {f"{episode}/{name}": np.arange(3.0) for name in "xt"}
        for name, channels in [("grey", 1), ("colour", 3)]:
            arrays[f"{episode}/{name}"] = np.zeros((3, 2, 2, channels), "u1")
    write(folder / "runs/a.h5", arrays, {"data/demo_1": {"gain": 1}, "data/demo_2": {"gain": 2}})
    (folder / "latest").symlink_to("runs")
    return folder


@pytest.fixture
def warnings_of(folder, connect_cpu):
    def read(text):
        spec = {"data": "runs/a.h5", "outputs": {"x": {"from": "x"}}} | yaml.safe_load(text)
        with connect_cpu(spec, base_dir=folder) as client:
            return client.warnings

    return read


@pytest.mark.parametrize(
    ("idle", "warning", "acting"),
    [
        (
            "streams: {x: {path: grey, channels: bgr}}",
            "'x' has grey frames, so `channels` does nothing",
            "streams: {x: {path: colour, channels: bgr}}",
        ),
        (
            "streams: {x: {unsorted: sort}}",
            "'x' has no stamps, so `unsorted` does nothing",
            "streams: {x: {unsorted: sort, time: t}}",
        ),
        (
            "streams: {x: {max_gap: 2, hz: 1}}",
            "'x' has no stamps, so `max_gap` does nothing",
            "streams: {x: {max_gap: 2, time: t}}",
        ),
        (
            "{hz: 5, streams: {x: {time: t}}}",
            "every stream has a clock of its own, so `hz` does nothing",
            "{hz: 1, streams: {x: {time: t}}, anchors: {stream: t}}",
        ),
        (
            "{hz: 1, outputs: {x: {from: x, hz: 5}}}",
            "'x' has no `steps`, so its `hz` does nothing",
            "{hz: 1, outputs: {x: {from: x, hz: 5, steps: [1]}}}",
        ),
        (
            "data: {path: runs, select: [1]}",
            "`select` counts places from 0, so 1 is demo_2 and not demo_1",
            "data: {path: runs, select: [0, demo_2]}",
        ),
        (
            "data: [runs, {path: runs, split: one, select: demo_2}]",
            "the split 'one' has no selected episode",
            "data: [runs, {path: runs, split: one, select: demo_1}]",
        ),
        ("data: .", "runs/a.h5 are the same file", "data: [runs, latest]"),
    ],
)
def test_a_warning_comes_only_where_it_is_due(warnings_of, idle, warning, acting):
    for _ in ("indexed", "from the saved index"):
        (only,) = warnings_of(idle)
        assert warning in only
    assert warnings_of(acting) == []


@pytest.mark.parametrize("constant", ["path: t, constant: last", "path: '@gain'"])
@pytest.mark.parametrize("key", ["interp: nearest", "hz: 5", "latency: 0.1"])
def test_a_constant_takes_no_key_of_a_clock(warnings_of, constant, key):
    with pytest.raises(Fault, match=f"'y' is a constant, so it takes no '{key.split(':')[0]}'"):
        warnings_of(f"streams: {{y: {{{constant}, {key}}}}}\noutputs: {{x: {{from: [x, y]}}}}")
