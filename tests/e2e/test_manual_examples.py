"""Each page's examples, run in order in one folder. CONTRIBUTING.md gives the rules."""

import ast
import inspect
import json
import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
import torch
import yaml
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

import robocached
from support import BUILD, COMMAND, ROOT, families
from support import manual_files as files
from support.commands import save, succeed
from support.daemon import kill_daemon_at, program_environment
from support.manual import PAGES, blocks

pytestmark = pytest.mark.slow

# A block that holds one of these is checked, but not run.
NOT_RUN = {
    "builds or installs": r"\./dev\b|\b(pip|meson|sudo|apt-get|micromamba|git|pytest)\b",
    "measures, or needs a GPU": r"\bbench/|\btests/",
    "needs Slurm": r"\bsrun\b",
    "names a socket or a host": r"://",
    "serves until it is stopped": r"^robocached --(?!help|version)",
}
PROGRAMS = {"robocached", "torchrun", "cc", "./train", "cat", "chmod", "export"}
NOT_CODE = {"text", "abnf", "promql"}
CLASSES = {"Loader": robocached.Loader, "Normalizer": robocached.Normalizer}

PKG_CONFIG = f"""Name: robocached
Description: The library in the build folder
Version: 0
Cflags: -I{ROOT}/client/c -I{ROOT}/proto
Libs: -L{BUILD}/client/c -Wl,-rpath,{BUILD}/client/c -lrobocached
"""

C_PROGRAM = """{includes}
#include <stdio.h>
static int steps;
static void train_step(const DLTensor *action, void *stream) {{ steps += action && !stream; }}
int main(void) {{
    void *stream = NULL;
{body}
printf("%d", steps);
}}
"""


def op_arguments():
    shapes = {"x": (4, 8), "weight": (8,), "bias": (8,), "skip": (4, 8), "w": (5, 8), "b": (5,)}
    shapes |= dict.fromkeys("qkv", (4, 2, 16, 8))
    arrays = {name: torch.randn(shape) for name, shape in shapes.items()}
    return arrays | {"batch": {"action_is_pad": torch.rand(4, 16) < 0.2}}


def trajectories():
    times = np.tile(np.arange(5.0), (2, 1))
    return {"data": np.ones((2, 5, 3), "f4"), "src_times": times, "tgt_times": times / 2}


@dataclass
class Setting:
    """What a page takes for granted, beside `demos/` and a `spec.yaml` for it."""

    files: tuple = ()
    rest_of_spec: dict = field(default_factory=dict)
    names: Callable[[], dict] = dict


SETTINGS = {
    "deployment.md": Setting((files.arm_logs,)),
    "images.md": Setting((files.cameras,), {"data": "cameras.h5"}),
    "interpolation.md": Setting((files.arm_logs,)),
    "migrating.md": Setting(
        (files.family("robomimic"), files.family("ALOHA", "episodes"), files.act_checkpoint)
    ),
    "ops.md": Setting((files.encoder,), names=op_arguments),
    "outputs.md": Setting((files.arm_logs,), {"data": "logs/"}),
    "python.md": Setting(names=trajectories),
    "resample.md": Setting(
        (
            files.family("robomimic"),
            files.family("ALOHA", "aloha"),
            files.family("sensor log"),
            files.arm_logs,
        )
    ),
    "spec.md": Setting((files.three_clock_logs,)),
}


def is_run(text):
    return not any(re.search(pattern, text, re.M) for pattern in NOT_RUN.values())


def programs_in(script):
    script = re.sub(r"<<'(\w+)'\n.*?\n\1$|\\\n", "", script, flags=re.M | re.S)
    commands = re.split(r"\n|&&|\|", re.sub(r"(^| )#.*", "", script, flags=re.M))
    return {command.split()[0] for command in commands if command.strip()}


def check_signatures(text):
    """Of a block such as `Class(a, b=1)` and `instance.method(c)`."""
    owner = CLASSES[text.partition("(")[0]]
    for method, listed in re.findall(r"^\w+(?:\.(\w+))?\(([^)]*)\)", text, re.M):
        real = inspect.signature(getattr(owner, method) if method else owner)
        bare = [p.replace(annotation=p.empty) for p in real.parameters.values() if p.name != "self"]
        assert str(inspect.Signature(bare)) == f"({' '.join(listed.split())})".replace('"', "'")


class Reader:
    """Types in what a page shows."""

    def __init__(self, folder, setting):
        self.folder, self.setting = folder, setting
        rng = np.random.default_rng(0)
        save(folder, files.SPEC)
        for make in (files.demos, *setting.files):
            make(folder, rng)
        (folder / "client").symlink_to(ROOT / "client")
        self.names = {"robocached": robocached, "json": json, "os": os}
        self.names |= {"train_step": Mock(), "policy": Mock()} | setting.names()

    def run(self, script):
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            capture_output=True,
            text=True,
            env=program_environment(),
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def sh(self, block):
        if not is_run(re.sub(r"(^| )#.*", "", block.text, flags=re.M)):
            return subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
        assert programs_in(block.text) <= PROGRAMS
        return self.run(block.text)

    def console(self, block):
        """Commands after `$`, each with its output, in which `...` stands for any lines."""
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M):
            assert is_run(command) and programs_in(command) <= PROGRAMS
            wanted = "(?:.*\n)*".join(map(re.escape, re.split(r"^\.\.\.\n", shown, flags=re.M)))
            printed = self.run(command)
            assert re.fullmatch(wanted, printed), printed

    def yaml(self, block):
        spec = yaml.safe_load(block.text)
        if "data" not in spec:
            spec = {"data": "demos/"} | self.setting.rest_of_spec | spec
        path = save(
            self.folder, block.text if block.file_name else spec, block.file_name or "a.yml"
        )
        if "outputs" in spec:
            succeed("check", path, "--batch-size", "2")
        else:
            succeed("resample", path, "--cpu", "--hz", "20", "-o", self.folder / "resampled")

    def json(self, block):
        json.loads(block.text)

    def c(self, block):
        includes = "".join(re.findall(r"^#include.*\n", block.text, re.M))
        body = block.text.replace(includes, "").replace("device = 0", "device = RC_HOST")
        (self.folder / "block.c").write_text(C_PROGRAM.format(includes=includes, body=body))
        build = "cc -Wall -Werror block.c $(pkg-config --cflags --libs robocached) -o block"
        assert self.run(f"{build} && ./block 2>&1") == str(-(-sum(families.LENGTHS) // 64))

    def python(self, block):
        if re.match(r"[A-Z]\w+\(", block.text):
            return check_signatures(block.text)
        tree = ast.parse(textwrap.dedent(block.text))
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "robocached.Loader":
                keywords = dict.fromkeys(keyword.arg for keyword in node.keywords)
                inspect.signature(CLASSES["Loader"]).bind(*node.args, **keywords)
        if is_run(block.text):
            exec(compile(tree, block.place, "exec"), self.names)


@pytest.fixture
def follow(tmp_path, tmp_path_factory, monkeypatch):
    """Follows a page on a machine without a GPU, and returns its reader."""
    opened = []

    class HostLoader(robocached.Loader):
        def __init__(self, *arguments, device=None, **options):
            assert device in (None, "cuda", "cuda:0")
            super().__init__(*arguments, **options)
            opened.append(self)

    programs = tmp_path_factory.mktemp("bin")
    (programs / "robocached").symlink_to(COMMAND)
    (programs / "robocached.pc").write_text(PKG_CONFIG)
    environment = {
        "PATH": f"{programs}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": str(programs),
        "CUDA_VISIBLE_DEVICES": "",
        "LOCAL_RANK": "0",
        "PET_LOCAL_ADDR": "127.0.0.1",  # torchrun's ranks meet on loopback
        "GLOO_SOCKET_IFNAME": "lo",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(robocached, "Loader", HostLoader)
    monkeypatch.chdir(tmp_path)

    def follow(page):
        reader = Reader(tmp_path, SETTINGS.get(page.name, Setting()))
        for block in blocks(page):
            print(block.place)  # shown if it fails
            if block.language not in NOT_CODE:
                assert block.language in ("sh", "console", "python", "c", "yaml", "json")
                getattr(reader, block.language)(block)
        return reader

    yield follow
    for loader in opened:
        loader.close()


WITH_OWN_TEST = ("cluster.md", "deployment.md", "layouts.md", "migrating.md")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.name not in WITH_OWN_TEST], ids=lambda p: p.name
)
def test_examples_work(page, follow):
    follow(page)


def test_layouts():
    """test_layouts.py runs the spec of each family."""
    titles = [block.text.splitlines()[0] for block in blocks(ROOT / "docs/layouts.md")]
    assert sorted(titles) == sorted(f"# {family}" for family in families.FAMILIES)


def test_deployment(follow):
    """A policy that has learnt a sample by heart gives the poses that were recorded."""
    names = follow(ROOT / "docs/deployment.md").names
    sample = names["sample"]
    names["policy"].return_value = torch.from_numpy(sample["action"])[None]
    planned = names["plan"](sample["frame"], sample["pose"])
    planned[:, 3:7] *= np.sign(names["alignment"])[:, None]
    assert_allclose(planned, sample["poses"], atol=1e-4)


def test_cluster(follow, tmp_path):
    page = ROOT / "docs/cluster.md"
    reader = follow(page)
    samples = sum(len(call.args[0]["action"]) for call in reader.names["train_step"].mock_calls)
    assert samples == 10 * sum(families.LENGTHS)

    # 3,800 samples make 30 steps of two ranks, and the last checkpoint was at step 25.
    saved = torch.load(tmp_path / "checkpoint.pt")
    assert saved["loader"]["position"] == 25 * 2 * 64 and "action" in saved["stats"]["outputs"]

    (sizing,) = (block.text for block in blocks(page) if "RC_DAEMON" in block.text)
    load = "python -c \"import robocached; robocached.Loader('spec.yaml', 1, framework='numpy')\""
    kill_daemon_at(os.environ["RC_RUNTIME_DIR"])
    (daemon,) = json.loads(reader.run(f"{sizing}{load}\nrobocached status --json"))["daemons"]
    assert daemon["memory_limit_bytes"]["host"] == 16 << 30


def in_order(loader_class, spec):
    with loader_class(spec, 100, shuffle=False) as loader:
        (batch,) = loader
    return batch


def test_migrating(follow, sequence_dataset, tmp_path):
    names = follow(ROOT / "docs/migrating.md").names

    ours = in_order(names["RobomimicLoader"], "robomimic.yaml")
    theirs = sequence_dataset("demo.hdf5", names["OBS_KEYS"], ["actions"], 1, 10)
    wanted = torch.utils.data.default_collate([theirs[i] for i in range(len(theirs))])
    assert_array_equal(ours["actions"], wanted["actions"].float())
    for key in names["OBS_KEYS"]:
        assert_array_equal(ours["obs"][key], wanted["obs"][key].to(ours["obs"][key].dtype))
    assert ours["obs"]["agentview_image"].dtype == torch.uint8

    spec = yaml.safe_load((tmp_path / "act.yaml").read_text()) | {"stats": "act_stats.json"}
    batch, old = in_order(robocached.Loader, spec | {"holdout": None}), names["old"]
    for i, (e, t) in enumerate(zip(batch["episode_index"], batch["frame_index"], strict=True)):
        with h5py.File(f"episodes/episode_{e}.hdf5") as file:
            rest, seen = file["action"][int(t) :], file["observations"]
            qpos, frame = seen["qpos"][int(t)], seen["images/top"][int(t)]
        chunk = np.vstack([rest, np.zeros((100 - len(rest), 14))])
        for name, raw in ("action", chunk), ("qpos", qpos):
            wanted = (raw - old[f"{name}_mean"]) / old[f"{name}_std"]
            assert_allclose(batch[name][i], wanted, atol=1e-5)
        assert_array_equal(batch["action_is_pad"][i], np.arange(100) >= len(rest))
        assert_allclose(batch["images"][i], frame.transpose(2, 0, 1)[None] / 255, 1e-6)
    assert batch["images"].shape == (sum(families.LENGTHS), 1, 3, 12, 16)

    spec = yaml.safe_load((tmp_path / "diffusion_policy.yaml").read_text())
    plain = in_order(robocached.Loader, spec)
    spec["streams"] = {"actions": {"kinds": {"3:6": "rotvec"}}}
    spec["outputs"]["action"]["rotation"] = "rot6d"
    absolute = in_order(robocached.Loader, spec)["action"]
    with h5py.File("demo.hdf5") as file:
        windows = [
            (demo, np.clip(start + np.arange(16), 0, len(demo["actions"]) - 1))
            for demo in file["data"].values()
            for start in range(-1, len(demo["actions"]) - 16 + 7 + 1)
        ]
        actions = np.array([demo["actions"][:][rows] for demo, rows in windows])
        frames = np.array([demo["obs/agentview_image"][:][rows[:2]] for demo, rows in windows])
    assert_array_equal(plain["action"], actions.astype("f4"))
    assert_allclose(plain["agentview_image"], np.moveaxis(frames, -1, 2) / 255, 1e-6)
    matrices = Rotation.from_rotvec(actions[..., 3:6].reshape(-1, 3)).as_matrix()
    assert_allclose(absolute[..., 3:9].reshape(-1, 2, 3), matrices[:, :2], atol=1e-6)
