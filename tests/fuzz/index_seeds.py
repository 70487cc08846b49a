"""Writes the seeds in inputs/index anew, after a change to the saved index's format:

PYTHONPATH=tests .venv/bin/python tests/fuzz/index_seeds.py
"""

import io
import os
import tempfile
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from support.c_client import Client
from support.daemon import Daemon
from support.files import stamped, write

SEEDS = Path(__file__).parent / "inputs/index"
UNSORTED = {"path": "x", "time": "t", "unsorted": "sort"}
SPECS = {
    "plain": ({"x": {}}, {"layout": "file"}),
    "flat": ({"x": {"columns": [2, 0]}}, {"layout": {"ends": "ends"}}),
    "stamps": ({"a": UNSORTED, "b": UNSORTED}, {"layout": "file", "anchors": {"hz": 2}}),
    "chunks": ({"packed": {}, "linked": {}}, {"layout": "file"}),
    "table": ({"table": {"fields": ["a", "b"]}, "@gain": {}}, {"layout": "file"}),
    "jpegs": ({"cam": {}}, {"layout": "file", "bad_episodes": "skip", "data": "."}),
}


def write_files(folder):
    jpeg = io.BytesIO()
    Image.new("L", (8, 8)).save(jpeg, "JPEG")
    arrays = {"x": stamped(0, 4), "t": [0.0, 2, 1, 3], "ends": [1, 4]}
    arrays |= {"table": np.zeros(4, "i2,f4").view([("a", "i2"), ("b", "f4")])}
    arrays |= {"cam": np.frombuffer(jpeg.getvalue(), np.uint8)[None]}
    write(folder / "b.h5", {"y": stamped(1, 4)})
    with h5py.File(write(folder / "a.h5", arrays, {"/": {"gain": [1.0, 2]}}), "a") as file:
        file.create_dataset("packed", data=stamped(0, 4), chunks=(3, 2), compression="gzip")
        file["linked"] = h5py.ExternalLink("b.h5", "y")


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    write_files(folder)
    os.environ["RC_CACHE_DIR"] = name
    with Daemon("--cpu") as daemon:
        for seed, (streams, rest) in SPECS.items():
            outputs = {f"of {stream}": {"from": stream} for stream in streams}
            spec = {"data": "a.h5", "streams": streams, "outputs": outputs} | rest
            Client(spec, endpoint=daemon.endpoint, base_dir=folder).close()
            (entry,) = (path for path in folder.glob("index/*") if not path.suffix)
            (SEEDS / f"good-{seed}").write_bytes(entry.read_bytes().split(b"\n", 1)[1])
            entry.unlink()
