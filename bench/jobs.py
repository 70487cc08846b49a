"""The loading jobs: each one's file, its spec, and its samples as a careful user reads them."""

import io
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial.transform import Rotation, Slerp
from torchvision.io import decode_jpeg

Sample = dict[str, Any]
AS_MODELS_TAKE_THEM = {"normalize": "unit", "axes": "chw", "dtype": "bfloat16"}


def picture(rng: np.random.Generator, height: int, width: int) -> np.ndarray:
    coarse = Image.fromarray(rng.integers(0, 250, (height // 12, width // 12, 3), np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return np.minimum(smooth, 250) + rng.integers(0, 6, smooth.shape, np.uint8)


def window(path: str, count: int, start: int = 0, **more: object) -> dict[str, Any]:
    return {"from": path, "steps": {"start": start, "count": count}, "mask": False, **more}


def finish_frames(frames: torch.Tensor) -> torch.Tensor:
    """From uint8 with the channels last."""
    return frames.movedim(-1, -3).to(torch.bfloat16).div_(255).contiguous()


class Job:
    title: str
    batch_size = 256
    cameras: tuple[str, ...] = ()
    episode_count: int
    anchors: range  # of each episode: those whose windows need no padding

    def __init__(self, folder: Path, small: bool) -> None:
        self.path = folder / f"{type(self).__name__}.hdf5"
        if small:
            self.batch_size, self.episode_count = 4, 2
        rng = np.random.default_rng(0)
        with h5py.File(self.path, "w") as file:
            for index in range(self.episode_count):
                for name, rows in self.record(rng).items():
                    file[f"data/demo_{index}/{name}"] = rows
        self.episodes: list[dict[str, Any]] = []

    def record(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def spec(self) -> dict[str, Any]:
        raise NotImplementedError

    def sample(self, episode: int, anchor: int) -> Sample:
        """Frames are uint8 with the channels last, and not yet cropped."""
        raise NotImplementedError

    def open(self) -> None:
        """Numbers are read into memory once, and frames stay in the file."""
        file = h5py.File(self.path)
        groups = [file[f"data/demo_{index}"] for index in range(self.episode_count)]
        self.episodes = [
            {name: rows if name in self.cameras else rows[:] for name, rows in group.items()}
            for group in groups
        ]

    def moments(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        rows = np.concatenate([episode[name] for episode in self.episodes], dtype="f8")
        return rows.mean(0).astype("f4"), (1 / rows.std(0)).astype("f4")

    def check(self, batch: dict[str, torch.Tensor]) -> None:
        """Of samples from the start of the batch to its end."""
        for place in np.linspace(0, self.batch_size - 1, 12).astype(int):
            got = {name: tensor[place].cpu() for name, tensor in batch.items()}
            wanted = self.sample(int(got["episode_index"]), int(got["frame_index"]))
            for name, value in wanted.items():
                if name not in self.cameras:
                    assert_allclose(got[name], value, 0, 1e-4, equal_nan=False, err_msg=name)
                elif got[name].dtype == torch.uint8:
                    self.check_frames(got[name].numpy(), value)
                else:
                    self.check_frames(got[name].movedim(-3, -1).float().numpy() * 255, value)

    def check_frames(self, levels: np.ndarray, stored: np.ndarray) -> None:
        # A level for the hardware decoder, and half of one for bfloat16.
        assert_allclose(levels, stored.astype("f4"), 0, 1.6, equal_nan=False)


class Windows(Job):
    title = "low-dimensional windows"
    episode_count, length, steps = 200, 150, 16
    anchors = range(length - steps + 1)
    widths = (("eef_pos", 3), ("eef_quat", 4), ("gripper", 2), ("object", 14), ("actions", 7))

    def record(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: rng.normal(0.1, 1.1, (self.length, width)) for name, width in self.widths}

    def spec(self) -> dict[str, Any]:
        return {
            "data": str(self.path),
            "anchors": {"stream": "actions", "skip_last": self.steps - 1},
            "outputs": {
                name: window(name, self.steps, normalize="mean_std") for name, _ in self.widths
            },
        }

    def open(self) -> None:
        super().open()
        self.scales = {name: self.moments(name) for name, _ in self.widths}
        for episode in self.episodes:
            episode |= {name: episode[name].astype("f4") for name in self.scales}

    def sample(self, episode: int, anchor: int) -> Sample:
        streams = self.episodes[episode]
        return {
            name: (streams[name][anchor : anchor + self.steps] - mean) * factor
            for name, (mean, factor) in self.scales.items()
        } | {name: streams[name][anchor : anchor + 2] for name in self.cameras}


class Cameras(Windows):
    title = "two 84×84 cameras with random crop"  # noqa: RUF001
    cameras = ("front", "wrist")
    side, cropped = 84, 76

    def record(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        rows = np.arange(self.length, dtype=np.uint8)[:, None, None, None]
        frames = {name: picture(rng, self.side, self.side) + rows for name in self.cameras}
        return super().record(rng) | frames

    def spec(self) -> dict[str, Any]:
        spec, crop = super().spec(), {"size": [self.cropped] * 2, "mode": "random"}
        for name in self.cameras:
            spec["outputs"][name] = window(name, 2, crop=crop, **AS_MODELS_TAKE_THEM)
        return spec

    def check_frames(self, levels: np.ndarray, stored: np.ndarray) -> None:
        crops = np.lib.stride_tricks.sliding_window_view(stored, levels.shape)
        errors = np.abs(crops - levels.astype("f4")).max((-4, -3, -2, -1))
        assert levels.shape[1:3] == (self.cropped,) * 2 and errors.min() < 0.6, "no crop fits"


class Jpegs(Job):
    title = "three 640×480 JPEG cameras"  # noqa: RUF001
    batch_size = 64
    cameras = ("high", "left", "right")
    episode_count, length, steps = 20, 400, 100
    anchors = range(length - steps + 1)

    def __init__(self, folder: Path, small: bool) -> None:
        rng, self.jpegs = np.random.default_rng(1), []
        for _ in range(2 if small else 40):
            Image.fromarray(picture(rng, 480, 640)).save(coded := io.BytesIO(), "JPEG", quality=50)
            self.jpegs.append(np.frombuffer(coded.getbuffer(), np.uint8))
        super().__init__(folder, small)

    def record(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        longest = max(map(len, self.jpegs))
        padded = np.stack([np.pad(jpeg, (0, longest - len(jpeg))) for jpeg in self.jpegs])
        qpos, action = rng.normal(size=(2, self.length, 14)).astype("f4")
        frames = {name: rng.choice(padded, self.length) for name in self.cameras}
        return {"qpos": qpos, "action": action} | frames

    def spec(self) -> dict[str, Any]:
        return {
            "data": str(self.path),
            "anchors": {"stream": "action", "skip_last": self.steps - 1},
            "outputs": {"qpos": {"from": "qpos"}, "action": window("action", self.steps)}
            | {name: {"from": name, **AS_MODELS_TAKE_THEM} for name in self.cameras},
        }

    def sample(self, episode: int, anchor: int) -> Sample:
        streams = self.episodes[episode]
        coded = {name: torch.from_numpy(streams[name][anchor]) for name in self.cameras}
        return {
            "qpos": streams["qpos"][anchor],
            "action": streams["action"][anchor : anchor + self.steps],
        } | {name: decode_jpeg(jpeg).movedim(0, -1).numpy() for name, jpeg in coded.items()}


def interpolate(targets: np.ndarray, times: np.ndarray, rows: np.ndarray) -> np.ndarray:
    after = np.searchsorted(times, targets)
    weight = (targets - times[after - 1]) / (times[after] - times[after - 1])
    return rows[after - 1] + weight[:, None] * (rows[after] - rows[after - 1])


class ThreeClocks(Job):
    title = "three clocks with slerp and relative poses"
    episode_count, seconds = 200, 10
    rates = (("joints", 30), ("pose", 100), ("wrench", 500))
    anchors = range(10, 245)
    past, future = np.arange(-31, 1) / 200, np.arange(16) / 10

    def record(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        clocks = {
            f"{name}_t": (np.arange(count := hz * self.seconds) + rng.uniform(0, 0.4, count)) / hz
            for name, hz in self.rates
        }
        joints, poses, wrenches = map(len, clocks.values())
        position, turn = rng.normal(0, 0.02, (2, poses, 3)).cumsum(1)
        return clocks | {
            "joints": rng.normal(size=(joints, 7)).astype("f4"),
            "pose": np.hstack([position, Rotation.from_rotvec(turn).as_quat()]).astype("f4"),
            "wrench": rng.normal(3, 2, (wrenches, 6)).astype("f4"),
        }

    def spec(self) -> dict[str, Any]:
        streams: dict[str, Any] = {
            name: {"time": f"{name}_t", "tolerance": 0} for name, _ in self.rates
        }
        streams["pose"]["kinds"] = {"3:7": "quat_xyzw"}
        skips = {"skip_first": self.anchors.start, "skip_last": 300 - self.anchors.stop}
        relative = {"to": "pose", "mode": "se3"}
        return {
            "data": str(self.path),
            "streams": streams,
            "anchors": {"stream": "joints", **skips},
            "outputs": {
                "state": window("joints", 2, -1),
                "force": window("wrench", 32, -31, hz=200, normalize="mean_std"),
                "action": window("pose", 16, hz=10, relative=relative, rotation="rot6d"),
            },
        }

    def open(self) -> None:
        super().open()
        self.mean, self.factor = self.moments("wrench")
        for streams in self.episodes:
            streams["slerp"] = Slerp(streams["pose_t"], Rotation.from_quat(streams["pose"][:, 3:]))

    def sample(self, episode: int, anchor: int) -> Sample:
        streams = self.episodes[episode]
        now = streams["joints_t"][anchor]
        force = interpolate(now + self.past, streams["wrench_t"], streams["wrench"])
        position = interpolate(now + self.future, streams["pose_t"], streams["pose"][:, :3])
        rotation = streams["slerp"](now + self.future).as_matrix()
        moved, turned = (position - position[0]) @ rotation[0], rotation[0].T @ rotation
        return {
            "state": streams["joints"][anchor - 1 : anchor + 1],
            "force": ((force - self.mean) * self.factor).astype("f4"),
            "action": np.hstack([moved, turned[:, 0], turned[:, 1]]).astype("f4"),
        }
