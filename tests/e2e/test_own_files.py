"""A loader gets the files that its own process would open, whoever has started the daemon."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from support import BUILD, COMMAND, ROOT
from support.c_client import Client, Fault, Status
from support.commands import succeed
from support.containers import contained
from support.daemon import Daemon, daemons_at, kill_daemon_at, program_environment, wait_for
from support.files import stamped, write

OUTPUTS = {"x": {"from": "x"}}


def write_episode(path, number):
    return write(path, {"x": stamped(number, 4)})


def numbers_in(samples):
    """Of the episodes that write_episode wrote. It checks every row."""
    rows = samples["x"].reshape(-1, 4, 3)
    numbers = [int(episode[0, 0]) // 1000 for episode in rows]
    np.testing.assert_array_equal(rows, [stamped(number, 4) for number in numbers])
    return numbers


def read(data, **options):
    with Client({"data": data, "outputs": OUTPUTS}, **options) as client:
        return numbers_in(client.epoch())


@pytest.fixture
def default(runtime_dir):
    return f"ipc://{runtime_dir}/cpu"


def fill_home(home, number):
    """Returns what the spec of the test below gives there."""
    write_episode(home / "data/e.h5", number)
    weight = np.random.default_rng(number).normal(size=(2, 3)).astype(np.float32)
    write(home / "w.h5", {"w": weight})
    statistics = {"outputs": {"x": {"mean": [number] * 3, "std": [500] * 3}}}
    (home / "stats.json").write_text(json.dumps(statistics))
    return (stamped(number, 4) - number) / 500 @ weight.T


@pytest.mark.parametrize("starter", ["a loader", "the user", "the user, and named"])
@pytest.mark.parametrize("data", ["~/data/e.h5", "~/data", "~/d*/*.h5"])
def test_each_home_has_its_own_files_and_all_share_a_daemon(
    tmp_path, runtime_dir, default, monkeypatch, request, starter, data
):
    homes = [tmp_path / name for name in ("first", "sec[o]nd")]
    wanted = [fill_home(home, number) for number, home in enumerate(homes, 1)]
    linear = {"op": "linear", "weight": {"file": "~/w.h5", "path": "w"}}
    outputs = {"x": {"from": "x", "normalize": "mean_std", "ops": [linear]}}
    statistics = {"stats": "~/stats.json"}
    specs = [{"data": data, **statistics}, {"data": [{"path": data, **statistics}]}]
    if starter != "a loader":
        daemon = Daemon("--cpu", listen=default, env={"HOME": str(homes[0])})
        request.addfinalizer(daemon.__enter__().__exit__)
    options = {"endpoint": default} if "named" in starter else {}
    for spec in specs:
        for home, rows in zip(homes, wanted, strict=True):
            monkeypatch.setenv("HOME", str(home))
            with Client(spec | {"outputs": outputs}, **options) as client:
                np.testing.assert_allclose(client.epoch()["x"].reshape(4, 2), rows, atol=1e-4)
    assert len(daemons_at(runtime_dir)) == 1


def test_a_loader_without_a_home_does_not_get_the_daemons(tmp_path, monkeypatch):
    write_episode(tmp_path / "e.h5", 1)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert read("~/e.h5") == [1]
    monkeypatch.delenv("HOME")
    with pytest.raises(Fault, match=r"~/e\.h5: No such file"):
        read("~/e.h5")


def test_a_successor_gets_the_home_that_the_loader_opened_in(tmp_path, runtime_dir, monkeypatch):
    for number in (1, 2):
        write_episode(tmp_path / f"{number}/e.h5", number)
    monkeypatch.setenv("HOME", str(tmp_path / "1"))
    with Client({"data": "~/e.h5", "outputs": OUTPUTS}, slots=1) as client:
        kill_daemon_at(runtime_dir)
        monkeypatch.setenv("HOME", str(tmp_path / "2"))
        assert read("~/e.h5") == [2]
        assert [numbers_in(client.epoch()) for _ in range(2)] == [[1], [1]]


def test_over_tcp_the_home_is_the_daemons(tmp_path):
    write_episode(tmp_path / "e.h5", 3)
    with Daemon("--cpu", listen="tcp://127.0.0.1:*", env={"HOME": str(tmp_path)}) as daemon:
        assert read("~/e.h5", endpoint=daemon.endpoint) == [3]


def link_to_target(path, kind):
    path.parent.mkdir()
    with h5py.File(path, "w") as file:
        if kind == "EXT":
            file["x"] = h5py.ExternalLink("target.h5", "x")
        else:
            layout = h5py.VirtualLayout((4, 3), np.float32)
            layout[:] = h5py.VirtualSource("target.h5", "x", (4, 3))
            file.create_virtual_dataset("x", layout)
    return path


@pytest.mark.parametrize("kind", ["EXT", "VDS"])
def test_links_follow_the_loaders_prefix(tmp_path, runtime_dir, default, monkeypatch, kind):
    path = link_to_target(tmp_path / "data/e.h5", kind)
    for number in (1, 2):
        write_episode(tmp_path / f"{number}/target.h5", number)
    name = f"HDF5_{kind}_PREFIX"
    with Daemon("--cpu", listen=default, env={name: str(tmp_path / "1")}) as daemon:
        monkeypatch.setenv(name, str(tmp_path / "2"))
        assert read(tmp_path / "1/target.h5") == [1] and len(daemons_at(runtime_dir)) == 1
        with pytest.raises(Fault, match=f"{name}.* differs"):
            read(path, endpoint=daemon.endpoint)
        for number in (2, 1, 2):
            monkeypatch.setenv(name, str(tmp_path / str(number)))
            assert read(path) == [number]
        assert len(daemons_at(runtime_dir)) == 2


def test_a_link_is_not_found_in_the_daemons_working_folder(tmp_path, monkeypatch):
    path = link_to_target(tmp_path / "data/e.h5", "EXT")
    for number in (1, 2):
        write_episode(tmp_path / f"{number}/target.h5", number)
    with Daemon("--cpu", cwd=tmp_path / "1") as daemon:
        monkeypatch.chdir(tmp_path / "1")
        assert read(path, endpoint=daemon.endpoint) == [1]
        monkeypatch.chdir(tmp_path / "2")
        with pytest.raises(Fault, match=r"target\.h5 is not the same for this process") as fault:
            read(path, endpoint=daemon.endpoint)
        assert fault.value.status == Status.DATA


def test_a_path_through_proc_self_is_not_the_daemons(tmp_path, monkeypatch):
    for number in (1, 2):
        write_episode(tmp_path / f"{number}/e.h5", number)
    monkeypatch.chdir(tmp_path / "2")
    with Daemon("--cpu", cwd=tmp_path / "1") as daemon, pytest.raises(Fault, match="not the same"):
        read("/proc/self/cwd/e.h5", endpoint=daemon.endpoint)


# Containers

READ = """
import json, sys
from support.c_client import Client, Fault
try:
    for _ in range(2):
        with Client({"data": sys.argv[1], "outputs": {"x": {"from": "x"}}},
                    endpoint=sys.argv[2] or None) as client:
            rows = client.epoch()["x"].tolist()
    print(json.dumps(rows))
except Fault as fault:
    print(json.dumps(str(fault)))
"""


def read_within(prefix, data, endpoint=""):
    """The episodes' numbers, or the error's text."""
    command = [*prefix, sys.executable, "-c", READ, data, endpoint]
    answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return answer if isinstance(answer, str) else numbers_in({"x": np.float32(answer)})


@pytest.fixture
def disks(tmp_path):
    """`data` is where the others get mounted. It holds episode 1, and an empty folder."""
    for number, name in enumerate(("data", "second", "third"), 1):
        write_episode(tmp_path / name / "e.h5", number)
    (tmp_path / "data/more").mkdir()
    return tmp_path


def test_containers_that_share_tmp_get_their_own_data(disks, runtime_dir):
    path = disks / "data/e.h5"
    assert read_within(contained((disks / "second", path.parent)), path) == [2]
    assert read_within(contained((disks / "third", path.parent)), path) == [3]
    assert read(path) == read(path) == [1]
    assert len(daemons_at(runtime_dir)) == 3, "one for each view, whose loaders share it"


def test_a_view_keeps_its_daemon_when_the_default_endpoint_is_free_again(disks, runtime_dir):
    path = disks / "data/e.h5"
    assert read_within(contained(), path) == [1]
    (theirs,) = daemons_at(runtime_dir)
    assert read(path) == [1]
    (ours,) = set(daemons_at(runtime_dir)) - {theirs}
    os.kill(theirs, signal.SIGTERM)
    wait_for(lambda: daemons_at(runtime_dir) == [ours])
    assert read(path) == [1] and daemons_at(runtime_dir) == [ours]


@pytest.mark.parametrize(
    ("data", "source", "place", "wanted"),
    [
        ("data/e.h5", "second", "data", [2]),
        ("data", "second/e.h5", "data/e.h5", [2]),
        ("data", "second", "data/more", [1, 2]),
        ("d*/*/e.h5", "second", "data/more", [2]),
        ("[dt]*/e.h5", "second", "third", [1, 2]),
        ("data/more/e.h5", "second", "data/more", [2]),
    ],
)
def test_the_users_own_daemon_never_gives_a_container_other_files(
    disks, default, data, source, place, wanted
):
    container = contained((disks / source, disks / place))
    with Daemon("--cpu", listen=default):
        assert read_within(container, disks / data) == wanted
        refusal = read_within(container, disks / data, default)
        assert any(words in refusal for words in ("not the same", "No such file", "found no HDF5"))


@pytest.mark.parametrize("file", ["stats.json", "w.h5"])
def test_statistics_and_weights_are_compared_too(tmp_path, default, file):
    fill_home(tmp_path / "own", 1), fill_home(tmp_path / "other", 2)
    linear = {"op": "linear", "weight": {"file": tmp_path / "own/w.h5", "path": "w"}}
    spec = {
        "data": tmp_path / "own/data",
        "stats": tmp_path / "own/stats.json",
        "outputs": {"x": {"from": "x", "normalize": "mean_std", "ops": [linear]}},
    }
    container = contained((tmp_path / "other" / file, tmp_path / "own" / file))
    command = [*container, COMMAND, "--cpu", "--detach", "--listen", default]
    subprocess.run(command, check=True, capture_output=True, env=program_environment())
    with pytest.raises(Fault, match=f"{file} is not the same"):
        Client(spec, endpoint=default)


def test_a_sandboxed_daemon_is_found_where_it_sees_the_same_files(disks, runtime_dir, default):
    """As under systemd, whose ProtectSystem gives the daemon mounts of its own."""
    sandbox = contained((disks / "data", disks / "data"), (disks / "second", disks / "third"))
    command = [*sandbox, COMMAND, "--cpu", "--detach", "--listen", default]
    subprocess.run(command, check=True, capture_output=True, env=program_environment())
    assert read(disks / "data") == read(disks / "d*/*.h5", endpoint=default) == [1]
    assert len(daemons_at(runtime_dir)) == 1
    assert read(disks / "third") == [3]
    assert read(disks / "data") == [1]
    daemons = json.loads(succeed("status", "--json").stdout)["daemons"]
    assert [found["clients_admitted"] for found in daemons] == [4, 1], "it stays the first choice"


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="the sanitizers need /proc")
def test_roots_without_proc_get_their_own_data(disks):
    needed = [sys.prefix, sys.base_prefix, ROOT, BUILD, COMMAND, disks]
    tops = {"usr", "bin", "lib", "lib64", "etc", "dev", "tmp", *(Path(p).parts[1] for p in needed)}
    for number, name in ((2, "second"), (3, "third")):
        root = disks / f"root_{number}"
        binds = [(f"/{top}", root / top) for top in sorted(tops) if Path("/", top).exists()]
        for _, place in binds:
            place.mkdir(parents=True)
        prefix = [*contained((disks / name, disks / "data"), *binds), "unshare", "--root", root]
        assert read_within(prefix, disks / "data") == [number]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may choose its groups")
def test_a_daemon_with_other_groups_is_not_shared(disks, runtime_dir):
    command = [sys.executable, "-c", READ, disks / "data", ""]
    for groups in ([7], [7, 8], [8, 7]):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, extra_groups=groups)
    assert len(daemons_at(runtime_dir)) == 2
