"""Seeded random robots: streams of poses on their own clocks, and outputs with every stage."""

import numpy as np

from . import poses, stages
from .files import write

GROUPS = [f"data/demo_{e}" for e in range(3)]


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def maybe(rng, chance, **entries):
    return entries if rng.random() < chance else {}


def add_stream(rng, arrays, seconds, name, make_rows, kinds):
    hz, stamped = rng.uniform(8, 25), rng.random() < 0.6
    dtype = pick(rng, "f4", "f8")
    for group in GROUPS:
        count = int(rng.uniform(1, 1.6) * seconds * hz)
        arrays[f"{group}/{name}"] = make_rows(count).astype(dtype)
        steps = rng.uniform(0.5, 1.5, count) * rng.choice([1, 5], count, p=[0.95, 0.05])
        arrays[f"{group}/{name}_t"] = np.cumsum(steps) / hz
    return (
        {"kinds": kinds}
        | ({"time": f"{name}_t"} if stamped else {"hz": hz})
        | maybe(rng, 0.2, interp=pick(rng, "previous", "nearest"))
        | maybe(rng, 0.3, max_gap=3 / hz)
    )


def random_streams(rng, arrays, seconds, kind):
    """`pose` and `goal` are a position, a rotation, an angle and a flag; the rest make one too."""
    size = stages.SIZES[kind]

    def rotations(count, own=kind):
        return poses.on_any_branch(rng, own, poses.walk(rng, count, 0.3))

    def tail(count):
        return np.stack([rng.uniform(-4, 4, count), rng.integers(0, 3, count)], 1)

    def pose(own):
        kinds = {f"3:{3 + size}": own, -2: "angle", -1: "discrete"}
        return lambda n: np.hstack([rng.normal(size=(n, 3)), rotations(n, own), tail(n)]), kinds

    makers = {
        "pose": pose(kind),
        "goal": pose(pick(rng, *(k for k, s in stages.SIZES.items() if s == size))),
        "x": (lambda count: rng.normal(5, 2, count), {}),
        "yz": (lambda count: rng.normal(size=(count, 2)), {}),
        "turn": (rotations, {":": kind}),
        "tail": (tail, {0: "angle", 1: "discrete"}),
    }
    return {name: add_stream(rng, arrays, seconds, name, *maker) for name, maker in makers.items()}


def random_relative(rng, size):
    def entry(modes, columns):
        to = pick(rng, "pose", "goal", ["x", "yz", "turn", "tail"])
        return {"to": to, "mode": pick(rng, *modes)} | ({"columns": columns} if columns else {})

    plain = ("subtract", "delta")
    return pick(
        rng,
        entry(plain, None),
        entry(["se3"], f"0:{3 + size}"),
        [entry(["se3"], [0, "1:3", f"3:{3 + size}"]), entry(plain, 3 + size)],
        [entry(plain, f"3:{3 + size}"), entry(plain, [2, 0])],
    )


def random_normalize(rng, clip):
    ranges = {"mode": pick(rng, "min_max", "quantile")} | maybe(rng, 0.5 * clip, clip=True)
    return pick(
        rng,
        pick(rng, "mean_std", "min_max", "quantile"),
        ranges | {"columns": "0:3"},
        [{"mode": "mean_std", "columns": [-1, 0], "eps": 0.9}, ranges | {"columns": "2:5"}],
    )


def random_output(rng, size, clip):
    window = {"start": int(rng.integers(-6, 2)), "count": pick(rng, 1, 5, 16, 40)}
    return (
        {"from": pick(rng, "pose", "pose", ["x", "yz", "turn", "tail"])}
        | maybe(rng, 0.85, steps=pick(rng, window, window, [3, -2, 0]))
        | maybe(rng, 0.6, hz=rng.uniform(15, 60))
        | maybe(rng, 0.3, pad="zero")
        | maybe(rng, 0.7, relative=random_relative(rng, size))
        | maybe(rng, 0.6, rotation=pick(rng, *stages.SIZES))
        | maybe(rng, 0.7, normalize=random_normalize(rng, clip))
        | maybe(rng, 0.3, pad_to=pick(rng, 14, 32))
        | maybe(rng, 0.6, dtype=pick(rng, "float64", "float64", "float16", "bfloat16"))
    )


def can_zero(output, anchors):
    """Under delta, no zeroed step may come before a real one."""
    steps = output.get("steps", {"start": 0})
    ahead = isinstance(steps, dict) and steps["start"] >= 0 and "hz" in anchors
    return ahead or all(r["mode"] != "delta" for r in stages.as_list(output.get("relative", [])))


def random_case(seed, folder, clip=True, seconds=1):
    rng, arrays = np.random.default_rng(seed), {}
    kind = list(stages.SIZES)[seed % len(stages.SIZES)]
    streams = random_streams(rng, arrays, seconds, kind)
    anchors = pick(rng, {"hz": rng.uniform(5, 15)}, {"stream": pick(rng, "pose", "x")})
    spec = {
        "data": write(folder / f"robot{seed}.h5", arrays),
        "streams": streams,
        "accept": ["short_stream", "hidden_padding"],
        "anchors": anchors | maybe(rng, 0.3, skip_first=1, skip_last=1),
        "outputs": {f"out{i}": random_output(rng, stages.SIZES[kind], clip) for i in range(3)},
    }
    for output in spec["outputs"].values():
        if not can_zero(output, anchors):
            output.pop("pad", None)
    return spec
