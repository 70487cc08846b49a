"""A second client, and a daemon that answers by script, written from docs/protocol.md alone."""

import contextlib
import json
import select
import socket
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
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        for name, value in ({"rcvtimeo": 30000, "linger": 0} | options).items():
            setattr(dealer, name, value)
        dealer.connect(endpoint)
        yield Peer(dealer)


@contextlib.contextmanager
def scripted_daemon(answers, path=None):
    """Gives its endpoint: on tcp, or at `path` with a lifeline.

    `answers` maps a message's type to the frames of the reply."""
    zmq = pytest.importorskip("zmq")
    over = threading.Event()

    def serve():
        while not over.is_set():
            if path and select.select([lifelines], [], [], 0)[0]:
                with contextlib.suppress(OSError):
                    stack.enter_context(lifelines.accept()[0]).sendall(b"\1" * 8)
            if router.poll(20):
                sender, message = router.recv_multipart()
                if frames := answers.get(struct.unpack_from("<H", message, 6)[0]):
                    router.send_multipart([sender, *frames])

    with contextlib.ExitStack() as stack:
        router = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.ROUTER))
        router.linger = 0
        router.bind(f"ipc://{path}" if path else "tcp://127.0.0.1:*")
        if path:
            lifelines = stack.enter_context(
                socket.create_server(f"{path}.fd", family=socket.AF_UNIX)
            )
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield router.last_endpoint.decode()
        finally:
            over.set()
            thread.join()
