"""Whole trainings: under torchrun, and the example script."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
import torch

from support import ROOT
from support.c_client import assert_same_bytes, ids, join
from support.files import write_demos

pytestmark = pytest.mark.slow

RANK_SCRIPT = """
import json, sys, torch, torch.distributed as dist, robocached

spec, batch_size, device, state, out = json.loads(sys.argv[1])
dist.init_process_group("gloo")
loader = robocached.Loader(spec, batch_size, seed=5, device=device)
if state:
    loader.load_state_dict(state)
steps = []
for _ in range(2):
    for batch in loader:
        own = {name: tensor.cpu() for name, tensor in batch.items()}, loader.state_dict()
        steps.append([None] * dist.get_world_size())
        dist.all_gather_object(steps[-1], own)
if dist.get_rank() == 0:
    torch.save(steps, out)
dist.destroy_process_group()
"""


def test_torchrun_ranks_split_each_step_and_resume_under_other_counts(
    tmp_path, place, numpy_loader
):
    spec = write_demos(tmp_path / "a.h5", [200, 300, 100])
    (tmp_path / "rank.py").write_text(RANK_SCRIPT)

    def torchrun(ranks, batch_size, state=None):
        arguments = json.dumps([spec, batch_size, place, state, str(tmp_path / "steps.pt")])
        launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
        meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        subprocess.run([*launcher, *meeting, tmp_path / "rank.py", arguments], check=True)
        steps, states = [], []
        for step in torch.load(tmp_path / "steps.pt"):
            assert len({len(batch["x"]) for batch, _ in step}) == 1
            assert all(state == step[0][1] for _, state in step)
            steps.append(
                join([{name: x.numpy() for name, x in batch.items()} for batch, _ in step])
            )
            states.append(step[0][1])
        return steps, states

    steps, states = torchrun(2, 32)
    assert len(steps) == 20 and len(set(ids(join(steps[:10])))) == 600
    with numpy_loader(spec, 64, seed=5) as alone:
        assert_same_bytes(join(steps), join(list(alone) + list(alone)))
        alone.load_state_dict(states[3])
        assert_same_bytes(join(steps[4:]), join(list(alone) + list(alone)))
    for got, wanted in zip(torchrun(4, 16, states[3])[0], steps[4:], strict=True):
        assert_same_bytes(got, wanted)


def test_the_example_learns_and_resumes_after_a_kill(tmp_path, demo, place):
    def command(checkpoint):
        script = ROOT / "client/examples/behaviour_cloning.py"
        options = ["--device", place or "cpu", "--checkpoint", tmp_path / checkpoint]
        return [sys.executable, script, demo / "spec.yaml", *options]

    whole = subprocess.check_output(command("whole.pt"), text=True).splitlines()
    losses = [float(line.split()[-1]) for line in whole]
    assert len(whole) == 600 and np.mean(losses[-20:]) < np.mean(losses[:20]) / 5

    with subprocess.Popen(command("killed.pt"), stdout=subprocess.PIPE, text=True) as first:
        while " step 90 " not in (line := first.stdout.readline()):
            assert line
        first.kill()
    rest = subprocess.check_output(command("killed.pt"), text=True).splitlines()
    resumed_at = int(re.search(r"step (\d+)", rest[0])[1])
    assert resumed_at > 75 and rest == whole[resumed_at - 1 :]
