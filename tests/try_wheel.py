"""Tries the robocached that is installed in this virtual environment, against h5py.

It reads the demo's dataset, and a real file too if RC_SAMPLE_DATA names the folder of those."""

import argparse
import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

import robocached

PACKAGE = Path(robocached.__file__).parent
SYSTEM_LIBRARIES = r"lib(c|m|dl|rt|pthread|resolv|stdc\+\+|gcc_s|z)\.so\.\d+"
SHARED = [
    "man/man1/robocached.1",
    "robocached/spec.schema.json",
    "robocached/robocached@.service.in",
]
STEPS = 16


def is_installed(path):
    return Path(path).resolve().is_relative_to(PACKAGE.parent.resolve())


def check_fetched_libraries():
    """The package has its own copy of each, with its licence, and needs no checkout."""
    linked = subprocess.check_output(["ldd", PACKAGE / "robocached-daemon"], text=True)
    paths = dict(re.findall(r"(\S+) => (\S+)", linked))
    notices = (PACKAGE / "libs/licenses/README").read_text()
    for library in PACKAGE.glob("libs/lib*"):
        assert is_installed(paths[library.name]), paths[library.name]
        package = re.search(rf"^{re.escape(library.name)}: (\S+),", notices, re.M)[1]
        assert any((PACKAGE / "libs/licenses" / package).iterdir())


def check_current_formats(path, device):
    rng = np.random.default_rng(0)
    flags, numbers = rng.random((50, 3)) < 0.5, rng.normal(size=(50, 7)).astype("f4")
    with h5py.File(path, "w", libver="latest") as file:
        group = file.create_group("data/demo_0")
        group["bools"] = flags
        group.create_dataset("gzip", data=numbers, compression="gzip")
        for name in ("LZ4", "Bitshuffle", "Blosc2"):
            group.create_dataset(name, data=numbers, **getattr(hdf5plugin, name)())
        streams = list(group)
    for stream in streams:
        check_batches(path, ["data/demo_0"], stream, device)


def check_bundled_libraries():
    for binary in (PACKAGE / "robocached-daemon", PACKAGE / "_native.abi3.so"):
        linked = subprocess.check_output(["ldd", binary], text=True)
        for name, path in re.findall(r"(\S+) => (\S+)", linked):
            assert is_installed(path) or re.fullmatch(SYSTEM_LIBRARIES, name), name
    notices = importlib.metadata.distribution("robocached").read_text("licenses/bundled/README")
    for library in PACKAGE.with_name("robocached.libs").iterdir():
        assert library.name.split("-")[0] in notices, library.name
    has_cuda = b"cudaErrorMemoryAllocation" in (PACKAGE / "robocached-daemon").read_bytes()
    assert ("libcudart_static.a" in notices) == has_cuda


def check_batches(path, groups, stream, device):
    """A shuffled epoch of windows holds each row of each episode once, bit for bit."""
    with h5py.File(path) as file:
        episodes = [file[group][stream][:] for group in groups]
    exact = {"dtype": episodes[0].dtype.name} if episodes[0].dtype.kind == "f" else {}
    window = {"from": stream, "steps": {"count": STEPS}} | exact
    spec = {"data": str(path), "outputs": {"x": window}}
    framework = "torch" if device else "numpy"
    seen = []
    with robocached.Loader(spec, 64, framework=framework, device=device, world=1) as loader:
        for batch in loader:
            if device:
                assert str(batch["x"].device) == device
                batch = {name: tensor.cpu().numpy() for name, tensor in batch.items()}
            anchors = list(zip(batch["episode_index"], batch["frame_index"], strict=True))
            for i, (episode, row) in enumerate(anchors):
                rows, last = row + np.arange(STEPS), len(episodes[episode]) - 1
                np.testing.assert_array_equal(batch["x"][i], episodes[episode][rows.clip(0, last)])
                np.testing.assert_array_equal(batch["x_is_pad"][i], rows > last)
            seen += anchors
    assert sorted(seen) == [(e, row) for e, rows in enumerate(episodes) for row in range(len(rows))]
    print(f"{path.name}: {len(seen):,} samples on {device or 'the host'} equal h5py's")


def check_a_kernel(device):
    times = np.array([[0.0, 1.0]], np.float32)
    if device:
        import torch

        times = torch.from_numpy(times).to(device)
    assert robocached.ops.resample_trajectories(times[..., None], times, times / 4)[0, 1, 0] == 0.25


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="such as cuda:0, which needs PyTorch")
    parser.add_argument("--bundled", action="store_true", help="it must carry its libraries")
    parser.add_argument("--fetched", action="store_true", help="it must have ./dev's libraries")
    options = parser.parse_args()

    assert Path(sys.prefix) in PACKAGE.parents
    assert [name for name in SHARED if not Path(sys.prefix, "share", name).exists()] == []
    if options.fetched or options.bundled:
        check_fetched_libraries()
    if options.bundled:
        check_bundled_libraries()
    with tempfile.TemporaryDirectory(prefix="rc-", dir="/tmp") as folder:
        os.environ.update(RC_RUNTIME_DIR=folder, RC_CACHE_DIR=folder, RC_IDLE_EXIT="1", PATH="")
        command = Path(sys.prefix, "bin", "robocached")
        subprocess.run([command, "demo", "--output", folder], check=True, stdout=subprocess.DEVNULL)
        demos = [f"data/demo_{i}" for i in range(24)]
        check_batches(Path(folder, "demo.hdf5"), demos, "teleop/command", options.device)
        if options.fetched or options.bundled:
            check_current_formats(Path(folder, "latest.hdf5"), options.device)
        if samples := os.environ.get("RC_SAMPLE_DATA"):
            real = Path(samples, "robohive/random_policy_trace.h5")
            trials = [f"Trial{i}" for i in range(10)]
            check_batches(real, trials, "env_infos/obs_dict/qp_robot", options.device)
        else:
            print("skipped the real file: RC_SAMPLE_DATA is not set")
    check_a_kernel(options.device)
    print("The package works.")


if __name__ == "__main__":
    main()
