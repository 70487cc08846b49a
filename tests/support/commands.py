"""The commands that a new user runs first."""

import json
import os
import pty
import subprocess

import h5py
import yaml

from . import COMMAND
from .daemon import program_environment, run

ROBOT_SAMPLES = """d4rl/fetchpush.hdf5 d4rl/maze2d_umaze.hdf5 maniskill/ms3_rl_boilerplate.h5
    robohive/random_policy_trace.h5 robosuite/v0_1_baxter_peg.hdf5 robosuite/v1_0_lift_panda.hdf5
    sensorlog/flydra_pytables.h5 sensorlog/imu_geneactiv.h5"""


def succeed(*arguments, status=0):
    result = run(*arguments)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def inspect(*paths, status=0):
    return json.loads(succeed("inspect", "--json", *paths, status=status).stdout)


def init(path, *flags):
    return succeed("init", path, *flags).stdout


def save(folder, spec, name="spec.yaml"):
    """`spec` is a text or a dict."""
    if isinstance(spec, dict):
        spec = yaml.safe_dump(json.loads(json.dumps(spec, default=str)), sort_keys=False)
    (folder / name).write_text(spec)
    return folder / name


def damage_chunk(path, dataset, index):
    with h5py.File(path) as file:
        chunk = file[dataset].id.get_chunk_info(index)
    with path.open("r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(b"\xff" * chunk.size)


def run_on_terminal(*arguments):
    """Returns stdout, and what a terminal on stderr was sent."""
    terminal, its_end = pty.openpty()
    with subprocess.Popen(
        [COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=its_end,
        env=program_environment(),
    ) as process:
        os.close(its_end)
        output = process.stdout.read()
    shown = b""
    try:
        while more := os.read(terminal, 1 << 16):
            shown += more
    except OSError:  # the other end has closed
        pass
    os.close(terminal)
    assert process.returncode == 0, shown
    return output.decode(), shown.decode()
