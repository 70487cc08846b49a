"""What the daemon takes of memory and time, as the kernel and the driver count them."""

import contextlib
import io
import os
import re
import subprocess
import time
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from support import cuda
from support.c_client import Client
from support.daemon import Daemon, wait_for
from support.files import assert_stamped, write, write_demos
from support.peer import CLOSE, connect_peer
from support.watching import bytes_read, report

MIB = 1 << 20


def memory_of(daemon, backend):
    if backend == "cpu":
        if daemon.is_sanitized():
            pytest.skip("a sanitizer keeps memory of its own")
        return daemon.status_field("RssAnon") + daemon.status_field("RssShmem")
    query = "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"
    lines = subprocess.check_output(["nvidia-smi", *query], text=True).splitlines()
    used = dict(line.split(", ") for line in lines)
    if str(daemon.process.pid) not in used:
        pytest.skip("the driver numbers processes as another namespace does")
    return int(used[str(daemon.process.pid)]) * MIB


def wakings(daemon):
    """Of the daemon's own threads. The CUDA driver's look around a few times a second."""
    texts = [path.read_text() for path in Path(f"/proc/{daemon.process.pid}/task").glob("*/status")]
    own = [text for text in texts if not re.search(r"^Name:\s*cuda", text)]
    return [count for text in own for count in re.findall(r"ctxt_switches:\s*(\d+)", text)]


def test_by_default_it_takes_what_the_data_needs_and_once(tmp_path, backend, backend_flags, device):
    data_bytes = 64 * MIB
    spec = write_demos(tmp_path / "a.h5", [512] * 32, columns=1024)
    with Daemon(*backend_flags) as daemon, contextlib.ExitStack() as stack:
        limit = re.search(r"up to ([\d.]+) GiB", daemon.log)
        assert not limit or float(limit[1]) <= 8
        used = [memory_of(daemon, backend)]
        for seed in range(2):
            options = {"endpoint": daemon.endpoint, "device": device, "shuffle": True}
            client = stack.enter_context(Client(spec, 16, seed=seed, slots=4, **options))
            wait_for(lambda: memory_of(daemon, backend) >= used[0] + data_bytes)
            assert_stamped(client.next())
            used.append(memory_of(daemon, backend))
    first, second = np.diff(used)
    assert first < data_bytes + 40 * MIB and second < 32 * MIB


def smooth_jpegs(count):
    jpegs = []
    for frame in np.random.default_rng(0).integers(0, 256, (count, 30, 40, 3), np.uint8):
        Image.fromarray(frame).resize((640, 480)).save(jpeg := io.BytesIO(), "JPEG")
        jpegs.append(np.frombuffer(jpeg.getvalue(), np.uint8))
    return np.stack([np.pad(jpeg, (0, max(map(len, jpegs)) - len(jpeg))) for jpeg in jpegs])


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["windows", "ops", "crops", "jpegs"])
def test_gpu_memory_is_a_hard_limit(tmp_path, kind):
    budget, rows = 192 * MIB, 128
    weights = write(tmp_path / "w.h5", {"w": np.ones((2048, 2048), np.float32)})
    linear = {"op": "linear", "weight": {"file": weights, "path": "w"}}
    outputs = {
        "windows": {"from": "numbers", "steps": {"count": 8}, "normalize": "min_max"},
        "ops": {"from": "numbers", "steps": {"count": 8}, "ops": [linear, {"op": "softmax"}]},
        "crops": {"from": "raw", "crop": {"size": [200, 200], "mode": "random"}},
        "jpegs": {"from": "jpeg", "steps": [0, 1, 2, 3], "resize": {"size": [96, 96]}},
    }
    streams = {"numbers": np.ones((rows, 2048), np.float32)}
    streams["raw"] = np.ones((rows, 224, 224, 3), np.uint8)
    streams["jpeg"] = smooth_jpegs(rows)
    arrays = {f"demo_{e}/{name}": data for e in range(12) for name, data in streams.items()}
    spec = {"data": write(tmp_path / "a.h5", arrays)}
    spec["outputs"] = {"x": outputs[kind], "filling": {"from": "raw"}}
    with Daemon("--gpu", "0", "--gpu-memory", str(budget)) as daemon:
        context, most = memory_of(daemon, "gpu"), 0
        options = {"endpoint": daemon.endpoint, "device": 0, "shuffle": True, "slots": 2}
        with Client(spec, 32, **options) as first, Client(spec, 8, **options) as second:
            for _ in range(3):
                for _ in range(12):
                    first.release(first.borrow())
                    second.release(second.borrow())
                most = max(most, memory_of(daemon, "gpu") - context)
    print(kind, "MIB", context / MIB, most / MIB)
    assert budget / 2 < most <= budget


@pytest.mark.gpu
@pytest.mark.alone
def test_the_cache_gives_way_on_a_full_gpu(tmp_path):
    spec = write_demos(tmp_path / "a.h5", [512] * 64, columns=1024)
    with Daemon("--gpu", "0") as daemon:
        options = {"endpoint": daemon.endpoint, "shuffle": True, "slots": 2}
        with Client(spec, 64, device=0, **options) as first:
            wait_for(lambda: report(daemon)["cache_bytes"]["gpu"] >= 128 * MIB)
            assert_stamped(first.next())
            with cuda.memory_taken(), Client(spec, 1024, **options) as second:
                for _ in range(8):
                    assert_stamped(second.next())
                    assert_stamped(first.next())


def test_an_idle_daemon_does_nothing(tmp_path, backend_flags, device):
    """No thread wakes, so nothing is launched either."""
    spec = write_demos(tmp_path / "a.h5", [50] * 4)

    def has_slept_through():
        before = wakings(daemon)
        time.sleep(0.6)
        return wakings(daemon) == before

    with Daemon(*backend_flags) as daemon:
        if daemon.is_sanitized():
            pytest.skip("a sanitizer has threads of its own")
        holdings = daemon.holdings()
        with Client(spec, endpoint=daemon.endpoint, device=device) as client:
            assert_stamped(client.epoch())
        daemon.cache_use(1)
        daemon.await_holdings(holdings | {"descriptors": 1000})
        wait_for(has_slept_through)


@pytest.fixture(scope="module")
def slow_spec(tmp_path_factory):
    """One episode that inflates to 3 GiB, and takes seconds to load or measure."""
    path = tmp_path_factory.mktemp("slow") / "a.h5"
    row = (np.arange(MIB) % 251).astype(np.float32)
    chunk = zlib.compress(row)
    with h5py.File(path, "w") as file:
        x = file.create_dataset("x", (768, MIB), "f4", chunks=(1, MIB), compression="gzip")
        for number in range(len(x)):
            x.id.write_direct_chunk((number, 0), chunk)
    return {"data": path, "outputs": {"x": {"from": "x"}}}


def test_neither_the_first_batch_nor_leaving_waits_for_the_cache(slow_spec, backend_flags, device):
    with Daemon(*backend_flags, "--host-memory=4G", "--threads=1") as daemon:
        with Client(slow_spec, 1, endpoint=daemon.endpoint, device=device, slots=2) as client:
            assert (client.next()["x"] == np.arange(MIB) % 251).all()
        assert daemon.cache_use(1)[1] == 0
        assert bytes_read(daemon) < os.path.getsize(slow_spec["data"]) * 0.9


@pytest.mark.parametrize("ending", ["client", "daemon"])
def test_statistics_stop_with_their_client_or_daemon(tmp_path, ending):
    rows, chunks = 1 << 14, 1000
    chunk = zlib.compress((np.arange(rows * 64) % 251).astype(np.float32))
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        x = file.create_dataset("x", (chunks * rows, 64), "f4", chunks=(rows, 64), compression=1)
        for number in range(chunks):
            x.id.write_direct_chunk((number * rows, 0), chunk)
    with Daemon("--cpu", "--threads=2") as daemon, connect_peer(daemon.endpoint) as peer:
        peer.open({"data": str(path), "outputs": {"x": {"from": "x", "normalize": "min_max"}}})
        wait_for(lambda: [each["stage"] for each in report(daemon)["clients"]] == ["statistics"])
        if ending == "client":
            peer.send(CLOSE)
            wait_for(lambda: not report(daemon)["clients"])
            assert bytes_read(daemon) < os.path.getsize(path) / 2
        else:
            daemon.process.terminate()
            assert daemon.process.wait(30) == 0 and "some work has not ended" not in daemon.log
        assert "samples in" not in daemon.log


def test_indexing_stops_with_its_client(tmp_path):
    """Each episode is a link to one group, whose stamps take long to read."""
    rows, episodes = 1 << 16, 4000
    arrays = {"data/demo_0/x": np.zeros(rows, np.uint8), "data/demo_0/t": np.arange(rows) / 50}
    with h5py.File(path := write(tmp_path / "a.h5", arrays), "a") as file:
        for number in range(1, episodes):
            file[f"data/demo_{number}"] = file["data/demo_0"]
    spec = {"data": str(path), "time": "t", "outputs": {"x": {"from": "x"}}}
    stamp_bytes = arrays["data/demo_0/t"].nbytes
    with Daemon("--cpu") as daemon, connect_peer(daemon.endpoint) as peer:
        peer.open(spec)
        wait_for(lambda: bytes_read(daemon) > 3 * stamp_bytes)
        peer.send(CLOSE)
        daemon.wait_for_log("client 1: left")
        wait_for(lambda: not report(daemon)["clients"])
        assert bytes_read(daemon) < episodes * stamp_bytes / 2
        assert "indexed the files" not in daemon.log
