"""A loader and a daemon of different releases. The older one answers by script."""

import json
import struct

import pytest

import robocached
from support import ROOT
from support.c_client import Client, Fault, Status, join
from support.daemon import Daemon, daemons_at
from support.files import assert_stamped
from support.peer import OPEN, OPENED, REPORT, STATUS, counted, head, scripted_daemon
from support.watching import report

(OLD_REPORT,) = json.loads((ROOT / "tests/golden/status/v1/status.json").read_text())["daemons"]
TENSORS = struct.pack("<I", 1) + counted(b"x\0") + struct.pack("<QBB", 0, 2, 0)
OLD_OPENED = {OPEN: [head(OPENED) + struct.pack("<QQIQQ", 16, 0, 1, 8, 8) + TENSORS + bytes(13)]}


def reporting(answer):
    return {STATUS: [head(REPORT) + counted(json.dumps(answer).encode() + b"\0")]}


@pytest.mark.parametrize("release", [None, "0.0.9"])
def test_loaders_pass_an_older_daemon_by_and_share_one_of_their_own(
    spec, runtime_dir, cpu_daemon, release
):
    answer = report(cpu_daemon) | {"release": release} if release else OLD_REPORT
    with scripted_daemon(reporting(answer) | OLD_OPENED, runtime_dir / "cpu"):
        for _ in range(2):
            with robocached.Loader(spec, 64, framework="numpy", augment=False) as loader:
                assert_stamped(join(list(loader)))
    assert len(daemons_at(runtime_dir)) == 1


def test_a_later_daemon_is_used(spec, runtime_dir, cpu_daemon):
    answer = report(cpu_daemon) | {"release": "0.10.0"}
    with (
        scripted_daemon(reporting(answer) | OLD_OPENED, runtime_dir / "cpu"),
        Client(spec, transport=1) as client,
    ):
        assert client.ask("num_samples") == 16 and not daemons_at(runtime_dir)


def test_an_older_daemon_that_is_named_serves_with_a_warning(spec):
    with scripted_daemon(OLD_OPENED) as endpoint, pytest.warns(UserWarning, match="release 0.1"):
        loader = robocached.Loader(spec, 8, framework="numpy", endpoint=endpoint)
    with loader:
        loader.load_state_dict(loader.state_dict())
        assert loader.num_samples == 16 and loader.state_dict()["weights"] == ""


@pytest.mark.parametrize("options", [{"augment": False}, {"stats": {"outputs": {}}}])
def test_what_an_older_daemon_would_pass_over_is_an_error(spec, options):
    message = f"release 0.1, which does not know .*`{next(iter(options))}`"
    with scripted_daemon(OLD_OPENED) as endpoint, pytest.raises(robocached.Error, match=message):
        robocached.Loader(spec, 8, framework="numpy", endpoint=endpoint, **options)


def test_an_older_daemon_is_not_left_to_find_the_home_folder(spec, runtime_dir):
    with (
        scripted_daemon(OLD_OPENED, runtime_dir / "old") as endpoint,
        pytest.raises(Fault, match="does not know this process's home folder"),
    ):
        Client(spec | {"data": "~/a.h5"}, endpoint=endpoint, transport=1)


def test_an_older_successor_is_refused(spec, runtime_dir):
    endpoint = f"ipc://{runtime_dir}/socket"
    with (
        Daemon("--cpu", listen=endpoint) as first,
        Client(spec, endpoint=endpoint, transport=1) as client,
    ):
        first.kill()
        (runtime_dir / "socket.fd").unlink()
        with (
            scripted_daemon(OLD_OPENED, runtime_dir / "socket"),
            pytest.raises(Fault, match=r"the new daemon is of release 0\.1") as fault,
        ):
            client.next()
    assert fault.value.status == Status.PROTOCOL
