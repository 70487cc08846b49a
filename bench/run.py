"""Measures robocached beside its peers, checking each result before it is timed.

Writes results.json and chart.svg, and prints the tables of docs/performance.md."""

import argparse
import contextlib
import importlib
import json
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import machine
from harness import Bench, Row

FORMAT_VERSION = 1
USUAL = {
    "resample": "Resample kernel",
    "end_to_end": "End to end",
    "trainer": "What the trainer loses",
    "beyond": "Beyond GPU memory",
    "start": "Start",
    "cpu": "CPU back end",
}
FURTHER = {
    "gather": "The gather and the image kernel",
    "ops": "Fused ops",
    "resample_files": "Resampling files",
}
TITLES = USUAL | FURTHER


def serve_section(name: str, bench: Bench, parent: Connection) -> None:
    os.setpgid(0, 0)
    os.dup2(2, 1)  # stdout is for the tables
    os.environ["RC_CACHE_DIR"] = str(bench.scratch / "cache")
    try:
        section = importlib.import_module(f"sections.{name}")
        if section.NEEDS_GPU and not bench.gpu:
            parent.send({"skipped": "it needs a GPU"})
            return
        prepared = section.prepare(bench) if hasattr(section, "prepare") else None
        parent.send({})
        parent.recv()
        for row in section.measure(bench, prepared):
            parent.send({"row": json.loads(json.dumps(row))})
        parent.send({})
    except Exception as error:
        traceback.print_exc()
        parent.send({"failed": f"{type(error).__name__}: {error}".strip()})


class Section:
    """In a process group of its own, so that a crash or a hang costs only its own results."""

    def __init__(self, name: str, bench: Bench) -> None:
        self.result: dict[str, Any] = {"rows": []}
        bench.scratch.mkdir()
        context = multiprocessing.get_context("fork")
        self._child, parent = context.Pipe()
        self._process = context.Process(target=serve_section, args=(name, bench, parent))
        self._process.start()

    @property
    def sound(self) -> bool:
        return not self.result.keys() & {"skipped", "failed"}

    def _rows(self, deadline: float) -> Iterator[Row]:
        """Those of the stage that it is in."""
        while self.sound:
            alive = self._process.is_alive()
            if self._child.poll(0.2):
                try:
                    message = self._child.recv()
                except EOFError:
                    message = {"failed": "its process died"}
                if "row" not in message:
                    self.result |= message
                    return
                yield message["row"]
            elif not alive:
                self.result["failed"] = "its process died"
            elif time.monotonic() > deadline:
                self.result["failed"] = "it ran out of time"

    def await_preparation(self, deadline: float) -> None:
        list(self._rows(deadline))
        if not self.sound:
            self.end()

    def measure(self, limit: float) -> Iterator[Row]:
        if self.sound:
            start = time.monotonic()
            self._child.send("go")
            yield from self._rows(start + limit)
            self.result["seconds"] = round(time.monotonic() - start, 1)
        self.end()

    def end(self) -> None:
        if not self._child.closed:
            self._child.close()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.kill()
            self._process.join()


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(names: list[str], options: argparse.Namespace) -> dict[str, Any]:
    build = options.build.resolve()
    results = {"version": FORMAT_VERSION, "machine": machine.describe(build), "sections": {}}
    results["small"], gpu = options.small, results["machine"]["gpu"] is not None

    def save() -> None:
        (options.output / "results.json").write_text(json.dumps(results, indent=1) + "\n")

    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=options.scratch)))
        sections, start = {}, time.monotonic()
        for name in names:
            sections[name] = Section(name, Bench(build, scratch / name, gpu, options.small))
            stack.callback(sections[name].end)
        for name, section in sections.items():
            section.await_preparation(start + options.limit)
            note(f"{name}: prepared within {time.monotonic() - start:.0f} s")
        for name, section in sections.items():
            results["sections"][name] = section.result
            for row in section.measure(options.limit):
                section.result["rows"].append(row)
                note(f"{name}: {json.dumps(row)[:400]}")
                save()
            note(f"{name}: ended at {time.monotonic() - start:.0f} s")
            save()
    return results


def report(results: dict[str, Any], output: Path) -> bool:
    """Returns whether nothing failed."""
    fine = True
    print(machine.sentence(results["machine"]))
    if results["small"]:
        print("\nThis was a small run, whose figures mean nothing.")
    for name, result in results["sections"].items():
        print(f"\n## {TITLES[name]}")
        if "skipped" in result:
            print(f"\nSkipped: {result['skipped']}.")
        if "failed" in result:
            print(f"\nFailed: {result['failed']}")
            fine = False
        if result["rows"]:
            try:
                section = importlib.import_module(f"sections.{name}")
                print(f"\n{section.tables(result['rows'])}", flush=True)
                if hasattr(section, "chart"):
                    (output / "chart.svg").write_text(section.chart(result["rows"]))
            except Exception:
                traceback.print_exc()
                fine = False
    return fine


def parse_options() -> argparse.Namespace:
    build = Path(os.environ.get("RC_BUILD_DIR", Path(__file__).resolve().parents[1] / "build"))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", help=f"default: {', '.join(USUAL)}; also {', '.join(FURTHER)}, all")
    add("--build", type=Path, default=build, help="a build with -Dpython=true (default: build)")
    add("-o", "--output", type=Path, help="the folder for the results (default: BUILD/results)")
    add("--scratch", type=Path, help="where the datasets are written (default: TMPDIR)")
    add("--small", action="store_true", help="tiny data and short timings, to see that it runs")
    add("--limit", type=float, default=1200, help="seconds that a section may take")
    add("--from", dest="saved", type=Path, help="measure nothing, and report this results.json")
    options = parser.parse_args()
    if unknown := set(options.sections) - {*TITLES, "all"}:
        parser.error(f"there is no section {unknown.pop()}")
    options.output = options.output or options.build / "results"
    return options


def main() -> int:
    options = parse_options()
    options.output.mkdir(parents=True, exist_ok=True)
    package = str(options.build.resolve() / "client/python")
    sys.path.insert(0, package)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [package, os.getenv("PYTHONPATH")]))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    if options.saved:
        results = json.loads(options.saved.read_text())
        if results["version"] != FORMAT_VERSION:
            sys.exit(f"{options.saved} has version {results['version']}, not {FORMAT_VERSION}")
    else:
        names = TITLES if "all" in options.sections else options.sections or USUAL
        results = run(list(dict.fromkeys(names)), options)
    return 0 if report(results, options.output) else 1


if __name__ == "__main__":
    sys.exit(main())
