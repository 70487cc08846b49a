"""Kinds, relative, rotation, normalize and pad_to once more, in SciPy and float64 NumPy."""

import itertools
import warnings

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

SIZES = {"quat_xyzw": 4, "quat_wxyz": 4, "rotvec": 3, "euler_xyz": 3, "euler_xyz_deg": 3}
SIZES |= {"matrix": 9, "rot6d": 6}
TURNS = {"angle": 2 * np.pi, "angle_deg": 360, "euler_xyz": 2 * np.pi, "euler_xyz_deg": 360}


def as_list(value):
    return value if isinstance(value, list) else [value]


def column_list(columns, width):
    every, chosen = np.arange(width), []
    for entry in as_list(columns):
        bounds = [int(bound) if bound else None for bound in str(entry).split(":")]
        chosen += list(every[slice(*bounds)]) if len(bounds) == 2 else [every[bounds[0]]]
    return chosen


def decode(kind, values):
    values = values.reshape(-1, SIZES[kind]).astype(np.float64)
    if kind.startswith("quat"):
        return Rotation.from_quat(values, scalar_first=kind == "quat_wxyz")
    if kind == "rotvec":
        return Rotation.from_rotvec(values)
    if kind.startswith("euler"):
        return Rotation.from_euler("xyz", values, degrees=kind.endswith("deg"))
    if kind == "rot6d":
        x = values[:, :3] / np.linalg.norm(values[:, :3], axis=1, keepdims=True)
        y = values[:, 3:] - x * (x * values[:, 3:]).sum(1, keepdims=True)
        y /= np.linalg.norm(y, axis=1, keepdims=True)
        values = np.hstack([x, y, np.cross(x, y)])
    return Rotation.from_matrix(values.reshape(-1, 3, 3))


def encode(kind, rotations, shape=(-1,)):
    if kind.startswith("quat"):
        values = rotations.as_quat(canonical=True, scalar_first=kind == "quat_wxyz")
    elif kind == "rotvec":
        values = rotations.as_rotvec()
    elif kind.startswith("euler"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Gimbal lock")
            values = rotations.as_euler("xyz", degrees=kind.endswith("deg"))
    else:
        values = rotations.as_matrix().reshape(-1, 9)[:, : SIZES[kind]]
    return values.reshape(*shape, SIZES[kind])


def wrap(angles, turn):
    return (angles + turn / 2) % turn - turn / 2


def nearest_branch(kind, value, near):
    """Tries every way to write one rotation."""
    turns, ways = np.arange(-3, 4), [value]
    if kind.startswith("quat"):
        ways = [value, -value]
    elif kind == "rotvec" and value.any():
        ways = value * (1 + 2 * np.pi * turns[:, None] / np.linalg.norm(value))
    elif kind.startswith("euler"):
        mirrored = value * [1, -1, 1] + TURNS[kind] / 2
        ways = [near + wrap(way - near, TURNS[kind]) for way in (value, mirrored)]
    return min(ways, key=lambda way: np.linalg.norm(way - near))


def kinds_of(stream):
    """The kind of each number or rotation, by its first column."""
    width = stream.rows.shape[-1] if stream.rows.ndim > 1 else 1
    kinds = {}
    for columns, kind in stream.spec.get("kinds", {}).items():
        chosen = column_list(columns, width)
        kinds |= dict.fromkeys(chosen[:1] if kind in SIZES else chosen, kind)
    return kinds, width


def interpolate(stream, values, targets, before, between):
    """Redoes the declared columns of `values`, where their targets lie between two rows."""
    kinds, width = kinds_of(stream)
    lines = values.reshape(*targets.shape, -1, width)
    rows = stream.rows.reshape(len(stream.rows), -1, width)
    for (column, kind), line in itertools.product(kinds.items(), range(rows.shape[1])):
        span = slice(column, column + SIZES.get(kind, 1))
        if kind == "discrete":
            lines[between, line, span] = rows[before[between], line, span]
            continue
        for row in np.unique(before[between]) if stream.interp == "linear" else []:
            chosen = between & (before == row)
            ends, times = rows[row : row + 2, line, span].astype(float), stream.times[row : row + 2]
            weights = (targets[chosen, None] - times[0]) / (times[1] - times[0])
            near = np.where(weights > 0.5 + 1e-7, ends[1], ends[0])
            if kind in SIZES:
                mixed = encode(kind, Slerp(times, decode(kind, ends))(targets[chosen]))
                mixed = [nearest_branch(kind, *pair) for pair in zip(mixed, near, strict=True)]
            else:
                mixed = ends[0] + weights * wrap(ends[1] - ends[0], TURNS[kind])
                mixed = near + wrap(mixed - near, TURNS[kind])
            lines[chosen, line, span] = mixed
    return lines.reshape(values.shape)


def join(parts, streams):
    """Values [samples, steps, ..., columns] and their kinds."""
    kinds, start = {}, 0
    for stream in streams:
        own, width = kinds_of(stream)
        kinds |= {start + column: kind for column, kind in own.items()}
        start += width
    return np.concatenate([p[..., None] if p.ndim == 2 else p for p in parts], -1), kinds


def relate(values, kinds, entry, base, base_kinds):
    columns = column_list(entry.get("columns", ":"), values.shape[-1])
    own, base = values[..., columns], np.repeat(base[..., columns], values.shape[1], axis=1)
    for at, column in enumerate(columns):
        if kinds.get(column) in SIZES:  # so that delta can shift whole rows
            span = slice(at, at + SIZES[kinds[column]])
            rotations = decode(base_kinds[column], base[..., span])
            base[..., span] = encode(kinds[column], rotations, own.shape[:-1])
    if entry["mode"] == "delta":
        base[:, 1:] = own[:, :-1]
    result = own - base
    for at, column in enumerate(columns):
        kind = kinds.get(column)
        if kind in SIZES:
            span = slice(at, at + SIZES[kind])
            now, back = decode(kind, own[..., span]), decode(kind, base[..., span]).inv()
            moved = back * now if entry["mode"] == "se3" else now * back
            result[..., span] = encode(kind, moved, own.shape[:-1])
            if entry["mode"] == "se3":
                position = result[..., at - 3 : at]
                position[...] = back.apply(position.reshape(-1, 3)).reshape(position.shape)
        elif kind in TURNS:
            result[..., at] = wrap(result[..., at], TURNS[kind])
    values[..., columns] = result


def rewrite(values, kinds, rotation):
    pieces, column = [], 0
    while column < values.shape[-1]:
        kind = kinds.get(column)
        piece = values[..., column : column + SIZES.get(kind, 1)]
        column += piece.shape[-1]
        if rotation and kind in SIZES:
            piece = encode(rotation, decode(kind, piece), piece.shape[:-1])
        pieces.append(piece)
    return np.concatenate(pieces, -1)


def streams_of(output):
    bases = [name for entry in as_list(output.get("relative", [])) for name in as_list(entry["to"])]
    return as_list(output["from"]) + bases


def before_normalize(output, streams, parts, anchor_times):
    """`parts` are the windows of `from`, not yet zeroed; so are the results."""
    sources = [streams[name] for name in as_list(output["from"])]
    if "relative" not in output and "rotation" not in output:
        return parts
    values, kinds = join([part.astype(np.float64) for part in parts], sources)
    for entry in as_list(output.get("relative", [])):
        bases = [streams[name] for name in as_list(entry["to"])]
        at_anchor = [base.at(anchor_times[:, None])[0].astype(np.float64) for base in bases]
        relate(values, kinds, entry, *join(at_anchor, bases))
    ends = np.cumsum([kinds_of(source)[1] for source in sources])
    return [
        rewrite(part, kinds_of(source)[0], output.get("rotation")).reshape(*old.shape[:-1], -1)
        if old.ndim > 2
        else part[..., 0]
        for old, part, source in zip(parts, np.split(values, ends[:-1], -1), sources, strict=True)
    ]


def population(output, streams, parts):
    """For each column, the values that its statistics describe."""
    sources = [streams[name] for name in as_list(output["from"])]
    if "relative" not in output:
        parts = []
        for source in sources:
            rows = source.rows.astype(np.float64).reshape(-1, kinds_of(source)[1])
            parts.append(rewrite(rows, kinds_of(source)[0], output.get("rotation"))[:, None])
    lines = [part.reshape(-1, part.shape[-1] if part.ndim > 2 else 1) for part in parts]
    return [column for part in lines for column in part.T]


def statistics(populations):
    """Over the populations of several episodes."""
    columns = [np.concatenate(pieces) for pieces in zip(*populations, strict=True)]
    measures = {"mean": np.nanmean, "std": np.nanstd, "min": np.nanmin, "max": np.nanmax}
    measures["q01"] = lambda column: np.nanquantile(column, 0.01)
    measures["q99"] = lambda column: np.nanquantile(column, 0.99)
    return {key: np.array([measure(c) for c in columns]) for key, measure in measures.items()}


def normalize(values, entries, stats):
    values = values.astype(np.float64)
    for entry in as_list(entries):
        entry = entry if isinstance(entry, dict) else {"mode": entry}
        for column in column_list(entry.get("columns", ":"), values.shape[-1]):
            if entry["mode"] == "mean_std":
                centre, spread, reach = stats["mean"][column], stats["std"][column], 1
            else:
                keys = ("min", "max") if entry["mode"] == "min_max" else ("q01", "q99")
                low, high = (stats[key][column] for key in keys)
                centre, spread, reach = (low + high) / 2, high - low, 2
            values[..., column] -= centre
            if spread >= entry.get("eps", 1e-4):
                values[..., column] *= reach / spread
            if entry.get("clip"):
                values[..., column] = np.clip(values[..., column], -1, 1)
    return values


def finish(values, output, stats):
    """`normalize` and `pad_to`, on all samples of an output."""
    scalar = values.ndim == 1 + ("steps" in output)
    values = values[..., None] if scalar else values
    if "normalize" in output:
        values = normalize(values, output["normalize"], stats)
    if "pad_to" not in output:
        return values[..., 0] if scalar else values
    zeros = np.zeros((*values.shape[:-1], output["pad_to"] - values.shape[-1]), values.dtype)
    return np.concatenate([values, zeros], -1)
