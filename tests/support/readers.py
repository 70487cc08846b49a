"""Trainers in processes of their own, to stop and to kill, and the data that they check."""

import json
import signal
import subprocess

import numpy as np

from . import BUILD
from .c_client import Client
from .daemon import program_environment
from .files import stamped, write, write_demos


def write_specs(folder):
    """Narrow rows, wide compressed rows, and frames whose pixels are stamped too."""
    arrays = {}
    for episode in range(4):
        stamps = (1000 * episode + np.arange(60)).astype("<u2")
        frames = np.repeat(stamps, 24 * 24 * 3 // 2).view(np.uint8).reshape(60, 24, 24, 3)
        arrays[f"data/demo_{episode}/x"] = stamped(episode, 60)
        arrays[f"data/demo_{episode}/cam"] = frames
    narrow = write_demos(folder / "narrow.h5", [200, 300, 103])
    wide = write_demos(folder / "wide.h5", [150] * 8, 256, compression="gzip", chunks=(16, 256))
    outputs = narrow["outputs"] | {"cam": {"from": "cam"}}
    return [narrow, wide, {"data": str(write(folder / "frames.h5", arrays)), "outputs": outputs}]


def settle(daemon, specs, device):
    """Lets a new daemon start what it starts once, and returns what it holds with no client."""
    clients = [(spec, transport) for spec in specs for transport in (0, 1)]
    for number, (spec, transport) in enumerate(clients, 1):
        with Client(
            spec, 64, endpoint=daemon.endpoint, device=device, transport=transport
        ) as client:
            client.epoch()
        daemon.cache_use(number)
    return daemon.holdings()


def all_ready(readers):
    for reader in readers:
        reader.await_ready()
    return readers


class Reader:
    """stamp_reader.c. Each of its loaders has four slots, of which it holds `hold` throughout."""

    def __init__(
        self,
        endpoint,
        spec,
        device,
        *,
        frames=False,
        seed=0,
        loaders=1,
        hold=0,
        batches=-1,
        pause_ms=0,
    ):
        settings = (device, int(frames), seed, loaders, hold, batches, pause_ms)
        self.process = subprocess.Popen(
            [BUILD / "tests/support/stamp_reader", endpoint, json.dumps(spec), *map(str, settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            env=program_environment(LSAN_OPTIONS="print_suppressions=0"),
        )

    def await_ready(self):
        line = self.process.stdout.readline()
        assert line == b"ready\n", line + self.process.stdout.read()

    def go(self):
        self.process.stdin.write(b"!")

    def stop(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def await_count(self):
        """The batches that it has read, once it has checked those that it held."""
        with self.process:
            said = self.process.stdout.read()
        assert self.process.returncode == 0, said.decode()
        return int(said)

    def finish(self):
        self.resume()
        self.process.stdin.close()
        return self.await_count()

    def kill(self):
        self.process.kill()
        with self.process:
            said = self.process.stdout.read()
        assert self.process.returncode == -signal.SIGKILL, said


class Readers:
    """Starts readers, and leaves none behind."""

    def __init__(self, endpoint, device):
        self._endpoint, self._device, self._living = endpoint, device, []

    def start(self, spec, **settings):
        self._living = [reader for reader in self._living if reader.process.returncode is None]
        self._living.append(Reader(self._endpoint, spec, self._device, **settings))
        return self._living[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for reader in self._living:
            with reader.process:
                reader.process.kill()
