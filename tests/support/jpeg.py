"""JPEGs, and the ways in which recorders store them."""

import io

import h5py
import numpy as np
from PIL import Image


def encode(frame, **options):
    buffer = io.BytesIO()
    Image.fromarray(frame.squeeze()).save(buffer, "JPEG", **({"quality": 90} | options))
    return buffer.getvalue()


def padded(encoded):
    longest = max(map(len, encoded))
    return np.array([list(jpeg.ljust(longest, b"\0")) for jpeg in encoded], np.uint8)


def ragged(encoded):
    rows = np.empty(len(encoded), h5py.vlen_dtype(np.uint8))
    rows[:] = [np.frombuffer(jpeg, np.uint8) for jpeg in encoded]
    return rows


def decoded(stored):
    return np.array([Image.open(io.BytesIO(bytes(row))) for row in stored])
