"""docs/spec.md once more, in h5py and float64 NumPy, sharing nothing with the daemon."""

from fractions import Fraction

import h5py
import numpy as np

from . import stages
from .stages import as_list

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def keep_columns(rows, columns):
    rows = rows.reshape(len(rows), 1) if rows.ndim == 1 else rows
    return rows[..., stages.column_list(columns, rows.shape[-1])]


class Stream:
    def __init__(self, group, name, spec):
        self.spec = own = spec.get("streams", {}).get(name, {})
        rows = group[own.get("path", name)][()]
        rows = keep_columns(rows, own["columns"]) if "columns" in own else rows
        while rows.dtype.kind == "f" and np.isnan(rows[-1]).all():
            rows = rows[:-1]
        self.rows, self.frames = rows, np.arange(len(rows))
        is_image = rows.dtype == np.uint8 and rows.ndim == 4 and rows.shape[3] in (1, 3, 4)
        default = "linear" if rows.dtype.kind == "f" else "nearest" if is_image else "previous"
        self.interp, self.is_image = own.get("interp", default), is_image
        clock = own if "time" in own or "hz" in own else spec
        self.hz, self.stamps, self.precision = clock.get("hz"), None, 1e-6
        if "time" in clock:
            self._read_stamps(group, clock["time"])

    def _read_stamps(self, group, time):
        time = time if isinstance(time, dict) else {"path": time}
        raw = group[time["path"]][: len(self.rows)]
        raw = raw[:, time["column"]] if "column" in time else raw
        self.stamps = [Fraction(tick) / PER_SECOND[time.get("unit", "s")] for tick in raw.tolist()]
        if "nanos" in time:
            nanos = group[time["nanos"]][: len(self.rows)].tolist()
            self.stamps = [s + Fraction(n, 10**9) for s, n in zip(self.stamps, nanos, strict=True)]
        if raw.dtype == np.float32:
            self.precision = 1e-4

    def set_origin(self, origin):
        if self.stamps is None:
            self.times = self.frames / (self.hz or 1)
        else:
            last_row = {stamp: row for row, stamp in enumerate(self.stamps)}
            self.frames = np.array([last_row[stamp] for stamp in sorted(last_row)])
            self.times = np.array([float(stamp - origin) for stamp in sorted(last_row)])
            self.rows = self.rows[self.frames]
        self.times = self.times - self.spec.get("latency", 0)

    def max_gap(self):
        if self.spec.get("max_gap", "unlimited") != "unlimited":
            return self.spec["max_gap"]
        if "max_gap" in self.spec or self.interp == "previous" or len(self.times) < 2:
            return np.inf
        return max(5 * np.median(np.diff(self.times)), 0.1)

    def at(self, targets):
        """The rows at these times, and which of them lie outside the stream, and which in a gap."""
        times, last = self.times, len(self.times) - 1
        before = np.clip(np.searchsorted(times, targets, side="right") - 1, 0, last)
        after = np.minimum(before + 1, last)
        later_is_nearer = (targets - times[before]) - (times[after] - targets) > 1e-9
        nearest = np.where(later_is_nearer, after, before)
        on_stamp = np.abs(targets - times[nearest]) <= self.spec.get("tolerance", self.precision)
        outside = ~on_stamp & ((targets < times[0]) | (targets > times[-1]))
        between = ~on_stamp & ~outside
        gap = between & (times[after] - times[before] > self.max_gap() + self.precision)
        takes_nearest = on_stamp | (between & ~gap & (self.interp == "nearest"))
        values = self.rows[np.where(takes_nearest, nearest, before)]
        if self.interp == "linear":
            values, blend = values.astype(np.float64), between & ~gap
            columns = self.rows.reshape(len(times), -1).T.astype(np.float64)
            mixed = np.stack([np.interp(targets[blend], times, column) for column in columns], -1)
            values[blend] = mixed.reshape(-1, *self.rows.shape[1:])
        return stages.interpolate(self, values, targets, before, between & ~gap), outside, gap


def step_list(steps):
    if isinstance(steps, dict):
        return steps.get("start", 0) + steps.get("stride", 1) * np.arange(steps["count"])
    return np.array(steps)


def episode(group, spec):
    """Its samples before `normalize`, and what the statistics of each numeric output describe."""
    anchors = spec.get("anchors", {})
    names = [name for output in spec["outputs"].values() for name in stages.streams_of(output)]
    streams = {
        name: Stream(group, name, spec) for name in names + as_list(anchors.get("stream", []))
    }
    origin = min((min(s.stamps) for s in streams.values() if s.stamps), default=0)
    for stream in streams.values():
        stream.set_origin(origin)

    if "hz" in anchors:
        start = max(s.times[0] for s in streams.values())
        end = min(s.times[-1] + s.precision for s in streams.values())
        rate, frames = anchors["hz"], np.arange(int((end - start) * anchors["hz"]) + 1)
        times = start + frames / rate
    else:
        leader = streams.get(anchors.get("stream")) or min(
            streams.values(), key=lambda s: len(s.rows)
        )
        rate, frames, times = None if leader.stamps else leader.hz or 1, leader.frames, leader.times
    rows = np.arange(len(times))[anchors.get("skip_first", 0) :]
    rows = rows[: max(len(rows) - anchors.get("skip_last", 0), 0)]

    batch, populations = {"frame_index": frames[rows]}, {}
    if all(s.stamps or s.hz for s in streams.values()):
        batch["timestamp"] = times[rows] - times[0]
    for name, output in spec["outputs"].items():
        steps = step_list(output.get("steps", [0]))
        past_end = np.zeros((len(rows), len(steps)), bool)
        if output.get("hz", rate):
            targets = times[rows, None] + steps / output.get("hz", rate)
        else:
            stepped = rows[:, None] + steps
            past_end = (stepped < 0) | (stepped >= len(times))
            targets = times[np.clip(stepped, 0, len(times) - 1)]
        windows = [streams[source].at(targets) for source in as_list(output["from"])]
        parts, is_pad = [window[0] for window in windows], past_end
        parts = stages.before_normalize(output, streams, parts, times[rows])
        for values, (_, outside, gap) in zip(parts, windows, strict=True):
            if output.get("pad") == "zero":
                values[outside | past_end] = 0
            is_pad = is_pad | outside | gap
        for base in stages.streams_of(output)[len(parts) :]:
            _, outside, gap = streams[base].at(times[rows, None])
            is_pad = is_pad | outside | gap
        if not streams[as_list(output["from"])[0]].is_image:
            populations[name] = stages.population(output, streams, parts)
        if not isinstance(output["from"], list):
            values = parts[0]
        elif streams[output["from"][0]].is_image:
            values = np.stack(parts, axis=2)
        else:
            values = np.concatenate([p[..., None] if p.ndim == 2 else p for p in parts], axis=-1)
        batch[name] = values if "steps" in output else values[:, 0]
        if output.get("mask", "steps" in output):
            batch[f"{name}_is_pad"] = is_pad if "steps" in output else is_pad[:, 0]
    return batch, populations


def read_episodes(path, groups, spec):
    with h5py.File(path) as file:
        return zip(*(episode(file[group], spec) for group in groups), strict=True)


def statistics(path, groups, spec):
    """Those of each numeric output."""
    _, populations = read_episodes(path, groups, spec)
    return {name: stages.statistics([p[name] for p in populations]) for name in populations[0]}


def epoch(path, groups, spec, stats=None):
    """Every sample of these episodes, in order. Without `stats` they give their own."""
    episodes, populations = read_episodes(path, groups, spec)
    for index, batch in enumerate(episodes):
        batch["episode_index"] = np.full(len(batch["frame_index"]), index)
    samples = {name: np.concatenate([batch[name] for batch in episodes]) for name in episodes[0]}
    for name in populations[0]:
        output, own = spec["outputs"][name], None
        if "normalize" in output:
            own = stats[name] if stats else stages.statistics([p[name] for p in populations])
        samples[name] = stages.finish(samples[name], output, own)
    return samples


def assert_matches(got, wanted, spec):
    """Within 1e-4, or a half type's rounding. A NaN must be where the reference has one."""
    assert got.keys() == wanted.keys()
    for name, tensor in got.items():
        assert tensor.shape == wanted[name].shape, name
        dtype = spec["outputs"].get(name, {}).get("dtype")
        if tensor.dtype.kind == "f":
            absolute = 1e-9 if tensor.dtype == np.float64 else 1e-4
            relative = {"float16": 2**-11, "bfloat16": 2**-8}.get(dtype, 0)
            np.testing.assert_allclose(tensor, wanted[name], relative, absolute, err_msg=name)
        else:
            np.testing.assert_array_equal(tensor, wanted[name], err_msg=name)
