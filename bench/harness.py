"""What the benchmark's sections share.

A section is a module in sections/, and runs in a process of its own:

    NEEDS_GPU: bool
    prepare(bench) -> Any                       optional; writes data and compiles, times nothing
    measure(bench, prepared) -> Iterator[Row]   checks a result, times it and yields it
    tables(rows) -> str                         Markdown, from the rows alone

All sections prepare at once, and then measure one at a time. Rows that were yielded before a
failure are kept, so `tables` may get only the first few.
"""

import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

Row = dict[str, Any]  # anything that JSON can hold
CORES = len(os.sched_getaffinity(0))


class Daemon(NamedTuple):
    endpoint: str
    pid: int
    log: Path

    def wait_until_idle(self) -> None:
        """Its caches are then as full as they get."""

        def work() -> tuple[str, list[str]]:
            ticks = Path(f"/proc/{self.pid}/stat").read_text().split()[13:15]
            return Path(f"/proc/{self.pid}/io").read_text(), ticks

        before = None
        while (now := work()) != before:
            before = now
            time.sleep(0.1)


@dataclass(frozen=True)
class Bench:
    build: Path  # holds robocached, bench/bench_kernels and client/python
    scratch: Path  # the section's own folder, removed afterwards
    gpu: bool
    small: bool  # tiny data and short timings, to see that everything runs

    @property
    def program(self) -> Path:
        return self.build / "robocached"

    @contextlib.contextmanager
    def daemon(self, *flags: object, **environment: object) -> Iterator[Daemon]:
        """A daemon of its own, ready to serve. RC_CACHE_DIR lies in the scratch folder."""
        # A socket's path must be short, and the scratch folder's may not be.
        with tempfile.TemporaryDirectory(prefix="rc-", dir="/tmp") as folder:
            endpoint, log = f"ipc://{folder}/socket", Path(folder) / "log"
            with log.open("w") as output:
                process = subprocess.Popen(
                    [self.program, *map(str, flags), "--listen", endpoint],
                    stdout=output,
                    stderr=output,
                    env=os.environ | {name: str(value) for name, value in environment.items()},
                )
            try:
                while not re.search(r"ready on ", log.read_text(errors="replace")):
                    if process.poll() is not None:
                        raise RuntimeError(f"the daemon did not start: {log.read_text()}")
                    time.sleep(0.01)
                yield Daemon(endpoint, process.pid, log)
            finally:
                process.terminate()
                process.wait()


def table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return f"| {' | '.join(map(str, cells))} |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, lines)])


def printed_by(*command: object) -> Row:
    """For programs that print their own tables."""
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
    return {"text": done.stdout.strip()}


def as_printed(rows: list[Row]) -> str:
    return "\n\n".join(row["text"] for row in rows)
