"""The CPU back end beside the DataLoader, on the same cores, with batches in host memory."""

from collections.abc import Iterator

import loaders
from harness import Bench, Row, table
from jobs import Cameras, Job, Windows

NEEDS_GPU = False


def prepare(bench: Bench) -> list[Job]:
    return [kind(bench.scratch, bench.small) for kind in (Windows, Cameras)]


def measure(bench: Bench, jobs: list[Job]) -> Iterator[Row]:
    for job in jobs:
        job.open()
        row = {"job": job.title, "batch_size": job.batch_size, "workers": loaders.WORKERS}
        with loaders.ours(bench, job, None) as (batches, _):
            row["robocached"] = loaders.checked_rate(bench, job, batches)
        with loaders.data_loader(job, None) as batches:
            row["h5py"] = loaders.checked_rate(bench, job, batches)
        yield row


def tables(rows: list[Row]) -> str:
    header = "job", f"h5py DataLoader, {rows[0]['workers']} workers", "robocached", "times h5py"
    return table(
        header,
        (
            (
                f"{row['job']}, batch {row['batch_size']}",
                f"{row['h5py']:,.0f}",
                f"{row['robocached']:,.0f}",
                f"{row['robocached'] / row['h5py']:.1f}",
            )
            for row in rows
        ),
    )
