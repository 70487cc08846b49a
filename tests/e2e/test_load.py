"""Many clients that die, stall or dawdle, and a daemon that must not mind."""

import random
import sys

import pytest

from support import ROOT
from support.daemon import Daemon, run, wait_for
from support.readers import Readers, all_ready, settle, write_specs
from support.watching import report

MIB = 1 << 20


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    return write_specs(tmp_path_factory.mktemp("load"))


def budget_flags(backend, mebibytes):
    flags = ["--host-memory", f"{mebibytes}M"]
    return (
        ["--cpu", *flags] if backend == "cpu" else ["--gpu", "0", "--gpu-memory", flags[1], *flags]
    )


def assert_all_has_returned(daemon, idle):
    wait_for(lambda: not report(daemon)["clients"])
    wait_for(lambda: not any(report(daemon)["buffer_bytes"].values()))
    daemon.await_holdings(idle)


@pytest.mark.parametrize("victims", [50, pytest.param(500, marks=pytest.mark.stress)])
@pytest.mark.parametrize("listen", [None, "tcp://127.0.0.1:*"], ids=["ipc", "tcp"])
def test_clients_are_killed_holding_slots_while_others_are_stopped(
    specs, backend, device, listen, victims
):
    # A CUDA context takes long to make, so on the GPU each process is 25 clients.
    processes, loaders = (10, 1) if backend == "cpu" else (2, 25)
    budget, chance, heaps = 64 if backend == "cpu" else 1024, random.Random(0), []
    with (
        Daemon(*budget_flags(backend, budget), listen=listen) as daemon,
        Readers(daemon.endpoint, device) as readers,
    ):
        idle = settle(daemon, specs, device)
        survivors = all_ready(
            [
                readers.start(specs[i % 3], seed=i, hold=2, frames=i == 3, pause_ms=5)
                for i in range(4)
            ]
        )
        for survivor in survivors:
            survivor.go()
        for _ in range(victims // (processes * loaders)):
            stopped = chance.sample(survivors, 2)
            for survivor in stopped:
                survivor.stop()
            holds = [chance.randint(1, 4) for _ in range(processes)]
            wave = [
                readers.start(
                    chance.choice(specs), loaders=loaders, hold=hold, frames=chance.random() < 0.3
                )
                for hold in holds
            ]
            for victim, hold in zip(all_ready(wave), holds, strict=True):
                if hold < 4:  # the others die idle
                    victim.go()
            for victim in wave:
                victim.kill()
            for survivor in stopped:
                survivor.resume()
            heaps.append(daemon.status_field("RssAnon"))
        assert all(survivor.finish() > 0 for survivor in survivors)
        assert_all_has_returned(daemon, idle)
        if not daemon.is_sanitized():
            assert daemon.status_field("RssAnon") < max(heaps[: len(heaps) // 5 + 1]) + 8 * MIB


@pytest.mark.parametrize("batches", [40, pytest.param(2000, marks=pytest.mark.stress)])
def test_64_clients_of_which_one_never_reads_and_one_is_slow(specs, backend, device, batches):
    processes, loaders = (62, 1) if backend == "cpu" else (2, 31)
    budget = 64 if backend == "cpu" else 512
    with (
        Daemon(*budget_flags(backend, budget)) as daemon,
        Readers(daemon.endpoint, device) as readers,
    ):
        idle, before = settle(daemon, specs, device), daemon.status_field("VmRSS")
        deaf = readers.start(specs[1], frames=True, hold=1)
        slow = readers.start(specs[2], pause_ms=1000)
        brisk = [
            readers.start(
                specs[i % 3], seed=100 * i, loaders=loaders, frames=i % 4 == 1, batches=batches
            )
            for i in range(processes)
        ]
        all_ready([deaf, slow, *brisk])
        deaf.stop()  # not even its ZeroMQ thread reads
        for reader in [slow, *brisk]:
            reader.go()
        assert [reader.await_count() for reader in brisk] == [batches] * processes
        assert (deaf.finish(), slow.finish() > 0) == (0, True)
        if not daemon.is_sanitized():
            assert daemon.status_field("VmHWM") < before + budget * MIB
        assert_all_has_returned(daemon, idle)


@pytest.mark.stress
def test_a_short_soak():
    result = run(ROOT / "tests/soak.py", 60, "--pause", 0.2, program=sys.executable)
    assert result.returncode == 0, result.stdout + result.stderr
