"""A CPU quota sets the number of threads. tests/unit/test_host.c has the groups' variants."""

import os
import re
import subprocess

import pytest

from support import COMMAND
from support.containers import contained
from support.daemon import program_environment

CORES = len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    ("quota", "flags", "threads"),
    [
        (50_000, [], 1),
        (150_000, [], min(2, CORES)),
        (10**9, [], CORES),
        (50_000, ["--threads=3"], 3),
    ],
)
def test_the_daemon_has_threads_for_its_quota(tmp_path, quota, flags, threads):
    (tmp_path / "cpu").mkdir()
    (tmp_path / "cpu.max").write_text(f"{quota} 100000\n")
    (tmp_path / "cpu/cpu.cfs_quota_us").write_text(f"{quota}\n")
    (tmp_path / "cpu/cpu.cfs_period_us").write_text("100000\n")
    command = [*contained((tmp_path, "/sys/fs/cgroup")), COMMAND, "--cpu", "--idle-exit=0.01"]
    result = subprocess.run(
        [*command, *flags], capture_output=True, text=True, env=program_environment(), check=True
    )
    assert int(re.search(r"with CPU \((\d+) thread", result.stderr)[1]) == threads
