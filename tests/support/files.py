"""Small HDF5 files for tests."""

import os

import h5py
import numpy as np


def write(path, arrays, attributes=None, **storage):
    """`arrays` maps paths to data, and `attributes` maps groups to theirs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for name, data in arrays.items():
            file.create_dataset(name, data=data, **storage)
        for group, values in (attributes or {}).items():
            file.require_group(group).attrs.update(values)
    return path


def stamped(episode, rows, columns=3):
    """Each value names its episode, row and column, so that any wrong byte shows."""
    return (1000 * episode + np.arange(rows)[:, None] + np.arange(columns) / 64).astype(np.float32)


def write_demos(path, lengths, columns=3, first=0, **storage):
    """A robomimic-like file with one stream, `x`, and a spec that reads windows of it."""
    arrays = {
        f"data/demo_{e}/x": stamped(first + e, rows, columns) for e, rows in enumerate(lengths)
    }
    write(path, arrays, **storage)
    return {"data": str(path), "outputs": {"x": {"from": "x", "steps": [0, 1]}}}


def assert_stamped(batch):
    """For the spec of write_demos: the batch holds the rows that its indexes name."""
    start = 1000 * batch["episode_index"] + batch["frame_index"]
    rows = np.stack([start, start + ~batch["x_is_pad"][:, 1]], axis=1)
    wanted = rows[..., None] + np.arange(batch["x"].shape[-1]) / 64
    np.testing.assert_array_equal(batch["x"], wanted.astype(np.float32))


def drop_from_page_cache(path):
    with path.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
