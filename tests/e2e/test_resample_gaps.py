"""`robocached resample` marks the rows that it holds across a gap, and cuts no episode short."""

import re

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.commands import inspect
from support.files import write
from support.resampled import at_times, record_of, resample

WHOLE = np.arange(200) / 100
DROPOUT = np.r_[WHOLE[:100], WHOLE[100:] + 8]


def episode(times):
    return {"t": times, "q": np.column_stack([np.sin(times), times]), "mode": np.arange(200) // 7}


def in_dropout(ticks):
    return (ticks > 0.99 + 1e-6) & (ticks < 9 - 1e-6)


def write_pair(folder, layout):
    """The first episode is whole. Returns how to read a dataset of either from the copy."""
    pair = [episode(WHOLE), episode(DROPOUT)]
    if layout == "files":
        for e, arrays in enumerate(pair):
            write(folder / f"{e}.h5", arrays)
        return lambda e, name: (f"{e}.h5", name, slice(None))
    if layout == "flat":
        arrays = {name: np.concatenate([own[name] for own in pair]) for name in pair[0]}
        write(folder / "a.h5", arrays | {"episode_ends": [200, 400]})
        return lambda e, name: ("a.h5", name, slice(60, None) if e else slice(60))
    form = "demo_{e}/{name}" if layout == "groups" else "{name}_{e}"
    arrays = {form.format(e=e, name=k): x for e, own in enumerate(pair) for k, x in own.items()}
    write(folder / "a.h5", arrays)
    return lambda e, name: ("a.h5", form.format(e=e, name=name), slice(None))


@pytest.mark.parametrize("layout", ["files", "groups", "suffix", "flat"])
def test_a_row_in_a_gap_is_held_and_marked(layout, tmp_path, backend_flags, read_epoch):
    where = write_pair(tmp_path / "in", layout)
    said = resample(tmp_path / "in", out := tmp_path / "out", "--time", "t", *backend_flags, hz=30)
    assert said.stderr.endswith("these mark them: q_is_pad\n")
    ticks = [np.arange(60) / 30, np.arange(300) / 30]
    marks = [np.zeros(60, bool), in_dropout(ticks[1])]
    for e, times in enumerate((WHOLE, DROPOUT)):
        wanted = at_times(episode(times)["q"], times, ticks[e], "linear")
        wanted[marks[e]] = episode(times)["q"][99]
        name, path, rows = where(e, "q")
        with h5py.File(out / name) as file:
            assert_allclose(file[path][rows], wanted, atol=1e-9)
            assert file[where(e, "q_is_pad")[1]].dtype == bool
            assert_array_equal(file[where(e, "q_is_pad")[1]][rows], marks[e])
            assert where(e, "t_is_pad")[1] not in file and where(e, "mode_is_pad")[1] not in file
    got = read_epoch({"data": out, "outputs": {"x": {"from": "q", "mask": True}}})
    assert_array_equal(got["x_is_pad"].ravel(), np.concatenate(marks))
    kinds = [
        {each["kind"] for each in inspect(path)["warnings"]} for path in (tmp_path / "in", out)
    ]
    assert kinds[1] <= kinds[0]


@pytest.mark.parametrize("hz", [10, 30, 70])
@pytest.mark.parametrize("layout", ["groups", "suffix", "flat"])
def test_resampling_again_carries_the_marks_over(layout, hz, tmp_path):
    where = write_pair(tmp_path, layout)
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--time", "t", hz=30)
    resample(tmp_path / "b.h5", tmp_path / "c.h5", hz=hz)
    with h5py.File(tmp_path / "c.h5") as file:
        assert "is_pad_is_pad" not in str(list(file)) + str(list(file.get("demo_1", ())))
        start = file["episode_ends"][0] if layout == "flat" else 0
        marks, rows = (file[where(1, name)[1]][start:] for name in ("q_is_pad", "q"))
    ticks = np.arange(len(rows)) / hz
    assert_array_equal(marks, (ticks > 29 / 30 + 1e-6) & (ticks < 9 - 1e-6))
    assert_allclose(rows[~marks, 1], ticks[~marks], atol=1e-9)
    assert rows[marks, 1].max() < 1


def run_spec(tmp_path, arrays, spec, *flags, status=0):
    write(tmp_path / "a.h5", arrays)
    (tmp_path / "s.yaml").write_text(f"data: a.h5\n{spec}")
    flags = (*flags, "--force")
    return resample(tmp_path / "s.yaml", tmp_path / "b.h5", *flags, hz=10, status=status).stderr


@pytest.mark.parametrize("described", ["q: {max_gap: unlimited}", "q: {columns: 0, max_gap: 9}"])
def test_a_spec_may_bridge_a_gap(described, tmp_path):
    assert not run_spec(tmp_path, episode(DROPOUT), f"time: t\nstreams: {{{described}}}")
    with h5py.File(tmp_path / "b.h5") as file:
        assert "q_is_pad" not in file
        assert_allclose(file["q"][:, 1], np.arange(100) / 10)


def test_marks_never_replace_another_dataset(tmp_path):
    said = run_spec(tmp_path, episode(DROPOUT) | {"q_is_pad": WHOLE}, "time: t", status=1)
    assert "q_is_pad cannot mark them" in said


def stopping(seconds):
    """Ten seconds of actions, and joints that stop."""
    times, own = np.arange(300) / 30, np.arange(int(100 * seconds) + 1) / 100
    return {"actions": times[:, None], "t": times, "joints": own[:, None] + [0, 5], "joints_t": own}


SHORT = "time: t\nstreams: {joints: {time: joints_t%s}}"


def test_a_stream_that_would_cut_an_episode_short_is_refused(tmp_path):
    said = run_spec(tmp_path, stopping(1), SHORT % "", status=1)
    assert re.search(r"a\.h5: joints ends 8\.97 s early, which cuts away 90%", said)
    assert "--copy" in said and "`latched: true`" in said and "anchors" not in said
    assert said.endswith("add --accept short_stream\n")
    for more, flags in ((", accept: [short_stream]", ()), ("", ("--accept", "short_stream"))):
        assert not run_spec(tmp_path, stopping(1), SHORT % more, *flags)
        with h5py.File(tmp_path / "b.h5") as file:
            assert len(file["actions"]) == 11
    assert not run_spec(tmp_path, stopping(1), "time: t", "--copy", "joints*")
    assert re.search(
        "warning: .*joints ends 1.97 s early", run_spec(tmp_path, stopping(8), SHORT % "")
    )
    assert not run_spec(tmp_path, stopping(9.5), SHORT % "")


@pytest.mark.parametrize("trails_in_nan", [False, True])
def test_a_latched_stream_lasts_to_the_end(trails_in_nan, tmp_path):
    arrays, spec = stopping(1), SHORT % ", latched: true"
    if trails_in_nan:
        arrays = stopping(299 / 30)
        arrays["joints"][101:] = np.nan
    assert not run_spec(tmp_path, arrays, spec)
    ticks = np.arange(100) / 10
    with h5py.File(tmp_path / "b.h5") as file:
        assert sorted(file) == sorted(arrays)
        assert_allclose(file["joints"], ticks.clip(max=1)[:, None] + [0, 5])
        assert_allclose(file["joints_t"], ticks)


def test_a_stream_that_trails_off_in_nan_cuts_nothing_away(tmp_path):
    force = np.r_[np.ones(40), np.full(60, np.nan)]
    run_spec(tmp_path, {"actions": np.arange(100.0) ** 2, "force": force}, "hz: 20")
    with h5py.File(tmp_path / "b.h5") as file:
        assert_array_equal(file["actions"], np.arange(0, 100, 2) ** 2)
        assert_array_equal(file["force"], force[::2])


def test_doubtful_episodes_are_left_out_on_request(tmp_path):
    arrays = {f"demo_{e}/{k}": x for e in range(3) for k, x in stopping([10, 1, 10][e]).items()}
    said = run_spec(tmp_path, arrays, SHORT % "", "--skip-bad")
    assert "skipped demo_1" in said and "--accept short_stream" in said
    assert record_of(tmp_path / "b.h5")["skipped"] == ["demo_1"]


def test_a_gap_does_not_hide_the_old_rate(tmp_path):
    write(tmp_path / "a.h5", episode(DROPOUT), {"/": {"dt": 0.01}})
    resample(tmp_path / "a.h5", tmp_path / "b.h5", "--time", "t", hz=10)
    with h5py.File(tmp_path / "b.h5") as file:
        assert file.attrs["dt"] == 0.1
