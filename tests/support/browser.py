"""Headless Chromium, driven by the DevTools protocol over a pipe. It opens only files."""

import fcntl
import json
import os
import shutil
import subprocess
import tempfile

from .daemon import program_environment

FLAGS = """--headless --remote-debugging-pipe --no-sandbox --disable-gpu --no-first-run
    --disable-background-networking --disable-component-update --disable-dev-shm-usage"""


def find_chromium():
    names = ("chromium", "google-chrome", "chromium-browser")
    return next(filter(None, map(shutil.which, names)), None)


class Browser:
    def __init__(self, program):
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        (its_input, commands), (answers, its_output) = os.pipe(), os.pipe()
        # Chromium wants them as 3 and 4, so they must not be in each other's way there.
        ends = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (its_input, its_output)]
        self._process = subprocess.Popen(
            [
                *("bash", "-c", f'exec "$@" 3<&{ends[0]} 4>&{ends[1]}', "bash", program),
                *FLAGS.split(),
                "--host-resolver-rules=MAP * ~NOTFOUND",
                f"--user-data-dir={self._profile.name}",
                "about:blank",
            ],
            pass_fds=ends,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=program_environment(),
        )
        for end in (its_input, its_output, *ends):
            os.close(end)
        self._commands, self._answers = commands, answers
        self._unread, self._calls, self._session, self._events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1280, 900)

    def _receive(self):
        while b"\0" not in self._unread:
            more = os.read(self._answers, 1 << 20)
            assert more, "the browser has ended"
            self._unread += more
        message, self._unread = self._unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params} | self._session
        os.write(self._commands, json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._calls:
            self._events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _heard(self, *methods):
        return [event["params"] for event in self._events if event.get("method") in methods]

    def open(self, path, fragment=""):
        for url in ("about:blank", f"{path.as_uri()}#{fragment}"):
            self._events = []
            self.call("Page.navigate", url=url)
            while not self._heard("Page.loadEventFired"):
                self._events.append(self._receive())

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        """The expression's value for each element `e` that the selector finds."""
        elements = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"Promise.all(Array.from({elements}, async (e) => {expression}))")

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key)

    def complaints(self):
        """The page's exceptions, and what the browser has logged about it."""
        return self._heard("Runtime.exceptionThrown", "Log.entryAdded")

    def requests(self):
        return [event["request"]["url"] for event in self._heard("Network.requestWillBeSent")]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        # It ends when its commands do.
        os.close(self._commands)
        try:
            self._process.wait(20)
        finally:
            self._process.kill()
            os.close(self._answers)
            self._profile.cleanup()
