"""PNGs of every kind that the standard has. Pillow reads them all, but writes only some."""

import struct
import zlib

import numpy as np

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
# The first row and column of each pass, and its steps.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def header(height, width, bits, colours, interlaced=False):
    fields = struct.pack(">IIBBBBB", width, height, bits, colours, 0, 0, interlaced)
    return SIGNATURE + chunk(b"IHDR", fields)


def scanline(samples, bits):
    each = (samples.reshape(-1, 1) >> np.arange(bits)[::-1]) & 1
    return b"\0" + np.packbits(each.astype(np.uint8)).tobytes()


def encode(samples, bits, colours, interlaced=False, chunks=b""):
    passes = ADAM7 if interlaced else [(0, 0, 1, 1)]
    rows = [row for y, x, down, across in passes for row in samples[y::down, x::across] if row.size]
    data = chunk(b"IDAT", zlib.compress(b"".join(scanline(row, bits) for row in rows)))
    return header(*samples.shape[:2], bits, colours, interlaced) + chunks + data + chunk(b"IEND")
