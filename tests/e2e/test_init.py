"""`robocached init` prints a spec that works, and guesses nothing."""

import re

import h5py
import numpy as np
import pytest
import yaml
from numpy.testing import assert_array_equal

from support import families
from support.commands import ROBOT_SAMPLES, init, save, succeed
from support.files import stamped, write

OFFER = re.compile(
    r"^( *)# (?=(kinds|channels|interp|latched|holdout|hz|time): |\w+: +\{from: )", re.M
)


def check(folder, spec, *flags):
    return succeed("check", save(folder, spec), *flags).stdout


def assert_works_with_each_offer(folder, text):
    """Each offered line is enabled in turn."""
    check(folder, text)
    head = text.partition("These need their entries")[0]
    for offer in OFFER.finditer(head):
        line, before = text[offer.start() :].partition("\n")[0], text[: offer.end(1)]
        if line.endswith("# instead"):
            before = "\n    # kinds: ".join(before.rsplit("\n    kinds: ", 1))
        if "not sound" not in line:
            check(folder, (before + text[offer.end() :]).replace("RATE", "30"))


def assert_guesses_nothing(spec, states_order=False):
    assert "layout" in spec and "hz" not in spec
    for stream in spec.get("streams", {}).values():
        assert not {"channels", "hz", "max_gap"} & set(stream or {})
        assert states_order or not re.search("quat_|euler|rotvec", str(stream))


@pytest.mark.parametrize("family", families.FAMILIES)
def test_each_family(family, tmp_path):
    episodes = families.make(family, tmp_path / "data")
    text = init(tmp_path / "data")
    assert_guesses_nothing(yaml.safe_load(text), states_order=family == "Isaac Lab")
    assert "bad_episodes" not in text
    assert f"from {len(episodes)} episode" in check(tmp_path, text, "--strict")
    assert_works_with_each_offer(tmp_path, text)


@pytest.mark.parametrize("name", ROBOT_SAMPLES.split())
def test_each_sample(name, sample_data, tmp_path):
    text = init(sample_data / name)
    assert_guesses_nothing(yaml.safe_load(text))
    assert_works_with_each_offer(tmp_path, text)


def test_the_empty_sample(sample_data):
    result = succeed("init", sample_data / "d4rl/nao_empty.hdf5", status=1)
    assert not result.stdout and "holds no episodes" in result.stderr


def test_offers(tmp_path):
    families.make("robomimic", tmp_path / "a")
    text = init(tmp_path / "a")
    assert 'kinds: {"0:4": quat}  # quat_xyzw or quat_wxyz' in text
    assert "split: train" in text and "20 Hz" in text
    families.make("RoboTwin", tmp_path / "b")
    assert "# channels: bgr" in init(tmp_path / "b") and "# hz: RATE" in init(tmp_path / "b")


def test_a_column_of_time_is_pointed_out(tmp_path):
    states = np.random.default_rng(0).normal(size=(20, 3))
    assert "Column 0" not in init(write(tmp_path / "a.h5", {"states": states}))
    states[:, 0] = np.arange(20) / 20
    text = init(write(tmp_path / "a.h5", {"states": states}))
    assert "Column 0 is the time" in text and "[64, 3]" in check(tmp_path, text)


def test_kinds_count_among_the_fields_that_are_kept(tmp_path):
    table = np.zeros(50, [("seq", "i4"), ("t", "f8"), *((axis, "f8") for axis in "axyzw")])
    table["t"], table["a"] = np.arange(50) / 10, np.arange(50)
    turning = families.quaternions(np.random.default_rng(0), 50)
    for axis, column in zip("xyzw", turning.T, strict=True):
        table[axis] = column
    text = init(write(tmp_path / "bag.h5", {"pose": table}))
    assert "fields: [a, x, y, z, w]" in text and '{"1:5": quat}' in text


def three_rates(folder, cam_stamps):
    start = families.EPOCH_MS
    arrays = {
        "arm/action": stamped(0, 50),
        "arm/time": start / 1e3 + np.arange(50) / 50,
        "cam/pose": stamped(1, 30),
        f"cam/{cam_stamps}": start + np.arange(30) * 33,
        "ft/wrench": stamped(2, 200),
    }
    return write(folder / "log.h5", arrays)


def test_a_unit_is_written_only_where_the_file_states_it(tmp_path):
    spec = yaml.safe_load(init(three_rates(tmp_path, "stamp_ms")))
    assert spec["time"] == "arm/time" and spec["anchors"] == {"stream": "arm/action"}
    assert spec["streams"] == {"cam/pose": {"time": {"path": "cam/stamp_ms", "unit": "ms"}}}
    for name in ("stamp", "stamp_ns"):
        assert list(yaml.safe_load(init(three_rates(tmp_path, name)))["outputs"]) == ["arm_action"]


def test_it_says_what_to_supply(tmp_path):
    result = succeed("init", three_rates(tmp_path, "stamp"))
    assert re.search("leaves out cam/pose, ft/wrench until .*`unit`", result.stderr)
    supplied = re.sub(r"^(  |(?=# streams))# (?![A-Z])", r"\1", result.stdout, flags=re.M)
    report = check(tmp_path, supplied.replace("RATE", "200"))
    assert re.search(r"cam/pose .* 30\.3 Hz", report) and re.search("ft/wrench .* 200 Hz", report)


def test_odd_names_are_quoted(tmp_path, connect_cpu):
    names = ["no", "1e3", "a: b", "#x", "[y]", "it's", 'say "\\"', "a\nb", "é\u2028", "timestamp"]
    names += ["- z", "{", "x_is_pad", "~", " ", "a,b", "a@b", "\u00a0", "(8, 12)", "'", "%", "!&"]
    path = write(
        tmp_path / "a: [b] #c" / "null.h5",
        {f"take #{e}/{name}": stamped(i, 12) for i, name in enumerate(names) for e in range(2)},
    )
    with h5py.File(path, "a") as file:
        for e in range(2):
            file[f"take #{e}"][b"caf\xe9"] = stamped(0, 12)
    text = init(path)
    outputs = yaml.safe_load(text)["outputs"]
    assert sorted(output["from"] for output in outputs.values()) == sorted(names)
    assert "Not usable as they are: caf\\xe9" in text
    with connect_cpu(save(tmp_path, text), 12) as client:
        batch = client.next()
    for name, output in outputs.items():
        assert_array_equal(batch[name], stamped(names.index(output["from"]), 12))


def test_the_spec_may_be_saved_anywhere(tmp_path, monkeypatch):
    families.make("ALOHA", tmp_path / "data")
    monkeypatch.chdir(tmp_path / "data")
    for path, episodes in ((".", 3), ("./episode_[01].hdf5", 2), ("../data/episode_2.hdf5", 1)):
        assert f"from {episodes} episode" in check(tmp_path, init(path))


def test_bad_files_and_episodes_are_skipped_aloud(tmp_path):
    for i in range(12):
        arrays = {"action": stamped(i, 20), "qpos": stamped(i, 20, 4 if i == 0 else 3)}
        write(tmp_path / f"{i}.h5", arrays | ({"rare": stamped(i, 20)} if i == 5 else {}))
    (tmp_path / "7.h5").write_bytes(b"")
    result = succeed("init", tmp_path)
    assert "bad_episodes: skip" in result.stderr and "Not usable as they are: rare" in result.stdout
    report = check(tmp_path, result.stdout)
    assert "from 10 episodes" in report and report.count("skipped: ") == 2


def test_of_several_datasets_it_takes_the_largest(tmp_path):
    for family in ("sensor log", "ALOHA", "D4RL"):
        families.make(family, tmp_path)
    result = succeed("init", tmp_path)
    assert yaml.safe_load(result.stdout)["data"] == str(tmp_path / "imu.h5")
    assert "leaves out 4 files" in result.stderr
