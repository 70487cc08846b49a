"""Frames from a dataset of ten times the budget, beside the rates of the bus and the disk."""

import contextlib
import itertools
import math
import mmap
import os
import statistics
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import torch

import robocached
from harness import CORES, Bench, Row, table

NEEDS_GPU = False  # --small runs on the CPU, and then there is no bus to compare with
FILES, EPISODE, TIMES_THE_BUDGET = 8, 100, 10
DISTINCT = 251  # frames, which the rows take in turn
LONGEST_BURST = 64
Batches = Iterator[dict[str, torch.Tensor]]


@dataclass
class Frames:
    folder: Path
    storage: str  # contiguous, chunked or gzip, the last two with a chunk for each frame
    shape: tuple[int, int, int]
    batch_size: int
    budget: int

    @property
    def frame_bytes(self) -> int:
        return math.prod(self.shape)

    @property
    def episodes_in_file(self) -> int:
        return math.ceil(TIMES_THE_BUDGET * self.budget / (FILES * EPISODE * self.frame_bytes))

    @property
    def paths(self) -> list[Path]:
        return [self.folder / f"part_{i}.h5" for i in range(FILES)]

    @property
    def title(self) -> str:
        return f"{self.shape[1]}×{self.shape[0]}, {self.storage}, batch {self.batch_size}"  # noqa: RUF001

    @cached_property
    def distinct(self) -> np.ndarray:
        """Noise of five bits, which gzip shrinks about as it does a camera's frames."""
        noise = np.random.default_rng(0).bytes(DISTINCT * self.frame_bytes)
        return np.frombuffer(noise, np.uint8).reshape(DISTINCT, *self.shape) >> 3

    def write_file(self, number: int) -> None:
        options: dict[str, Any] = {}
        if self.storage != "contiguous":
            options["chunks"] = (1, *self.shape)
        stored = list(self.distinct)
        if self.storage == "gzip":
            options["compression"] = "gzip"
            stored = [zlib.compress(frame, 4) for frame in stored]
        with h5py.File(self.paths[number], "w") as file:
            for episode in range(self.episodes_in_file):
                first = (number * self.episodes_in_file + episode) * EPISODE
                rows = np.arange(first, first + EPISODE) % DISTINCT
                frames = file.create_dataset(
                    f"data/demo_{episode}/camera", (EPISODE, *self.shape), np.uint8, **options
                )
                if options:
                    for row, which in enumerate(rows):
                        frames.id.write_direct_chunk((row, 0, 0, 0), stored[which])
                else:
                    frames[:] = self.distinct[rows]

    def check(self, batch: dict[str, torch.Tensor]) -> None:
        rows = (batch["episode_index"] * EPISODE + batch["frame_index"]).cpu().numpy()
        assert np.array_equal(batch["camera"].cpu().numpy(), self.distinct[rows % DISTINCT])

    def drop_from_page_cache(self) -> None:
        for path in self.paths:
            with path.open("rb") as file:
                os.fdatasync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def prepare(bench: Bench) -> list[Frames]:
    kinds = [
        ("contiguous", (224, 224, 3), 256, 512 << 20),
        ("chunked", (480, 640, 3), 64, 512 << 20),
        ("gzip", (224, 224, 3), 128, 256 << 20),
    ]
    if bench.small:
        kinds = [(storage, (64, 64, 3), 8, 1 << 20) for storage, *_ in kinds]
    datasets = [Frames(bench.scratch / kind[0], *kind) for kind in kinds]
    for frames in datasets:
        frames.folder.mkdir()
    with ProcessPoolExecutor(CORES) as pool:
        for job in [pool.submit(each.write_file, i) for each in datasets for i in range(FILES)]:
            job.result()
    os.sync()  # or the disk would still be writing while others are timed
    return datasets


class Served(NamedTuple):
    batches: Batches
    pid: int


@contextlib.contextmanager
def serve(bench: Bench, frames: Frames, host_memory: int, *flags: object) -> Iterator[Served]:
    """Checked batches, once the caches are full."""
    on_gpu = bench.gpu and not bench.small
    device = ["--gpu", 0, "--gpu-memory", frames.budget] if on_gpu else ["--cpu"]
    spec = {"data": str(frames.folder), "outputs": {"camera": {"from": "camera"}}}
    with (
        bench.daemon(*device, "--host-memory", host_memory, *flags) as daemon,
        robocached.Loader(
            spec,
            frames.batch_size,
            drop_last=True,
            device="cuda:0" if on_gpu else None,
            endpoint=daemon.endpoint,
        ) as loader,
    ):
        batches = itertools.chain.from_iterable(itertools.repeat(loader))
        frames.check(next(batches))
        daemon.wait_until_idle()
        yield Served(batches, daemon.pid)
        frames.check(next(batches))


def bytes_read(pid: int, counter: str) -> int:
    counters = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counters[counter])


class Rates(NamedTuple):
    """In bytes a second."""

    received: float
    read: float  # by the daemon from its files, so without what its caches gave


def spell(frames: Frames, served: Served, seconds: float, most: float = math.inf) -> Rates:
    def take_until_waiting() -> int:
        """Batches come in bursts, so a spell begins and ends just after a wait."""
        for count in range(1, LONGEST_BURST):
            asked = time.perf_counter()
            next(served.batches)
            if time.perf_counter() - asked > 1e-3:
                return count
        return LONGEST_BURST - 1

    take_until_waiting()
    read, start, count = bytes_read(served.pid, "rchar"), time.perf_counter(), 0
    while count == 0 or (time.perf_counter() - start < seconds and count < most):
        count += take_until_waiting()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    took, read = time.perf_counter() - start, bytes_read(served.pid, "rchar") - read
    return Rates(count * frames.batch_size * frames.frame_bytes / took, read / took)


def rate(bench: Bench, frames: Frames, host_memory: int, *flags: object) -> float:
    with serve(bench, frames, host_memory, *flags) as served:
        seconds = 0.01 if bench.small else 0.4
        return statistics.median(spell(frames, served, seconds).received for _ in range(3))


def pinned_rate() -> float:
    host = torch.ones(256 << 20, dtype=torch.uint8).pin_memory()
    device = torch.empty_like(host, device="cuda")

    def once() -> float:
        start = time.perf_counter()
        device.copy_(host, non_blocking=True)
        torch.cuda.synchronize()
        return host.numel() / (time.perf_counter() - start)

    return statistics.median(once() for _ in range(21))


def disk_rate(frames: Frames, seconds: float) -> float:
    """The better of direct and buffered reads of 4 MiB, from start to end, in all files at once."""

    def read(path: Path, flags: int, deadline: float) -> int:
        total, buffer = 0, mmap.mmap(-1, 4 << 20)
        with open(os.open(path, os.O_RDONLY | flags), "rb", buffering=0) as file:
            while (got := file.readinto(buffer)) and (total := total + got):
                if got < len(buffer) or time.perf_counter() > deadline:
                    break
        return total

    rates = []
    for flags in os.O_DIRECT, 0:
        frames.drop_from_page_cache()
        start = time.perf_counter()
        with ThreadPoolExecutor(FILES) as pool:
            jobs = [pool.submit(read, path, flags, start + seconds) for path in frames.paths]
        rates.append(sum(job.result() for job in jobs) / (time.perf_counter() - start))
    return max(rates)


def measure_cold(bench: Bench, frames: Frames) -> Row:
    """It stays within one epoch, so no frame is found in the page cache."""
    seconds = 0.01 if bench.small else 1.0
    half_epoch = FILES * frames.episodes_in_file * EPISODE // frames.batch_size // 2
    with serve(bench, frames, frames.budget) as served:
        frames.drop_from_page_cache()
        before = bytes_read(served.pid, "read_bytes")
        ours = spell(frames, served, seconds, half_epoch).read
        is_cold = bytes_read(served.pid, "read_bytes") > before
    row = {"source": "the disk", "frames": frames.title, "ours": ours}
    return row | {"limit": disk_rate(frames, seconds) if is_cold else None}


def measure(bench: Bench, prepared: list[Frames]) -> Iterator[Row]:
    *raw, gzip = prepared
    pinned = pinned_rate() if bench.gpu and not bench.small else None
    for source, budgets in ("the host's cache", TIMES_THE_BUDGET + 2), ("the page cache", 1):
        for frames in raw:
            ours = rate(bench, frames, budgets * frames.budget)
            yield {"source": source, "frames": frames.title, "ours": ours, "limit": pinned}
    for threads in sorted({1, max(CORES // 4, 1), max(CORES // 2, 1), CORES}):
        ours = rate(bench, gzip, gzip.budget, "--threads", threads)
        yield {"frames": gzip.title, "ours": ours, "threads": threads}
    for frames in raw:
        yield measure_cold(bench, frames)


def tables(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        cells = [row["frames"], row["source"], f"{row['ours'] / 1e9:.1f}"]
        if not row["limit"]:
            return [*cells, "not measured", ""]
        limit = "the disk" if row["source"] == "the disk" else "a pinned copy"
        return [*cells, f"{row['limit'] / 1e9:.1f} ({limit})", f"{row['ours'] / row['limit']:.0%}"]

    raw = [line(row) for row in rows if "source" in row]
    parts = [table(["frames", "from", "GB/s", "limit in GB/s", "share"], raw)]
    if gzip := [row for row in rows if "threads" in row]:
        lines = [
            [row["threads"], f"{row['ours'] / 1e9:.2f}", f"{row['ours'] / gzip[0]['ours']:.1f}"]
            for row in gzip
        ]
        parts.append(table([f"threads ({gzip[0]['frames']})", "GB/s", "times one thread"], lines))
    return "\n\n".join(parts)
