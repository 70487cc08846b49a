"""A camera, an arm and a force sensor on their own clocks, against SciPy, NumPy and torchvision."""

import shutil
from pathlib import Path

import numpy as np
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation, Slerp

import robocached
from support import images, poses
from support.files import write
from support.jpeg import decoded, encode, padded

EPOCH = 1_700_000_000
LATENCY, MAX_GAP = 0.04, 0.05


def record(rng, frames):
    """Stamps lie on grids that keep every target well away from a tie, or from another's stamp."""
    camera_ns = (np.arange(frames) * 100 + rng.integers(50, 70, frames)) * 10**6 + 300_000
    arm_ms = np.cumsum(rng.integers(15, 26, frames * 5)) + 20
    ticks = np.arange(frames * 20)
    force_s = (ticks[(ticks < 90) | (ticks > 115)] * 5 + 0.7) / 1000
    count = len(arm_ms)
    quaternions = poses.walk(rng, count, 0.2).as_quat() * rng.choice([-1, 1], (count, 1))
    pose = [rng.normal(size=(count, 3)), quaternions, rng.integers(0, 2, (count, 1))]
    pictures = rng.integers(0, 256, (frames, 30, 40, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    return {
        "wrist/jpeg": padded([encode(picture) for picture in pictures]),
        "wrist/stamp": EPOCH * 10**9 + camera_ns,
        "arm/pose": np.hstack(pose),
        "arm/stamp": EPOCH * 1000 + arm_ms,
        "ft/wrench": rng.normal(3, 2, (len(force_s), 6)),
        "ft/t": EPOCH + force_s,
    }


def interpolate(targets, times, rows):
    return np.stack([np.interp(targets, times, column) for column in rows.T], -1)


def row_before(targets, times):
    return np.maximum(np.searchsorted(times, targets, "right") - 1, 0)


def wanted_image(log, anchors):
    rows = np.arange(len(anchors))[:, None] + [-1, 0]
    stages = {"resize": {"size": [224, 224]}, "normalize": "imagenet", "axes": "chw"}
    frames = images.transform(decoded(log["wrist/jpeg"])[..., ::-1], stages)
    return {"image": frames[np.maximum(rows, 0)], "image_is_pad": rows < 0}


def wanted_force(log, anchors, population):
    times, rows = log["ft/t"] - EPOCH, log["ft/wrench"]
    targets = anchors[:, None] + np.arange(-31, 1) / 200
    before = row_before(targets, times)
    in_gap = np.append(np.diff(times), 0)[before] > MAX_GAP
    assert in_gap.any()
    values = np.where(in_gap[..., None], rows[before], interpolate(targets, times, rows))
    return {
        "force": (values - population.mean(0)) / population.std(0),
        "force_is_pad": in_gap | (targets < times[0]) | (targets > times[-1]),
    }


def wanted_action(log, anchors):
    times, rows = (log["arm/stamp"] - EPOCH * 1000) / 1000, log["arm/pose"]
    targets = anchors[:, None] + np.arange(16) / 10
    held = np.clip(targets, times[0], times[-1])
    frames = np.tile(np.eye(4), (*targets.shape, 1, 1))
    turns = Slerp(times, Rotation.from_quat(rows[:, 3:7]))(held.ravel())
    frames[..., :3, :3] = turns.as_matrix().reshape(*targets.shape, 3, 3)
    frames[..., :3, 3] = interpolate(targets, times, rows[:, :3])
    moves = np.linalg.inv(frames[:, :1]) @ frames
    columns = moves[..., :3, 3], moves[..., 0, :3], moves[..., 1, :3]
    gripper = rows[row_before(targets, times), 7:]
    outside = held != targets
    return {
        "action": np.concatenate([*columns, gripper], -1),
        "action_is_pad": outside | outside[:, :1],
    }


def wanted_episode(index, log, population):
    anchors = (log["wrist/stamp"] - EPOCH * 10**9) / 1e9 - LATENCY
    frames = np.arange(len(anchors))
    return (
        {"episode_index": np.full_like(frames, index), "frame_index": frames}
        | {"timestamp": anchors - anchors[0]}
        | wanted_image(log, anchors)
        | wanted_force(log, anchors, population)
        | wanted_action(log, anchors)
    )


def test_every_output_equals_the_reference(tmp_path, daemon, backend):
    rng = np.random.default_rng(0)
    logs = [record(rng, frames) for frames in (20, 11)]
    for index, log in enumerate(logs):
        write(tmp_path / f"logs/run_{index}.hdf5", log)
    population = np.vstack([log["ft/wrench"] for log in logs])
    episodes = [wanted_episode(index, log, population) for index, log in enumerate(logs)]
    wanted = {name: np.concatenate([e[name] for e in episodes]) for name in episodes[0]}

    spec = shutil.copy(Path(__file__).with_name("three_clocks.yaml"), tmp_path)
    device = None if backend == "cpu" else "cuda:0"
    with robocached.Loader(
        spec, 8, shuffle=False, device=device, endpoint=daemon.endpoint
    ) as loader:
        batches = [{name: tensor.cpu() for name, tensor in batch.items()} for batch in loader]
    got = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}

    assert got.keys() == wanted.keys() and got["image"].dtype == torch.bfloat16
    # The resize rounds to a whole level, and nvJPEG may be up to 3 from libjpeg.
    levels = 0.6 if backend == "cpu" else 3.6
    assert_allclose(got.pop("image").float(), wanted["image"], 2**-8, levels / 255 / 0.224)
    for name, tensor in got.items():
        assert tensor.shape == wanted[name].shape, name
        if tensor.is_floating_point():
            assert_allclose(tensor, wanted[name], 0, 1e-5, equal_nan=False, err_msg=name)
        else:
            assert_array_equal(tensor, wanted[name], err_msg=name)
