"""Times functions of tensors, over several sets of inputs."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

Function = Callable[..., torch.Tensor]
ROUNDS, LEAST_CALLS, MOST_CALLS = 9, 8, 128


def timer(function: Function, inputs: list[Any]) -> Callable[[], float]:
    """Gives the seconds a call takes, in a run over all inputs with an output for each."""
    function(*inputs[0])
    if not inputs[0][0].is_cuda:

        def on_host() -> float:
            start = time.perf_counter()
            function(*inputs[0])
            return time.perf_counter() - start

        return on_host

    graph, outputs = torch.cuda.CUDAGraph(), [None] * len(inputs)
    calls = max(LEAST_CALLS, len(inputs))
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        for call in range(calls):
            outputs[call % len(inputs)] = function(*inputs[call % len(inputs)])
        graph.capture_end()

    def on_gpu() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()  # so that the timed one is queued before the GPU is free
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1000 / calls

    return on_gpu


def medians(timers: list[Callable[[], float]]) -> list[float]:
    """The contenders take turns, so that they meet the same clocks and temperature."""
    rounds = [[each() for each in timers] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
