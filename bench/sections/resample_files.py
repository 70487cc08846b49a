"""Times `robocached resample` beside a careful h5py and NumPy script, on gzip files with images.

Each result is compared with the script's before its time counts."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from harness import CORES, Bench, Row, table

NEEDS_GPU = False
FROM_HZ, TO_HZ, ROUNDS = 50, 30, 2


def frames(rng: np.random.Generator, rows: int, height: int, width: int) -> np.ndarray:
    """A scene of smooth shapes that pans, under a little sensor noise."""
    y, x = np.mgrid[:height, : width + rows] / height
    scene = np.stack([np.sin(f * x + np.cos(f * y)) for f in rng.uniform(3, 9, 3)], -1)
    scene = (100 + 24 * np.round(3 * scene) + 20 * y[..., None]).astype(np.uint8)
    noise = (rng.random((rows + height, width, 3)) < 0.3).astype(np.uint8)
    return np.stack([scene[:, t : t + width] + noise[t : t + height] for t in range(rows)])


def write_episode(
    group: h5py.Group, seed: int, rows: int, size: tuple[int, int], by_frame: bool
) -> None:
    rng = np.random.default_rng(seed)
    for name, width in {"actions": 7, "obs/joints": 9, "obs/position": 3, "states": 45}.items():
        group.create_dataset(name, data=rng.normal(size=(rows, width)), compression="gzip")
    for camera in ("front", "wrist"):
        chunks = (1, *size, 3) if by_frame else True
        data = frames(rng, rows, *size)
        group.create_dataset(f"obs/{camera}", data=data, compression="gzip", chunks=chunks)
    group.attrs["num_samples"] = rows


def write_file(path: Path, demos: int, **episode: object) -> None:
    with h5py.File(path, "w") as file:
        for demo in range(demos):
            write_episode(file.create_group(f"data/demo_{demo}"), demo, **episode)


def make_dataset(folder: Path, files: int, demos: int, copies: int = 1, **episode: object) -> None:
    """`copies` repeats each file's demos, which saves compressing them again."""
    folder.mkdir(parents=True)
    first = folder / "part_0.hdf5"
    write_file(first, demos, **episode)
    with h5py.File(first, "a") as file:
        for demo in range(demos, demos * copies):
            file.copy(f"data/demo_{demo % demos}", f"data/demo_{demo}")
    for part in range(1, files):
        shutil.copy(first, folder / f"part_{part}.hdf5")


def resample_demo(old: h5py.Group, new: h5py.Group) -> None:
    """Reads each dataset once and whole, which is h5py's fastest way."""
    rows = old.attrs["num_samples"]
    position = np.arange(int((rows - 1) * TO_HZ / FROM_HZ + 1e-9) + 1) * FROM_HZ / TO_HZ
    before = np.floor(position + 1e-9).astype(int)
    after, weight = np.minimum(before + 1, rows - 1), (position - before)[:, None]

    def resample(name: str, dataset: h5py.HLObject) -> None:
        if isinstance(dataset, h5py.Dataset):
            x = dataset[()]
            if x.dtype.kind == "f":
                x = x[before] + weight * (x[after] - x[before])
            else:
                x = x[np.ceil(position - 0.5).astype(int)]
            chunks = (min(dataset.chunks[0], len(x)), *dataset.chunks[1:])
            new.create_dataset(name, data=x, compression="gzip", chunks=chunks)

    old.visititems(resample)
    new.attrs["num_samples"] = len(position)


def resample_part(source: Path, output: Path, demos: list[str]) -> None:
    with h5py.File(source) as old, h5py.File(output, "w") as new:
        for demo in demos:
            resample_demo(old["data"][demo], new.create_group(f"data/{demo}"))


def publish(parts: list[Path], output: Path) -> None:
    """Copying an object keeps its chunks compressed."""
    with h5py.File(parts[0], "a") as whole:
        for part in parts[1:]:
            with h5py.File(part) as file:
                for demo in file["data"].values():
                    file.copy(demo, whole["data"])
            part.unlink()
    with open(parts[0], "rb") as file:
        os.fsync(file.fileno())
    parts[0].rename(output)


def script(source: Path, output: Path, processes: int) -> None:
    """HDF5 has one writer a file, so where files are few, each process writes a part of one."""
    output.mkdir()
    files = sorted(source.iterdir())
    jobs, parts = [], {}
    for path in files:
        with h5py.File(path) as file:
            demos = list(file["data"])
        shares = min(max(processes // len(files), 1), len(demos))
        parts[path] = [output / f".{path.name}.{share}" for share in range(shares)]
        jobs += [(path, part, demos[i::shares]) for i, part in enumerate(parts[path])]
    with ProcessPoolExecutor(processes) as pool:
        list(pool.map(resample_part, *zip(*jobs, strict=True)))
        list(pool.map(publish, parts.values(), [output / path.name for path in files]))


def robocached(command: list[str], source: Path, output: Path) -> int:
    """Returns its peak memory in MiB."""
    rates = ["--from-hz", str(FROM_HZ), "--hz", str(TO_HZ)]
    process = subprocess.Popen([*command, source, *rates, "-o", output], stdout=subprocess.DEVNULL)
    peak = 0
    # The kernel's own figure for a child would start from this process's.
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            sizes = [line.split()[1] for line in status if line.startswith("VmHWM")]
        peak = max([peak, *map(int, sizes)])
        time.sleep(0.005)
    assert process.returncode == 0
    return peak // 1024


def best_time(job: Callable[[Path], object], output: Path, rounds: int) -> tuple[float, object]:
    times = []
    for _ in range(rounds):
        shutil.rmtree(output, ignore_errors=True)
        start = time.perf_counter()
        result = job(output)
        times.append(time.perf_counter() - start)
    return round(min(times), 2), result


def compare_files(ours: Path, theirs: Path) -> None:
    with h5py.File(ours) as got, h5py.File(theirs) as wanted:

        def check(name: str, dataset: h5py.HLObject) -> None:
            if isinstance(dataset, h5py.Dataset) and dataset.dtype.kind == "f":
                np.testing.assert_allclose(got[name][()], dataset[()], atol=1e-9)
            elif isinstance(dataset, h5py.Dataset):
                assert np.array_equal(got[name][()], dataset[()]), name

        wanted.visititems(check)


def megabytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir()) // 10**6


def compare(command: list[str], source: Path, alone: bool) -> Row:
    ours, theirs = source.with_name("ours"), source.with_name("theirs")
    row: Row = {"input MB": megabytes(source)}
    row["robocached s"], row["peak MiB"] = best_time(
        partial(robocached, command, source), ours, ROUNDS
    )
    on_cpu = partial(robocached, [*command, "--cpu"], source)
    row["robocached --cpu s"], _ = best_time(on_cpu, source.with_name("cpu"), ROUNDS)
    row[f"script x{CORES} s"], _ = best_time(
        partial(script, source, processes=CORES), theirs, ROUNDS
    )
    if alone:
        row["script x1 s"], _ = best_time(partial(script, source, processes=1), theirs, 1)
    names = os.listdir(theirs)
    with ProcessPoolExecutor(CORES) as pool:
        list(pool.map(compare_files, [ours / n for n in names], [theirs / n for n in names]))
    return row | {"our MB": megabytes(ours), "script's MB": megabytes(theirs)}


def measure(bench: Bench, _: None) -> Iterator[Row]:
    scale = 8 if bench.small else 1
    command = [str(bench.program), "resample"]
    small = {"demos": 10, "rows": 200, "size": (84, 84), "by_frame": False}
    large = {"demos": 1, "rows": 100, "size": (480, 640), "files": 16 // scale}
    datasets = {
        "one file, 84x84": small | {"files": 1, "copies": 16 // scale},
        "a file an episode, 480x640": large | {"by_frame": False},
        "the same, a chunk a frame": large | {"by_frame": True},
    }
    folder = bench.scratch / "files"
    for index, (name, shape) in enumerate(datasets.items()):
        make_dataset(folder / "in", **shape)
        yield {"dataset": name} | compare(command, folder / "in", alone=index == 0)
        shutil.rmtree(folder)
    for copies in (4, 40) if scale == 1 else (1, 10):
        make_dataset(folder / "in", **small, files=1, copies=copies)
        seconds, peak = best_time(
            partial(robocached, command, folder / "in"), folder / "out", ROUNDS
        )
        yield {"dataset": f"{10 * copies} episodes", "robocached s": seconds, "peak MiB": peak}
        shutil.rmtree(folder)


def tables(rows: list[Row]) -> str:
    return table(list(rows[0]), ([row.get(key, "") for key in rows[0]] for row in rows))
