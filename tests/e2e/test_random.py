"""Seeded random datasets and specs against the float64 reference, at every cache size."""

import numpy as np
import pytest

from support import reference
from support.c_client import Client, assert_same_bytes
from support.daemon import Daemon
from support.files import write
from support.robots import maybe, pick

EPISODES = 5
GROUPS = [f"data/demo_{e}" for e in range(EPISODES)]


def random_rows(rng, count, shape, dtype):
    values = rng.normal(size=(count, *shape))
    if np.dtype(dtype).kind != "f":
        return values > 0 if dtype == "bool" else np.abs(values * 30).astype(dtype)
    values[rng.random(values.shape) < 0.003] = np.nan
    values[:2] = 1
    values[count - pick(rng, 0, 0, 1, 3) :] = np.nan
    return values.astype(dtype)


def random_stamps(rng, count, hz, unit):
    steps = rng.uniform(0.5, 1.5, count) * rng.choice([0, 1, 6], count, p=[0.05, 0.92, 0.03])
    seconds = rng.uniform(0, 0.2) + np.cumsum(steps) / hz
    if unit == "s":
        return 1_700_000_000 + seconds
    per_second = reference.PER_SECOND[unit]
    return 1_700_000_000 * per_second + (seconds * per_second).astype(np.int64)


def random_stream(rng, name, index, shape, arrays):
    dtype = pick(rng, "<f4", "<f4", "<f8", ">f8", "<f2", "<i2", ">i4", "<i8", "u1", "bool")
    dtype = "u1" if len(shape) == 3 else dtype
    hz, unit = rng.uniform(8, 70), pick(rng, None, "s", "ms", "us", "ns")
    for group in GROUPS:
        count = int(rng.uniform(1.5, 2.5) * hz)
        arrays[f"{group}/{name}"] = random_rows(rng, count, shape, dtype)
        if unit:
            arrays[f"{group}/t{index}"] = random_stamps(rng, count, hz, unit)
    return (
        ({"time": {"path": f"t{index}", "unit": unit}} if unit else {"hz": hz})
        | maybe(rng, 0.4, interp=pick(rng, "previous", "nearest"))
        | maybe(rng, 0.3, latency=rng.uniform(-0.1, 0.1))
        | maybe(rng, 0.3, max_gap=pick(rng, 3 / hz, 3 / hz, "unlimited"))
        | maybe(rng, 0.2, tolerance=rng.uniform(0, 0.3) / hz)
        | maybe(rng, 0.3 * (len(shape) == 1), columns=pick(rng, "1:", [-1, 0], [0, "1:3"]))
    )


def random_output(rng, source):
    window = {"start": int(rng.integers(-20, 5)), "count": int(rng.integers(1, 40))}
    steps = pick(rng, window, window | {"stride": -2}, rng.integers(-9, 9, 4).tolist())
    dtype = pick(rng, "float32", "float64", "float16", "bfloat16")
    return (
        {"from": source}
        | maybe(rng, 0.8, steps=steps)
        | maybe(rng, 0.5, hz=rng.uniform(5, 90))
        | maybe(rng, 0.4, pad="zero")
        | maybe(rng, 0.3, mask=bool(rng.integers(2)))
        | maybe(rng, 1 if source == ["a", "b", "c"] or source == ["m", "n"] else 0.5, dtype=dtype)
    )


def random_case(seed, folder):
    rng, arrays = np.random.default_rng(seed), {}
    shapes = {"a": (), "b": (7,), "c": (pick(rng, 4, 14, 64),), "m": (2, 3), "n": (2, 1)}
    shapes |= {"left": (6, 5, 3), "right": (6, 5, 3)}
    streams = {
        name: random_stream(rng, name, index, shape, arrays)
        for index, (name, shape) in enumerate(shapes.items())
    }
    sources = ["a", "b", "c", "m", "left", ["a", "b", "c"], ["m", "n"], ["left", "right"]]
    chosen = rng.choice(len(sources), 4, replace=False)
    anchors = pick(rng, {"hz": rng.uniform(5, 40)}, {"stream": pick(rng, *shapes)})
    storage = pick(rng, {}, {"chunks": True}, {"compression": "gzip", "shuffle": True})
    return {
        "data": write(folder / f"{seed}.h5", arrays, **storage),
        "streams": streams,
        "accept": ["short_stream", "hidden_padding"],
        "anchors": anchors | maybe(rng, 0.3, skip_first=2, skip_last=3),
        "outputs": {f"out{i}": random_output(rng, sources[i]) for i in chosen},
    }


@pytest.mark.parametrize("seed", range(40))
def test_random_spec_equals_the_reference(seed, tmp_path, read_epoch):
    spec = random_case(seed, tmp_path)
    reference.assert_matches(read_epoch(spec), reference.epoch(spec["data"], GROUPS, spec), spec)


def same_but_for_nan_payloads(samples):
    return {
        name: np.where(np.isnan(x), x.dtype.type("nan"), x) if x.dtype.kind == "f" else x
        for name, x in samples.items()
    }


def test_cache_size_kernel_threads_and_transport_change_no_byte(tmp_path, backend, device):
    """On the GPU, the bytes are also the CPU's."""
    specs = [random_case(seed, tmp_path) for seed in range(100, 112)]
    own = ["--cpu"] if backend == "cpu" else ["--gpu", "0"]
    sizes = ["160K", "400K"] if backend == "cpu" else ["6M", "10M", "14M"]
    budget = "--host-memory" if backend == "cpu" else "--gpu-memory"

    def serve(flags, **options):
        with Daemon(*flags) as daemon:
            epochs = []
            for spec in specs:
                with Client(spec, 2, endpoint=daemon.endpoint, shuffle=True, **options) as client:
                    epochs.append(client.epoch())
            made, cached = np.sum([daemon.cache_use(i + 1) for i in range(len(specs))], axis=0)
        return epochs, cached / made

    wanted, cached = serve(own, device=device)
    assert cached > 0.7
    variants = [
        (["--kernel", "baseline", "--threads", "1"], {"device": device, "slots": 1}),
        (["--kernel", "optimized", "--threads", "5"], {"device": device, "transport": 1}),
        ([], {"device": -1}),
        ([budget, sizes[0], "--kernel", "baseline"], {"transport": 1}),
        *(([budget, size], {"device": device}) for size in sizes),
    ]
    for flags, options in variants:
        epochs, cached = serve(own + flags, **options)
        if sizes[0] in flags:
            assert cached < 0.7
        for got, epoch in zip(epochs, wanted, strict=True):
            assert_same_bytes(got, epoch)
    for got, epoch in zip(serve(["--cpu"])[0], wanted, strict=True):
        assert_same_bytes(same_but_for_nan_payloads(got), same_but_for_nan_payloads(epoch))
