"""The fused ops beside PyTorch. To pick ops and types, run bench/ops.py itself."""

import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Bench, Row, as_printed, printed_by

NEEDS_GPU = True
tables = as_printed


def measure(bench: Bench, _: None) -> Iterator[Row]:
    few = ["softmax", "--dtype", "float16"] if bench.small else []
    yield printed_by(sys.executable, Path(__file__).parents[1] / "ops.py", *few)
