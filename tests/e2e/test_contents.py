"""OPENED's `contents` tells a client whether another daemon would give it the same bytes."""

import json
import struct

import numpy as np

from support.daemon import Daemon, run
from support.files import write, write_demos
from support.peer import OPENED, connect_peer


def contents(daemon, spec):
    with connect_peer(daemon.endpoint) as peer:
        peer.open(spec)
        kind, body, _ = peer.receive()
    assert kind == OPENED, body
    return struct.unpack("<QB", body[-9:])[0]


def test_it_follows_the_data_and_nothing_else(tmp_path, cpu_daemon):
    data, weights, stats = (tmp_path / name for name in ("a.h5", "w.h5", "stats.json"))
    spec = write_demos(data, [20, 30])
    write(weights, {"w": np.ones((2, 3), np.float32)})
    linear = {"op": "linear", "weight": {"file": str(weights), "path": "w"}}
    spec["outputs"]["x"] |= {"normalize": "mean_std", "ops": [linear]}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    assert run("stats", tmp_path / "spec.json", "-o", stats).returncode == 0
    spec["stats"] = str(stats)
    seen = [contents(cpu_daemon, spec)]
    with Daemon("--cpu", "--host-memory=100K", "--threads=3", "--kernel=baseline") as other:
        assert contents(other, spec) == seen[0]

    numbers = json.loads(stats.read_text())
    numbers["outputs"]["x"]["mean"][2] += 1
    stats.write_text(json.dumps(numbers))
    seen.append(contents(cpu_daemon, spec))
    write(weights, {"w": np.eye(2, 3, dtype=np.float32)})
    seen.append(contents(cpu_daemon, spec))
    write_demos(data, [20, 30], first=1)
    seen.append(contents(cpu_daemon, spec))
    assert len(set(seen)) == 4
