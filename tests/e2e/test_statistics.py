"""Statistics: their values, the episodes that they come from, the cache folder and the file."""

import fcntl
import json
import os
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support import reference, robots, stages
from support.c_client import Client, Fault, Status, WaitCallback, assert_same_bytes, join
from support.commands import save
from support.daemon import Daemon, run
from support.files import write


def assert_statistics(entry, wanted, atol=1e-12):
    for key, numbers in wanted.items():
        assert_allclose(np.array(entry[key], float), numbers, rtol=1e-12, atol=atol, err_msg=key)


def of_rows(rows):
    return stages.statistics([list(rows.reshape(len(rows), -1).astype(np.float64).T)])


def plain_spec(path, **keys):
    return {"data": path, "outputs": {"x": {"from": "x", "normalize": "mean_std"} | keys}}


@pytest.fixture
def stats_of(connect_cpu):
    def ask(spec):
        with connect_cpu(spec) as client:
            return client.stats()

    return ask


@pytest.fixture
def own_daemon(tmp_path, monkeypatch):
    """With a cache folder of its own. `measure` gives statistics, and how many were new."""
    monkeypatch.setenv("RC_CACHE_DIR", str(tmp_path / "cache"))
    with Daemon("--cpu") as daemon:

        def measure(spec):
            before = daemon.log.count("measured the statistics")
            with Client(spec, endpoint=daemon.endpoint) as client:
                return client.stats(), daemon.log.count("measured the statistics") - before

        daemon.measure, daemon.saved = measure, tmp_path / "cache/statistics"
        yield daemon


@pytest.mark.parametrize("seed", range(30, 44))
def test_random_statistics_equal_the_reference(seed, tmp_path, stats_of):
    spec = robots.random_case(seed, tmp_path)
    got = stats_of(spec)
    assert got["version"] == 1 and got["outputs"].keys() == spec["outputs"].keys()
    for name, wanted in reference.statistics(spec["data"], robots.GROUPS, spec).items():
        assert_statistics(got["outputs"][name], wanted, 1e-6)


@pytest.mark.parametrize("count", [1, 2, 3, 100, 101, 102, 201, 1000, 70_001])
def test_quantiles_are_exact_for_any_count_and_order(count, tmp_path, stats_of):
    rng, ramp = np.random.default_rng(count), np.arange(count, dtype=float)
    holed = np.where((rng.random(count) < 0.6) & (ramp > 0), np.nan, rng.normal(size=count))
    columns = [ramp, -ramp, ramp % 7, rng.standard_cauchy(count), holed, ramp * 0 + 0.1]
    rows = np.stack([*columns, rng.random(count) < 0.01], 1)
    entry = stats_of(plain_spec(write(tmp_path / "a.h5", {"x": rows})))["outputs"]["x"]
    wanted = of_rows(rows)
    assert_statistics(entry, wanted)
    for key in ("min", "max", "q01", "q99"):
        assert_array_equal(entry[key], wanted[key])
    assert entry["count"] == (~np.isnan(rows)).sum(0).tolist()
    assert (entry["mean"][5], entry["std"][5]) == (0.1, 0)


def test_the_thread_count_changes_no_digit(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    arrays = {
        f"data/demo_{e}/x": rng.normal(1e3, 1, (n, 5)) for e, n in enumerate([9, 70_000, 300])
    }
    window = {"steps": {"count": 16}, "relative": {"to": "x", "mode": "subtract"}}
    spec, answers = plain_spec(write(tmp_path / "a.h5", arrays), **window), []
    for threads in ("1", "5"):
        monkeypatch.setenv("RC_CACHE_DIR", str(tmp_path / threads))
        with (
            Daemon("--cpu", "--threads", threads) as daemon,
            Client(spec, endpoint=daemon.endpoint) as client,
        ):
            answers.append(client.stats())
    assert answers[0] == answers[1]
    windows = [
        x[np.minimum(np.arange(len(x))[:, None] + np.arange(16), len(x) - 1)] - x[:, None]
        for x in arrays.values()
    ]
    assert_statistics(answers[0]["outputs"]["x"], of_rows(np.vstack(windows).reshape(-1, 5)))


def test_every_numeric_output_has_statistics_and_no_image_has(tmp_path, connect_cpu):
    arrays = {"x": np.arange(9.0), "flag": np.arange(9) > 5, "cam": np.ones((9, 4, 4, 3), "u1")}
    path = write(tmp_path / "a.h5", arrays)
    with connect_cpu({"data": path, "outputs": {k: {"from": k} for k in arrays}}) as client:
        got = client.stats()["outputs"]
    assert list(got) == ["x", "flag"]
    assert_statistics(got["flag"], of_rows(arrays["flag"]))


def test_asking_leaves_the_order_alone(tmp_path, connect):
    spec = {
        "data": write(tmp_path / "a.h5", {"x": np.arange(99.0)}),
        "outputs": {"x": {"from": "x"}},
    }
    with connect(spec, 4, shuffle=True) as client:
        wanted = client.epoch()
    with connect(spec, 4, shuffle=True) as client:
        first = client.next()
        assert client.stats()["outputs"]["x"]["max"] == [98]
        assert_same_bytes(join([first, *client.batches()]), wanted)


@pytest.mark.parametrize("keys", [{}, {"steps": [1, 2], "relative": {"to": "x", "mode": "delta"}}])
def test_both_parts_of_a_holdout_take_the_train_parts(keys, tmp_path, connect):
    rng = np.random.default_rng(0)
    path = write(
        tmp_path / "a.h5", {f"data/demo_{e}/x": rng.normal(e, e + 1, (9, 2)) for e in range(8)}
    )
    spec, groups, got = plain_spec(path, **keys), {}, {}
    for part in ("val", "train"):
        with connect(spec | {"holdout": {"fraction": 0.3, "part": part}}) as client:
            groups[part] = [f"data/{name}" for name in client.episode_names()]
            got[part] = client.epoch(), client.stats()
    wanted = reference.statistics(path, groups["train"], spec)
    for part, (samples, stats) in got.items():
        assert_statistics(stats["outputs"]["x"], wanted["x"])
        reference.assert_matches(samples, reference.epoch(path, groups[part], spec, wanted), spec)


@pytest.mark.parametrize("keys", [{}, {"steps": [0, 1], "relative": {"to": "x"}}])
def test_a_nan_in_a_normalised_column_warns_each_time(keys, tmp_path, own_daemon):
    rows = np.random.default_rng(0).normal(size=(2, 30, 4))
    rows[1, 7, 1] = rows[1, 9, 3] = np.nan
    path = write(tmp_path / "a.h5", {f"data/demo_{e}/x": rows[e] for e in range(2)})
    place = "demo_1, the window of frame 6" if keys else "data/demo_1/x, row 7"
    for _ in range(2):
        with Client(plain_spec(path, **keys), endpoint=own_daemon.endpoint) as client:
            (warning,) = client.warnings
            assert warning.startswith("columns 1, 3 of 'x' are NaN in places")
            assert f"{path}: {place}" in warning and "nan" not in str(client.stats()["outputs"])
    others = plain_spec(path, normalize={"mode": "min_max", "columns": [0, 2]}, **keys)
    with Client(others, endpoint=own_daemon.endpoint) as client:
        assert client.warnings == []
    assert own_daemon.log.count("measured the statistics") == 1
    result = run("check", "--strict", save(tmp_path, plain_spec(path, **keys)))
    assert result.returncode == 1 and "NaN in places" in result.stdout


def test_a_column_of_nan_warns_and_an_infinity_is_named(tmp_path, connect_cpu):
    rows = np.stack([np.arange(300.0), np.full(300, np.nan), np.arange(300.0)], 1)
    rows[17, 2] = np.inf
    path = write(tmp_path / "a.h5", {"x": rows})
    for _ in range(2):
        with pytest.raises(Fault, match=r"a\.h5: x, row 17: column 2 of 'x' is infinite") as fault:
            connect_cpu(plain_spec(path))
        assert fault.value.status == Status.DATA
    with connect_cpu(plain_spec(path, normalize="quantile")) as client:
        assert client.warnings == ["column 1 of 'x' is always NaN, and not normalised"]
        entry = client.stats()["outputs"]["x"]
    assert entry["max"] == [299, None, None]
    assert entry["q99"][2] == np.quantile(rows[:, 2], 0.99)


def test_an_infinity_in_flat_arrays_is_named_by_the_files_row(tmp_path, connect_cpu):
    arrays = {"x": [0, 1, 2, 3, np.inf, 5], "episode_ends": [3, 6]}
    with pytest.raises(Fault, match=r"a\.h5: x, row 4: column 0 of 'x' is infinite"):
        connect_cpu(plain_spec(write(tmp_path / "a.h5", arrays)))


def test_items_are_measured_together_unless_they_bring_their_own(tmp_path, connect):
    rows = np.random.default_rng(0).normal(size=(3, 20, 2))
    data = [{"path": write(tmp_path / f"{i}.h5", {"x": own})} for i, own in enumerate(rows)]
    data[1]["stats"] = tmp_path / "own.json"
    data[1]["stats"].write_text('{"outputs": {"x": {"mean": [1, 2], "std": [2, 4]}}}')
    pooled = of_rows(np.vstack(rows[::2]))
    wanted = (rows - pooled["mean"]) / pooled["std"]
    wanted[1] = (rows[1] - [1, 2]) / [2, 4]
    with connect(plain_spec(data)) as client:
        assert_allclose(client.epoch()["x"], np.vstack(wanted), atol=1e-6)
        (tmp_path / "all.json").write_text(json.dumps(client.stats()))
    backwards = plain_spec([item["path"] for item in data[::-1]]) | {"stats": tmp_path / "all.json"}
    with connect(backwards) as client:
        assert_allclose(client.epoch()["x"], np.vstack(wanted[::-1]), atol=1e-6)
    with pytest.raises(Fault, match="different statistics of 'x' for several datasets"):
        connect(backwards | {"data": write(tmp_path / "new.h5", {"x": rows[0]})})


def test_all_that_decides_the_statistics_is_in_their_key(tmp_path, own_daemon):
    def arrays(seed):
        rng = np.random.default_rng(seed)
        streams = {"x": lambda: rng.normal(size=(20, 5)), "y": lambda: rng.normal(size=(20, 5))}
        streams["t"] = lambda: np.cumsum(rng.uniform(0.05, 0.3, 20))
        return {f"data/demo_{e}/{k}": make() for e in range(3) for k, make in streams.items()}

    path, stream = write(tmp_path / "a.h5", arrays(0)), {"columns": "0:4"}
    window = {"steps": [0, 3], "hz": 7, "relative": {"to": "x", "mode": "subtract"}}
    base = plain_spec(path, **window) | {"time": "t", "streams": {"x": stream}}
    streams = [{"path": "y"}, {"columns": "1:5"}, {"interp": "nearest"}, {"max_gap": 0.2}]
    streams += [{"kinds": {0: "discrete"}}, {"tolerance": 0.05}, {"hz": 5}]
    outputs = [{"steps": [0, 4]}, {"hz": 8}, {"pad": "zero"}, {"relative": None}]
    outputs += [{"relative": {"to": "x", "mode": "subtract", "columns": 0}}]
    changes = [{}, {"anchors": {"skip_last": 1}}, {"anchors": {"hz": 3}}]
    changes += [{"data": [{"path": path, "select": [0, 2]}]}]
    changes += [{"streams": {"x": stream | keys}} for keys in streams]
    changes += [plain_spec(path, **window | keys) for keys in outputs]
    first = [own_daemon.measure(base | change) for change in changes]
    assert [measured for _, measured in first] == [1] * len(changes)
    assert len({str(stats["outputs"]["x"]["std"]) for stats, _ in first}) == len(changes)
    assert [own_daemon.measure(base | c) for c in changes] == [(stats, 0) for stats, _ in first]
    assert (
        own_daemon.measure(base | plain_spec(path, **window, normalize="min_max", pad_to=9))[1] == 0
    )

    times = os.stat(path)
    write(path, arrays(1))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    groups = [f"data/demo_{e}" for e in range(3)]
    assert_statistics(
        own_daemon.measure(base)[0]["outputs"]["x"], reference.statistics(path, groups, base)["x"]
    )


def test_a_damaged_entry_is_rebuilt(tmp_path, own_daemon):
    spec = plain_spec(write(tmp_path / "a.h5", {"x": [1.0, 4.0]}))
    wanted, _ = own_daemon.measure(spec)
    (entry,) = (path for path in own_daemon.saved.iterdir() if not path.suffix)
    good = entry.read_bytes()
    assert good.startswith(b"robocached saved 1 ")
    for bad in (b"", good[:-9], good.replace(b"2.5", b"3.5"), good.replace(b"saved 1", b"saved 2")):
        entry.write_bytes(bad)
        assert own_daemon.measure(spec) == (wanted, 1)
        assert entry.read_bytes() == good


def test_ranks_wait_for_the_one_that_measures(tmp_path, own_daemon):
    spec = plain_spec(write(tmp_path / "a.h5", {"x": [1.0, 4.0]}))
    wanted, _ = own_daemon.measure(spec)
    (lock,) = own_daemon.saved.glob("*.lock")
    lock.with_suffix("").unlink()
    with lock.open() as held, ThreadPoolExecutor(4) as ranks:
        fcntl.flock(held, fcntl.LOCK_EX)
        answers = [ranks.submit(own_daemon.measure, spec) for _ in range(4)]
        with pytest.raises(Fault, match="interrupted"):
            Client(spec, endpoint=own_daemon.endpoint, on_wait=WaitCallback(lambda *_: False))
        assert not any(answer.done() for answer in answers)
        fcntl.flock(held, fcntl.LOCK_UN)
    assert [answer.result()[0] for answer in answers] == [wanted] * 4
    assert own_daemon.log.count("measured the statistics") == 2


def test_an_interrupted_question_harms_no_batch(tmp_path, own_daemon):
    spec = {
        "data": write(tmp_path / "a.h5", {"x": np.arange(9.0)}),
        "outputs": {"x": {"from": "x"}},
    }
    wanted, _ = own_daemon.measure(spec)
    (lock,) = own_daemon.saved.glob("*.lock")
    lock.with_suffix("").unlink()
    patient = [True]
    with Client(
        spec, 2, endpoint=own_daemon.endpoint, on_wait=WaitCallback(lambda *_: patient[0])
    ) as client:
        first, patient[0] = client.next(), False
        with lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            for _ in range(2):
                with pytest.raises(Fault, match="interrupted"):
                    client.stats()
        patient[0] = True
        assert_array_equal(join([first, *client.batches()])["x"], np.arange(9))
        assert client.stats() == wanted


def test_a_fault_while_measuring_leaves_the_loader_usable(tmp_path, connect_cpu):
    path = write(tmp_path / "a.h5", {"x": np.arange(9.0)})
    with connect_cpu({"data": path, "outputs": {"x": {"from": "x"}}}, 9) as client:
        client.epoch()
        os.truncate(path, 100)
        with pytest.raises(Fault, match=r"a\.h5") as fault:
            client.stats()
        assert fault.value.status == Status.DATA
        assert_array_equal(client.epoch()["x"], np.arange(9))


def test_a_cache_folder_that_cannot_be_written_costs_only_time(tmp_path, own_daemon):
    (tmp_path / "cache").write_text("in the way")
    spec = plain_spec(write(tmp_path / "a.h5", {"x": [1.0, 4.0]}))
    for _ in range(2):
        stats, measured = own_daemon.measure(spec)
        assert (stats["outputs"]["x"]["std"], measured) == ([1.5], 1)
    assert "cannot save the statistics" in own_daemon.log


@pytest.mark.parametrize(
    ("normalize", "entry"),
    [
        ("mean_std", {"mean": [1, 10], "std": [2, 4]}),
        ("min_max", {"min": [-1, 6, 0], "max": [3, 14, 0], "q50": "unused"}),
        ("quantile", {"q01": [-1, 6], "q99": [3, 14], "stages": {"rotation": None}}),
    ],
)
def test_a_file_by_hand_needs_only_its_modes_fields(normalize, entry, tmp_path, connect):
    write(tmp_path / "a.h5", {"x": [[3.0, 2.0]], "y": [7.0]})
    (tmp_path / "s.json").write_text(json.dumps({"version": 1, "outputs": {"x": entry}}))
    spec = plain_spec("a.h5", normalize=normalize, pad_to=3) | {"stats": "s.json"}
    spec["outputs"]["y"] = {"from": "y"}
    with connect(spec, base_dir=str(tmp_path)) as client:
        assert_array_equal(client.epoch()["x"], [[1, -2, 0]])
        got = client.stats()["outputs"]
    assert all(got["x"][key] == entry[key][:2] for key in list(entry)[:2])
    assert got["y"]["mean"] == [7]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, r"s\.json: No such file .* `robocached stats"),
        ('{"outputs":\n{"x": [1,]}}', r"s\.json, line 2: this is not valid JSON"),
        ('{"version": 2, "outputs": {}}', "reads statistics of version 1"),
        ('{"version": "1", "outputs": {}}', "version must be a number"),
        ({"mean": [0, np.nan], "std": [1, 1]}, "near 'NaN'; write null"),
        ('{"x": {"mean": [0, 0]}}', "statistics need 'outputs'"),
        ('{"outputs": {"y": {}}}', r"has no statistics under outputs\.x"),
        ({"min": [0, 0], "max": [1, 1]}, "mean_std needs the mean and std of column 0 of 'x'"),
        ({"mean": [0, None], "std": [1, 1]}, "mean_std needs the mean and std of column 1 of 'x'"),
        ({"mean": [0, 0], "std": [1, -1]}, "column 1 of 'x', the std not negative"),
        ({"mean": [0, 0, 0], "std": [1, 1, 1]}, "the mean of 'x' has 3 numbers, but 'x' has 2"),
        ({"mean": [[0], [0]], "std": [1, 1]}, "the mean of 'x' must be a flat list of numbers"),
        ({"mean": [0, 0], "std": [1, 1], "stages": {"rotaton": None}}, "'rotaton' is null"),
    ],
)
def test_a_wrong_file_is_refused(text, message, tmp_path, connect_cpu):
    if text:
        (tmp_path / "s.json").write_text(
            text if isinstance(text, str) else json.dumps({"outputs": {"x": text}})
        )
    spec = plain_spec(write(tmp_path / "a.h5", {"x": np.eye(2)})) | {"stats": tmp_path / "s.json"}
    with pytest.raises(Fault, match=message) as fault:
        connect_cpu(spec)
    assert fault.value.status == Status.SPEC


def test_a_file_is_refused_by_a_spec_with_other_stages_before_it(tmp_path, connect_cpu):
    rows = np.random.default_rng(0).normal(size=(9, 8))
    path, file = write(tmp_path / "a.h5", {"pose": rows, "other": rows}), tmp_path / "s.json"
    se3 = {"to": "x", "mode": "se3"}

    def spec(stream=None, **keys):
        pose = {"path": "pose", "columns": "0:7", "kinds": {"3:7": "quat_xyzw"}} | (stream or {})
        output = {"steps": [0, 1], "relative": se3, "rotation": "rotvec"} | keys
        return plain_spec(path, **output) | {"hz": 10, "streams": {"x": pose}}

    with connect_cpu(spec()) as client:
        stats, samples = client.stats(), client.epoch()
    file.write_text(json.dumps(stats))
    with connect_cpu(spec({"columns": [0, "1:7"]}) | {"stats": file}) as client:
        assert client.stats() == stats
        assert_same_bytes(client.epoch(), samples)
    connect_cpu(spec(normalize="quantile", pad_to=9, dtype="float16") | {"stats": file}).close()
    for key, other in [
        ("from", spec({"path": "other"})),
        ("from", spec({"columns": "1:8"})),
        ("kinds", spec({"kinds": {"3:7": "quat_wxyz"}})),
        ("relative", spec(relative=se3 | {"mode": "subtract"})),
        ("relative", spec(relative=None)),
        ("window", spec(steps=[0, 2])),
        ("window", spec(hz=5)),
        ("window", spec(pad="zero")),
        ("rotation", spec(rotation="euler_xyz")),
    ]:
        with pytest.raises(Fault, match=f"made after other stages: there '{key}' is"):
            connect_cpu(other | {"stats": file})

    with connect_cpu(spec(relative=None)) as client:
        file.write_text(json.dumps(client.stats()))
    connect_cpu(spec(relative=None, steps=[5], pad="zero") | {"stats": file}).close()


def test_a_file_is_refused_by_a_spec_with_other_clocks(tmp_path, connect_cpu):
    arrays = {"x": np.arange(99.0), "y": np.arange(9.0), "t": np.arange(9) * 100}
    arrays["ns"] = np.arange(9) * 10**5
    path, file = write(tmp_path / "a.h5", arrays), tmp_path / "s.json"

    def spec(anchors="x", x=None, y=None):
        streams = {"x": {"hz": 100} | (x or {}), "y": {"time": {"path": "t", "unit": "ms"}}}
        streams["y"] |= y or {}
        window = plain_spec(path, steps={"count": 4}, relative={"to": "y"})
        return window | {"layout": "file", "streams": streams, "anchors": {"stream": anchors}}

    with connect_cpu(spec()) as client:
        file.write_text(json.dumps(client.stats()))
    with connect_cpu(spec() | {"stats": file}) as client:
        assert client.warnings == []
    changes = [{"anchors": "y"}, {"x": {"hz": 50}}, {"x": {"latency": 0.1}}]
    changes += [{"y": keys} for keys in ({"latency": 0.1}, {"max_gap": 0.05}, {"tolerance": 0.02})]
    changes += [{"y": {"time": {"path": "t", "unit": "us"}}}, {"y": {"time": None, "hz": 10}}]
    changes += [{"y": {"time": {"path": "t", "unit": "ms", "nanos": "ns"}}}]
    for change in changes:
        with pytest.raises(Fault, match="made after other stages: there 'clocks' is"):
            connect_cpu(spec(**change) | {"stats": file})


def test_windows_of_rows_on_one_clock_take_a_file_at_any_rate(tmp_path, stats_of):
    path = write(tmp_path / "a.h5", {"x": np.arange(9.0) ** 2})
    spec = plain_spec(path, steps=[0, 1], relative={"to": "x"})
    stats = stats_of(spec)
    (tmp_path / "s.json").write_text(json.dumps(stats))
    assert stats_of(spec | {"hz": 30, "stats": tmp_path / "s.json"}) == stats


@pytest.mark.parametrize(
    ("written", "used", "key"),
    [
        ({}, {}, None),
        ({}, {"normalize": "min_max"}, "normalize"),
        ({}, {"normalize": {"mode": "mean_std", "columns": 0}}, "normalize"),
        ({}, {"normalize": {"mode": "mean_std", "eps": 0.1}}, "normalize"),
        ({"normalize": "min_max"}, {"normalize": {"mode": "min_max", "clip": True}}, "normalize"),
        ({"normalize": None}, {}, "normalize"),
        ({}, {"normalize": None}, "normalize"),
        ({}, {"pad_to": 3}, "pad_to"),
        ({"normalize": None}, {"normalize": None, "relative": {"to": "x"}}, "relative"),
        ("by hand", {}, None),
        ("by hand", {"normalize": {"mode": "mean_std", "columns": 0}}, "normalize"),
        ("by hand", {"steps": [1], "relative": {"to": "x"}}, "relative"),
    ],
)
def test_a_file_that_would_mislead_a_normalizer_warns(written, used, key, tmp_path, connect_cpu):
    path, file = write(tmp_path / "a.h5", {"x": np.eye(2)}), tmp_path / "s.json"
    file.write_text('{"outputs": {"x": {"mean": [0, 0], "std": [1, 1]}}}')
    if written != "by hand":
        with connect_cpu(plain_spec(path, **written)) as client:
            file.write_text(json.dumps(client.stats()))
    with connect_cpu(plain_spec(path, **used) | {"stats": file}) as client:
        assert [f"does not record the '{key}'" in w for w in client.warnings] == [True] * bool(key)
        file.write_text(json.dumps(client.stats()))
    with connect_cpu(plain_spec(path, **used) | {"stats": file}) as client:
        assert client.warnings == []


def test_an_item_that_is_never_drawn_warns_that_it_is_measured(tmp_path, connect_cpu):
    data = [{"path": write(tmp_path / f"{i}.h5", {"x": [i, 9.0]}), "weight": i} for i in (1, 0)]
    with connect_cpu(plain_spec(data)) as client:
        assert ["0.h5 has weight 0" in warning for warning in client.warnings] == [True]


def test_real_flat_episodes_equal_numpy(sample_data, stats_of):
    path = sample_data / "d4rl/maze2d_umaze.hdf5"
    with h5py.File(path) as file:
        rows = file["observations"][()]
    entry = stats_of({"data": path, "outputs": {"x": {"from": "observations"}}})["outputs"]["x"]
    assert_statistics(entry, of_rows(rows))
