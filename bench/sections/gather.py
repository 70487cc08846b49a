"""The gather and the image kernel on typical bursts."""

from collections.abc import Iterator

from harness import Bench, Row, as_printed, printed_by

NEEDS_GPU = True
tables = as_printed


def measure(bench: Bench, _: None) -> Iterator[Row]:
    for mode in "gather", "images":
        yield printed_by(bench.build / "bench/bench_kernels", mode)
