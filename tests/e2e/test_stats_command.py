"""robocached stats."""

import json

import numpy as np
import pytest

from support import robots
from support.daemon import run
from support.files import write


@pytest.fixture
def spec_file(tmp_path):
    write(tmp_path / "a.h5", {"x": np.array([[1.0, 7], [4, 7]])})
    (tmp_path / "spec.yaml").write_text(
        "data: a.h5\noutputs: {x: {from: x, normalize: mean_std}}\n"
    )
    return tmp_path / "spec.yaml"


def test_it_writes_what_a_loader_gives(tmp_path, connect_cpu):
    spec, file = robots.random_case(0, tmp_path), tmp_path / "new/stats.json"
    (tmp_path / "spec.json").write_text(json.dumps(spec, default=str))
    result = run("stats", tmp_path / "spec.json", "-o", file, RC_CACHE_DIR=tmp_path / "cache")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    with connect_cpu(spec) as client:
        assert json.loads(file.read_text()) == client.stats()


def test_without_a_file_it_prints_and_warns_apart(spec_file):
    result = run("stats", spec_file, "--threads", "2")
    assert json.loads(result.stdout)["outputs"]["x"]["std"] == [1.5, 0]
    assert result.stderr.startswith("robocached: warning: column 1 of 'x' is constant")
    assert run("stats", spec_file, "-o", "-").stdout == result.stdout


def test_it_gives_the_specs_own_statistics_unless_told_to_measure(spec_file):
    file = spec_file.with_name("stats.json")
    spec_file.write_text(spec_file.read_text() + "stats: stats.json\n")
    result = run("stats", spec_file, "-o", file)
    assert result.returncode == 1 and "--measure" in result.stderr and not file.exists()
    file.write_text('{"outputs": {"x": {"mean": [9, 9], "std": [1, 1]}}}')
    assert json.loads(run("stats", spec_file).stdout)["outputs"]["x"]["mean"] == [9, 9]
    assert run("stats", spec_file, "--measure", "-o", file).returncode == 0
    assert json.loads(file.read_text())["outputs"]["x"]["mean"] == [2.5, 7]


@pytest.mark.parametrize("name", ["a.h5", "unused.weights", "spec.yaml", "."])
def test_it_replaces_no_input(name, spec_file):
    write(spec_file.with_name("unused.weights"), {"w": np.eye(2)})
    before = {path: path.read_bytes() for path in spec_file.parent.iterdir()}
    result = run("stats", spec_file, "-o", spec_file.parent / name)
    assert result.returncode == 2 and "another name" in result.stderr
    assert {path: path.read_bytes() for path in spec_file.parent.iterdir()} == before


def test_it_saves_in_the_users_cache_folder(spec_file, tmp_path):
    for folder, variables in [
        ("home/.cache/robocached", {"XDG_CACHE_HOME": ""}),
        ("xdg/robocached", {"XDG_CACHE_HOME": tmp_path / "xdg"}),
    ]:
        variables |= {"RC_CACHE_DIR": "", "HOME": tmp_path / "home"}
        runs = []
        for _ in range(2):
            text = run("stats", spec_file, **variables).stdout
            (entry,) = (tmp_path / folder / "statistics").glob("[0-9a-f]" * 32)
            runs.append((text, entry.stat().st_ino))  # an entry is replaced when it is saved
        assert runs[0] == runs[1]


def test_it_keeps_to_a_data_root(spec_file, tmp_path):
    (tmp_path / "root").mkdir()
    result = run("stats", spec_file, "--data-root", tmp_path / "root")
    assert result.returncode == 1 and "outside" in result.stderr
    assert run("stats", spec_file, "--data-root", tmp_path).returncode == 0


def test_a_file_as_other_programs_save_it(spec_file):
    clean = run("stats", spec_file)
    pointed = json.dumps(json.loads(clean.stdout, parse_int=float), indent=2)
    spec_file.with_name("s.json").write_text(pointed, "utf-8-sig", newline="\r\n")
    spec_file.write_text(spec_file.read_text() + "stats: s.json\n")
    write(spec_file.with_name("a.h5"), {"x": np.eye(2)})
    result = run("stats", spec_file)
    assert (json.loads(result.stdout), result.stderr) == (json.loads(clean.stdout), clean.stderr)


def test_wrong_usage_and_a_wrong_spec(spec_file):
    assert run("stats").returncode == 2
    assert "is a folder" in run("stats", spec_file, "-o", f"{spec_file.parent}/new/").stderr
    spec_file.write_text("data: a.h5\noutputs: {x: {from: x, rotation: rot6d}}\n")
    result = run("stats", spec_file)
    assert result.returncode == 1 and "line 2: 'x' has no declared rotation" in result.stderr
