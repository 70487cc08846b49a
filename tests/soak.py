"""Lets clients come, go and be killed, checks every batch, and fails unless the daemon stays flat.

After each round only the two clients that stay throughout are left. The daemon's descriptors,
threads, shared mappings and slots must then be what they were at first. Its memory in the last
quarter of the rounds is compared with that in the second.
"""

import argparse
import contextlib
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from support.c_client import Client, Fault, Status
from support.daemon import Daemon, wait_for
from support.readers import Readers, all_ready, settle, write_specs
from support.watching import report

MIB = 1 << 20
MOST_GROWTH = 2 * MIB
VISITORS = 6  # in a round
REPORTS = 20


def varied(specs):
    """With statistics and random draws beside the outputs that readers check."""
    scaled = {"scaled": {"from": "x", "normalize": "quantile", "dtype": "bfloat16"}}
    cropped = {"crop": {"from": "cam", "crop": {"size": [16, 16], "mode": "random"}}}
    return [
        *specs,
        specs[1] | {"outputs": specs[1]["outputs"] | scaled},
        specs[2] | {"outputs": specs[2]["outputs"] | cropped},
    ]


def slot_bytes(daemon):
    return sum(report(daemon)["buffer_bytes"].values())


def be_refused(daemon, spec):
    try:
        Client(spec | {"outputs": {"x": {"from": "missing"}}}, endpoint=daemon.endpoint).close()
    except Fault as fault:
        assert fault.status in (Status.SPEC, Status.DATA), fault
    else:
        raise AssertionError("a spec that names no dataset was served")


def play_round(readers, specs, chance):
    """Returns the batches that were read by clients that lived to tell."""

    def start(**settings):
        how = {"seed": chance.randrange(1 << 30), "frames": chance.random() < 0.3}
        return readers.start(chance.choice(specs), hold=chance.randrange(4), **how, **settings)

    unready = start()
    leaving = [start(batches=chance.randint(1, 200)) for _ in range(3)]
    doomed = [start(pause_ms=5) for _ in range(VISITORS - 4)]
    unready.kill()
    for reader in all_ready(leaving + doomed):
        reader.go()
    doomed[0].stop()
    batches = sum(reader.await_count() for reader in leaving)
    for reader in doomed:
        reader.kill()
    return batches


def soak(daemon, readers, specs, device, arguments):
    chance, memory, batches = random.Random(arguments.seed), [], 0
    settle(daemon, specs, device)
    staying = all_ready([readers.start(spec, hold=2, pause_ms=20) for spec in specs[-2:]])
    for reader in staying:
        reader.go()
    usual, usual_bytes = daemon.holdings(), slot_bytes(daemon)
    start, reports = time.monotonic(), 0
    while (elapsed := time.monotonic() - start) < arguments.seconds or len(memory) < 4:
        staying[0].stop()
        batches += play_round(readers, specs, chance)
        staying[0].resume()
        be_refused(daemon, specs[0])
        daemon.await_holdings(usual)
        wait_for(lambda: slot_bytes(daemon) <= usual_bytes)
        time.sleep(arguments.pause)
        memory.append(daemon.status_field("VmRSS"))
        if elapsed >= reports * arguments.seconds / REPORTS:
            reports += 1
            counts = ", ".join(f"{count} {name}" for name, count in daemon.holdings().items())
            print(f"{elapsed:6.0f} s: {memory[-1] / MIB:.1f} MiB, {counts}", flush=True)
    batches += sum(reader.finish() for reader in staying)

    quarter = len(memory) // 4
    early, late = (statistics.median(m) for m in (memory[quarter : 2 * quarter], memory[-quarter:]))
    print(
        f"{len(memory) * VISITORS} clients, half of them killed; {batches} batches checked; "
        f"memory {early / MIB:.1f} MiB in the second quarter and {late / MIB:.1f} MiB in the last"
    )
    return late - early <= MOST_GROWTH


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=float)
    parser.add_argument("--gpu", type=int, default=-1, help="default: the CPU back end")
    parser.add_argument("--tcp", action="store_true", help="on loopback; default: ipc")
    parser.add_argument("--pause", type=float, default=1, help="seconds between rounds")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    flags = ["--cpu"] if arguments.gpu < 0 else ["--gpu", str(arguments.gpu)]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rc-soak-")))
        os.environ["RC_CACHE_DIR"] = str(folder / "cache")
        listen = "tcp://127.0.0.1:*" if arguments.tcp else None
        daemon = stack.enter_context(Daemon(*flags, listen=listen))
        readers = stack.enter_context(Readers(daemon.endpoint, arguments.gpu))
        flat = soak(daemon, readers, varied(write_specs(folder)), arguments.gpu, arguments)
    print("flat" if flat else f"FAILED: memory grew by more than {MOST_GROWTH // MIB} MiB")
    return 0 if flat else 1


if __name__ == "__main__":
    sys.exit(main())
