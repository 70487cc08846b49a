"""The files that the manual's examples take a reader to have."""

import pickle

import numpy as np

from . import families, poses
from .families import EPOCH_MS, LENGTHS, frames, numbers
from .files import write
from .jpeg import padded

SPEC = """
data: demos/
outputs:
  state:  {from: obs/joint_pos, normalize: mean_std}
  action: {from: actions, steps: {count: 16}, normalize: min_max}
"""


def demos(folder, rng):
    def episode(rows):
        return {
            "obs/agentview_image": frames(rng, rows, 84, 84),
            "obs/joint_pos": numbers(rng, rows, 7),
            "actions": numbers(rng, rows, 7),
        }

    families.demos(folder / "demos", [episode(rows) for rows in LENGTHS])


def arm_and_camera(rng):
    turning = poses.walk(rng, 150, 0.05).as_quat()
    return {
        "wrist/jpeg": padded(families.jpegs(rng, 28)),
        "wrist/stamp": (EPOCH_MS + 53 + 100 * np.arange(28)) * 10**6,
        "arm/pose": np.hstack([numbers(rng, 150, 3), turning, rng.integers(0, 2, (150, 1))]),
        "arm/stamp": EPOCH_MS + 20 * np.arange(150),
        "joint_limits": numbers(rng, 7, 2),
    }


def arm_logs(folder, rng):
    for name in ("monday", "tuesday"):
        write(folder / f"logs/{name}.hdf5", arm_and_camera(rng))


def three_clock_logs(folder, rng):
    more = {
        "wrist/rgb": frames(rng, 28),
        "arm/state": numbers(rng, 150, 7),
        "ft/wrench": numbers(rng, 600, 6),
        "ft/t": EPOCH_MS / 1000 + np.arange(600) / 200,
    }
    write(folder / "logs/monday.hdf5", arm_and_camera(rng) | more)


def cameras(folder, rng):
    names = ("observations/images/top", "observations/images/wrist")
    write(folder / "cameras.h5", {name: frames(rng, 2, 480, 640) for name in names})


def encoder(folder, rng):
    write(folder / "encoder.h5", {"qkv/weight": numbers(rng, 48, 7), "qkv/bias": numbers(rng, 48)})


def act_checkpoint(folder, rng):
    names = ("qpos_mean", "qpos_std", "action_mean", "action_std")
    stats = {name: rng.uniform(0.5, 2, 14).astype("f4") for name in names}
    (folder / "dataset_stats.pkl").write_bytes(pickle.dumps(stats))


def family(name, subfolder="."):
    return lambda folder, _: families.make(name, folder / subfolder)
