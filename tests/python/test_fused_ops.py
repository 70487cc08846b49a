"""The fused ops of robocached.ops against PyTorch in float64."""

import itertools
import math
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F

from robocached import Error, _arrays, _native, ops

ROUNDING = {"float32": 2**-24, "float16": 2**-11, "bfloat16": 2**-8}
ACTIVATIONS = {None: lambda x: x, "relu": F.relu, "gelu": F.gelu, "silu": F.silu}


class Maker:
    """Random arrays of one type in one place."""

    def __init__(self, place, dtype):
        self.place, self.dtype, self.rng = place, dtype, np.random.default_rng(0)

    def __call__(self, *shape, scale=1.0):
        return self.put(np.asarray(self.rng.standard_normal(shape, np.float32) * scale))

    def put(self, array):
        dtype = "bool" if array.dtype == bool else self.dtype
        if self.place == "numpy":
            return array.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
        return torch.from_numpy(array).to(self.place, getattr(torch, dtype))

    def check(self, got, wanted, roundings=0.0):
        """`roundings` is what the op may round on the way, at the size of its typical result."""
        like = self(1)
        assert type(got) is type(like) and got.dtype == like.dtype
        rounding = ROUNDING[self.dtype]
        absolute = 3e-6 + (roundings * rounding if self.place == "cuda" else 0)
        torch.testing.assert_close(wide(got), wanted, rtol=rounding + 2e-6, atol=absolute)


def wide(array):
    if isinstance(array, np.ndarray):
        return torch.from_numpy(array.astype(np.float64))
    return array.double() if torch.is_tensor(array) else array


@pytest.fixture(params=["numpy", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def where(request):
    return request.param


@pytest.fixture(params=list(ROUNDING))
def make(where, request):
    return Maker(where, request.param)


def attention_reference(q, k, v, is_pad=None):
    mask = None
    if is_pad is not None:
        mask = wide(is_pad) == 0
        mask = mask.reshape(*mask.shape[:-1], *[1] * (q.ndim - mask.ndim), mask.shape[-1])
    return F.scaled_dot_product_attention(wide(q), wide(k), wide(v), mask)


BROADCASTS = [
    ((5, 33, 40), (5, 33, 40)),
    ((100003,), (100003,)),
    ((5, 33, 40), (40,)),
    ((5, 33, 7), (1, 33, 7)),
    ((5, 33, 8), (5, 1, 1)),
    ((3, 1), (2, 1, 4)),
    ((6,), ()),
    ((), ()),
    ((4, 0, 3), (3,)),
]


def test_elementwise_ops_broadcast(make):
    for shape, other_shape in BROADCASTS:
        x, other = make(*shape, scale=4), make(*other_shape)
        make.check(ops.silu_mul(x, other), F.silu(wide(x)) * wide(other))
        make.check(ops.relu_scale(x, other), F.relu(wide(x)) * wide(other))
        make.check(ops.relu_scale(x, -0.3), F.relu(wide(x)) * -0.3)


def test_strided_rows(make):
    both = make(6, 9, 64)
    for x, y in [
        (both[..., :32], both[..., 32:]),
        (both[..., ::2], both[..., 1:33]),
        (both[::2, :6], both.swapaxes(0, 1)[:3]),
    ]:
        make.check(ops.silu_mul(x, y), F.silu(wide(x)) * wide(y))
        make.check(ops.softmax(x), wide(x).softmax(-1))
        wanted = F.layer_norm(wide(x) + wide(y), x.shape[-1:])
        make.check(ops.layer_norm(x, None, None, y), wanted)


def test_activations_over_their_whole_range(make):
    values = np.concatenate([np.linspace(-12, 12, 4001), [-6e4, -200, -88, 88, 200, 6e4, np.nan]])
    x, one = make.put(values[:, None]), make.put(np.ones((1, 1)))
    for name, function in ACTIVATIONS.items():
        got, wanted = wide(ops.linear(x, one, None, name)), function(wide(x))
        rtol = ROUNDING[make.dtype] + 4e-7
        atol = 4e-6 if make.place == "cuda" and make.dtype != "float32" else 2e-7
        torch.testing.assert_close(got, wanted, rtol=rtol, atol=atol, equal_nan=True)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ROUNDING)
def test_relu_keeps_nan_whichever_kernel_the_library_picks(dtype):
    make = Maker("cuda", dtype)
    for rows, depth, width in itertools.product((1, 2, 33, 1024), (1, 7, 64, 4096), (1, 7, 512)):
        x, weight = make(rows, depth), make(width, depth)
        x[-1, 0] = math.nan
        for bias in None, make(width):
            assert ops.linear(x, weight, bias, "relu")[-1].isnan().all(), (rows, depth, width)


@pytest.mark.parametrize(
    ("shape", "axes"), [((7, 768), 1), ((2, 3, 5, 6), 2), ((1,), 1), ((0, 8), 1), ((2, 20001), 1)]
)
def test_layer_norm(make, shape, axes):
    x, weight, bias = make(*shape), make(*shape[-axes:]), make(*shape[-axes:])
    for residual in None, make(*shape), make(*shape[-2:]):
        total = wide(x) + (0 if residual is None else wide(residual))
        wanted = F.layer_norm(total, shape[-axes:], wide(weight), wide(bias), 1e-2)
        make.check(ops.layer_norm(x, weight, bias, residual, eps=1e-2), wanted)
    make.check(
        ops.layer_norm(x, None, bias), F.layer_norm(wide(x), shape[-axes:], None, wide(bias))
    )


def test_layer_norm_of_rows_far_from_zero(where):
    make = Maker(where, "float32")
    x = make(9, 1000) + make(9, 1, scale=1e6)
    make.check(ops.layer_norm(x, None, None), F.layer_norm(wide(x), (1000,)))


def test_softmax_is_stable_and_gives_zeros_for_padding(make):
    for width in 1, 16, 197, 1024, 20000:
        x = make(2, 3, width, scale=1e4)
        x[0] = make(3, width)
        x[0, 1, 1::2] = x[1, 2] = -math.inf
        make.check(ops.softmax(x), wide(x).softmax(-1).nan_to_num(0))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_linear(make, activation):
    for *leading, depth, width in [(3, 50, 256, 72), (14, 5), (2, 0, 4, 8), (3, 0, 8)]:
        x, weight = make(*leading, depth + 8)[..., 8:], make(depth, width, scale=1 / 16).T
        for bias in None, make(width):
            wanted = ACTIVATIONS[activation](F.linear(wide(x), wide(weight), wide(bias)))
            make.check(ops.linear(x, weight, bias, activation), wanted, 5)


@pytest.mark.parametrize(
    ("leading", "rows", "keys", "depth", "width"),
    [((3, 2), 16, 16, 32, 32), ((3, 2), 70, 130, 64, 64), ((3,), 5, 99, 24, 7), ((), 3, 4, 5, 6)],
)
def test_attention(make, leading, rows, keys, depth, width):
    q, k, v = make(*leading, rows, depth), make(*leading, keys, depth), make(*leading, keys, width)
    make.check(ops.attention(q, k, v), attention_reference(q, k, v), 2)
    for axes in range(len(leading) + 1):
        is_pad = make.rng.random((*leading[:axes], keys)) < 0.4
        is_pad[..., -1] = False
        is_pad = make.put(is_pad)
        make.check(ops.attention(q, k, v, is_pad), attention_reference(q, k, v, is_pad), 2)


@pytest.mark.parametrize("shape", [(1, 5), (1, 2, 5), (3, 1, 5)])
def test_an_axis_of_one_in_the_attention_mask_broadcasts(shape, backend):
    generator, device = torch.Generator().manual_seed(0), "cpu" if backend == "cpu" else "cuda"
    q, k, v = torch.randn(3, 3, 2, 5, 8, generator=generator)
    is_pad = torch.rand(shape, generator=generator) < 0.5
    is_pad[..., 0], is_pad[..., 1] = False, True
    keep = ~is_pad.reshape(shape[0], -1, 1, 5)
    wanted = F.scaled_dot_product_attention(q, k, v, keep)
    got = ops.attention(*(x.to(device) for x in (q, k, v, is_pad)))
    torch.testing.assert_close(got.cpu(), wanted, atol=1e-4, rtol=1e-4)


def test_attention_reads_a_fused_projection_and_shared_keys(make):
    projected = make(2, 80, 3, 4, 32)
    q, k, v = (projected[:, :, part].swapaxes(1, 2) for part in range(3))
    make.check(ops.attention(q, k, v), attention_reference(q, k, v), 2)
    k, v = k[:, :1], v[:, :1]
    make.check(ops.attention(q, k, v), attention_reference(q, k, v), 2)


@pytest.mark.parametrize("steps", [16, 200])
def test_padding_is_ignored_whatever_it_holds(make, steps):
    q, k, v = (make(2, 2, steps, 64) for _ in range(3))
    is_pad = make.put(np.arange(steps) >= np.array([[9], [0]]))
    wanted = attention_reference(q, k[:, :, :9], v[:, :, :9])
    wanted[1] = 0
    k[:, :, 9:], v[:, :, 9:] = math.inf, math.nan
    got = ops.attention(q, k, v, is_pad)
    make.check(got, wanted, 2)
    assert not wide(got)[1].any()


def test_attention_with_huge_scores_takes_the_best_key(where):
    make = Maker(where, "float32")
    q, k, v = make(40, 32, scale=1e8), make(90, 32, scale=1e8), make(90, 32)
    make.check(ops.attention(q, k, v), wide(v)[(wide(q) @ wide(k).T).argmax(1)])


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda m: ops.softmax(m(2) > 0), TypeError, "x must be float32 or .*, not bool"),
        (lambda m: ops.softmax([1.0]), TypeError, "x must be a NumPy array or a PyTorch tensor"),
        (lambda m: ops.silu_mul(m(2), m(2) > 0), TypeError, "up must be float32, not bool"),
        (lambda m: ops.silu_mul(m(2), m(3)), ValueError, r"gate \[2\] and up \[3\] do not broadc"),
        (lambda m: ops.relu_scale(m(2), "2"), TypeError, "scale must be"),
        (lambda m: ops.layer_norm(m(2, 3), m(2), None), ValueError, r"weight .* \[3\], not \[2\]"),
        (lambda m: ops.layer_norm(m(2, 3), m(3), m(2, 3)), ValueError, r"bias .* shape \[3\]"),
        (lambda m: ops.layer_norm(m(3), None, None, eps=-1), ValueError, "eps must be 0 or more"),
        (lambda m: ops.layer_norm(m(3), None, None, eps=None), TypeError, "eps must be a number"),
        (lambda m: ops.linear(m(2, 3), m(3, 4)), ValueError, r"weight .* \[out, 3\], not \[3, 4\]"),
        (lambda m: ops.linear(m(2, 3), m(4, 3), m(3)), ValueError, r"bias .* shape \[4\]"),
        (lambda m: ops.linear(m(), m(4, 1)), ValueError, r"x must have the shape \[..., in\]"),
        (lambda m: ops.linear(m(3), m(4, 3), None, "tanh"), ValueError, "activation must be one"),
        (lambda m: ops.attention(m(3), m(3), m(3)), ValueError, r"q .* \[..., L, E\]"),
        (lambda m: ops.attention(m(2, 3), m(2, 4), m(2, 4)), ValueError, r"k .* \[..., S, 3\]"),
        (lambda m: ops.attention(m(2, 3), m(2, 3), m(4, 3)), ValueError, r"v .* \[..., 2, Ev\]"),
        (lambda m: ops.attention(*[m(2, 3)] * 3, m(2)), TypeError, "is_pad must be bool"),
        (lambda m: ops.attention(*[m(2, 4, 3)] * 3, m(4, 4) > 0), ValueError, r"is_pad .*\[2, 4\]"),
    ],
)
def test_a_wrong_argument_is_named(where, call, kind, message):
    with pytest.raises(kind, match=message) as fault:
        call(Maker(where, "float32"))
    assert isinstance(fault.value, Error)


def test_parameters_are_taken_only_where_no_gradient_is_wanted():
    layer, x = torch.nn.Linear(5, 3), torch.randn(4, 5)
    with pytest.raises(Error, match="weight requires a gradient"):
        ops.linear(x, layer.weight, layer.bias)
    with torch.no_grad():
        torch.testing.assert_close(ops.linear(x, layer.weight, layer.bias), layer(x))


def own_linear(x, weight, bias, activation):
    """Without scratch for cuBLASLt, as the daemon calls it."""
    (rows, depth), width = x.shape, len(weight)
    out, array = x.new_full((rows, width), math.nan), _arrays.Array("x", x, tuple(ROUNDING))
    operands = array.operand(rows, depth), (out.data_ptr(), width)
    terms = {"weight": weight.data_ptr(), "bias": bias.data_ptr(), "activation": activation}
    _native.run_op(
        *array.queue(), "linear", array.dtype, rows, width, *operands, depth=depth, **terms
    )
    return out


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ROUNDING)
@pytest.mark.parametrize("shape", [(8300, 520, 2072), (20000, 64, 1024), (4100, 1030, 1001)])
def test_linear_over_many_tiles_gives_a_row_the_same_bits_in_any_company(dtype, shape):
    make, (rows, depth, width) = Maker("cuda", dtype), shape
    x, weight, bias = make(rows, depth), make(width, depth, scale=depth**-0.5), make(width)
    wanted = F.gelu(F.linear(wide(x), wide(weight), wide(bias)))
    got = own_linear(x, weight, bias, "gelu")
    make.check(got, wanted, 0.02 if dtype != "float32" else 0)
    make.check(ops.linear(x, weight, bias, "gelu"), wanted, 8 if dtype != "float32" else 150)
    for first, count in (0, 1), (77, 300), (1001, 3000):
        part = slice(first, first + count)
        assert torch.equal(own_linear(x[part].clone(), weight, bias, "gelu"), got[part])


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ROUNDING)
def test_a_row_of_any_width_has_the_same_bits_in_any_place(dtype):
    make = Maker("cuda", dtype)
    for width in 7, 14, 25, 50, 197, 577, 1001, 8703, 17409, 32064, 50257, 150001, 150008:
        rows = max(9, 40000 // width)
        x, more, weight, bias = make(rows, width), make(rows, width), make(width), make(width)
        soft, normal = ops.softmax(x), ops.layer_norm(x, weight, bias, more)
        make.check(soft, wide(x).softmax(-1))
        make.check(normal, F.layer_norm(wide(x) + wide(more), [width], wide(weight), wide(bias)))
        for part in slice(1, None), slice(7, 8), slice(2, None, 3):
            assert torch.equal(ops.softmax(x[part]), soft[part])
            assert torch.equal(ops.layer_norm(x[part], weight, bias, more[part]), normal[part])


@pytest.mark.gpu
def test_a_linear_that_starts_early_waits_for_its_input():
    make = Maker("cuda", "bfloat16")
    x, weight = make(512, 512), make(512, 512, scale=1 / 16)

    def chain(pause):
        layers = [x]
        for _ in range(12):
            layers.append(ops.linear(layers[-1], weight, layers[-1][-1], "relu"))
            pause()
        return layers[-1]

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = chain(lambda: None)
    for _ in range(3):
        x.copy_(make(512, 512))
        graph.replay()
        assert torch.equal(got, chain(torch.cuda.synchronize))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ROUNDING)
@pytest.mark.parametrize("head", [32, 64, 128])
def test_attention_on_a_full_gpu(dtype, head):
    make = Maker("cuda", dtype)
    for steps in 16, 50, 128, 500:
        q, k, v = (make(32, 8, steps, head) for _ in range(3))
        is_pad = make.put(np.arange(steps) >= make.rng.integers(1, steps, (32, 1)))
        for mask in None, is_pad:
            make.check(ops.attention(q, k, v, mask), attention_reference(q, k, v, mask), 3)


@pytest.mark.gpu
def test_arrays_of_over_two_billion_elements():
    make = Maker("cuda", "bfloat16")
    some, weight = make(257, 1024), make(1024, 1024, scale=1 / 32)
    x = some.repeat(8200, 1)
    for op in (
        lambda x: ops.silu_mul(x, x),
        lambda x: ops.layer_norm(x, None, None, x),
        ops.softmax,
        lambda x: own_linear(x, weight, weight[0], "silu"),
        lambda x: ops.attention(*[x.view(-1, 257, 16, 64).transpose(1, 2)] * 3),
    ):
        wanted = op(some).flatten()
        assert torch.equal(op(x).flatten()[-len(wanted) :], wanted)


def every_op(x, weight):
    heads = x.view(4, 2, -1, 64)
    return [
        ops.silu_mul(x, x),
        ops.relu_scale(x, 2),
        ops.layer_norm(x, weight[0], weight[1], x),
        ops.softmax(x),
        ops.linear(x, weight, weight[0], "relu"),
        ops.linear(x, weight, weight[0], "gelu"),
        ops.attention(heads, heads, heads),
    ]


def test_threads_may_call_at_once(where):
    make = Maker(where, "bfloat16")
    weight, inputs = make(64, 64), [make(300, 64) for _ in range(8)]

    def call(x):
        return wide(ops.softmax(ops.linear(x, weight, None, "relu")))

    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(call, inputs), map(call, inputs)))


@pytest.mark.gpu
def test_ops_run_in_the_callers_stream_without_a_wait():
    make = Maker("cuda", "bfloat16")
    x, weight = make(1024, 64), make(64, 64)
    late, stream = torch.full_like(x, math.nan), torch.cuda.Stream()
    with torch.cuda.stream(stream):
        wanted = every_op(x, weight)
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)
        got = every_op(late.copy_(x), weight)
        assert not stream.query()
    stream.synchronize()
    assert all(map(torch.equal, got, wanted))


@pytest.mark.gpu
@pytest.mark.parametrize("first_call", [True, False])
def test_a_cuda_graph_captures_them(first_call):
    make = Maker("cuda", "bfloat16")
    x, weight = make(1024, 64), make(64, 64)
    every_op(x, weight)
    if first_call:
        _arrays._backend.cache_clear()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = every_op(x, weight)
    x.copy_(make(1024, 64))
    graph.replay()
    torch.testing.assert_close(got, every_op(x, weight), rtol=2**-6, atol=2**-8)
