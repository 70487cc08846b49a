"""A daemon from outside: its report, its use of the machine, and reads that hang."""

import ctypes
import json
import re
import time
from pathlib import Path

from . import BUILD
from .commands import succeed

# For a daemon's environment. Its reads of a file whose name ends in "stuck.h5" never return.
STUCK_READS = {
    "LD_PRELOAD": str(BUILD / "tests/support/libstuck_read.so"),
    "ASAN_OPTIONS": "verify_asan_link_order=0",
}


def report(daemon, *flags):
    answer = json.loads(succeed("status", "--json", "--endpoint", daemon.endpoint, *flags).stdout)
    assert answer["version"] == 1
    return answer["daemons"][0]


def resident_bytes(daemon, field="VmRSS"):
    text = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", text)[1])


def cpu_seconds(daemon):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(daemon.process.pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)
