"""The loaders that do a job, each as an endless iterator, and how they are checked and timed."""

import contextlib
import itertools
import random
import statistics
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from torchvision.io import decode_jpeg

import robocached
from harness import CORES, Bench
from jobs import Cameras, Job, Jpegs, Sample, Windows, finish_frames

Batches = Iterator[dict[str, torch.Tensor]]
WORKERS = max(CORES - 1, 1)


class Served(NamedTuple):
    batches: Batches
    first_epoch_rate: float  # while the daemon fills its caches, and checks each JPEG for damage


@contextlib.contextmanager
def ours(
    bench: Bench, job: Job, device: str | None, *flags: str, **environment: str
) -> Iterator[Served]:
    """A new daemon and a loader, past their first epoch and with full caches."""
    with (
        bench.daemon("--gpu=0" if device else "--cpu", *flags, **environment) as daemon,
        robocached.Loader(
            job.spec(), job.batch_size, drop_last=True, device=device, endpoint=daemon.endpoint
        ) as loader,
    ):
        start = time.perf_counter()
        first_epoch_rate = sum(job.batch_size for _ in loader) / (time.perf_counter() - start)
        daemon.wait_until_idle()
        yield Served(itertools.chain.from_iterable(itertools.repeat(loader)), first_epoch_rate)


class Samples(Dataset[Sample]):
    def __init__(self, job: Job) -> None:
        self.job = job

    def __len__(self) -> int:
        return 10**9

    def __getitem__(self, index: int) -> Sample:
        job = self.job
        shuffled = index * 2654435761 % 2**32 % (job.episode_count * len(job.anchors))
        episode, place = divmod(shuffled, len(job.anchors))
        sample = job.sample(episode, job.anchors[place])
        if isinstance(job, Cameras):
            for name in job.cameras:
                top, left = (random.randint(0, job.side - job.cropped) for _ in range(2))
                sample[name] = sample[name][:, top : top + job.cropped, left : left + job.cropped]
        return sample | {"episode_index": episode, "frame_index": job.anchors[place]}


@contextlib.contextmanager
def data_loader(job: Job, device: str | None) -> Iterator[Batches]:
    """Frames cross between processes as uint8. Without a device they are left so."""

    def finish(name: str, tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.to(device, non_blocking=True)
        return finish_frames(tensor) if device and name in job.cameras else tensor

    source = iter(
        DataLoader(Samples(job), job.batch_size, num_workers=WORKERS, pin_memory=bool(device))
    )
    batches = ({name: finish(name, tensor) for name, tensor in batch.items()} for batch in source)
    for _ in range(2 * WORKERS):  # what the workers made while the others were starting
        next(batches)
    yield batches
    batches.close()


def resident(job: Windows, compiled: bool) -> Batches:
    """The whole dataset as tensors on the GPU, and windows by indexing. It draws with
    replacement, and has no epochs."""

    def whole(name: str) -> torch.Tensor:
        return torch.from_numpy(np.concatenate([e[name][:] for e in job.episodes])).cuda()

    numbers = {
        name: (whole(name), *(torch.from_numpy(each).cuda() for each in scale))
        for name, scale in job.scales.items()
    }
    cameras = {name: whole(name) for name in job.cameras}
    steps = torch.arange(job.steps, device="cuda")
    span = torch.arange(Cameras.cropped, device="cuda")
    anchors, size = len(job.anchors), job.batch_size

    def draw() -> dict[str, torch.Tensor]:
        drawn = torch.randint(0, job.episode_count * anchors, (size, 1), device="cuda")
        rows = drawn // anchors * job.length + drawn % anchors + steps
        batch = {"episode_index": drawn // anchors, "frame_index": drawn % anchors}
        for name, (values, mean, factor) in numbers.items():
            batch[name] = (values[rows] - mean) * factor
        for name, frames in cameras.items():
            offsets = Cameras.side - Cameras.cropped + 1
            top, left = torch.randint(0, offsets, (2, size, 1, 1, 1), device="cuda")
            crops = frames[rows[:, :2, None, None], top + span[:, None], left + span]
            batch[name] = finish_frames(crops)
        return batch

    return iter(torch.compile(draw, mode="reduce-overhead") if compiled else draw, None)


def decoding_alone(job: Jpegs) -> Iterator[Any]:
    """torchvision's nvJPEG on a batch's worth of JPEGs that are in memory already."""
    jpegs = itertools.islice(itertools.cycle(job.jpegs), job.batch_size * len(job.cameras))
    coded = [torch.from_numpy(jpeg) for jpeg in jpegs]
    got, wanted = decode_jpeg(coded, device="cuda")[-1].cpu(), decode_jpeg(coded[-1])
    # It repeats chroma samples, where libjpeg interpolates them.
    assert (got.float() - wanted).abs().mean() < 5
    return (decode_jpeg(coded, device="cuda") for _ in itertools.count())


def rate(bench: Bench, job: Job, batches: Iterator[Any]) -> float:
    """Samples a second: the median of three spells, after a shorter one to warm up."""

    def spell(seconds: float) -> float:
        start, count = time.perf_counter(), 0
        # A DataLoader's workers finish together, so a spell is whole rounds of them.
        while count == 0 or time.perf_counter() - start < seconds:
            for _ in range(WORKERS):
                next(batches)
            count += WORKERS
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return count * job.batch_size / (time.perf_counter() - start)

    seconds = 0.01 if bench.small else 0.8
    spell(seconds / 2)
    return statistics.median(spell(seconds) for _ in range(3))


def checked_rate(bench: Bench, job: Job, batches: Batches) -> float:
    job.check(next(batches))
    measured = rate(bench, job, batches)
    job.check(next(batches))
    return measured
