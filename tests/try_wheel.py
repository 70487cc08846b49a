"""Run by `./dev wheel` in a fresh environment that holds only the wheel and NumPy."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import robocached

package = Path(robocached.__file__).parent
assert Path(sys.prefix) in package.parents
for binary in (package / "robocached-daemon", package / "_native.abi3.so"):
    linked = subprocess.check_output(["ldd", binary], text=True)
    for name, path in re.findall(r"(lib(?:hdf5|zmq|uv|yaml|jansson|xxhash)\S*) => (\S+)", linked):
        assert "robocached.libs" in path, f"{name} comes from the system"

with tempfile.TemporaryDirectory(prefix="rc-", dir="/tmp") as folder:
    os.environ.update(RC_RUNTIME_DIR=folder, RC_IDLE_EXIT="1", PATH="")
    command = Path(sys.prefix, "bin", "robocached")
    subprocess.run([command, "demo", "--output", folder], check=True, capture_output=True)
    with robocached.Loader(f"{folder}/spec.yaml", 64, framework="numpy", world=1) as loader:
        actions = np.concatenate([batch["action"] for batch in loader])
    assert actions.shape == (loader.num_samples, 16, 7) and 0.9 < np.abs(actions).max() <= 1

times = np.array([[0.0, 1.0]])
assert robocached.ops.resample_trajectories(times[..., None], times, times / 4)[0, 1, 0] == 0.25
print("The wheel works.")
