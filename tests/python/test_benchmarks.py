"""The benchmarks' jobs are checked before they are timed; these tests keep those checks sharp."""

import importlib
from pathlib import Path
from xml.etree import ElementTree

import pytest

import robocached
from support.resampled import resample

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The image decoding")]


@pytest.fixture
def bench_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    return importlib.import_module


@pytest.mark.parametrize("kind", ["Cameras", "Jpegs", "ThreeClocks"])
def test_a_jobs_check_takes_our_batch_and_no_other(kind, bench_module, tmp_path, daemon):
    job = getattr(bench_module("jobs"), kind)(tmp_path, small=True)
    job.open()
    with robocached.Loader(job.spec(), job.batch_size, endpoint=daemon.endpoint) as loader:
        batch = next(iter(loader))
    job.check(batch)
    for name in job.spec()["outputs"]:
        with pytest.raises(AssertionError):
            job.check(batch | {name: batch[name] + 0.02})


def test_the_resampling_script_takes_more_processes_than_episodes(bench_module, tmp_path):
    section = bench_module("sections.resample_files")
    source, theirs, ours = (tmp_path / name for name in ("in", "theirs", "ours"))
    section.make_dataset(source, files=1, demos=2, rows=20, size=(8, 8), by_frame=False)
    section.script(source, theirs, processes=3)
    resample(source, ours, "--from-hz", 50, hz=30)
    assert [path.name for path in theirs.iterdir()] == ["part_0.hdf5"]
    section.compare_files(ours / "part_0.hdf5", theirs / "part_0.hdf5")
    section.compare_files(theirs / "part_0.hdf5", ours / "part_0.hdf5")


def test_a_charts_bars_are_in_proportion(bench_module):
    chart = bench_module("chart")
    panel = chart.Panel("a < b", [chart.Bar("ours", 4000), chart.Bar("R&D's", 1000)])
    svg = ElementTree.fromstring(chart.draw("title", [panel]))
    _, ours, theirs = (rect.get("width") for rect in svg.findall("{*}rect"))
    assert float(ours) == 4 * float(theirs)
    assert {"a < b", "R&D's", "4,000"} <= {text.text for text in svg.findall("{*}text")}
