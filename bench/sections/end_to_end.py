"""Samples a second that a Python trainer receives on the GPU."""

import itertools
from collections.abc import Iterator

import loaders
from chart import Bar, Panel, draw
from harness import Bench, Row, table
from jobs import Cameras, Job, Jpegs, ThreeClocks, Windows

NEEDS_GPU = True
DEVICE = "cuda:0"
TOO_SMALL_FOR_FRAMES = "--gpu-memory=2600M"
Prepared = list[tuple[Job, dict[str, loaders.Batches]]]


def prepare(bench: Bench) -> Prepared:
    prepared: Prepared = []
    for kind in Windows, Cameras, Jpegs, ThreeClocks:
        job, by_hand = kind(bench.scratch, bench.small), {}
        job.open()
        if isinstance(job, Windows):
            by_hand["GPU-resident"] = loaders.resident(job, compiled=False)
            by_hand["GPU-resident, compiled"] = loaders.resident(job, compiled=True)
        for batches, _ in itertools.product(by_hand.values(), range(3)):
            next(batches)  # compiles, and then records a CUDA graph
        prepared.append((job, by_hand))
    return prepared


def measure(bench: Bench, prepared: Prepared) -> Iterator[Row]:
    for job, resident in prepared:
        by_hand = {name: loaders.checked_rate(bench, job, each) for name, each in resident.items()}
        if isinstance(job, Jpegs):
            decoding = loaders.decoding_alone(job)
            by_hand["torchvision, decoding alone"] = loaders.rate(bench, job, decoding)
        row = {"job": job.title, "batch_size": job.batch_size, "by_hand": by_hand}
        with loaders.ours(bench, job, DEVICE) as (batches, first_epoch_rate):
            row["first_epoch"] = first_epoch_rate
            row["robocached"] = loaders.checked_rate(bench, job, batches)
        if isinstance(job, Jpegs):
            with loaders.ours(bench, job, DEVICE, TOO_SMALL_FOR_FRAMES) as (batches, _):
                row["decoding_all"] = loaders.checked_rate(bench, job, batches)
        with loaders.data_loader(job, DEVICE) as batches:
            row["h5py"] = loaders.checked_rate(bench, job, batches)
        yield row | {"workers": loaders.WORKERS}


def best_by_hand(row: Row) -> tuple[str, float] | None:
    return max(row["by_hand"].items(), key=lambda peer: peer[1], default=None)


def tables(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        ours, best = row["robocached"], best_by_hand(row)
        return [
            f"{row['job']}, batch {row['batch_size']}",
            f"{row['h5py']:,.0f}",
            f"{best[1]:,.0f} ({best[0]})" if best else "",
            f"{ours:,.0f}",
            f"{ours / row['h5py']:.0f}",
            f"{ours / best[1]:.2f}" if best else "",
            f"{row['first_epoch']:,.0f}",
        ]

    peer = f"h5py DataLoader, {rows[0]['workers']} workers"
    header = ["job", peer, "best written by hand", "robocached"]
    header += ["times h5py", "times the best", "in its first epoch"]
    notes = [
        f"With `{TOO_SMALL_FOR_FRAMES}` no decoded frame is kept, and the JPEG job runs at "
        f"{row['decoding_all']:,.0f}."
        for row in rows
        if "decoding_all" in row
    ]
    return "\n\n".join([table(header, map(line, rows)), *notes])


def chart(rows: list[Row]) -> str:
    def panel(row: Row) -> Panel:
        best = best_by_hand(row)
        bars = [Bar("robocached", row["robocached"])]
        bars += [Bar(*best)] if best else []
        bars += [Bar(f"h5py DataLoader, {row['workers']} workers", row["h5py"])]
        return Panel(f"{row['job'].capitalize()[0]}{row['job'][1:]}", bars)

    return draw("Samples a second, received on the GPU by a Python trainer", map(panel, rows))
