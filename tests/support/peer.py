"""A second client, written from docs/protocol.md alone."""

import contextlib
import json
import struct

import numpy as np
import pytest

OPEN, SEEK, GET, CREDIT, CLOSE, MEASURE, STATUS = range(1, 8)
OPENED, BATCH, ALIVE, ERROR, STATS, REPORT = range(65, 71)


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


@contextlib.contextmanager
def connect_peer(endpoint, **options):
    """`options` are ZeroMQ's."""
    zmq = pytest.importorskip("zmq")
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        for name, value in ({"rcvtimeo": 30000, "linger": 0} | options).items():
            setattr(socket, name, value)
        socket.connect(endpoint)
        yield Peer(socket)
