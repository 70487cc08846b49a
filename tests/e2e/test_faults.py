"""Bad input is an error for its client that names the place, and the others carry on."""

import h5py
import numpy as np
import pytest

from support.c_client import Client, Fault, Status
from support.files import assert_stamped, write, write_demos

X = {"outputs": {"x": {"from": "x"}}}
XY = {"outputs": {"x": {"from": "x"}, "y": {"from": "y"}}}
ROWS = np.arange(6.0)
TIMED = X | {"time": "t"}

DATA_FAULTS = [
    ({"t": [0, 1, np.nan, 3, 4, 5]}, TIMED, "demo_1/t: the clock is NaN at row 2"),
    ({"t": [0.0, 1, 2, 1.5, 4, 5]}, TIMED, "demo_1/t: the clock runs backwards at row 3, by 0.5 s"),
    (
        {"t": [0.0, 1, 1, 1, 1, 1]},
        TIMED,
        "demo_1/t: the clock repeats in 4 of 6 rows, first at row 2",
    ),
    ({"t": np.float32(2**24 + ROWS * 1.4)}, TIMED, "demo_1/t: .* float32 resolves only 2 s"),
    ({"t": ROWS[:5]}, TIMED, "demo_1/x has 6 rows, but its clock data/demo_1/t has 5, so row 5"),
    (
        {"t": np.arange(7.0)},
        TIMED,
        "demo_1/x has 6 rows, but its clock data/demo_1/t has 7, so row 6",
    ),
    ({"t": np.ones((6, 2))}, TIMED, "demo_1/t has 2 numbers a row"),
    ({"y": np.arange(8.0)}, XY, "demo_1/y has 8 rows and data/demo_1/x has 6"),
    ({"y": np.arange(8.0)}, XY | {"hz": 10}, "demo_1/y has 8 rows and data/demo_1/x has 6"),
    ({"x": None, "obs/xx": ROWS}, X, "demo_1/x: no such dataset; the nearest name is"),
    ({"x": None, "x/a": ROWS}, X, "demo_1/x: is a group; name a dataset in it, such as 'x/a'"),
    ({"x": ROWS * np.nan}, X, "demo_1/x: every row is NaN"),
    ({"x": np.zeros(0)}, X, "demo_1/x: has no rows"),
    ({"x": 1.0}, X, "demo_1/x: is a single value"),
    ({"x": [b"a", b"b"]}, X, "demo_1/x: holds text"),
    ({"x": np.zeros(6, "f4,i4")}, X, "demo_1/x: is a compound table"),
    ({"x": np.ones((6, 2))}, X, r"demo_1/x has rows of shape \[2\], but .*demo_./x has \[\]"),
    (
        {},
        X | {"streams": {"x": {"columns": "0:2"}}},
        "demo_0/x has 1 columns; those chosen on line",
    ),
    (
        {"t": ROWS + 100},
        XY | {"streams": {"x": {"time": "t"}, "y": {"time": "y"}}, "anchors": {"hz": 1}},
        "demo_1/y ends 95 s before data/demo_1/x starts",
    ),
]
SPEC_FAULTS = [
    ("anchors: {hz: 10}", "line 3: anchors in Hz need a rate for 'x'.*a.h5 states none"),
    ("  y: {from: y, steps: [1], hz: 5}", "line 3: steps in Hz need a rate"),
    ("streams: {x: {latency: 0.1}}", "line 3: a latency.* needs a rate"),
    ("  y: {from: y}\nstreams: {y: {time: t}}", "line 4: aligning .* needs a rate for 'x'"),
    ("  y: {from: y}\nstreams: {y: {time: t}, x: {hz: 1}}", "different clocks.* anchors: "),
    ("time: i", "line 3: the stamps in .*a.h5: i are int64, so they need a unit"),
    ("  i: {from: i}\nstreams: {i: {interp: linear}}", "line 3: 'i' would be int64.* float dtype"),
    ("  y: {from: y, dtype: uint8}", "line 3: 'y' would be uint8, but .* is float64"),
    ("  y: {from: [x, m]}", r"line 3: 'y' cannot join 'x', with rows of \[\], and 'm'"),
    ("anchors: {skip_first: 3, skip_last: 3}", "line 3: skip_first and skip_last leave no sample"),
    ("holdout: {fraction: 0.5, part: val}", "line 3: holdout needs at least 2 episodes"),
    ("  y: {from: y, stpes: [1]}", "line 3: unknown key 'stpes' in y; did you mean 'steps'"),
]


@pytest.fixture(scope="module")
def bystander(tmp_path_factory, cpu_daemon):
    spec = write_demos(tmp_path_factory.mktemp("bystander") / "a.h5", [900])
    with Client(spec, 1, endpoint=cpu_daemon.endpoint, slots=1) as client:
        yield client


@pytest.fixture
def refused(connect_cpu, bystander):
    def check(spec, status, message, **options):
        with pytest.raises(Fault, match=message) as fault:
            connect_cpu(spec, **options)
        assert fault.value.status == status
        assert_stamped(bystander.next())

    return check


@pytest.mark.parametrize(("changes", "spec", "message"), DATA_FAULTS)
def test_a_fault_in_the_data(tmp_path, refused, changes, spec, message):
    arrays = {f"data/demo_{e}/{name}": ROWS for e in range(3) for name in "xyt"}
    arrays |= {f"data/demo_1/{name}": data for name, data in changes.items()}
    path = write(tmp_path / "a.h5", {name: x for name, x in arrays.items() if x is not None})
    refused(spec | {"data": path}, Status.DATA, rf"a\.h5: data/{message}")


@pytest.mark.parametrize(("more", "message"), SPEC_FAULTS)
def test_a_spec_that_does_not_fit_its_data(tmp_path, refused, more, message):
    arrays = {"x": ROWS, "y": ROWS, "t": ROWS, "i": np.arange(6), "m": np.ones((6, 2, 2))}
    write(tmp_path / "a.h5", arrays)
    path = tmp_path / "spec.yaml"
    path.write_text(f"outputs:\n  x: {{from: x}}\n{more}\ndata: a.h5\nbad_episodes: skip\n")
    refused(path, Status.SPEC, rf"spec\.yaml, .*{message}")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "is a Git LFS pointer"),
        (b"PK" * 999, "is not an HDF5 file"),
        (b"PK\3\4" * 999, "is not an HDF5 file but a zip archive"),
        (None, r"is cut short: it has 9999 of its \d+ bytes"),
    ],
)
def test_a_file_that_is_no_whole_hdf5(tmp_path, refused, contents, message):
    path = write(tmp_path / "a.h5", {"x": np.zeros(9999)})
    path.write_bytes(path.read_bytes()[:9999] if contents is None else contents)
    refused(X | {"data": path}, Status.DATA, rf"a\.h5 {message}")


def test_data_that_is_not_there(tmp_path, refused):
    refused(X | {"data": tmp_path / "b.h5"}, Status.DATA, r"line \d+: .*b\.h5: No such file")
    refused(X | {"data": tmp_path}, Status.DATA, "found no HDF5 file")
    refused(tmp_path / "spec.yaml", Status.SPEC, r"cannot read the spec .*spec\.yaml")
    path = write(tmp_path / "a.h5", {}, {"data": {"total": 0}})
    refused(X | {"data": path}, Status.DATA, r"a\.h5 holds no episodes")
    refused(path, Status.SPEC, "is HDF5 data; give a spec")
    write_demos(path, [2, 2])
    for select, message in [(2, "no episode 2; its 2 episodes count from 0"), ("d", "named 'd'")]:
        refused(X | {"data": [{"path": path, "select": [select]}]}, Status.SPEC, message)
    holdout = {"holdout": {"fraction": 0.5, "part": "val"}}
    refused(X | holdout | {"data": [path, path]}, Status.SPEC, "lists demo_0 in .* twice")


def test_what_hdf5_would_read_as_zeros_or_not_at_all(tmp_path, refused):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        layout = h5py.VirtualLayout((4,), "f4")
        layout[:] = h5py.VirtualSource("gone.h5", "x", (4,))
        file.create_virtual_dataset("x", layout)
        file.flush()
        refused(X | {"data": path}, Status.DATA, "is open for writing in another program")
    refused(X | {"data": path}, Status.DATA, "x: is a virtual dataset")


def test_a_dangling_episode_is_not_passed_over(tmp_path, refused):
    spec = write_demos(tmp_path / "a.h5", [2])
    with h5py.File(spec["data"], "a") as file:
        file["data/demo_1"] = h5py.ExternalLink("gone.h5", "/demo")
    refused(spec, Status.DATA, "data/demo_1/x: cannot be opened")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be from 1"),
        ({"rank": 2, "world": 2}, "rank must be from 0 to 1"),
        ({"rank": -1, "world": 2}, "no rank is given"),
        ({"drop_last": True, "world": 2}, "10 samples do not fill one step"),
        ({"endpoint": "localhost:5555"}, "is not an endpoint"),
        ({"size": 8}, "RC_OPTIONS_INIT"),
    ],
)
def test_wrong_options(tmp_path, refused, options, message):
    refused(write_demos(tmp_path / "a.h5", [10]), Status.USAGE, message, **options)


def test_doubtful_clocks_are_warned_of(tmp_path, connect_cpu):
    path = write(tmp_path / "a.h5", {"x": ROWS, "y": ROWS, "t": 1.7e12 + ROWS})
    spec = {"streams": {"x": {"time": "t"}, "y": {"time": "y"}}, "anchors": {"stream": "y"}}
    accept = ["hidden_padding", "short_stream"]
    with connect_cpu(spec | XY | {"data": path, "accept": accept}) as client:
        unit, span = client.warnings
    assert "t starts at 1.7e+12 and is read as seconds" in unit
    assert "x lies 1.7e+12 s away from every anchor" in span


def test_settings_that_do_nothing_and_rounded_integers_are_warned_of(tmp_path, connect_cpu):
    path = write(tmp_path / "a.h5", {"actions": ROWS, "ns": np.arange(6)})
    outputs = {"x": {"from": ["actions", "ns"]}}
    spec = {"data": path, "streams": {"action": {"interp": "previous"}}, "outputs": outputs}
    with connect_cpu(spec) as client:
        unused, rounded = client.warnings
    assert "line 4: no output or anchor names the stream 'action'" in unused
    assert "'x' is float32, which holds the integers of ns exactly only" in rounded
