"""Runs `robocached resample`, and compares HDF5 files."""

import json

import h5py
import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from .daemon import run

RECORD = "robocached_resample"


def resample(source, output, *flags, hz, status=0):
    device = [] if "--gpu" in flags or "--cpu" in flags else ["--cpu"]
    result = run("resample", source, "--hz", hz, "-o", output, *device, *flags)
    assert result.returncode == status, result.stderr
    return result


def record_of(path):
    with h5py.File(path) as file:
        return json.loads(file.attrs[RECORD])


def bits(value):
    """Equal only for equal types, shapes and bytes. A table's padding does not count."""
    value = np.asarray(value)
    if value.dtype.names:
        return [(name, bits(value[name])) for name in value.dtype.names]
    if value.dtype.kind == "O":
        return [x if isinstance(x, h5py.Empty) else bits(x) for x in value.flat]
    return value.dtype.str, value.shape, value.tobytes()


def objects(group):
    """The group and all below it, through links too, in the order that h5py lists them."""
    found = {"": group}
    for name in group:
        member = group.get(name)
        below = objects(member) if isinstance(member, h5py.Group) else {"": member}
        found |= {f"{name}/{path}".rstrip("/"): each for path, each in below.items()}
    return found


def filters(dataset):
    creation = dataset.id.get_create_plist()
    return [creation.get_filter(i)[0] for i in range(creation.get_nfilters())]


def assert_same_form(source, result):
    """Names, types, row shapes, storage, and which attributes there are."""
    with h5py.File(source) as old_file, h5py.File(result) as new_file:
        olds, news = objects(old_file), objects(new_file)
        assert list(news) == list(olds)
        assert new_file.userblock_size == old_file.userblock_size
        for path, old in olds.items():
            new = news[path]
            assert type(new) is type(old), path
            assert old is None or set(new.attrs) - {RECORD} == set(old.attrs) - {RECORD}, path
            if isinstance(old, h5py.Dataset):
                assert new.dtype == old.dtype and filters(new) == filters(old), path
                assert (new.chunks is None) == (old.chunks is None), path
                assert new.compression_opts == old.compression_opts, path
                assert new.shape[1:] == old.shape[1:] or path == "compress_len", path


def assert_same_contents(source, result):
    assert_same_form(source, result)
    with h5py.File(source) as old_file, h5py.File(result) as new_file:
        news = objects(new_file)
        for path, old in objects(old_file).items():
            for name in set(old.attrs if old is not None else ()) - {RECORD}:
                assert bits(news[path].attrs[name]) == bits(old.attrs[name]), f"{path}@{name}"
            if isinstance(old, h5py.Dataset):
                assert bits(news[path][()]) == bits(old[()]), path


def at_times(rows, times, targets, interp):
    """In float64 for `linear`; the ends are held."""
    if interp == "linear":
        columns = rows.reshape(len(rows), -1).T.astype("f8")
        on_stamp = at_times(times, times, targets, "nearest")
        targets = np.where(np.abs(targets - on_stamp) <= 1e-6, on_stamp, targets)
        blended = np.stack([np.interp(targets, times, column) for column in columns], -1)
        return blended.reshape(len(targets), *rows.shape[1:])
    if interp == "previous":
        return rows[np.maximum(np.searchsorted(times, targets + 1e-6) - 1, 0)]
    return rows[np.searchsorted((times[:-1] + times[1:]) / 2, targets - 1e-9)]


def accrued(rows, old_hz, hz, count):
    """Each of `count` new steps gets what accrues until the next; the last takes the rest."""
    sums = np.concatenate([np.zeros_like(rows[:1], "f8"), rows.astype("f8").cumsum(0)])
    edges = np.append(np.arange(count) / hz, len(rows) / old_hz)
    # What is left of the last row goes to the last step that has that row.
    edges[edges > (len(rows) - 1) / old_hz + 1e-6] = len(rows) / old_hz
    return np.diff(at_times(sums, np.arange(len(sums)) / old_hz, edges, "linear"), axis=0)


def slerped(quaternions, times, targets):
    """In either order of components, with the sign of the nearer row."""
    targets = np.clip(targets, times[0], times[-1])
    result = Slerp(times, Rotation.from_quat(quaternions))(targets).as_quat()
    nearer = at_times(quaternions, times, targets, "nearest")
    return result * np.sign((result * nearer).sum(-1, keepdims=True))


def slerped_poses(poses, times, targets):
    result = at_times(poses, times, targets, "linear")
    turns = Slerp(times, Rotation.from_matrix(poses[:, :3, :3]))
    result[:, :3, :3] = turns(np.clip(targets, times[0], times[-1])).as_matrix()
    return result


def assert_values(got, wanted, name=""):
    if got.dtype.kind == "f":
        tolerance = 4 * np.finfo(got.dtype).eps * np.nanmax(np.abs(np.append(wanted, 1.0))) + 1e-9
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance, err_msg=name)
    else:
        assert bits(got) == bits(np.asarray(wanted, got.dtype)), name
