"""Under --data-root nothing outside is read, and no answer depends on what is there."""

import contextlib
import ctypes
import json
import os
import threading

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.c_client import Fault
from support.caching import CachingDaemon
from support.files import stamped, write

X = {"outputs": {"x": {"from": "x"}}}
INSIDE, SECRET = stamped(1, 4), stamped(9, 4)
OUTSIDE = "outside the daemon's data root"
libc = ctypes.CDLL(None)


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("top")
    (top / "root").mkdir()
    (top / "alias").symlink_to("root")
    return top


@pytest.fixture(scope="module")
def confined(top):
    with CachingDaemon(top / "cache", "--data-root", top / "alias") as daemon:
        yield daemon


@pytest.fixture(scope="module")
def free(top):
    with CachingDaemon(top / "cache") as daemon:
        yield daemon


@pytest.fixture
def inside(top, tmp_path):
    return write(top / "root" / tmp_path.name / "a.h5", {"x": INSIDE}).parent


@pytest.fixture
def outside(top, inside):
    """Its path starts with the root's."""
    folder = top / f"root-{inside.name}"
    write(folder / "b.h5", {"x": SECRET, "w": np.eye(3, dtype="f4")})
    (folder / "rows.bin").write_bytes(SECRET.tobytes())
    (folder / "name.bin").write_bytes(b"d_0")
    numbers = {"mean": [9] * 3, "std": [1] * 3}
    (folder / "stats.json").write_text(json.dumps({"version": 1, "outputs": {"x": numbers}}))
    return folder


@contextlib.contextmanager
def left_alone(folder):
    """Fails if the folder, or anything in it, is opened meanwhile."""
    in_access, in_open = 0x1, 0x20
    watch = libc.inotify_init1(os.O_NONBLOCK)
    try:
        assert libc.inotify_add_watch(watch, bytes(folder), in_access | in_open) >= 0
        yield
        with pytest.raises(BlockingIOError):
            os.read(watch, 4096)
    finally:
        os.close(watch)


def hdf5(path, fill):
    with h5py.File(path, "w") as file:
        fill(file)
    return {"data": path} | X


def symlink(path, target):
    path.symlink_to(target)
    return path


def external_link(inside, target):
    return hdf5(inside / "a.h5", lambda file: file.update(x=h5py.ExternalLink(target, "x")))


def soft_link_to_external(inside, outside):
    links = {"g": h5py.ExternalLink(outside / "b.h5", "/"), "x": h5py.SoftLink("/g/x")}
    return hdf5(inside / "a.h5", lambda file: file.update(links))


def link_by_a_file_inside(inside, outside):
    hdf5(inside / "c.h5", lambda file: file.update(x=h5py.ExternalLink(outside / "b.h5", "x")))
    return external_link(inside, "c.h5")


def external_storage(inside, outside, **options):
    with h5py.File(inside / "a.h5", "w", **options) as file:
        file.create_dataset("x", (4, 3), "f4", external=[(outside / "rows.bin", 0, 48)])
    return {"data": inside} | X


def split_in_external_storage(inside, outside):
    with h5py.File(write(inside / "a.h5", {"d_0/x": INSIDE}), "a") as file:
        file.create_dataset("mask/a", (1,), "S3", external=[(outside / "name.bin", 0, 3)])
    return {"data": [{"path": inside, "split": "a"}]} | X


def virtual(inside, outside, most):
    """HDF5 opens the source of one that can grow merely to learn its length."""
    space = h5py.h5s.create_simple((4, 3), (most, 3))
    space.select_hyperslab((0, 0), (1, 1), block=(most, 3))
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_virtual(space, bytes(outside / "b.h5"), b"x", space)
    return hdf5(
        inside / "a.h5",
        lambda file: h5py.h5d.create(file.id, b"x", h5py.h5t.IEEE_F32LE, space, creation),
    )


def statistics(inside, file):
    outputs = {"x": {"from": "x", "normalize": "mean_std"}}
    return {"data": inside / "a.h5", "stats": file, "outputs": outputs}


def weights(inside, file):
    ops = [{"op": "linear", "weight": {"file": file, "path": "w"}}]
    return {"data": inside / "a.h5", "outputs": {"x": {"from": "x", "ops": ops}}}


def data(path):
    return {"data": path} | X


WAYS_OUT = {
    "path": lambda i, o: data(o / "b.h5"),
    "folder": lambda i, o: data(o),
    "dots": lambda i, o: data(f"{i}/../../{o.name}/b.h5"),
    "glob": lambda i, o: data(f"{o}/*.h5"),
    "glob above the root": lambda i, o: data(f"{o}*/b.h5"),
    "glob through a link": lambda i, o: data(f"{symlink(i / 'more', o).parent}/m*/b.h5"),
    "symbolic link": lambda i, o: data(symlink(i / "c.h5", o / "b.h5")),
    "relative symbolic link": lambda i, o: data(symlink(i / "c.h5", f"../../{o.name}/b.h5")),
    "linked folder": lambda i, o: data(symlink(i / "more", o) / "b.h5"),
    "linked folder below": lambda i, o: data(symlink(i / "more", o).parent),
    "dots behind a link": lambda i, o: data(f"{symlink(i / 'up', i.parent)}/../{o.name}/b.h5"),
    "external link": lambda i, o: external_link(i, o / "b.h5"),
    "relative external link": lambda i, o: external_link(i, f"../../{o.name}/b.h5"),
    "external link to a symbolic one": lambda i, o: external_link(i, symlink(i / "c", o / "b.h5")),
    "soft link": soft_link_to_external,
    "two external links": link_by_a_file_inside,
    "statistics": lambda i, o: statistics(i, o / "stats.json"),
    "linked statistics": lambda i, o: statistics(i, symlink(i / "s.json", o / "stats.json")),
    "weights": lambda i, o: weights(i, o / "b.h5"),
    "linked weights": lambda i, o: weights(i, symlink(i / "w.h5", o / "b.h5")),
    "virtual dataset": lambda i, o: virtual(i, o, 4),
    "virtual dataset that grows": lambda i, o: virtual(i, o, h5py.h5s.UNLIMITED),
}
NEVER_READ = {
    "external storage": external_storage,
    "external storage behind a user block": lambda i, o: external_storage(i, o, userblock_size=512),
    "split in external storage": split_in_external_storage,
}


def refusal(daemon, spec):
    with pytest.raises(Fault) as fault:
        daemon.read(spec)
    return str(fault.value)


@pytest.mark.parametrize("way", WAYS_OUT | NEVER_READ)
def test_no_way_leads_out(confined, free, inside, outside, way):
    spec = (WAYS_OUT | NEVER_READ)[way](inside, outside)
    if way in WAYS_OUT:
        with free.open(spec) as client:  # which also saves an index and statistics
            assert client.epoch() and client.stats()
    with left_alone(outside):
        message = refusal(confined, spec)
    assert (OUTSIDE if way in WAYS_OUT else "uses external storage") in message
    outside.rename(outside.with_name(f"gone-{outside.name}"))
    assert refusal(confined, spec) == message


def test_links_and_dots_that_stay_inside_work(top, confined, inside):
    write(inside / "deep/er/c.h5", {"x": INSIDE})
    for path in (
        top / "alias" / inside.name / "a.h5",
        f"{inside}/deep/../a.h5",
        f"{inside}/../../root/{inside.name}//./a.h5",
        f"{top}/absent/../root/{inside.name}/a.h5",
        symlink(inside / "absolute", inside / "a.h5"),
        f"{symlink(inside / 'short', 'deep/er')}/../er/c.h5",
        f"{inside}/s*/c.h5",
        hdf5(inside / "l", lambda file: file.update(x=h5py.ExternalLink("short/c.h5", "x")))[
            "data"
        ],
    ):
        assert_array_equal(confined.read(data(path))[0]["x"], INSIDE)
    with confined.open(data(f"../root/{inside.name}/a.h5"), base_dir=top / "cache") as client:
        assert_array_equal(client.epoch()["x"], INSIDE)
    assert "Too many levels" in refusal(confined, data(symlink(inside / "loop", "loop")))
    os.mkfifo(inside / "pipe")
    assert "not a regular file" in refusal(confined, data(inside / "pipe"))


@pytest.mark.parametrize("swapped", ["sub", "sub/b.h5"])
def test_a_link_that_is_swapped_in_is_not_followed(confined, inside, outside, swapped):
    spec, stop = data(write(inside / "sub/b.h5", {"x": INSIDE})), threading.Event()
    spare = symlink(inside / "spare", outside / swapped[len("sub/") :])

    def swap():
        at_cwd, exchange = -100, 2
        while not stop.is_set():
            libc.renameat2(at_cwd, bytes(spare), at_cwd, bytes(inside / swapped), exchange)

    swapper, answers = threading.Thread(target=swap), []
    with left_alone(outside):
        swapper.start()
        try:
            while len(answers) < 40 or not any(OUTSIDE in answer for answer in answers):
                try:
                    assert_array_equal(confined.read(spec)[0]["x"], INSIDE)
                    answers.append("served")
                except Fault as fault:
                    answers.append(str(fault))
                assert len(answers) < 2000
        finally:
            stop.set()
            swapper.join()


def test_a_link_that_is_swapped_in_while_it_is_served(top, inside, outside):
    rows = stamped(1, 2000, 64)
    path = write(inside / "a.h5", {"x": rows})
    flags = "--data-root", top / "root", "--host-memory", "100K"
    with (
        CachingDaemon(top / "cache", *flags) as daemon,
        daemon.open(data(path), 8, slots=2) as client,
        left_alone(outside),
    ):
        symlink(inside / "new", outside / "b.h5").rename(path)
        with pytest.raises(Fault, match=rf"a\.h5(: leads {OUTSIDE}| has changed)"):
            client.epoch()
