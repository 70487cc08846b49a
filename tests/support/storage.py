"""Random ways to store a dataset."""

import functools
import os
import subprocess

import h5py
import numpy as np
import pytest

from . import COMMAND

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", ">i2", ">f4"]


STANDARD = [
    {},
    {"compression": "gzip"},
    {"compression": "gzip", "compression_opts": 0},
    {"compression": "lzf"},
]


@functools.cache
def is_complete():
    """Whether the build has the libraries that ./dev fetches, as it must in CI."""
    complete = "/.libraries/" in subprocess.check_output(["ldd", COMMAND], text=True)
    assert complete or not os.environ.get("CI")
    return complete


def optional_filters():
    plugins = pytest.importorskip("hdf5plugin")
    return {
        "lz4": dict(plugins.LZ4()),
        "lz4 in blocks": dict(plugins.LZ4(100)),
        "bitshuffle": dict(plugins.Bitshuffle(cname="none")),
        "bitshuffle in blocks": dict(plugins.Bitshuffle(16, "none")),
        "bitshuffle lz4": dict(plugins.Bitshuffle()),
        "bitshuffle lz4 in blocks": dict(plugins.Bitshuffle(8, "lz4")),
        "bitshuffle zstd": dict(plugins.Bitshuffle(0, "zstd", 5)),
        "blosc2": dict(plugins.Blosc2()),
        "blosc2 lz4hc": dict(plugins.Blosc2("lz4hc", 3, plugins.Blosc2.BITSHUFFLE)),
        "blosc2 zlib": dict(plugins.Blosc2("zlib", 1, plugins.Blosc2.NOFILTER)),
        "blosc2 zstd": dict(plugins.Blosc2("zstd", 5, plugins.Blosc2.DELTA)),
    }


def filters():
    plugins = pytest.importorskip("hdf5plugin")
    return [
        *STANDARD,
        dict(plugins.Zstd()),
        dict(plugins.Blosc("lz4")),
        dict(plugins.Blosc("zstd", 3, plugins.Blosc.BITSHUFFLE)),
        dict(plugins.Blosc("blosclz", 9, plugins.Blosc.NOSHUFFLE)),
        *(optional_filters().values() if is_complete() else ()),
    ]


def random_file(path, rng):
    libver = ("v110", "v110") if rng.random() < 0.5 else ("earliest", "v110")
    return h5py.File(path, "w", libver=libver, userblock_size=int(rng.choice([0, 0, 1024])))


def add_random_dataset(group, name, rows, rng, codecs):
    """Of any shape, type, chunks and filters; some compress and some do not, some have holes."""
    shape = (rows, *rng.integers(1, 8, rng.integers(4)).tolist())
    dtype = np.dtype(rng.choice(DTYPES))
    values = rng.integers(0, 2 if dtype.kind == "b" else rng.choice([3, 2**40]), shape)
    values = (values % 2000 / 8 if dtype.kind == "f" else values).astype(dtype)
    storage = {}
    if rng.random() < 0.9:
        grows = rng.random(len(shape)) < rng.choice([0, 0.5])
        storage = rng.choice(codecs) | {
            "chunks": tuple(int(rng.choice([1, n, rng.integers(1, n + 1)])) for n in shape),
            "maxshape": tuple(
                rng.choice([None, n + 9]) if g else n for g, n in zip(grows, shape, strict=True)
            ),
            "shuffle": rng.random() < 0.4,
            "fletcher32": rng.random() < 0.3,
        }
    dataset = group.create_dataset(name, shape, dtype, fillvalue=dtype.type(1), **storage)
    written = slice(*sorted(rng.integers(0, rows, 2))) if rng.random() < 0.2 else slice(None)
    dataset[written] = values[written]
