"""How much slower a GPU-bound training step runs when it is fed, than on a fixed batch."""

import collections
import itertools
import statistics
import time
from collections.abc import Iterator

import torch
from torch import nn

import loaders
from harness import Bench, Row, table
from jobs import Cameras, Job, Jpegs, Windows

NEEDS_GPU = True
TOKENS, WIDTH = 16384, 1024
STEPS_AHEAD = 2  # as far as a trainer that logs its loss lets the host run ahead of the GPU
TURNS = 4
ROOM_FOR_FRAMES = "--gpu-memory=24G"

# Steps a second, and steps in a spell: enough for the daemon to refill its slots at least twice.
PACES = {Windows: (100, 128), Cameras: (20, 28), Jpegs: (10, 8)}


class Trainer:
    """A residual perceptron in bfloat16, as deep as makes a step last 1 / `rate` seconds."""

    def __init__(self, rate: float, batch: dict[str, torch.Tensor]) -> None:
        layers = [nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU()]
        self.block = nn.Sequential(*layers, nn.Linear(4 * WIDTH, WIDTH)).cuda().bfloat16()
        self.optimizer = torch.optim.AdamW(self.block.parameters(), 1e-6, fused=True)
        self.tokens = torch.randn(TOKENS, WIDTH, device="cuda", dtype=torch.bfloat16)
        self.depth = 4
        for _ in range(3):
            seconds = self.seconds_a_step(itertools.repeat(batch), 3)
            self.depth = max(round(self.depth / (seconds * rate)), 4)

    def step(self, batch: dict[str, torch.Tensor]) -> None:
        seen = sum(tensor.mean().bfloat16() for tensor in batch.values() if tensor.ndim > 1)
        x = self.tokens + seen
        for _ in range(self.depth):
            x = x + self.block(x)
        self.optimizer.zero_grad()
        x.square().mean().backward()
        self.optimizer.step()

    def seconds_a_step(self, batches: loaders.Batches, count: int) -> float:
        under_way: collections.deque[torch.cuda.Event] = collections.deque()
        start = time.perf_counter()
        for batch in itertools.islice(batches, count):
            self.step(batch)
            under_way.append(torch.cuda.current_stream().record_event())
            if len(under_way) > STEPS_AHEAD:
                under_way.popleft().synchronize()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / count


def prepare(bench: Bench) -> list[Job]:
    return [kind(bench.scratch, bench.small) for kind in PACES]


def spells(bench: Bench, job: Job, *flags: str, **environment: str) -> Row:
    rate, count = PACES[type(job)]
    count = 2 if bench.small else count
    with loaders.ours(bench, job, "cuda:0", *flags, **environment) as (batches, _):
        job.check(fixed := next(batches))
        trainer = Trainer(rate, fixed)
        # By turns, since the GPU's clock drifts with its temperature.
        seconds = [trainer.seconds_a_step(itertools.repeat(fixed), count)]
        for _ in range(TURNS):
            seconds.append(trainer.seconds_a_step(batches, count))
            seconds.append(trainer.seconds_a_step(itertools.repeat(fixed), count))
        job.check(next(batches))
    return {"fixed_seconds": seconds[::2], "fed_seconds": seconds[1::2]}


def measure(bench: Bench, jobs: list[Job]) -> Iterator[Row]:
    for job in jobs:
        job.open()
        yield {"job": job.title} | spells(bench, job)
        if isinstance(job, Jpegs):
            yield {"job": f"the same with `{ROOM_FOR_FRAMES}`"} | spells(
                bench, job, ROOM_FOR_FRAMES
            )
            yield {"job": "the same with `RC_NVJPEG=none`"} | spells(bench, job, RC_NVJPEG="none")


def tables(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        around = map(statistics.mean, itertools.pairwise(row["fixed_seconds"]))
        losses = [1 - fixed / fed for fixed, fed in zip(around, row["fed_seconds"], strict=True)]
        return [
            row["job"],
            f"{1 / statistics.mean(row['fed_seconds']):.0f}",
            f"{statistics.mean(losses):.2%}",
            f"{min(losses):.2%} to {max(losses):.2%}",
        ]

    return table(("job", "batches a second", "loss", "over the spells"), map(line, rows))
