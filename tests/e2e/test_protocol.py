"""A second client, written from docs/protocol.md alone."""

import json
import struct

import numpy as np
import pytest

from support.files import stamped, write_demos

zmq = pytest.importorskip("zmq")

OPEN, SEEK, GET, CREDIT, CLOSE, OPENED, BATCH, ALIVE, ERROR = 1, 2, 3, 4, 5, 65, 66, 67, 68


def counted(data):
    return struct.pack("<I", len(data)) + data


class Peer:
    def __init__(self, socket):
        self.socket = socket

    def send(self, kind, body=b"", version=1):
        self.socket.send(b"RCHD" + struct.pack("<HH", version, kind) + body)

    def receive(self):
        while True:
            head, *payload = self.socket.recv_multipart()
            assert head[:6] == b"RCHD\1\0"
            if (kind := struct.unpack_from("<H", head, 6)[0]) != ALIVE:
                return kind, head[8:], payload

    def error(self):
        kind, body, _ = self.receive()
        assert kind == ERROR
        return *struct.unpack_from("<II", body), body[12:-1].decode()

    def open(self, spec, slots=2, delivery=0):
        fixed = struct.pack("<IIIBBBIQ16x", 4, 0, 1, 0, 0, delivery, slots, 0)
        self.send(
            OPEN, fixed + counted(b"spec\0") + counted(b"/\0") + counted(json.dumps(spec).encode())
        )

    def batch(self):
        kind, body, (payload,) = self.receive()
        assert kind == BATCH
        return struct.unpack("<IIIIQQ", body), np.frombuffer(payload, "f4", 24).reshape(4, 2, 3)


@pytest.fixture
def peer(cpu_daemon):
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.rcvtimeo, socket.linger = 30000, 0
        socket.connect(cpu_daemon.endpoint)
        yield Peer(socket)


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
