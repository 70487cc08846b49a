"""What the first release has stored or sent goes on working: a saved state, key files and the
status report. A later version of each, and of the protocol, is refused."""

import json
import shutil
import struct

import pytest

from support import ROOT
from support.c_client import Client, Fault, Status, ids
from support.commands import succeed
from support.daemon import Daemon
from support.files import assert_stamped, write_demos
from support.peer import BATCH, OPEN, OPENED, REPORT, SEEK, STATUS, counted, head, scripted_daemon

GOLDEN = ROOT / "tests/golden"


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [11, 7, 9])


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_state_resumes_at_its_sample(spec, connect_cpu, version):
    state = (GOLDEN / f"state/{version}/state.json").read_text()
    rest = list(map(tuple, json.loads((GOLDEN / "state/v1/rest_of_epoch.json").read_text())))
    with connect_cpu(spec, 4, shuffle=True, seed=-7) as uninterrupted:
        uninterrupted.set_epoch(3)
        before = [uninterrupted.next() for _ in range(3)]
        assert uninterrupted.save() == (GOLDEN / "state/v2/state.json").read_text().strip()
        assert ids(uninterrupted.epoch()) == rest and len(rest) + 4 * len(before) == 27
    with connect_cpu(spec, 5, shuffle=True) as client:
        for text in (state, json.dumps(json.loads(state) | {"added_later": [1]})):
            client.load(text)
            assert_stamped(samples := client.epoch())
            assert ids(samples) == rest
        with pytest.raises(Fault, match=r"version 3, and .* reads up to version 2") as fault:
            client.load(json.dumps(json.loads(state) | {"version": 3}))
        assert fault.value.status == Status.STATE


def test_a_stored_state_of_a_mixture_knows_its_weights(spec, connect_cpu):
    def mixture(*weights):
        return spec | {"data": [{"path": spec["data"], "weight": weight} for weight in weights]}

    state = (GOLDEN / "state/v2/mixture.json").read_text()
    with connect_cpu(mixture(1, 2), 4) as client, connect_cpu(mixture(2, 1), 4) as other:
        client.next()
        assert client.save() == state.strip()
        with pytest.raises(Fault, match="other weights"):
            other.load(state)


def test_stored_keys_let_their_client_in(spec, tmp_path):
    folder = shutil.copytree(GOLDEN / "keys/v1", tmp_path / "keys")
    for secret in folder.glob("*.key"):
        secret.chmod(0o600)
    flags = ["--cpu", "--key", folder / "server.key", "--allow", folder / "allowed"]
    keys = {"key": folder / "client.key", "server_key": folder / "server.pub"}
    with Daemon(*flags, listen="tcp://127.0.0.1:*") as daemon:
        with Client(spec, endpoint=daemon.endpoint, **keys) as client:
            assert_stamped(client.epoch())
        assert "has the key of sample client\n" in daemon.log
        for path in (keys["server_key"], keys["key"]):
            path.write_text(path.read_text().replace("-1 ", "-2 ", 1))
            with pytest.raises(Fault, match=f"{path}, line .*version 2, and .* version 1"):
                Client(spec, endpoint=daemon.endpoint, **keys)


def stored_status():
    return json.loads((GOLDEN / "status/v1/status.json").read_text())


def assert_keeps(now, then, place="status"):
    """Every key is still there, and holds the same kind of value."""
    if then is not None and now is not None:
        assert type(now) is type(then), place
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, place
            assert_keeps(now[key], value, f"{place}.{key}")
    elif isinstance(then, list):
        assert_keeps(now[0], then[0], f"{place}[0]")


def test_the_status_keeps_every_key(spec):
    with Daemon("--cpu") as daemon, Client(spec, endpoint=daemon.endpoint) as client:
        client.epoch()
        now = json.loads(succeed("status", "--json", "--endpoint", daemon.endpoint).stdout)
    assert_keeps(now, stored_status())
    assert now["version"] == now["daemons"][0]["version"] == 1


def test_the_status_command_reads_a_stored_report():
    def ask(report, *flags, status=0):
        answer = head(REPORT) + counted(json.dumps(report).encode() + b"\0")
        with scripted_daemon({STATUS: [answer]}) as endpoint:
            return succeed("status", "--endpoint", endpoint, *flags, status=status)

    (report,) = stored_status()["daemons"]
    assert json.loads(ask(report, "--json").stdout) == stored_status()
    table = ask(report | {"added_later": 1}).stdout
    assert f"{report['samples']:,} in all" in table and "spec.yaml" in table
    refusal = ask(report | {"version": 2}, status=1).stderr
    assert "version 2, but this command reads 1" in refusal


def test_a_daemon_of_a_later_protocol_is_refused(spec):
    with (
        scripted_daemon({OPEN: [head(OPENED, version=2)]}) as endpoint,
        pytest.raises(Fault, match=r"version 2 was sent to a peer that speaks version 1") as fault,
    ):
        Client(spec, endpoint=endpoint)
    assert fault.value.status == Status.PROTOCOL


@pytest.mark.parametrize(
    ("count", "epoch", "position", "is_next"),
    [(8, 0, 0, True), (7, 0, 0, False), (8, 1, 0, False), (8, 0, 8, False)],
)
def test_a_client_passes_over_added_fields_but_takes_no_other_batch(
    spec, count, epoch, position, is_next
):
    tensors = struct.pack("<I", 1) + counted(b"x\0") + struct.pack("<QBB", 0, 2, 0)
    opened = struct.pack("<QQIQQ", 16, 0, 1, 8, 8) + tensors + bytes(13)
    batch = struct.pack("<IIIIQQ", 1, 0, 1, count, epoch, position)
    answers = {
        OPEN: [head(OPENED) + opened + b"added"],
        SEEK: [head(BATCH) + batch + b"added", bytes(range(8))],
    }
    with scripted_daemon(answers) as endpoint, Client(spec, endpoint=endpoint) as client:
        if is_next:
            assert client.next()["x"].tolist() == list(range(8))
        else:
            with pytest.raises(Fault, match="did not send the batch that is next"):
                client.next()
