"""Files that change while they are served, and recorders that are writing them."""

import fcntl
import itertools
import os
import resource
import shutil
import threading

import h5py
import pytest

from support import COMMAND
from support.c_client import Client, Fault, Status
from support.caching import CachingDaemon
from support.commands import save
from support.daemon import Daemon, run
from support.files import assert_stamped, stamped, write, write_demos
from support.watching import READ_FAULTS

LENGTHS, COLUMNS = [400] * 3, 64
STORAGE = {
    "contiguous": {},
    "chunked": {"chunks": (16, COLUMNS)},
    "gzip": {"compression": "gzip"},
    "read by HDF5": {"dtype": ">f4"},
}


@pytest.fixture(scope="module")
def small_daemon():
    """Its cache holds none of the episodes."""
    with Daemon("--cpu", "--host-memory", "100K") as daemon:
        yield daemon


def link(path, target):
    with h5py.File(path, "w") as file:
        file["data"] = h5py.ExternalLink(target, "data")
    return path


def truncate(path, _):
    os.truncate(path, path.stat().st_size // 2)


def rewrite(path, other):
    shutil.copyfile(other, path)


def overwrite_unseen(path, other):
    """In place, with the same size and the old time."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(other.read_bytes()[: before.st_size])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename(path, _):
    path.rename(path.with_name("renamed.h5"))


def replace(path, other):
    shutil.copyfile(other, path.with_name("new.h5"))
    path.with_name("new.h5").rename(path)


def delete(path, _):
    path.unlink()


HARMS = [truncate, rewrite, overwrite_unseen, rename, replace, delete]


def drain(client, name):
    """Returns whether the rest of the epoch came. What does come must be the original."""
    try:
        while batch := client.next():
            assert_stamped(batch)
    except Fault as fault:
        assert fault.status == Status.DATA and name in str(fault)
        return False
    return True


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("linked", [False, True])
def test_rows_from_a_changed_file_are_an_error(tmp_path, small_daemon, storage, linked):
    path, other = tmp_path / "a.h5", tmp_path / "other.h5"
    write_demos(other, LENGTHS, COLUMNS, first=7, **STORAGE[storage])
    for harm in HARMS:
        spec = write_demos(path, LENGTHS, COLUMNS, **STORAGE[storage])
        spec |= {"data": link(tmp_path / "top.h5", "a.h5")} if linked else {}
        with Client(spec, endpoint=small_daemon.endpoint, shuffle=True, slots=2) as client:
            assert_stamped(client.next())
            harm(path, other)
            assert not drain(client, "a.h5"), harm
            position = client.ask("position")
            assert not drain(client, "a.h5") and client.ask("position") == position


@pytest.fixture(scope="module")
def disturbed_daemon():
    with Daemon("--cpu", "--host-memory", "100K", env=READ_FAULTS) as daemon:
        yield daemon


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("stream", [{}, {"columns": "0:60"}], ids=["whole", "columns"])
def test_a_change_in_the_middle_of_a_read_is_an_error(tmp_path, disturbed_daemon, storage, stream):
    """The file is still the original when the daemon opens it."""
    spec = write_demos(tmp_path / "a.h5", [2000], COLUMNS, **STORAGE[storage])
    spec |= {"streams": {"x": stream}, "outputs": {"x": {"from": "x"}}}
    with Client(spec, endpoint=disturbed_daemon.endpoint, slots=2) as client:
        assert client.get([(0, 5)])["x"][0, 0] == 5
        (tmp_path / "a.h5.touch").touch()
        with pytest.raises(Fault, match=r"a\.h5 has changed"):
            client.get([(0, 1900)])


@pytest.mark.parametrize("storage", STORAGE)
def test_rows_behind_a_link_that_has_changed_are_an_error(tmp_path, small_daemon, storage):
    spec = write_demos(tmp_path / "a.h5", LENGTHS, COLUMNS, **STORAGE[storage])
    spec["data"] = link(tmp_path / "top.h5", "a.h5")
    with Client(spec, endpoint=small_daemon.endpoint, shuffle=True, slots=2) as client:
        assert_stamped(client.next())
        link(tmp_path / "top.h5", "other.h5")
        assert not drain(client, "top.h5 has changed")


@pytest.mark.parametrize("harm", HARMS)
def test_resident_rows_stay_the_original(tmp_path, connect, harm):
    spec = write_demos(tmp_path / "a.h5", LENGTHS)
    write_demos(tmp_path / "other.h5", LENGTHS, first=7)
    with connect(spec, 64, shuffle=True) as client:
        for _ in range(3):
            assert drain(client, "a.h5")
        harm(tmp_path / "a.h5", tmp_path / "other.h5")
        for _ in range(3):
            drain(client, "a.h5")
        if harm in (rewrite, overwrite_unseen, replace):
            with connect(spec) as later:
                assert later.next()["x"][0, 0, 0] == 7000


@pytest.mark.parametrize("storage", STORAGE)
def test_a_link_that_comes_to_lead_elsewhere(tmp_path, small_daemon, storage):
    spec = write_demos(tmp_path / "a.h5", LENGTHS, COLUMNS, **STORAGE[storage])
    write_demos(tmp_path / "other.h5", LENGTHS, COLUMNS, first=7, **STORAGE[storage])
    link(tmp_path / "between.h5", "a.h5")
    spec["data"] = link(tmp_path / "top.h5", "between.h5")
    with Client(spec, endpoint=small_daemon.endpoint, shuffle=True, slots=2) as client:
        assert_stamped(client.next())
        link(tmp_path / "between.h5", "other.h5")
        with Client(spec, endpoint=small_daemon.endpoint) as later:
            assert later.next()["x"][0, 0, 0] == 7000
        drain(client, "between.h5")


@pytest.mark.parametrize("storage", STORAGE)
def test_a_folder_that_is_swapped_to_and_fro(tmp_path, small_daemon, storage):
    spec = write_demos(tmp_path / "v1/a.h5", LENGTHS, COLUMNS, **STORAGE[storage])
    write_demos(tmp_path / "v2/a.h5", LENGTHS, COLUMNS, first=7, **STORAGE[storage])
    spec["data"] = tmp_path / "now"

    def point_at(name):
        spec["data"].unlink(missing_ok=True)
        spec["data"].symlink_to(name)

    point_at("v1")
    with Client(spec, endpoint=small_daemon.endpoint, shuffle=True, slots=2) as client:
        point_at("v2")
        assert not drain(client, "now/a.h5")
        point_at("v1")
        assert any(drain(client, "now/a.h5") for _ in range(3))


def test_a_file_that_is_rewritten_without_pause_never_gives_a_mix(tmp_path, small_daemon):
    path, stop = tmp_path / "a.h5", threading.Event()
    images = []
    for first in (0, 7):
        spec = write_demos(path, [20] * 3, first=first)
        images.append(path.read_bytes())

    def scribble():
        for turn in itertools.count():
            path.write_bytes(images[turn % 2])
            if stop.wait(0.001 * (turn % 30)):
                return

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        for _ in range(40):
            try:
                with Client(spec, 60, endpoint=small_daemon.endpoint, slots=2) as client:
                    batch = client.next()
            except Fault as fault:
                assert fault.status == Status.DATA and "a.h5" in str(fault)
                continue
            batch["x"] -= 7000 * (batch["x"][0, 0, 0] > 0)
            assert_stamped(batch)
    finally:
        stop.set()
        writer.join()


def test_a_recorder_can_take_a_file_that_is_served(tmp_path, small_daemon):
    spec = write_demos(tmp_path / "a.h5", LENGTHS, COLUMNS, dtype=">f4")
    spec["data"] = link(tmp_path / "top.h5", "a.h5")
    with Client(spec, endpoint=small_daemon.endpoint, shuffle=True, slots=2) as client:
        assert_stamped(client.next())
        for name in ("a.h5", "top.h5"):
            with h5py.File(tmp_path / name, "a", locking=True) as file:
                file["more"] = 1
        assert not drain(client, ".h5 has changed")


def test_no_data_file_is_locked_even_for_an_instant(tmp_path, small_daemon):
    spec, stop, refusals = write_demos(tmp_path / "a.h5", [2]), threading.Event(), []

    def record():
        with open(spec["data"], "rb") as file:
            while not stop.is_set():
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    fcntl.flock(file, fcntl.LOCK_UN)
                except BlockingIOError as refusal:
                    refusals.append(refusal)

    recorder = threading.Thread(target=record)
    recorder.start()
    try:
        with Client(spec | {"data": [spec["data"]] * 200}, endpoint=small_daemon.endpoint, slots=2):
            pass
    finally:
        stop.set()
        recorder.join()
    assert not refusals


@pytest.mark.parametrize(
    ("options", "swmr", "message"),
    [
        ({"mode": "w"}, False, "is open for writing in another program"),
        ({"mode": "a"}, False, "is open for writing in another program"),
        ({"mode": "w", "libver": "v110"}, False, "is open for writing in another program"),
        ({"mode": "a", "locking": False}, False, "its writer is still at work"),
        ({"mode": "w", "libver": "v110"}, True, "its SWMR writer is still at work"),
    ],
)
def test_a_file_that_is_being_written_says_so(tmp_path, connect_cpu, options, swmr, message):
    spec = write_demos(tmp_path / "a.h5", [3]) | {"data": tmp_path}
    write_demos(tmp_path / "b.h5", [3], first=1)
    connect_cpu(spec).close()
    with h5py.File(tmp_path / "b.h5", **options) as file:
        if options["mode"] == "w":
            file["data/demo_0/x"] = stamped(1, 3)
            file.flush()
        if swmr:
            file.swmr_mode = True
        for data in (tmp_path, link(tmp_path / "top.data", "b.h5")):
            with pytest.raises(Fault, match=rf"b\.h5 .*{message}"):
                connect_cpu(spec | {"data": data})
        with connect_cpu(spec | {"bad_episodes": "skip"}) as client:
            assert len(client.episodes) == 1 and message in client.warnings[0]
    with connect_cpu(spec | {"bad_episodes": "skip"}) as client:
        assert len(client.episodes) == 2
        assert_stamped(client.epoch())


def test_a_marker_behind_a_dead_link_is_not_passed_over(tmp_path, connect_cpu):
    with h5py.File(write(tmp_path / "a.h5", {"x": stamped(0, 4)}), "a") as file:
        file["terminals"] = h5py.ExternalLink("gone.h5", "terminals")
    with pytest.raises(Fault, match=r"a\.h5: terminals: .*gone\.h5"):
        connect_cpu({"data": tmp_path, "outputs": {"x": {"from": "x"}}})


def write_many(folder, count, **storage):
    """A file an episode, by changing the rows in the first one's bytes."""
    image = write(folder / "0.h5", {"x": stamped(0, 2)}, **storage).read_bytes()
    dtype = storage.get("dtype", "f4")
    head, tail = image.split(stamped(0, 2).astype(dtype).tobytes())
    for episode in range(1, count):
        rows = stamped(episode, 2).astype(dtype).tobytes()
        (folder / f"{episode}.h5").write_bytes(head + rows + tail)
    return {"data": folder, "outputs": {"x": {"from": "x", "steps": [0, 1]}}}


@pytest.mark.parametrize(
    ("count", "storage", "linked"),
    [
        (2000, {}, False),
        (300, {"chunks": True}, False),
        (300, {"dtype": ">f4"}, True),
        pytest.param(2000, {"chunks": True}, True, marks=pytest.mark.stress),
        pytest.param(2000, {"dtype": ">f4"}, True, marks=pytest.mark.stress),
    ],
)
def test_many_files_with_256_descriptors(tmp_path, count, storage, linked):
    spec = write_many(tmp_path / "files", count, **storage)
    if linked:
        spec["data"] = tmp_path / "top.h5"
        with h5py.File(spec["data"], "w") as file:
            for episode in range(count):
                file[f"demo_{episode}"] = h5py.ExternalLink(f"files/{episode}.h5", "/")
    with CachingDaemon(tmp_path / "cache", "--threads", "16", "--data-root", tmp_path) as daemon:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (256, 256))
        with daemon.open(spec, 500, shuffle=True) as client:
            rows = client.epoch()
    assert len(rows["x"]) == 2 * count
    assert_stamped(rows)


def test_a_shortage_of_descriptors_skips_no_episode(tmp_path):
    spec = write_many(tmp_path / "files", 40) | {"data": tmp_path / "top.h5"}
    with h5py.File(spec["data"], "w") as file:
        for episode in range(40):
            file[f"demo_{episode}"] = h5py.ExternalLink(f"files/{episode}.h5", "/")
    spec["bad_episodes"] = "skip"
    # Through `check`, since a daemon with so few descriptors admits no loader.
    command, refusals = ["check", save(tmp_path, spec)], []
    for most in (*range(6, 20, 2), 200):
        result = run(f"--nofile={most}", COMMAND, *command, program="prlimit")
        if result.returncode == 0:
            assert "40 episodes" in result.stdout
        else:
            assert "Too many open files" in result.stderr
            refusals.append(result.stderr)
    assert len(refusals) < 8 and any("files/" in text for text in refusals)
