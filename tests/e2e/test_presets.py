"""The presets of `init` give the windows and masks of the loaders that they are named after."""

import re

import h5py
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from support import ROOT, families
from support.commands import ROBOT_SAMPLES, init, save, succeed
from support.files import stamped, write

PRESETS = ("robomimic", "diffusion_policy", "act", "umi")
LENGTHS = (60, 5, 130, 46)


def preset(path, name):
    return yaml.safe_load(init(path, "--preset", name))


@pytest.fixture
def aloha(tmp_path):
    """Writes episodes with these attributes, and returns each one's action, qpos and frames."""

    def make(**attributes):
        rng = np.random.default_rng(0)
        episodes = [
            (stamped(e, rows) + 1, -stamped(e, rows), families.frames(rng, rows, 4, 4))
            for e, rows in enumerate(LENGTHS)
        ]
        names = ("action", "observations/qpos", "observations/images/top")
        for e, arrays in enumerate(episodes):
            named = dict(zip(names, arrays, strict=True))
            write(tmp_path / f"episode_{e}.hdf5", named, {"/": attributes})
        return episodes

    return make


def assert_samples(got, wanted):
    for name in wanted[0]:
        assert_array_equal(got[name], np.array([sample[name] for sample in wanted]), name)


def clamped(rows, length):
    return np.clip(rows, 0, length - 1)


@pytest.mark.slow
@pytest.mark.parametrize(("stack", "length", "pads"), [(1, 10, True), (3, 4, True), (3, 4, False)])
def test_robomimic(stack, length, pads, sequence_dataset, tmp_path, connect_cpu):
    families.make("robomimic", tmp_path)
    spec = preset(tmp_path, "robomimic")
    if stack > 1:  # as its comment says
        for output in spec["outputs"].values():
            output["steps"] = {"start": 1 - stack, "count": stack + length - 1}
    if not pads:
        spec["anchors"] = {"skip_first": stack - 1, "skip_last": length - 1}
    seen = ("agentview_image", "robot0_eef_pos", "robot0_eef_quat")
    others = ("actions", "rewards", "dones")
    theirs = sequence_dataset(
        str(tmp_path / "demo.hdf5"), seen, others, stack, length, pads, pads, get_pad_mask=True
    )
    wanted = []
    for sample in theirs:
        arrays = {key: sample[key] for key in others} | {key: sample["obs"][key] for key in seen}
        masks = {f"{key}_is_pad": ~sample["obs"]["pad_mask"][:, 0] for key in arrays}
        wanted.append({k: x.astype("f4") for k, x in arrays.items()} | masks)
        if len(wanted) == len(theirs):
            break
    with connect_cpu(spec) as client:
        assert_samples(client.epoch(), wanted)


def test_diffusion_policy(aloha, tmp_path, read_epoch):
    horizon, before, after = 16, 1, 7
    wanted = []
    for action, qpos, frames in aloha():
        for start in range(-before, len(action) - horizon + after + 1):
            steps = start + np.arange(horizon)
            rows = clamped(steps, len(action))
            seen = {"qpos": qpos[rows[:2]], "top": frames[rows[:2]]}
            wanted.append(seen | {"action": action[rows], "action_is_pad": rows != steps})
    assert len(wanted) == sum(max(length - 7, 0) for length in LENGTHS)
    assert_samples(read_epoch(preset(tmp_path, "diffusion_policy")), wanted)


def advice(row, key):
    """The setting that this row of a table in docs/migrating.md gives."""
    page = (ROOT / "docs/migrating.md").read_text()
    return yaml.safe_load(re.search(rf"^\| {row} \|.*?`({key}: .*?)`", page, re.M)[1])


@pytest.mark.parametrize(("arms", "words"), [(1, "one arm"), (2, "two arms")])
def test_diffusion_policys_absolute_actions(arms, words, tmp_path, read_epoch):
    """As _convert_actions and get_normalizer in its robomimic_replay_image_dataset.py."""
    raw = np.random.default_rng(0).normal(size=(40, arms, 7))
    path = write(tmp_path / "a.h5", {"data/demo_0/actions": raw.reshape(40, -1)})
    position, gripper = raw[..., :3], raw[..., 6:]
    rows = Rotation.from_rotvec(raw[..., 3:6].reshape(-1, 3)).as_matrix()[:, :2]
    position = 2 * (position - position.min(0)) / np.ptp(position, axis=0) - 1
    wanted = np.concatenate([position, rows.reshape(40, arms, 6), gripper], -1).reshape(40, -1)

    kinds = advice(f"`abs_action: true`, {words}", "kinds")
    assert kinds in map(yaml.safe_load, re.findall("`(.*?)`", init(path, "--preset", PRESETS[1])))
    output = {"from": "actions", "rotation": "rot6d"}
    output |= advice(f"absolute actions, {words}", "normalize")
    got = read_epoch({"data": path, "streams": {"actions": kinds}, "outputs": {"action": output}})
    assert_allclose(got["action"], wanted, atol=1e-5)


@pytest.mark.parametrize("attributes", [{"sim": True}, {"sim": False}, {}])
def test_act(attributes, aloha, tmp_path, read_epoch):
    is_real = not attributes.get("sim")
    wanted = []
    for action, qpos, frames in aloha(**attributes):
        for t in range(is_real, len(action)):  # the preset leaves out row 0 of real data
            first = max(0, t - 1) if is_real else t
            chunk = np.vstack([action[first:], np.zeros((100, 3))])[:100]
            padding = first + np.arange(100) >= len(action)
            seen = {"qpos": qpos[t], "top": frames[t], "frame_index": t}
            wanted.append(seen | {"action": chunk, "action_is_pad": padding})
    assert_samples(read_epoch(preset(tmp_path, "act")), wanted)


def test_umi(aloha, tmp_path, read_epoch):
    stride, horizon = 3, 16
    wanted, on_stride = [], []
    for action, qpos, frames in aloha():
        for t in range(len(action) - (horizon - 1) * stride):
            steps = np.array([t - stride, t])
            seen = {"qpos": qpos[clamped(steps, len(qpos))], "top_is_pad": steps < 0}
            wanted.append(seen | {"action": action[t + stride * np.arange(horizon)]})
            on_stride.append(frames[np.maximum(steps, t % stride)])
    got = read_epoch(preset(tmp_path, "umi"))
    assert_samples(got, wanted)
    assert not got["action_is_pad"].any()
    # As the preset says, a frame before the episode is its first, and not UMI's.
    real = ~got["top_is_pad"]
    assert_array_equal(got["top"][real], np.array(on_stride)[real])


def test_rows_that_share_a_stamp_stay_in_the_windows(tmp_path):
    time = np.arange(40) / 20
    time[9] = time[8]
    path = write(tmp_path / "a.h5", {"actions": stamped(0, 40), "time": time})
    assert "time" in yaml.safe_load(init(path)) and "time" not in preset(path, "robomimic")


@pytest.mark.parametrize("family", families.FAMILIES)
def test_each_works_on_each_family(family, tmp_path):
    families.make(family, tmp_path)
    for name in PRESETS:
        succeed("check", save(tmp_path, init(tmp_path, "--preset", name)))


@pytest.mark.parametrize("sample", ROBOT_SAMPLES.split())
def test_each_works_on_each_sample(sample, sample_data, tmp_path):
    for name in PRESETS:
        succeed("check", save(tmp_path, init(sample_data / sample, "--preset", name)))


def test_what_a_preset_lacks(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = stamped(0, 20)
    remarks = succeed("init", tmp_path, "--preset", "umi").stderr
    assert "long enough for skip_last: 45" in remarks and "give their PATH" in remarks
    assert "diffusion_policy" in succeed("init", tmp_path, "--preset", "dp", status=2).stderr
