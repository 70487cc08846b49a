"""Who gets in. Whatever listens here does so on ipc or loopback."""

import os
import socket
import stat
import struct

import pytest

from support.c_client import Client, Fault, assert_same_bytes
from support.commands import succeed
from support.daemon import Daemon, run
from support.files import assert_stamped, write_demos
from support.peer import REPORT, STATUS, connect_peer
from support.watching import report

# There is no such GPU, so even a daemon that wrongly accepted its address would never bind it.
NEVER_STARTS = ["--gpu", "99"]
WIDE = ["tcp://*:7700", "tcp://0.0.0.0:*", "tcp://192.0.2.1:7700", "tcp://[::]:7700"]


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [50, 30])


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name in ("server", "alice", "bob", "eve"):
        succeed("keygen", folder / name)
    lines = [(folder / f"{name}.pub").read_text() for name in ("bob", "alice")]
    (folder / "allowed").write_text("# the lab\n\n" + "".join(lines).replace("\n", "\r\n"))
    return folder


@pytest.fixture(scope="module")
def key_flags(keys):
    return ["--key", keys / "server.key", "--allow", keys / "allowed"]


@pytest.fixture(scope="module")
def guarded(key_flags):
    with Daemon("--cpu", *key_flags, listen="tcp://127.0.0.1:*") as daemon:
        yield daemon


def key_in(path):
    return path.read_text().split()[1].encode()


def test_the_default_endpoint_is_private(spec, runtime_dir, monkeypatch):
    folder = runtime_dir / "new"
    monkeypatch.setenv("RC_RUNTIME_DIR", str(folder))
    mask = os.umask(0)
    try:
        with Client(spec) as client:
            assert_stamped(client.next())
    finally:
        os.umask(mask)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}


@pytest.mark.parametrize("fault", ["mode", "owner", "link"])
def test_both_sides_refuse_a_folder_that_is_not_private(spec, runtime_dir, monkeypatch, fault):
    folder = runtime_dir / "shared"
    if fault == "link":
        folder.symlink_to(runtime_dir)
    else:
        folder.mkdir(0o700)
    if fault == "mode":
        folder.chmod(0o750)
    elif fault == "owner" and os.geteuid() == 0:
        os.chown(folder, 65534, -1)
    elif fault == "owner":
        pytest.skip("only root can give a folder away")
    monkeypatch.setenv("RC_RUNTIME_DIR", str(folder))
    for command in ("--cpu", "status"):
        assert "only you can enter" in succeed(command, status=1).stderr
    with pytest.raises(Fault, match="only you can enter"):
        Client(spec)
    assert [path.name for path in runtime_dir.rglob("*")] == ["shared"]


@pytest.mark.parametrize("address", WIDE)
def test_beyond_loopback_needs_keys_and_a_data_root(address, key_flags, tmp_path):
    root = ["--data-root", tmp_path]
    for flags, wanted in [
        ([], "needs --key and --allow, and --data-root;"),
        (root, "needs --key and --allow;"),
        (key_flags, "needs --data-root;"),
        ([*key_flags, *root, "--metrics", address], "--metrics takes ipc or loopback"),
    ]:
        assert wanted in succeed(*NEVER_STARTS, "--listen", address, *flags, status=2).stderr
    with_both = succeed(*NEVER_STARTS, "--listen", address, *key_flags, *root, status=1)
    assert "GPU 99" in with_both.stderr


@pytest.mark.parametrize("host", ["eth0", "127.0.0.1.example", "127.0.0.1;0.0.0.0", "[", ""])
def test_a_host_that_is_no_address_is_refused(host):
    result = succeed(*NEVER_STARTS, "--listen", f"tcp://{host}:7700", status=2)
    assert "localhost, *, or an address" in result.stderr


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "127.3.2.1", "[::1]"])
def test_loopback_needs_keys_too(host, tmp_path):
    for flags in ([], ["--data-root", tmp_path], ["--detach"]):
        said = succeed(*NEVER_STARTS, "--listen", f"tcp://{host}:7700", *flags, status=2).stderr
        assert "every user of this machine can reach" in said and "--key and --allow" in said


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
def test_with_keys_loopback_needs_no_data_root(spec, host):
    if host == "[::1]":
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("no IPv6 loopback")
    with (
        Daemon("--cpu", listen=f"tcp://{host}:*") as daemon,
        Client(spec, endpoint=daemon.endpoint) as client,
    ):
        assert_stamped(client.next())


@pytest.mark.parametrize("flag", ["--listen", "--metrics"])
def test_an_abstract_socket_which_has_no_mode_is_refused(flag):
    assert "is not an endpoint" in succeed(*NEVER_STARTS, flag, "ipc://@rc", status=2).stderr


@pytest.mark.parametrize("given", ["{}/link", "real"])
def test_a_detached_daemon_keeps_its_data_root(tmp_path, runtime_dir, monkeypatch, given):
    outside = write_demos(tmp_path / "a.h5", [20])
    write_demos(tmp_path / "real/a.h5", [20])
    (tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(tmp_path)
    root, endpoint = given.format(tmp_path), f"ipc://{runtime_dir}/socket"
    succeed("--cpu", "--detach", "--listen", endpoint, "--data-root", root)
    with Client(outside | {"data": tmp_path / root / "a.h5"}, endpoint=endpoint) as client:
        assert_stamped(client.next())
    with pytest.raises(Fault, match="outside the daemon's data root"):
        Client(outside, endpoint=endpoint)


def test_keygen_writes_a_pair_and_replaces_nothing(keys):
    zmq = pytest.importorskip("zmq")
    secret = (keys / "alice.key").read_text()
    assert stat.S_IMODE((keys / "alice.key").stat().st_mode) == 0o600
    assert zmq.curve_public(key_in(keys / "alice.key")) == key_in(keys / "alice.pub")
    assert key_in(keys / "alice.pub") != key_in(keys / "bob.pub")
    assert "never replaces" in succeed("keygen", keys / "alice", status=1).stderr
    assert (keys / "alice.key").read_text() == secret
    (keys / "half.pub").write_text("mine")
    succeed("keygen", keys / "half", status=1)
    assert not (keys / "half.key").exists() and (keys / "half.pub").read_text() == "mine"


def test_wrong_key_files_are_named_and_no_secret_is_shown(keys, tmp_path):
    own, allowed = keys / "server.key", keys / "allowed"
    public = (keys / "alice.pub").read_text()
    texts = {"open.key": own.read_text(), "empty": "# nobody\n", "cut": public + public[:40]}
    texts |= {"joined": public.strip() + public, "leaky": public.strip() + own.read_text()}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o644)
    for flags, message in [
        (["--key", own], "--key and --allow go together"),
        (["--allow", allowed], "--key and --allow go together"),
        (["--key", tmp_path / "open.key", "--allow", allowed], "open to every user"),
        (["--key", keys / "server.pub", "--allow", allowed], "the .key file is needed"),
        (["--key", own, "--allow", own], "line 1: this is a secret key"),
        (["--key", own, "--allow", tmp_path / "empty"], "lists no key"),
        (["--key", own, "--allow", tmp_path / "cut"], "cut, line 2: the key is damaged"),
        (["--key", own, "--allow", tmp_path / "joined"], "joined, line 1: it holds two keys"),
        (["--key", own, "--allow", tmp_path / "leaky"], "leaky, line 1: it holds two keys"),
        (["--key", own, "--allow", tmp_path], "a plain file"),
        (["--key", tmp_path / "absent", "--allow", allowed], "No such file"),
    ]:
        said = succeed(*NEVER_STARTS, *flags, status=2).stderr
        assert message in said and key_in(own).decode() not in said


def test_an_allowed_key_gets_the_same_bytes(guarded, keys, spec, connect_cpu):
    own, server = str(keys / "alice.key"), str(keys / "server.pub")
    with (
        Client(spec, endpoint=guarded.endpoint, key=own, server_key=server) as client,
        connect_cpu(spec) as local,
    ):
        assert_same_bytes(client.epoch(), local.epoch())
        (seen,) = report(guarded, "--key", keys / "bob.key", "--server-key", server)["clients"]
        assert (seen["key"], seen["address"], seen["pid"]) == ("alice", "127.0.0.1", None)


@pytest.mark.parametrize(
    ("own", "trusted", "message"),
    [
        ("eve.key", "server.pub", "does not allow this client's key"),
        ("alice.key", "eve.pub", "another key"),
        (None, None, "needs keys"),
    ],
)
def test_nobody_else_gets_batches_or_the_status(guarded, keys, spec, own, trusted, message):
    paths = [name and str(keys / name) for name in (own, trusted)]
    with pytest.raises(Fault, match=message):
        Client(spec, endpoint=guarded.endpoint, key=paths[0], server_key=paths[1])
    variables = {"RC_KEY": paths[0] or "", "RC_SERVER_KEY": paths[1] or ""}
    result = run("status", "--endpoint", guarded.endpoint, "--timeout", 30, **variables)
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr
    if own == "eve.key":
        assert f"does not list its key {key_in(keys / 'eve.pub').decode()}" in guarded.log


def test_any_zeromq_program_can_use_the_keys(guarded, keys):
    with connect_peer(
        guarded.endpoint,
        curve_serverkey=key_in(keys / "server.pub"),
        curve_publickey=key_in(keys / "bob.pub"),
        curve_secretkey=key_in(keys / "bob.key"),
    ) as peer:
        peer.send(STATUS)
        assert peer.receive()[0] == REPORT


def test_zeromqs_first_protocol_which_has_no_keys_gets_no_answer(guarded):
    question = b"RCHD" + struct.pack("<HH", 1, STATUS)
    with socket.create_connection(("127.0.0.1", int(guarded.endpoint.rpartition(":")[2]))) as old:
        old.settimeout(30)
        old.sendall(b"\1\0" + bytes([len(question) + 1, 0]) + question)
        assert b"RCHD" not in b"".join(iter(lambda: old.recv(4096), b""))
