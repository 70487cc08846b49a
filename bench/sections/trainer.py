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


def measure(bench: Bench, jobs: list[Job]) -> Iterator[Row]:
    runs: list[tuple[Job, str, dict[str, str]]] = [(job, job.title, {}) for job in jobs]
    runs.append((jobs[-1], "the same, with `RC_NVJPEG=none`", {"RC_NVJPEG": "none"}))
    for job, title, environment in runs:
        job.open()
        rate, count = PACES[type(job)]
        count = 2 if bench.small else count
        with loaders.ours(bench, job, "cuda:0", **environment) as batches:
            job.check(fixed := next(batches))
            trainer = Trainer(rate, fixed)
            trainer.seconds_a_step(batches, count)
            # By turns, since the GPU's clock drifts with its temperature.
            spells = [trainer.seconds_a_step(itertools.repeat(fixed), count)]
            for _ in range(TURNS):
                spells.append(trainer.seconds_a_step(batches, count))
                spells.append(trainer.seconds_a_step(itertools.repeat(fixed), count))
            job.check(next(batches))
        yield {"job": title, "fixed_seconds": spells[::2], "fed_seconds": spells[1::2]}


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
