"""The dense call's contenders, and its inputs. They take data [B,S,D], stamps [B,S], targets [B,T].

Run with shapes as its arguments, it makes one call of ours on each, for a profiler to watch."""

import functools
import json
import sys
from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from robocached import ops
from stopwatch import MOST_CALLS, Function, medians, timer

ROTATED_BYTES = 400 << 20  # eight times an H100's L2
Inputs = tuple[Tensor, Tensor, Tensor]


def later_rows(stamps: Tensor, targets: Tensor) -> Tensor:
    return torch.searchsorted(stamps, targets, right=True).clamp(1, stamps.shape[1] - 1)


def eager(data: Tensor, stamps: Tensor, targets: Tensor) -> Tensor:
    rows = later_rows(stamps, targets)
    before, after = stamps.gather(1, rows - 1), stamps.gather(1, rows)
    weights = ((targets - before) / (after - before)).clamp(0, 1)[..., None]
    index = rows[..., None].expand(-1, -1, data.shape[2])
    ends = (data.gather(1, index - 1).to(weights.dtype), data.gather(1, index).to(weights.dtype))
    return torch.lerp(*ends, weights).to(data.dtype)


@triton.jit
def resample_kernel(
    data: tl.tensor,
    stamps: tl.tensor,
    targets: tl.tensor,
    out: tl.tensor,
    sources: tl.tensor,
    count: tl.tensor,
    width: tl.constexpr,
    padded: tl.constexpr,
    levels: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    item = tl.program_id(1).to(tl.int64)
    own = tl.program_id(0) * tile + tl.arange(0, tile)
    time = tl.load(targets + item * count + own, own < count, 0.0)
    clock = stamps + item * sources
    row = tl.zeros([tile], tl.int32)
    for level in tl.static_range(levels):
        probe = tl.minimum(row + (1 << (levels - 1 - level)), sources - 2)
        row = tl.where(tl.load(clock + probe) <= time, probe, row)
    before, after = tl.load(clock + row), tl.load(clock + row + 1)
    weight = tl.minimum(tl.maximum((time - before) / (after - before), 0.0), 1.0)[:, None]
    column = tl.arange(0, padded)[None, :]
    inside = (own < count)[:, None] & (column < width)
    source = data + (item * sources + row)[:, None] * width + column
    a, b = tl.load(source, inside).to(tl.float32), tl.load(source + width, inside).to(tl.float32)
    tl.store(out + (item * count + own)[:, None] * width + column, a + weight * (b - a), inside)


def with_triton(tile: int, warps: int, data: Tensor, stamps: Tensor, targets: Tensor) -> Tensor:
    (batch, sources, width), count = data.shape, targets.shape[1]
    out = data.new_empty(batch, count, width)
    constants = width, triton.next_power_of_2(width), sources.bit_length(), tile
    resample_kernel[triton.cdiv(count, tile), batch](
        data, stamps, targets, out, sources, count, *constants, num_warps=warps
    )
    return out


@triton.jit
def copy_kernel(source: tl.tensor, out: tl.tensor, count: tl.tensor, tile: tl.constexpr) -> None:
    own = tl.program_id(0) * tile + tl.arange(0, tile)
    tl.store(out + own, tl.load(source + own, own < count), own < count)


def copy_with_triton(tile: int, source: Tensor) -> Tensor:
    out = torch.empty_like(source)
    copy_kernel[(triton.cdiv(len(source), tile),)](source, out, len(source), tile, num_warps=8)
    return out


# A contender is a list of ways, of which the fastest counts.
OURS = {"ours": [ops.resample_trajectories]}
TRITON = [
    functools.partial(with_triton, tile, warps)
    for tile, warps in ((16, 4), (32, 4), (64, 4), (128, 4), (128, 8))
]
COPIES = [torch.neg, torch.clone, *(functools.partial(copy_with_triton, n) for n in (1024, 4096))]


def whole_field() -> dict[str, list[Function]]:
    return OURS | {
        "baseline": [functools.partial(ops.resample_trajectories, kernel="baseline")],
        "triton": TRITON,
        "compiled": [torch.compile(eager, dynamic=False, fullgraph=True)],
        "eager": [eager],
    }


def draw(batch: int, sources: int, count: int, width: int, dtype: str) -> Inputs:
    """Stamps are 0.5 to 1.5 apart, and targets go evenly from the first to the last."""
    stamps = (torch.rand(batch, sources, device="cuda") + 0.5).cumsum(1)
    targets = torch.lerp(stamps[:, :1], stamps[:, -1:], torch.linspace(0, 1, count, device="cuda"))
    data = torch.randn(batch, sources, width, dtype=getattr(torch, dtype), device="cuda")
    return data, stamps, targets


def fewest_bytes(data: Tensor, stamps: Tensor, targets: Tensor) -> int:
    """The times, the output, and once each source row beside a target."""
    rows = later_rows(stamps, targets)
    needed = torch.zeros_like(stamps, dtype=torch.bool).scatter_(1, rows, True)
    row_count = int(needed.scatter_(1, rows - 1, True).sum()) + targets.numel()
    return row_count * data[0, 0].nbytes + stamps.nbytes + targets.nbytes


def check(field: dict[str, list[Function]], inputs: Inputs) -> None:
    wanted = eager(*(array.double() for array in inputs))
    allowed = wanted.abs() * torch.finfo(inputs[0].dtype).eps + 1e-5
    for name, ways in field.items():
        for way in ways:
            got = way(*inputs)
            if got.dtype != inputs[0].dtype or not ((got - wanted).abs() <= allowed).all():
                raise RuntimeError(f"{name} is wrong on {inputs[0].dtype}{list(inputs[0].shape)}")
            got.fill_(torch.nan)  # the next one may get this memory


def race(field: dict[str, list[Function]], shape: Sequence[Any]) -> dict[str, float]:
    """The bytes that the job must move, and microseconds for each contender and for their copy."""
    first = draw(*shape)
    check(field, first)
    moved = fewest_bytes(*first)
    sets = min(max(ROTATED_BYTES // moved + 1, 4), MOST_CALLS)
    inputs = [tuple(array.clone() for array in first) for _ in range(sets)]
    halves = [(half,) for half in torch.randn(sets, -(-moved // 1024) * 128, device="cuda")]

    entries = [(name, timer(way, inputs)) for name, ways in field.items() for way in ways]
    entries += [("copy", timer(way, halves)) for way in COPIES]
    names, timers = zip(*entries, strict=True)
    result: dict[str, float] = {"bytes": moved}
    for name, seconds in zip(names, medians(list(timers)), strict=True):
        result[name] = min(seconds * 1e6, result.get(name, torch.inf))
    return result


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        ops.resample_trajectories(*draw(*json.loads(argument)))
    torch.cuda.synchronize()
