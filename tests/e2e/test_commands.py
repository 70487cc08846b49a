"""What inspect, init, check and preview have in common."""

import re
import subprocess

import pytest

from support import COMMAND
from support.commands import run_on_terminal, save, succeed
from support.daemon import program_environment, run
from support.files import write_demos

COMMANDS = ("inspect", "init", "check", "preview")


@pytest.fixture(params=COMMANDS)
def call(request, tmp_path):
    spec = save(tmp_path, write_demos(tmp_path / "a.h5", [20, 30]))
    operands = {"check": [spec], "preview": [spec, "-o", tmp_path / "a.html"]}
    return [request.param, *operands.get(request.param, [tmp_path / "a.h5"])]


@pytest.mark.parametrize("command", COMMANDS)
def test_usage(command):
    assert re.search(f"Example:\n  robocached {command} ", succeed(command, "--help").stdout)
    assert succeed(command, "--version").stdout == succeed("--version").stdout
    for wrong in ([], ["x", "--thread-count"]):
        result = succeed(command, *wrong, status=2)
        assert not result.stdout and "--help" in result.stderr


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--js", "no flag '--js'; did you mean --json?"),
        ("--thread=2", "did you mean --threads?"),
        ("--cpu", "no flag '--cpu'\n"),
        ("--json=no", "--json takes no value"),
        ("-xh", "there is no flag -x"),
        ("--threads", "--threads needs a value"),
    ],
)
def test_a_flag_is_taken_only_as_it_is_named(flag, message):
    assert message in succeed("inspect", "a.h5", flag, status=2).stderr


def test_the_help_lists_commands_that_each_have_their_own():
    listed = re.findall(r"^  robocached (\w+) ", succeed("--help").stdout, re.M)
    assert {*COMMANDS, "demo", "stats", "resample", "status", "keygen"} == set(listed)
    for command in listed:
        assert succeed(command, "-h").stdout.startswith(f"usage: robocached {command} ")
    assert "'check' before its flags" in succeed("--cpu", "check", "s.yaml", status=2).stderr


def test_a_missing_input_is_a_fault(call, tmp_path):
    result = succeed(call[0], tmp_path / "absent", *call[2:], status=1)
    assert not result.stdout and "absent: No such file" in result.stderr


def test_a_bar_on_a_terminal_only(call):
    plain = succeed(*call)
    assert all(line.startswith("robocached: ") for line in plain.stderr.splitlines())
    assert not {"\r", "\x1b"} & set(plain.stdout + plain.stderr)
    output, shown = run_on_terminal(*call)
    assert output == plain.stdout and re.search(r"\r\w+ \[[#.]{30}\] +\d+%", shown)
    assert shown.rpartition("\x1b[K")[2].replace("\r\n", "\n") in plain.stderr


def test_no_gpu_is_sought(call):
    result = run(*call, LD_DEBUG="files")
    assert result.returncode == 0 and "libc.so" in result.stderr and "libcuda" not in result.stderr


def test_a_lost_result_is_a_fault(call):
    if call[0] == "preview":
        call[-1] = "/proc/none/a.html"
    assert_lost(call)


def test_so_is_a_lost_summary_or_help(tmp_path):
    write_demos(source := tmp_path / "a.h5", [20])
    assert_lost(["resample", source, "--cpu", "--from-hz=2", "--hz=1", "-o", tmp_path / "b.h5"])
    assert_lost(["--help"])


@pytest.mark.parametrize("command", ["stats", "preview", "resample"])
def test_a_link_is_not_replaced_by_a_result(command, tmp_path):
    """As /dev/stdout would be, where it leads to a file."""
    spec = save(tmp_path, write_demos(tmp_path / "a.h5", [20]) | {"hz": 2})
    (tmp_path / "old.html").write_text("old")
    flags = ["--cpu", "--hz=1", "--force"] if command == "resample" else []
    for target in ("old.html", "absent"):
        (link := tmp_path / f"to-{target}").symlink_to(target)
        assert str(link) in succeed(command, spec, *flags, "-o", link, status=2).stderr
        assert link.is_symlink() and (tmp_path / "old.html").read_text() == "old"


def assert_lost(call):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [COMMAND, *call], stdout=full, stderr=subprocess.PIPE, env=program_environment()
        )
    assert result.returncode == 1 and b"cannot write" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("command", ["check", "preview"])
def test_a_spec_as_people_save_it(encoding, command, tmp_path):
    write_demos(tmp_path / "my données" / "a.h5", [20, 30])
    clean = "data: my données\nhz: 10\nstreams: {x: {tolerance: 0.0001}}\noutputs: {x: {from: x}}\n"
    saved = clean.replace("data: ", "data:\t~/").replace("0.0001", "1e-4").replace(": x", ": /x")
    mark = "\ufeff" if encoding == "utf-16-be" else ""
    page = tmp_path / "a.html"
    results = []
    for text in (clean.encode(), (mark + saved.replace("\n", "  \r\n")).encode(encoding)):
        (tmp_path / "s.yaml").write_bytes(text)
        flags = ["-o", page] if command == "preview" else []
        result = run(command, tmp_path / "s.yaml", *flags, HOME=str(tmp_path))
        assert result.returncode == 0, result.stderr
        results.append(page.read_text() if flags else result.stdout)
    assert results[0] == results[1]
