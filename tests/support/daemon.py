"""A real daemon, started for a test."""

import functools
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from . import COMMAND


def program_environment(**extra):
    """A sanitizer is preloaded for Python alone; our programs bring theirs, with leak checks."""
    inherited = {k: v for k, v in os.environ.items() if k not in ("LD_PRELOAD", "ASAN_OPTIONS")}
    return inherited | extra


def run(*arguments, program=COMMAND, **environment):
    return subprocess.run(
        [program, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=280,  # a dozen workers that open one GPU's JPEG decoder can wait for minutes
        env=program_environment(**environment),
    )


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def daemons_at(folder):
    """The living daemons whose endpoint lies in `folder`."""
    found = []
    for entry in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = entry.read_bytes().split(b"\0")
        except OSError:
            continue
        if b"--listen" in words and any(
            word.startswith(f"ipc://{folder}/".encode()) for word in words
        ):
            found.append(int(entry.parent.name))
    return found


def kill_daemon_at(folder):
    """Kills the daemon that a loader has started."""
    (process,) = daemons_at(folder)
    os.kill(process, signal.SIGKILL)
    wait_for(lambda: process not in daemons_at(folder))


@functools.cache
def _keys():
    folder = tempfile.TemporaryDirectory(prefix="rc-keys-")
    for name in ("server", "client"):
        assert run("keygen", f"{folder.name}/{name}").returncode == 0
    return folder


def key_flags():
    return ["--key", f"{_keys().name}/server.key", "--allow", f"{_keys().name}/client.pub"]


class Daemon:
    """`env` holds extra variables. Other keywords are Popen's.

    On tcp it gets keys unless the flags have some, and inside `with` clients find theirs."""

    def __init__(self, *flags, listen=None, env=None, **popen):
        self._client_keys = {}
        if listen and listen.startswith("tcp://") and "--key" not in flags:
            flags, keys = [*flags, *key_flags()], _keys().name
            self._client_keys = {
                "RC_KEY": f"{keys}/client.key",
                "RC_SERVER_KEY": f"{keys}/server.pub",
            }
        # Pytest's own folders are too deep for a socket's path.
        self._folder = tempfile.TemporaryDirectory(prefix="rc-", dir="/tmp")
        self.folder = Path(self._folder.name)
        self._log = self.folder / "log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [COMMAND, *flags, "--listen", listen or f"ipc://{self.folder}/socket"],
                stdout=log,
                stderr=log,
                env=program_environment(**(env or {})),
                **popen,
            )
        self.endpoint = self.wait_for_log(r"ready on (\S+)")[1]

    @property
    def log(self):
        return self._log.read_text(errors="replace")

    def wait_for_log(self, pattern):
        def look():
            alive = self.process.poll() is None
            match = re.search(pattern, self.log)
            assert match or alive, self.log
            return match

        return wait_for(look)

    def cache_use(self, client):
        """A closed client's samples, and how many of them came wholly from the cache."""
        match = self.wait_for_log(rf"client {client}: made (\d+) samples .* (\d+) of them")
        return int(match[1]), int(match[2])

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def status_field(self, name):
        """A number from /proc/PID/status; sizes in bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        number, unit = re.search(rf"^{name}:\s*(\d+)( kB)?", status, re.MULTILINE).groups()
        return int(number) * (1024 if unit else 1)

    def maps(self):
        return Path(f"/proc/{self.process.pid}/maps").read_text()

    def is_sanitized(self):
        """A sanitizer holds on to freed memory, and reserves terabytes of addresses."""
        return bool(re.search(r"lib[at]san", self.maps()))

    def holdings(self):
        """What every client adds to, and must give back."""
        return {
            "descriptors": self.descriptors(),
            "threads": self.status_field("Threads"),
            "shared mappings": self.maps().count("memfd:"),
        }

    def await_holdings(self, most):
        try:
            wait_for(lambda: all(count <= most[name] for name, count in self.holdings().items()))
        except AssertionError:
            raise AssertionError(f"the daemon holds {self.holdings()}, not {most}") from None

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.process.pid, os.WUNTRACED)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self._variables = pytest.MonkeyPatch()
        for name, value in self._client_keys.items():
            self._variables.setenv(name, value)
        return self

    def __exit__(self, *_):
        self._variables.undo()
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(30)
            assert status in (0, -signal.SIGKILL), f"exit status {status}: {self.log[-20000:]}"
        finally:
            self.kill()
            self._folder.cleanup()
