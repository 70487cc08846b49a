"""The dense call beside its peers and a copy of the same bytes, and over a sweep of shapes."""

# ruff: noqa: RUF001 (the tables use the multiplication sign)

import csv
import itertools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from harness import Bench, Row, table

NEEDS_GPU = True


class Shape(NamedTuple):
    batch: int
    sources: int
    targets: int
    width: int
    dtype: str

    def __str__(self) -> str:
        return "{}×{}→{}×{} {}".format(*self)


# Each with the most that it may take, in copies.
NAMED = {
    "K1": (Shape(256, 100, 50, 32, "float32"), 1.35),
    "K2": (Shape(32, 500, 250, 256, "bfloat16"), 1.35),
    "K3": (Shape(2048, 500, 250, 32, "float32"), 1.08),
    "K4": (Shape(512, 2000, 1000, 64, "float32"), 1.08),
    "K5": (Shape(4096, 500, 250, 14, "float32"), 1.08),
    "K6": (Shape(1024, 100, 400, 128, "bfloat16"), 1.08),
}
PEERS = {
    "triton": "tuned Triton",
    "compiled": "torch.compile",
    "eager": "PyTorch eager",
    "baseline": "our baseline",
}
SWEPT_SIZES = [
    *((batch, length, length // 2) for batch in (32, 256, 2048) for length in (50, 300, 2000)),
    (2048, 250, 1000),
]
SWEPT_ROWS = [
    *((width, "float32") for width in (1, 7, 14, 24)),
    (7, "bfloat16"),
    (14, "float16"),
    (33, "float16"),
    (64, "bfloat16"),
]
COUNTERS = {
    "dram__bytes.sum.per_second": "rate",
    "dram__throughput.avg.pct_of_peak_sustained_elapsed": "of_peak",
}


def named(bench: Bench) -> dict[str, Shape]:
    return {name: NAMED[name][0] for name in (["K1"] if bench.small else NAMED)}


def prepare(bench: Bench) -> dict[str, Any]:
    import torch

    import resamplers

    field = resamplers.whole_field()
    inputs = [resamplers.draw(*shape) for shape in named(bench).values()]
    for copy in resamplers.COPIES:
        copy(inputs[0][0].flatten())
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(way, *arrays) for way in field["triton"] for arrays in inputs]
        for arrays in inputs:
            field["compiled"][0](*arrays)
    for call in calls:
        call.result()
    del inputs, calls
    torch.cuda.empty_cache()
    return field


def dram_counters(shapes: dict[str, Shape]) -> Row:
    ncu = shutil.which("ncu") or shutil.which(
        "ncu", path=f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"
    )
    if ncu is None:
        return {"unread": "ncu is not installed"}
    options = ["--clock-control=none", "--kernel-name=resample", f"--metrics={','.join(COUNTERS)}"]
    as_table = ["--csv", "--page=raw", "--print-units=base"]
    command = [
        ncu,
        *options,
        *as_table,
        sys.executable,
        Path(__file__).parents[1] / "resamplers.py",
    ]
    done = subprocess.run(
        [*command, *map(json.dumps, shapes.values())], capture_output=True, text=True, check=False
    )
    lines = (done.stdout + done.stderr).splitlines()
    _, *launches = [*csv.DictReader(line for line in lines if line.startswith('"'))] or [{}]
    if len(launches) != len(shapes):
        errors = [line.removeprefix("==ERROR== ") for line in lines if line.startswith("==ERROR==")]
        return {"unread": errors[0] if errors else f"ncu saw {len(launches)} launches"}
    return {
        "dram": {
            name: {key: float(launch[metric].replace(",", "")) for metric, key in COUNTERS.items()}
            for name, launch in zip(shapes, launches, strict=True)
        }
    }


def measure(bench: Bench, field: dict[str, Any]) -> Iterator[Row]:
    import torch

    import resamplers

    for name, shape in named(bench).items():
        yield {"name": name, "shape": shape} | resamplers.race(field, shape)
        torch.cuda.empty_cache()
    for row, size in itertools.product(SWEPT_ROWS, SWEPT_SIZES[: 1 if bench.small else None]):
        shape = Shape(*size, *row)
        yield {"shape": shape} | resamplers.race(resamplers.OURS, shape)
        torch.cuda.empty_cache()
    yield dram_counters(named(bench))


def peers_table(rows: list[Row], counters: Row) -> str:
    def line(row: Row) -> list[str]:
        dram = counters.get("dram", {}).get(row["name"])
        return [
            f"{row['name']} {Shape(*row['shape'])}",
            f"{row['bytes'] / 1e6:.1f}",
            *(f"{row[who]:.2f}" for who in ("ours", "copy")),
            f"{row['ours'] / row['copy']:.3f}×",
            f"{NAMED[row['name']][1]}×",
            *(f"{row[who]:,.1f}" for who in PEERS),
            f"{dram['rate'] / 1e12:.2f} ({dram['of_peak']:.0f}%)" if dram else "",
        ]

    header = ["shape (B×S→T×D)", "MB", "ours", "copy", "ours / copy", "target", *PEERS.values()]
    text = "Times in µs:\n\n" + table([*header, "DRAM TB/s (of peak)"], map(line, rows))
    if "dram" not in counters:
        text += f"\n\nThe DRAM counters could not be read: {counters.get('unread', 'not tried')}."
    return text


def sweep_table(rows: list[Row]) -> str:
    cells = {
        Shape(*row["shape"]): f"{row['copy'] / row['ours']:.0%} ({row['ours'] - row['copy']:+.1f})"
        for row in rows
    }
    header = ["row", *("{}×{}→{}".format(*size) for size in SWEPT_SIZES)]
    lines = (
        ["{} {}".format(*row), *(cells.get(Shape(*size, *row), "") for size in SWEPT_SIZES)]
        for row in SWEPT_ROWS
    )
    return "The share of the copy's rate, and the µs beyond the copy:\n\n" + table(header, lines)


def tables(rows: list[Row]) -> str:
    swept = [row for row in rows if "shape" in row and "name" not in row]
    peers = peers_table([row for row in rows if "name" in row], rows[-1])
    return f"{peers}\n\n{sweep_table(swept)}" if swept else peers
