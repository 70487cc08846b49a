"""A second client, and a daemon that answers by script, written from docs/protocol.md alone."""

import contextlib
import json
import struct
import threading

import numpy as np
import pytest

OPEN, SEEK, GET, CREDIT, CLOSE, MEASURE, STATUS = range(1, 8)
OPENED, BATCH, ALIVE, ERROR, STATS, REPORT = range(65, 71)


def counted(data):
    return struct.pack("<I", len(data)) + data


def head(kind, version=1):
    return b"RCHD" + struct.pack("<HH", version, kind)


class Peer:
    def __init__(self, socket):
        self.socket = socket

    def send(self, kind, body=b"", version=1):
        self.socket.send(head(kind, version) + body)

    def receive(self):
        while True:
            first, *payload = self.socket.recv_multipart()
            assert first[:6] == b"RCHD\1\0"
            if (kind := struct.unpack_from("<H", first, 6)[0]) != ALIVE:
                return kind, first[8:], payload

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


@contextlib.contextmanager
def scripted_daemon(answers):
    """Gives its endpoint. `answers` maps a message's type to the frames of the reply."""
    zmq = pytest.importorskip("zmq")
    over = threading.Event()

    def serve():
        while not over.is_set():
            if socket.poll(20):
                sender, message = socket.recv_multipart()
                if frames := answers.get(struct.unpack_from("<H", message, 6)[0]):
                    socket.send_multipart([sender, *frames])

    with zmq.Context() as context, context.socket(zmq.ROUTER) as socket:
        socket.linger = 0
        port = socket.bind_to_random_port("tcp://127.0.0.1")
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield f"tcp://127.0.0.1:{port}"
        finally:
            over.set()
            thread.join()
