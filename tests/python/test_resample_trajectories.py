"""ops.resample_trajectories against numpy.interp in float64."""

import multiprocessing

import ml_dtypes
import numpy as np
import pytest
import torch

from robocached import Error, _arrays, ops

ROUNDING = {"float16": 2**-11, "bfloat16": 2**-8, "float32": 0, "float64": 0}


def inputs(shape=(3, 50, 41, 7), time_dtype=np.float32, seed=0):
    (batch, sources, targets, width), rng = shape, np.random.default_rng(seed)
    stamps = rng.uniform(0.5, 1.5, (batch, sources)).cumsum(1).astype(time_dtype)
    times = rng.uniform(-2, sources + 2, (batch, targets)).astype(time_dtype)
    return rng.normal(size=(batch, sources, width)).astype(np.float32), stamps, times


def wide(array):
    return array.double().cpu().numpy() if torch.is_tensor(array) else array.astype(np.float64)


def assert_resampled(got, data, stamps, times):
    assert got.dtype == data.dtype and type(got) is type(data)
    dtype = str(got.dtype).removeprefix("torch.")
    data, stamps, times = wide(data), wide(stamps), wide(times)
    wanted = np.empty((*times.shape, data.shape[2]))
    for item, column in np.ndindex(len(data), data.shape[2]):
        wanted[item, :, column] = np.interp(times[item], stamps[item], data[item, :, column])
    absolute = 1e-12 if dtype == "float64" else 1e-5
    np.testing.assert_allclose(wide(got), wanted, ROUNDING[dtype], absolute, equal_nan=False)


@pytest.fixture(params=["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def put(request):
    def convert(array, dtype=None):
        if request.param == "numpy":
            return array.astype({"bfloat16": ml_dtypes.bfloat16}.get(dtype, dtype or array.dtype))
        return torch.from_numpy(array).to(request.param, dtype and getattr(torch, dtype))

    return convert


@pytest.mark.parametrize("dtype", ROUNDING)
@pytest.mark.parametrize("shape", [(3, 50, 41, 7), (2, 1, 5, 1), (5, 300, 99, 64), (2, 4, 0, 3)])
def test_every_kernel_equals_numpy(put, dtype, shape):
    for time_dtype, kernel in [("f4", "auto"), ("f8", "auto"), ("f4", "baseline")]:
        data, stamps, times = inputs(shape, time_dtype)
        arguments = put(data, dtype), put(stamps), put(times)
        assert_resampled(ops.resample_trajectories(*arguments, kernel=kernel), *arguments)
    if dtype != "float64":
        assert_resampled(ops.resample_trajectories_optimized(*arguments), *arguments)


def test_strided_inputs(put):
    data, stamps, times = map(put, inputs((4, 60, 41, 16)))
    arguments = data.swapaxes(0, 2)[1:5, ::2], stamps[:, 1::2], times[:, 3:]
    assert_resampled(ops.resample_trajectories(*arguments), *arguments)


def test_numpy_inputs_that_are_swapped_unaligned_or_broadcast():
    data, stamps, times = inputs()
    unaligned = np.frombuffer(b"x" + data.tobytes(), np.float32, offset=1).reshape(data.shape)
    times = np.broadcast_to(times[0, ::-1], times.shape)
    got = ops.resample_trajectories(unaligned, stamps.astype(">f4"), times)
    assert_resampled(got, data, stamps, times)


@pytest.mark.parametrize(
    ("index", "spoil", "kind", "message"),
    [
        (0, lambda x: x[0], ValueError, r"data must have the shape \[B, S, D\], not \[50, 7\]"),
        (0, lambda x: x > 0, TypeError, "data must be float16 or .*, not bool"),
        (0, lambda x: x.tolist(), TypeError, "data must be a NumPy array or a PyTorch tensor"),
        (1, lambda x: x[:, 1:], ValueError, r"src_times must have the shape \[3, 50\]"),
        (2, lambda x: x[:2], ValueError, r"tgt_times must have the shape \[3, 41\]"),
        (
            2,
            lambda x: x.double() if torch.is_tensor(x) else wide(x),
            TypeError,
            "tgt_times must be",
        ),
        (3, lambda _: "fast", ValueError, "kernel must be one of"),
    ],
)
def test_a_wrong_argument_is_named(put, index, spoil, kind, message):
    arguments = [*map(put, inputs()), "auto"]
    arguments[index] = spoil(arguments[index])
    with pytest.raises(kind, match=message) as fault:
        ops.resample_trajectories(*arguments)
    assert isinstance(fault.value, Error)


@pytest.mark.parametrize("other", ["numpy", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def test_inputs_on_different_devices(other):
    data, stamps, times = map(torch.from_numpy, inputs())
    with pytest.raises(Error, match=f"tgt_times is on {other}, but data is on cpu"):
        ops.resample_trajectories(data, stamps, times.numpy() if other == "numpy" else times.cuda())


@pytest.mark.parametrize(("index", "name"), list(enumerate(["data", "src_times", "tgt_times"])))
def test_a_gradient_is_refused_not_dropped(index, name):
    arguments = list(map(torch.from_numpy, inputs()))
    arguments[index].requires_grad_()
    with pytest.raises(Error, match=f"{name} requires a gradient"):
        ops.resample_trajectories(*arguments)


@pytest.mark.parametrize("value", [0, np.nan])
def test_source_times_out_of_order_are_refused_on_the_host(value):
    data, stamps, times = inputs()
    stamps[1, 9] = value
    with pytest.raises(Error, match=r"src_times\[1\] is NaN or runs backwards at row 9"):
        ops.resample_trajectories(data, stamps, times)


def resample_something_large():
    arguments = inputs((64, 200, 200, 32))
    assert_resampled(ops.resample_trajectories(*arguments), *arguments)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_ops_work_in_a_forked_child():
    resample_something_large()
    child = multiprocessing.get_context("fork").Process(target=resample_something_large)
    child.start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.gpu
def test_cuda_runs_in_the_callers_stream_without_a_wait():
    data, stamps, times = (torch.from_numpy(x).cuda() for x in inputs())
    late = torch.full_like(data, torch.nan)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        ops.resample_trajectories(data, stamps, times)  # loads the kernel
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)
        got = ops.resample_trajectories(late.copy_(data), stamps, times)
        assert not stream.query()
    stream.synchronize()
    assert_resampled(got, data, stamps, times)


@pytest.mark.gpu
def test_a_cuda_graph_captures_it():
    arguments = [torch.from_numpy(x).cuda() for x in inputs()]
    _arrays._backend.cache_clear()  # as if this were the process's first call
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = ops.resample_trajectories(*arguments)
    for seed in (1, 2):
        for argument, fresh in zip(arguments, inputs(seed=seed), strict=True):
            argument.copy_(torch.from_numpy(fresh))
        got.fill_(torch.nan)
        graph.replay()
        assert_resampled(got, *arguments)
