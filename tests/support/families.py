"""A small file of each recorder's shape, with a spec for it.

The specs are those of docs/layouts.md, so the manual's examples are what the tests run."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import h5py
import numpy as np
import yaml

from . import ROOT, recorders
from .files import write
from .jpeg import encode, padded, ragged

LENGTHS = (23, 31, 12)
EPOCH_MS = 1_700_000_000_000


@dataclass
class Episode:
    file: Path
    name: str
    group: str = ""
    suffix: str = ""
    rows: slice = field(default_factory=lambda: slice(None))

    def read(self, path):
        with h5py.File(self.file) as file:
            return file[f"{self.group}/{path}{self.suffix}"][self.rows]


def manual_spec(family):
    """The YAML block of docs/layouts.md that starts with this comment."""
    page = (ROOT / "docs/layouts.md").read_text()
    return yaml.safe_load(re.search(rf"```yaml\n# {family}\n(.*?)```", page, re.S)[1])


def numbers(rng, *shape, dtype="f4"):
    return rng.normal(size=shape).cumsum(axis=0).astype(dtype)


def frames(rng, rows, height=12, width=16):
    return rng.integers(0, 256, (rows, height, width, 3), dtype=np.uint8)


def quaternions(rng, rows):
    turning = numbers(rng, rows, 4, dtype="f8") * 0.05 + rng.normal(size=4)
    return turning / np.linalg.norm(turning, axis=1, keepdims=True)


def last_flag(rows, dtype=bool):
    return (np.arange(rows) == rows - 1).astype(dtype)


def jpegs(rng, rows):
    """Of different lengths."""
    pictures = enumerate(frames(rng, rows, 16, 24))
    return [encode(frame, quality=50 + row % 40) for row, frame in pictures]


def in_groups(path, pattern, episodes, attributes=None, own=None, first=0, **storage):
    groups = [pattern.format(first + i) for i in range(len(episodes))]
    arrays = {f"{g}/{k}": x for g, e in zip(groups, episodes, strict=True) for k, x in e.items()}
    owns = {g: own(rows) for g, rows in zip(groups, LENGTHS, strict=True)} if own else {}
    write(path, arrays, (attributes or {}) | owns, **storage)
    return [Episode(path, group.rpartition("/")[2], group) for group in groups]


def in_files(folder, pattern, episodes, attributes=None, **storage):
    paths = [folder / pattern.format(i) for i in range(len(episodes))]
    for path, arrays in zip(paths, episodes, strict=True):
        write(path, arrays, attributes, **storage)
    return [Episode(path, str(path.relative_to(folder).with_suffix(""))) for path in paths]


def demos(folder, episodes, data=None, own=None, **storage):
    arguments = {"env_name": "Lift", "env_kwargs": {"horizon": float("inf"), "control_freq": 20}}
    shared = {"total": sum(LENGTHS), "env_args": json.dumps(arguments, indent=4)} | (data or {})
    found = in_groups(
        folder / "demo.hdf5",
        "data/demo_{}",
        episodes,
        {"data": shared},
        lambda rows: {"num_samples": rows} | (own or {}),
        **storage,
    )
    with h5py.File(folder / "demo.hdf5", "a") as file:
        file["mask/train"] = np.array([b"demo_0", b"demo_1", b"demo_2"])
        file["mask/valid"] = np.array([b"demo_1"])
    return found


def robomimic_episode(rng, rows):
    seen = {
        "robot0_eef_pos": numbers(rng, rows + 1, 3, dtype="f8"),
        "robot0_eef_quat": quaternions(rng, rows + 1),
        "agentview_image": frames(rng, rows + 1),
    }
    return (
        {f"obs/{key}": x[:-1] for key, x in seen.items()}
        | {f"next_obs/{key}": x[1:] for key, x in seen.items()}
        | {
            "actions": numbers(rng, rows, 7, dtype="f8"),
            "states": numbers(rng, rows, 9, dtype="f8"),
            "rewards": rng.random(rows),
            "dones": last_flag(rows, "i8"),
        }
    )


def robomimic(folder, rng):
    episodes = [robomimic_episode(rng, rows) for rows in LENGTHS]
    return demos(folder, episodes, own={"model_file": "<mujoco/>"}, compression="gzip")


def mimicgen(folder, rng):
    def more(rows):
        poses = ("eef_pose", "target_pose", "object_poses/cube")
        return {f"datagen_info/{name}": recorders.pose_matrices(rng, rows) for name in poses} | {
            "datagen_info/subtask_term_signals/grasp": (np.arange(rows) > rows // 2).astype("i8")
        }

    return demos(folder, [robomimic_episode(rng, rows) | more(rows) for rows in LENGTHS])


def robocasa(folder, rng):
    def episode(rows):
        cameras = ("agentview_left", "agentview_right", "eye_in_hand")
        return {f"obs/robot0_{name}_image": frames(rng, rows) for name in cameras} | {
            "obs/robot0_base_to_eef_pos": numbers(rng, rows, 3, dtype="f8"),
            "actions": numbers(rng, rows, 12, dtype="f8"),
            "states": numbers(rng, rows, 9, dtype="f8"),
            "rewards": rng.random(rows),
            "dones": last_flag(rows, "i8"),
        }

    episodes = [episode(rows) for rows in LENGTHS]
    return demos(folder, episodes, own={"ep_meta": json.dumps({"lang": "open the drawer"})})


def libero(folder, rng):
    def episode(rows):
        return {
            "actions": numbers(rng, rows, 7, dtype="f8"),
            "obs/agentview_rgb": frames(rng, rows),
            "obs/eye_in_hand_rgb": frames(rng, rows),
            "obs/ee_ori": numbers(rng, rows, 3, dtype="f8") / 20,
            "rewards": last_flag(rows, "u1"),
            "dones": last_flag(rows, "u1"),
        }

    problem = {"problem_info": json.dumps({"language_instruction": "stack the bowls"})}
    return demos(folder, [episode(rows) for rows in LENGTHS], problem, {"init_state": np.ones(9)})


def isaac_lab(folder, rng, format_version=1, states_rate=True):
    """Without `format_version` its quaternions are wxyz. The oldest files state no rate."""
    more = {"sim_args": recorders.ISAAC_LAB_SIMULATION} if states_rate else {}
    shared = {"total": sum(LENGTHS), "env_args": recorders.isaac_lab_arguments(**more)}
    return in_groups(
        folder / "demo.hdf5",
        "data/demo_{}",
        [recorders.isaac_lab(rng, rows, scalar_first=not format_version) for rows in LENGTHS],
        {"/": {"format_version": format_version} if format_version else {}, "data": shared},
        lambda rows: {"num_samples": rows, "success": True},
        compression="gzip",
    )


def robosuite(folder, rng):
    def episode(rows):
        states = numbers(rng, rows, 8, dtype="f8")
        states[:, 0] = 0.052 + 0.05 * np.arange(rows)
        return {"states": states, "actions": numbers(rng, rows, 7, dtype="f8")}

    episodes = [episode(rows) for rows in LENGTHS]
    return in_groups(folder / "demo.hdf5", "data/demo_{}", episodes, first=1)


def maniskill(folder, rng):
    def episode(rows):
        return {
            "actions": numbers(rng, rows, 8),
            "obs": numbers(rng, rows + 1, 5),
            "env_states/actors/table-top": numbers(rng, rows + 1, 13),
            "terminated": np.zeros(rows, bool),
            "truncated": last_flag(rows),
            "success": last_flag(rows),
        }

    found = in_groups(folder / "trajectory.h5", "traj_{}", [episode(rows) for rows in LENGTHS])
    listed = [{"episode_id": i, "elapsed_steps": rows} for i, rows in enumerate(LENGTHS)]
    (folder / "trajectory.json").write_text(json.dumps({"env_info": {}, "episodes": listed}))
    return found


def minari(folder, rng):
    def episode(rows):
        notes = np.array([f"étape {row}" for row in range(rows + 1)], h5py.string_dtype())
        return {
            "actions": numbers(rng, rows, 2),
            "observations/_index_0": numbers(rng, rows + 1, 4, dtype="f8"),
            "observations/_index_1": notes,
            "rewards": rng.random(rows),
            "terminations": last_flag(rows),
            "truncations": np.zeros(rows, bool),
        }

    episodes = [episode(rows) for rows in LENGTHS]
    path = folder / "data/main_data.hdf5"
    found = in_groups(path, "episode_{}", episodes, own=lambda n: {"total_steps": n}, chunks=True)
    totals = {"total_episodes": len(LENGTHS), "total_steps": sum(LENGTHS)}
    (folder / "data/metadata.json").write_text(json.dumps(totals))
    return found


def robohive(folder, rng):
    def episode(rows):
        return {
            "time": 0.08 * np.arange(rows + 1),
            "actions": np.vstack([numbers(rng, rows, 9, dtype="f8"), np.full((1, 9), np.nan)]),
            "env_infos/obs_dict/qp_robot": numbers(rng, rows + 1, 9, dtype="f8"),
            "env_infos/state/act": np.full(rows + 1, np.nan, "f2"),
            "done": last_flag(rows + 1),
        }

    episodes = [episode(rows) for rows in LENGTHS]
    return in_groups(folder / "trace.h5", "Trial{}", episodes, compression="gzip")


def aloha_numbers(rng, rows):
    return {"action": numbers(rng, rows, 14), "observations/qpos": numbers(rng, rows, 14)}


def aloha(folder, rng):
    episodes = [
        aloha_numbers(rng, rows) | {"observations/images/top": frames(rng, rows)}
        for rows in LENGTHS
    ]
    return in_files(folder, "episode_{}.hdf5", episodes, {"/": {"sim": True}})


def mobile_aloha(folder, rng):
    def episode(rows):
        cameras = {name: jpegs(rng, rows) for name in ("cam_left_wrist", "cam_high")}
        lengths = np.array([list(map(len, each)) for each in cameras.values()], "f4")
        images = {f"observations/images/{name}": padded(each) for name, each in cameras.items()}
        more = {"base_action": numbers(rng, rows, 2), "compress_len": lengths}
        return aloha_numbers(rng, rows) | images | more

    episodes = [episode(rows) for rows in LENGTHS]
    return in_files(folder, "episode_{}.hdf5", episodes, {"/": {"compress": True}}, chunks=True)


def robotwin(folder, rng):
    def episode(rows):
        joints = numbers(rng, rows, 14, dtype="f8")
        return {
            "joint_action/left_arm": joints[:, :6],
            "joint_action/left_gripper": joints[:, 6],
            "joint_action/right_arm": joints[:, 7:13],
            "joint_action/right_gripper": joints[:, 13],
            "joint_action/vector": joints,
            "observation/head_camera/rgb": np.array(jpegs(rng, rows)),
        }

    return in_files(folder, "episode{}.hdf5", [episode(rows) for rows in LENGTHS])


def robomind(folder, rng):
    def episode(rows):
        return {
            "master/joint_position": numbers(rng, rows, 8, dtype="f8"),
            "puppet/joint_position": numbers(rng, rows, 8, dtype="f8"),
            "observations/rgb_images/camera_top": ragged(jpegs(rng, rows)),
        }

    return in_files(folder, "{}/data/trajectory.hdf5", [episode(rows) for rows in LENGTHS])


def droid(folder, rng):
    """Each episode is from another rig, whose cameras have other serial numbers."""
    episodes = [recorders.droid(rng, rows, EPOCH_MS + 60_000 * i) for i, rows in enumerate(LENGTHS)]
    attributes = {"/": recorders.DROID_ATTRIBUTES}
    return in_files(folder, "lab/success/{}/trajectory.h5", episodes, attributes, chunks=True)


def egodex(folder, rng):
    episodes = [recorders.egodex(rng, rows) for rows in LENGTHS]
    found = in_files(folder, "add_remove_lid/{}.hdf5", episodes)
    for number, episode in enumerate(found):
        with h5py.File(episode.file, "a") as file:
            file.attrs.update(recorders.egodex_attributes(1 + number % 2))
    return found


def flat_episodes(path):
    ends = np.cumsum(LENGTHS)
    return [
        Episode(path, f"episode_{i}", rows=slice(end - rows, end))
        for i, (end, rows) in enumerate(zip(ends, LENGTHS, strict=True))
    ]


def d4rl(folder, rng):
    seen = [numbers(rng, rows + 1, 4) for rows in LENGTHS]
    flags = np.concatenate([last_flag(rows) for rows in LENGTHS])
    first = np.arange(len(flags)) < LENGTHS[0]
    arrays = {
        "observations": np.concatenate([x[:-1] for x in seen]),
        "next_observations": np.concatenate([x[1:] for x in seen]),
        "actions": numbers(rng, len(flags), 2, dtype="f8"),
        "terminals": flags & first,
        "timeouts": flags & ~first,
    }
    return flat_episodes(write(folder / "maze.hdf5", arrays, compression="gzip"))


def replay_buffer(folder, rng):
    arrays = {
        "data/action": numbers(rng, sum(LENGTHS), 2),
        "data/state": numbers(rng, sum(LENGTHS), 5),
        "meta/episode_ends": np.cumsum(LENGTHS),
    }
    return flat_episodes(write(folder / "buffer.h5", arrays))


def suffixes(folder, rng):
    arrays = {
        f"{name}_{5 * i}": numbers(rng, rows, 7, dtype="f8")
        for i, rows in enumerate(LENGTHS)
        for name in ("states", "actions")
    }
    path = write(folder / "runs.h5", arrays)
    return [Episode(path, f"episode_{5 * i}", suffix=f"_{5 * i}") for i in range(len(LENGTHS))]


def sensor_log(folder, rng):
    time = 1.7e9 + rng.uniform(0.0097, 0.0103, 90).cumsum()
    arrays = {"Truth/time": time, "Truth/accel": numbers(rng, 90, 3, dtype="f8")}
    return [Episode(write(folder / "imu.h5", arrays), "imu")]


def tracks(folder, rng):
    fields = [("obj_id", "u4"), ("frame", "i8"), ("x", "f4"), ("y", "f4"), ("z", "f4")]
    table = np.zeros(sum(LENGTHS), fields)
    table["obj_id"] = np.repeat([7, 3, 9], LENGTHS)
    table["frame"] = np.arange(len(table))
    for name in "xyz":
        table[name] = numbers(rng, len(table))
    return flat_episodes(write(folder / "tracks.h5", {"kalman_estimates": table}, chunks=True))


def ros(folder, rng):
    def topic(rows, hz, names):
        stamps = [("t_secs", "i4"), ("t_nsecs", "i4"), ("t", "f8")]
        table = np.zeros(rows, [("header_frame_id", "S8"), *((n, "f4") for n in names), *stamps])
        nanos = EPOCH_MS * 10**6 + ((np.arange(rows) + rng.random(rows) / 4) * 1e9 / hz).astype(
            "i8"
        )
        table["t_secs"], table["t_nsecs"] = divmod(nanos, 10**9)
        table["t"], table["header_frame_id"] = nanos / 1e9, b"base"
        for name in names:
            table[name] = numbers(rng, rows)
        return table

    arrays = {
        "imu": topic(200, 100, [f"angular_velocity_{axis}" for axis in "xyz"]),
        "cmd_vel": topic(41, 20, ["linear_x", "angular_z"]),
    }
    return [Episode(write(folder / "bag.h5", arrays, compression="gzip"), "bag")]


FAMILIES = {
    "robomimic": robomimic,
    "MimicGen": mimicgen,
    "RoboCasa": robocasa,
    "LIBERO": libero,
    "Isaac Lab": isaac_lab,
    "robosuite": robosuite,
    "ManiSkill": maniskill,
    "Minari": minari,
    "RoboHive": robohive,
    "ALOHA": aloha,
    "Mobile ALOHA": mobile_aloha,
    "RoboTwin": robotwin,
    "RoboMIND": robomind,
    "DROID": droid,
    "EgoDex": egodex,
    "D4RL": d4rl,
    "replay buffer": replay_buffer,
    "suffixes": suffixes,
    "sensor log": sensor_log,
    "tracks": tracks,
    "ROS": ros,
}


def make(family, folder, **variant):
    """Writes the family's files into `folder`, and returns their episodes."""
    return FAMILIES[family](folder, np.random.default_rng(0), **variant)
