"""What the figures were measured on."""

import contextlib
import datetime
import importlib.metadata
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

from harness import CORES

PEERS = "torch", "torchvision", "triton", "h5py", "numpy", "scipy"


def first_line(*command: object) -> str | None:
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return done.stdout.partition("\n")[0] or None


def describe(build: Path) -> dict[str, Any]:
    found = first_line("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    gpu, driver = found.rsplit(", ", 1) if found else (None, None)
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = {"python": platform.python_version()}
    for package in PEERS:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[package] = importlib.metadata.version(package)
    return {
        "date": datetime.date.today().isoformat(),
        "robocached": first_line(build / "robocached", "--version"),
        "gpu": gpu,
        "driver": driver,
        "cpu": model[1] if model else platform.machine(),
        "cores": CORES,
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "kernel": platform.release(),
        "versions": versions,
    }


def sentence(machine: dict[str, Any]) -> str:
    gpu = f"{machine['gpu']} (driver {machine['driver']})" if machine["gpu"] else "no GPU"
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    return (
        f"Measured with {gpu}, {machine['cores']} cores ({machine['cpu']}) and "
        f"{machine['memory_gib']} GiB of memory; {versions}."
    )
