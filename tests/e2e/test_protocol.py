"""The daemon's side of docs/protocol.md, with a client that shares no code with it."""

import json
import struct

import numpy as np
import pytest

from support.daemon import Daemon, wait_for
from support.files import stamped, write_demos
from support.peer import BATCH, CREDIT, GET, OPEN, OPENED, REPORT, SEEK, STATUS, connect_peer, head
from support.watching import report


@pytest.fixture
def peer(cpu_daemon):
    with connect_peer(cpu_daemon.endpoint) as peer:
        yield peer


@pytest.fixture
def spec(tmp_path):
    return write_demos(tmp_path / "a.h5", [40])


@pytest.fixture
def opened(peer, spec):
    peer.open(spec)
    kind, body, _ = peer.receive()
    samples, _, slots = struct.unpack_from("<QQI", body)
    assert (kind, samples, slots) == (OPENED, 40, 2)
    return peer


def test_batches_come_only_against_credit(opened):
    opened.send(SEEK, struct.pack("<IQQQ", 1, 0, 0, 8))
    (first, rows), (second, _) = opened.batch(), opened.batch()
    assert (first, second) == ((1, 0, 1, 4, 0, 8), (1, 1, 1, 4, 0, 12))
    np.testing.assert_array_equal(rows[:, 0], stamped(0, 12)[8:])
    # Had a third batch been sent without credit, it would arrive before the answer to this run.
    opened.send(GET, struct.pack("<IIQQ", 2, 1, 0, 39))
    opened.send(CREDIT, struct.pack("<IIIQ", 1, 1, 1, 0))
    head, rows = opened.batch()
    assert head == (2, 1, 2, 1, 0, 0) and rows[0, 0, 0] == 39


@pytest.mark.parametrize(
    ("kind", "body", "message"),
    [
        (CREDIT, struct.pack("<IIIQ", 1, 0, 0, 0), "slot 0 of generation 0 is not on loan"),
        (CREDIT, struct.pack("<IIIQ", 1, 7, 1, 0), "slot 7 of generation 1 is not on loan"),
        (CREDIT, struct.pack("<I", 2**32 - 1), "malformed"),
        (SEEK, struct.pack("<IQQQ", 0, 0, 0, 0), "run 0 does not come after run 0"),
        (SEEK, struct.pack("<IQQQ", 1, 0, 0, 41), "out of range"),
        (GET, struct.pack("<II", 1, 5) + bytes(80), "from 1 to batch_size"),
        (BATCH, bytes(32), "out of turn"),
        (40, b"", "type 40 is unknown"),
    ],
)
def test_a_wrong_message_ends_its_connection(opened, kind, body, message):
    opened.send(kind, body)
    run, status, text = opened.error()
    assert (run, status) == (0, 11) and message in text
    opened.send(SEEK, struct.pack("<IQQQ", 1, 0, 0, 0))
    assert "does not know this loader" in opened.error()[2]


def test_strangers_are_answered(peer, spec):
    peer.send(OPEN, version=7)
    assert "version 7 was sent to a peer that speaks version 1" in peer.error()[2]
    peer.socket.send_multipart([b"GET / HTTP/1.1", b"more"])
    assert "not a robocached message" in peer.error()[2]
    peer.open(spec, delivery=1)
    assert "need an ipc endpoint and its lifeline" in peer.error()[2]
    peer.open(spec)
    assert peer.receive()[0] == OPENED


def test_anyone_may_ask_for_the_report(peer, cpu_daemon):
    peer.send(STATUS)
    kind, body, _ = peer.receive()
    assert kind == REPORT and json.loads(body[4:-1])["pid"] == cpu_daemon.process.pid


def test_a_message_past_the_limit_is_refused(peer):
    for _ in range(2):
        peer.send(STATUS, bytes((17 << 20) - 8))
        assert peer.receive()[0] == REPORT
    peer.send(STATUS, bytes((17 << 20) - 7))
    assert peer.error() == (0, 11, "a message has 17825793 bytes, but the limit is 17.0 MiB")


def test_a_message_of_several_frames_is_refused(peer):
    peer.socket.send_multipart([head(STATUS), b"more"])
    assert peer.error() == (0, 11, "a client's message must be one frame")


def test_a_far_larger_message_is_not_even_read():
    with Daemon("--cpu") as daemon, connect_peer(daemon.endpoint) as peer:
        before = daemon.status_field("VmHWM")
        peer.socket.send(head(STATUS) + bytes(64 << 20), copy=False)
        # ZeroMQ connects again, so this is the first that the daemon answers.
        wait_for(lambda: peer.send(OPEN, version=7) or peer.socket.poll(100))
        assert "version 7" in peer.error()[2]
        assert daemon.status_field("VmHWM") - before < 16 << 20


def test_a_client_that_returns_what_it_has_not_read_is_ended(tmp_path):
    spec = write_demos(tmp_path / "a.h5", [40], columns=1 << 15)  # a batch is 1 MiB
    with Daemon("--cpu") as daemon, connect_peer(daemon.endpoint, rcvhwm=1) as peer:
        peer.open(spec, slots=1)
        assert peer.receive()[0] == OPENED
        peer.send(SEEK, struct.pack("<IQQQ", 1, 0, 0, 0))
        for loan in range(1, 20):
            wait_for(lambda loan=loan: report(daemon)["batches"] == loan or "unread" in daemon.log)
            peer.send(CREDIT, struct.pack("<IIIQ", 1, 0, loan, 0))
        assert "client 1: the client asks for more, with 10 messages unread" in daemon.log


def test_answers_to_one_who_never_reads_do_not_pile_up():
    options = {"rcvhwm": 1, "sndhwm": 1}  # so the daemon has seen most questions once they are sent
    questions = 3000
    with Daemon("--cpu") as daemon, connect_peer(daemon.endpoint, **options) as peer:
        for _ in range(questions):
            peer.send(STATUS, bytes(4096))
        answers = 0
        while True:
            if not peer.socket.poll(100):
                peer.send(OPEN, version=7)
            elif peer.receive()[0] == REPORT:
                answers += 1
            else:
                break
        # Some are in the sockets' buffers, and some were asked for after reading had begun.
        assert 0 < answers < questions / 2
