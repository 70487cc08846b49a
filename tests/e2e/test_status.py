"""`robocached status` and the metrics, against what the test's own clients have done."""

import contextlib
import json
import os
import re
import shutil
import socket
import struct
import time
from http.client import HTTPConnection
from statistics import median

import pytest

from support.c_client import Client
from support.commands import save, succeed
from support.daemon import Daemon, wait_for
from support.files import assert_stamped, write_demos
from support.peer import CREDIT, OPENED, SEEK, STATUS, connect_peer
from support.watching import READ_FAULTS, report

HOSTILE = b'a"} 1\nrobocached_clients 99\n\\ \x1b[2J\xc2\x9b\xe2\x80\xae\xff\xc3\xa9.yaml'
SHOWN = r'a"} 1\x0arobocached_clients 99\x0a\ \x1b[2J\xc2\x9b\xe2\x80\xae\xff' + "é.yaml"


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [200, 120], columns=256)


def parse_metrics(text):
    """Maps each sample's name to its (labels, value) pairs."""
    parser = pytest.importorskip("prometheus_client.parser")
    found = {}
    for family in parser.text_string_to_metric_families(text):
        assert family.type in ("counter", "gauge") and family.documentation
        for sample in family.samples:
            found.setdefault(sample.name, []).append((sample.labels, sample.value))
    return found


def status(daemon, *flags):
    return succeed("status", "--endpoint", daemon.endpoint, *flags).stdout


def scrape(daemon, path="/metrics", **headers):
    port = int(daemon.wait_for_log(r"metrics on tcp://127.0.0.1:(\d+)")[1])
    with contextlib.closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers["Content-Type"], response.read().decode()


def test_the_figures_are_those_of_the_clients(spec, tmp_path, backend, backend_flags, device):
    path = save(tmp_path, spec)
    with Daemon(*backend_flags, "--host-memory", "256M", "--gpu-memory", "256M") as daemon:
        with Client(path, 16, endpoint=daemon.endpoint, device=device, rank=1, world=2) as client:
            assert_stamped(client.epoch())
            wait_for(lambda: report(daemon)["clients"][0]["stage"] == "idle")
            for frame in range(3):
                client.get([(0, frame)])
            table = status(daemon)
            (seen,) = report(daemon)["clients"]
        daemon.wait_for_log("client 1: made")
        whole = wait_for(lambda: not (now := report(daemon))["clients"] and now)

    wanted = {"client": 1, "spec": str(path), "pid": os.getpid(), "state": "serving", "rank": 1}
    assert seen.items() >= (wanted | {"world": 2, "batch_size": 16}).items()
    assert 10 + 3 <= seen["batches"] <= 10 + 3 + seen["slots"]
    assert seen["samples"] == 16 * (seen["batches"] - 3) + 3
    assert re.search(rf"\n  1 +pid {os.getpid()} +1/2 +serving .* {path}\n", table)

    assert (whole["pid"], whole["clients_admitted"]) == (daemon.process.pid, 1)
    assert whole["samples"] == seen["samples"], "a client's figures stay when it has left"
    made = seen["samples"]
    assert whole["cache_hits"] + whole["cache_misses"] >= 2 * made
    assert whole["kernel_bytes"] >= made * 2 * 256 * 4 and whole["kernel_seconds"] > 0
    bandwidth = whole["kernel_bytes"] / whole["kernel_seconds"]
    assert whole["kernel_bytes_per_second"] == pytest.approx(bandwidth)
    memory = "host" if backend == "cpu" else "gpu"
    assert whole["memory_limit_bytes"][memory] == 256 << 20
    assert whole["cache_bytes"][memory] >= 320 * 256 * 4 and whole["buffer_bytes"][memory] == 0


def test_a_trainers_waits_are_shared_out_and_its_rate_is_timed(spec):
    with Daemon("--cpu") as daemon, connect_peer(daemon.endpoint) as peer:
        start = time.monotonic()
        peer.open(spec, slots=1)
        assert peer.receive()[0] == OPENED
        opened = time.monotonic()
        peer.send(SEEK, struct.pack("<IQQQ", 1, 0, 0, 0))
        for loan, waited in enumerate([400, 1000, 700], 1):  # a count that falls is passed over
            peer.batch()
            last_credit = time.monotonic()
            peer.send(CREDIT, struct.pack("<IIIQ", 1, 0, loan, waited * 10**9))
        peer.batch()
        longest = time.monotonic() - start
        (seen,) = report(daemon)["clients"]
    waits, work = seen["wait_seconds"], seen["work_seconds"]
    assert waits["index"] == work["index"] > 0
    assert sum(waits.values()) - waits["index"] - waits["statistics"] == pytest.approx(1000)
    assert all(waits[stage] <= work[stage] + 1e-9 for stage in work) and waits["kernels"] > 0
    assert 12 / longest <= seen["samples_per_second"] <= 12 / (last_credit - opened)
    assert (seen["waiting_share"], seen["slots_on_loan"], seen["samples"]) == (1, 1, 16)


def test_status_answers_while_a_worker_hangs_inside_hdf5(tmp_path):
    spec = write_demos(tmp_path / "stuck.h5", [10])
    with Daemon("--cpu", env=READ_FAULTS) as daemon, connect_peer(daemon.endpoint) as peer:
        peer.open(spec)
        daemon.wait_for_log("a read is stuck")
        first, second = (report(daemon)["clients"][0] for _ in range(2))
        assert (first["state"], first["stage"]) == ("opening", "index")
        assert second["wait_seconds"]["index"] > first["wait_seconds"]["index"]
        daemon.kill()


@pytest.mark.stress
def test_status_answers_within_100_ms_during_indexing(tmp_path):
    """The command's own start is left out, since a busy machine can take that long over it."""
    spec = write_demos(tmp_path / "a.h5", [4] * 10000)
    with Daemon("--cpu") as daemon, connect_peer(daemon.endpoint) as loader:
        loader.open(spec)
        times, states = [], []
        while states in ([], ["opening"]):
            start = time.monotonic()
            with connect_peer(daemon.endpoint) as peer:
                peer.send(STATUS)
                states = [each["state"] for each in json.loads(peer.receive()[1][4:-1])["clients"]]
                times.append(1000 * (time.monotonic() - start))
    print(f"{len(times)} answers took {median(times):.1f} ms, and at most {max(times):.1f}")
    assert len(times) >= 10 and sorted(times)[len(times) * 9 // 10] < 100


def test_it_finds_the_users_daemons_and_starts_none(runtime_dir):
    assert "no daemon runs in" in succeed("status", status=1).stderr
    assert not os.listdir(runtime_dir)
    with contextlib.ExitStack() as stack:
        a, b, c, dead = (
            stack.enter_context(Daemon("--cpu", listen=f"ipc://{runtime_dir}/{name}"))
            for name in ("a", "b", "c", "dead")
        )
        dead.kill()
        assert "found no daemon" in succeed("status", "--endpoint", dead.endpoint, status=1).stderr
        found = json.loads(succeed("status", "--json").stdout)["daemons"]
        assert [each["pid"] for each in found] == [each.process.pid for each in (a, b, c)]
        assert len(parse_metrics(succeed("status", "--prometheus").stdout)["robocached_info"]) == 3
        b.freeze()
        result = succeed("status", "--timeout", "2", status=1)
        b.kill()
        assert f"no answer from the daemon at {b.endpoint}" in result.stderr
        assert a.endpoint in result.stdout and c.endpoint in result.stdout


def test_the_metrics_are_the_reports_figures(spec):
    with (
        Daemon("--cpu", "--metrics", "tcp://127.0.0.1:*") as daemon,
        Client(spec, endpoint=daemon.endpoint, slots=1) as client,
    ):
        client.borrow()
        wait_for(lambda: report(daemon)["clients"][0]["stage"] == "idle")
        code, kind, scraped = scrape(daemon)
        assert (code, kind) == (200, "text/plain; version=0.0.4; charset=utf-8")
        texts, whole = [scraped, status(daemon, "--prometheus")], report(daemon)
    for metrics in map(parse_metrics, texts):
        own = {"daemon": daemon.endpoint}
        assert metrics["robocached_clients"] == [(own, 1)]
        assert metrics["robocached_samples_total"] == [(own, 8)]
        assert metrics["robocached_client_slots_on_loan"] == [(own | {"client": "1"}, 1)]
        for key in ("batches", "cache_hits", "cache_misses", "kernel_bytes", "kernel_seconds"):
            for prefix in ("robocached", "robocached_client"):
                assert metrics[f"{prefix}_{key}_total"][0][1] == pytest.approx(whole[key])
        waits = {labels["stage"]: v for labels, v in metrics["robocached_wait_seconds_total"]}
        assert waits == pytest.approx(whole["wait_seconds"])
        assert metrics["robocached_buffer_bytes"] == [
            (own | {"memory": "host"}, whole["buffer_bytes"]["host"])
        ]


def test_the_scrape_endpoint_answers_nothing_else():
    with Daemon("--cpu", "--metrics", "tcp://localhost:*") as daemon:
        assert scrape(daemon, "/metrics?x=1", Host="localhost:9400")[0] == 200
        assert scrape(daemon, "/")[0] == scrape(daemon, "/metricsx")[0] == 404
        code, _, text = scrape(daemon, Host="localhost.example")
        assert code == 421 and "robocached_" not in text


def test_metrics_on_a_private_socket(runtime_dir):
    path = runtime_dir / "metrics"
    with Daemon("--cpu", "--metrics", f"ipc://{path}"):
        assert path.stat().st_mode & 0o777 == 0o600
        for pieces, wanted in [
            ([b"GET /met", b"rics HTTP/1.0\r\n\r", b"\n"], b"200 OK"),
            ([b"GET /metrics HTTP/1.0\r\nA: ".ljust(32768, b"a")], b"431 "),
        ]:
            with socket.socket(socket.AF_UNIX) as caller:
                caller.connect(str(path))
                for piece in pieces:
                    caller.sendall(piece)
                assert caller.makefile("rb").readline().startswith(b"HTTP/1.1 " + wanted)


def test_names_stay_text_everywhere(spec, tmp_path):
    path = os.fsencode(tmp_path) + b"/" + HOSTILE
    shutil.copy(os.fsencode(save(tmp_path, spec)), path)
    with (
        Daemon("--cpu", "--metrics", "tcp://127.0.0.1:*") as daemon,
        Client("", endpoint=daemon.endpoint, spec_text=None, spec_path=path),
    ):
        table, as_json = status(daemon), status(daemon, "--json")
        for text in (table, daemon.log):
            assert f"{tmp_path}/{SHOWN}" in text and text.replace("\n", "").isprintable()
        assert as_json.isascii()
        name = json.loads(as_json)["daemons"][0]["clients"][0]["spec"]
        assert name == path.decode(errors="backslashreplace")
        metrics = parse_metrics(status(daemon, "--prometheus"))
        assert metrics["robocached_client_info"][0][0]["spec"] == f"{tmp_path}/{SHOWN}"
        assert [value for _, value in metrics["robocached_clients"]] == [1]


def test_a_port_gives_figures_but_no_names(spec, tmp_path):
    with (
        Daemon("--cpu", "--metrics", "tcp://127.0.0.1:*", listen="tcp://127.0.0.1:*") as daemon,
        Client(save(tmp_path, spec, "secret.yaml"), endpoint=daemon.endpoint, rank=1, world=2),
    ):
        public, private = scrape(daemon)[2], status(daemon, "--prometheus")
    assert "secret" in private and "secret" not in public
    ((labels, _),) = parse_metrics(public)["robocached_client_info"]
    assert [labels[name] for name in ("spec", "address", "key", "rank")] == ["", "", "", "1"]
