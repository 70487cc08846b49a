"""How long a loader takes to open on many short episodes: the first time, and from the saved index.

Every opening is on a new daemon, with the files in the page cache."""

import re
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

import robocached
from harness import Bench, Row, table

NEEDS_GPU = False
ROWS, HZ = 100, 20
WIDTHS = {"actions": 7, "obs/joints": 7, "obs/position": 3, "obs/rotation": 4, "obs/gripper": 2}
OUTPUTS = {path.split("/")[-1]: path for path in WIDTHS}
GROUPS, FILES = "groups in one file", "a file each"
REPEATS, REPEAT_WITHIN_SECONDS = 3, 4


class Data(NamedTuple):
    layout: str
    episodes: int
    path: Path


def rows_of(episode: int, width: int) -> np.ndarray:
    return np.repeat(np.arange(ROWS, dtype="f4")[:, None] + ROWS * episode, width, axis=1)


def write_episode(group: h5py.Group, episode: int) -> None:
    group["t"] = np.arange(ROWS) / HZ
    for path, width in WIDTHS.items():
        group[path] = rows_of(episode, width)


def write_groups(path: Path, episodes: int) -> None:
    with h5py.File(path, "w") as file:
        write_episode(file.create_group("data/demo_0"), 0)
        for episode in range(1, episodes):
            h5py.h5o.copy(file.id, b"data/demo_0", file.id, f"data/demo_{episode}".encode())
            for name, width in WIDTHS.items():
                dataset = h5py.h5d.open(file.id, f"data/demo_{episode}/{name}".encode())
                dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, rows_of(episode, width))


def write_files(folder: Path, episodes: int) -> None:
    folder.mkdir()
    with h5py.File(folder / "episode_0.h5", "w") as file:
        write_episode(file, 0)
        offsets = {name: file[name].id.get_offset() for name in WIDTHS}
    image = bytearray((folder / "episode_0.h5").read_bytes())
    for episode in range(1, episodes):
        for name, width in WIDTHS.items():
            rows = rows_of(episode, width).tobytes()
            image[offsets[name] : offsets[name] + len(rows)] = rows
        (folder / f"episode_{episode}.h5").write_bytes(image)


def prepare(bench: Bench) -> list[Data]:
    made = []
    for layout, write, ending in ((GROUPS, write_groups, ".h5"), (FILES, write_files, "")):
        for episodes in (10, 100) if bench.small else (1000, 10000):
            made.append(Data(layout, episodes, bench.scratch / f"{episodes}{ending}"))
            write(made[-1].path, episodes)
    return made


def peak_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * max(map(int, re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status)))


def open_once(bench: Bench, data: Data, is_saved: bool) -> Row:
    cache = bench.scratch / "cache"
    if not is_saved:
        shutil.rmtree(cache, ignore_errors=True)
    outputs: dict[str, Any] = {name: {"from": path} for name, path in OUTPUTS.items()}
    outputs["actions"]["steps"] = {"count": 16}
    spec = {"data": str(data.path), "time": "t", "outputs": outputs}
    with bench.daemon("--cpu", RC_CACHE_DIR=cache) as daemon:
        idle, start = peak_bytes(daemon.pid), time.perf_counter()
        with robocached.Loader(
            spec, 256, device="cpu", framework="numpy", endpoint=daemon.endpoint
        ) as loader:
            opened, memory = time.perf_counter(), peak_bytes(daemon.pid) - idle
            batch = next(iter(loader))
            served = time.perf_counter()
            assert len(loader.episodes) == data.episodes
        assert ("indexed the files" in daemon.log.read_text()) != is_saved
    wanted = ROWS * batch["episode_index"] + batch["frame_index"]
    for name in OUTPUTS:
        np.testing.assert_array_equal(batch[name].reshape(len(wanted), -1)[:, 0], wanted)
    return {"open": opened - start, "first_batch": served - start, "memory": memory}


def open_repeatedly(bench: Bench, data: Data, is_saved: bool) -> Row:
    runs: list[Row] = []
    deadline = time.monotonic() + REPEAT_WITHIN_SECONDS
    while not runs or (len(runs) < REPEATS and time.monotonic() < deadline):
        runs.append(open_once(bench, data, is_saved))
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]} | {
        "runs": len(runs)
    }


def survey_with_h5py(data: Data) -> float:
    """What a Dataset's constructor does: each episode's lengths and stamps."""

    def survey(group: h5py.Group) -> None:
        assert {len(group[name]) for name in WIDTHS} == {len(group["t"][()])}

    start = time.perf_counter()
    if data.layout == GROUPS:
        with h5py.File(data.path) as file:
            for group in file["data"].values():
                survey(group)
    else:
        for path in data.path.iterdir():
            with h5py.File(path) as file:
                survey(file)
    return time.perf_counter() - start


def measure(bench: Bench, made: list[Data]) -> Iterator[Row]:
    for data in made:
        yield {
            "layout": data.layout,
            "episodes": data.episodes,
            "first": open_repeatedly(bench, data, False),
            "saved": open_repeatedly(bench, data, True),
            "h5py": survey_with_h5py(data) if data.episodes == made[0].episodes else None,
        }


def tables(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        fewest = next(other for other in rows if other["layout"] == row["layout"])

        def figure(run: str, key: str, text: str) -> str:
            growth = row[run][key] / fewest[run][key]
            return text if row is fewest else f"{text} ({growth:.1f}×)"  # noqa: RUF001

        return [
            f"{row['episodes']:,}, {row['layout']}",
            *(
                figure(run, key, f"{row[run][key]:.2f}")
                for run in ("first", "saved")
                for key in ("open", "first_batch")
            ),
            figure("first", "memory", f"{row['first']['memory'] / 2**20:.0f}"),
            f"{row['h5py']:.2f}" if row["h5py"] else "",
        ]

    header = (
        "episodes",
        "first opening, s",
        "to its first batch, s",
        "second opening, s",
        "to its first batch, s",
        "peak memory, MiB",
        "h5py, lengths and stamps, s",
    )
    return table(header, map(cells, rows))
