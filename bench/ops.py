"""Checks each fused op against float64, then times it beside PyTorch. Prints Markdown tables.

    PYTHONPATH=build/client/python python3 bench/ops.py [OP ...] [--dtype NAME ...] [--cpu]

docs/ops.md gives the method.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
import torch.nn.functional as F

from robocached import ops
from stopwatch import MOST_CALLS, Function, medians, timer

Shape = tuple[int, ...]
TOLERANCE = {"bfloat16": 2**-6, "float16": 2**-9, "float32": 2**-16}
ROTATED_BYTES = 200 << 20  # four times an H100's L2


class Case(NamedTuple):
    label: str
    shapes: list[Shape]
    ours: Function
    theirs: Function
    bare: Function | None = None  # the yardstick; without one it is a copy of as many bytes
    prepare: Callable[..., tuple[torch.Tensor, ...]] = lambda *arrays: arrays


def size(*lengths: int) -> str:
    return " x ".join(map(str, lengths))


def silu_mul_cases() -> Iterator[Case]:
    for shape in (3200, 4096), (16384, 2048), (6528, 16384):
        yield Case(size(*shape), [shape, shape], ops.silu_mul, lambda x, y: F.silu(x) * y)


def relu_scale_cases() -> Iterator[Case]:
    for shape in (6400, 3200), (64, 64, 112, 112), (256, 128, 28, 28):
        yield Case(size(*shape), [shape], lambda x: ops.relu_scale(x, 2), lambda x: F.relu(x) * 2)


def layer_norm_cases() -> Iterator[Case]:
    usual = (19328, 512), (25216, 768), (49152, 1152), (6528, 2048)
    for rows, width in *usual, (153600, 50), (30000, 1001), (1792, 32064), (1152, 50257):
        yield Case(
            size(rows, width),
            [(rows, width), (width,), (width,), (rows, width)],
            ops.layer_norm,
            lambda x, weight, bias, more: F.layer_norm(x + more, weight.shape, weight, bias),
        )


def softmax_cases() -> Iterator[Case]:
    usual = (131072, 256), (32768, 1024)
    for shape in *usual, (153600, 50), (151296, 197), (1792, 32064), (1152, 50257):
        yield Case(size(*shape), [shape], ops.softmax, lambda x: x.softmax(-1))


def linear_cases() -> Iterator[Case]:
    activations = {"relu": F.relu, "gelu": F.gelu, "silu": F.silu}
    for rows, depth, width in (
        (256, 1024, 1024),
        (1024, 512, 2048),
        (19328, 512, 3200),
        (25216, 768, 3072),
        (3200, 1024, 4096),
    ):
        for name, function in activations.items():
            yield Case(
                f"{rows} x {depth} to {width}, {name}",
                [(rows, depth), (width, depth), (width,)],
                lambda *arrays, name=name: ops.linear(*arrays, name),
                lambda *arrays, function=function: function(F.linear(*arrays)),
                lambda x, weight, _: x @ weight.T,
                lambda x, weight, bias: (x, weight / x.shape[1] ** 0.5, bias),
            )


def with_padding(*arrays: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Up to the last quarter of each item's steps. Each side gets the mask in the form it takes."""
    items, _, steps, _ = arrays[0].shape
    is_pad = torch.arange(steps) >= torch.randint(steps * 3 // 4, steps + 1, (items, 1))
    is_pad = is_pad.to(arrays[0].device)
    bias = arrays[0].new_zeros(items, steps).masked_fill(is_pad, -torch.inf)
    return *arrays, is_pad, bias[:, None, None]


def attention_cases() -> Iterator[Case]:
    sdpa = F.scaled_dot_product_attention
    for steps, items in (16, 256), (32, 256), (64, 256), (128, 64), (256, 64), (512, 64):
        for head in 32, 64, 128:
            shape = (items, 8, steps, head)
            yield Case(size(*shape), [shape] * 3, ops.attention, sdpa, sdpa)
            if steps in (16, 512):

                def masked(*arrays: torch.Tensor) -> torch.Tensor:
                    return sdpa(*arrays[:3], arrays[4])

                yield Case(
                    f"{size(*shape)}, padded",
                    [shape] * 3,
                    lambda *arrays: ops.attention(*arrays[:4]),
                    masked,
                    masked,
                    with_padding,
                )


CASES = {
    "silu_mul": silu_mul_cases,
    "relu_scale": relu_scale_cases,
    "layer_norm": layer_norm_cases,
    "softmax": softmax_cases,
    "linear": linear_cases,
    "attention": attention_cases,
}


def draw(case: Case, dtype: str, device: str) -> tuple[torch.Tensor, ...]:
    kind = getattr(torch, dtype)
    return case.prepare(*(torch.randn(shape, dtype=kind, device=device) for shape in case.shapes))


def check(case: Case, arrays: tuple[torch.Tensor, ...], dtype: str) -> torch.Tensor:
    got = case.ours(*arrays)
    wanted = case.theirs(*(x.double() if x.is_floating_point() else x for x in arrays))
    allowed = TOLERANCE[dtype] * (wanted.abs() + 2 * wanted.std()) + torch.finfo(got.dtype).tiny
    if not ((got - wanted).abs() <= allowed).all():
        raise SystemExit(f"{case.label} in {dtype} is wrong by up to {(got - wanted).abs().max()}")
    return got


def measure(case: Case, dtype: str, device: str) -> list[float]:
    """Seconds for ours, for PyTorch and for the yardstick."""
    inputs = [draw(case, dtype, device)]
    moved = check(case, inputs[0], dtype).nbytes + sum(x.nbytes for x in inputs[0])
    sets = min(ROTATED_BYTES // moved + 2, MOST_CALLS) if device == "cuda" else 1
    inputs += [draw(case, dtype, device) for _ in range(sets - 1)]
    timers = [timer(case.ours, inputs), timer(case.theirs, inputs)]
    if case.bare is None:
        sources = [(torch.randn(moved // 8, device=device),) for _ in range(sets)]
        # A graph may give a plain copy to the copy engines, so a kernel competes too.
        return medians([*timers, timer(torch.neg, sources), timer(torch.clone, sources)])
    if case.bare is case.theirs:
        ours, theirs = medians(timers)
        return [ours, theirs, theirs]
    return medians([*timers, timer(case.bare, inputs)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("op", nargs="*", help=", ".join(CASES))
    parser.add_argument("--dtype", nargs="+", choices=TOLERANCE, default=list(TOLERANCE))
    parser.add_argument("--cpu", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.op) - set(CASES):
        parser.error(f"there is no op {unknown.pop()}")
    device = "cpu" if options.cpu else "cuda"
    print(f"{'CPU' if options.cpu else torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print("Each cell: microseconds, speed against PyTorch, share of the yardstick's speed.")
    for op in options.op or CASES:
        print(f"\n| {op} | {' | '.join(options.dtype)} |\n|{'---|' * (len(options.dtype) + 1)}")
        for case in CASES[op]():
            cells = []
            for dtype in options.dtype:
                ours, theirs, *yardsticks = measure(case, dtype, device)
                share = min(yardsticks) / ours
                cells.append(f"{ours * 1e6:.1f}, {theirs / ours:.2f}x, {share:.0%}")
                if not options.cpu:
                    torch.cuda.empty_cache()
            print(f"| {case.label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
