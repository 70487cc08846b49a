"""A daemon from outside: its report, its use of the machine, and reads that go wrong."""

import ctypes
import json
import re
import time
from pathlib import Path

from . import BUILD
from .commands import succeed

# For a daemon's environment. read_faults.c says which of its reads go wrong.
READ_FAULTS = {
    "LD_PRELOAD": str(BUILD / "tests/support/libread_faults.so"),
    "ASAN_OPTIONS": "verify_asan_link_order=0",
}


def report(daemon, *flags):
    answer = json.loads(succeed("status", "--json", "--endpoint", daemon.endpoint, *flags).stdout)
    assert answer["version"] == 1
    return answer["daemons"][0]


def cpu_seconds(daemon):
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(daemon.process.pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def bytes_read(daemon):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{daemon.process.pid}/io").read_text())[1])
