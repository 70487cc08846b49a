"""What the manual names exists: its links, and the project's files, flags and variables."""

import fnmatch
import functools
import re
import shutil

import pytest

from support import ROOT
from support.commands import succeed
from support.daemon import run
from support.manual import PAGES, prose

FOLDERS = ("bench", "client", "daemon", "kernels", "proto", "tests")
SUFFIXES = (".c", ".h", ".cu", ".cuh", ".py", ".sh", ".supp", ".in")
FLAG = r"(?<![\w-])--[a-z][a-z-]*"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@functools.cache
def sources():
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*")]
    paths = [ROOT / "dev", *(path for path in paths if path.suffix in SUFFIXES)]
    return {f"/{path.relative_to(ROOT)}": path.read_text() for path in paths}


def texts_of(pattern):
    """Of the files whose paths end so."""
    return [sources()[path] for path in fnmatch.filter(sources(), f"*/{pattern}")]


@functools.cache
def flags_of(*command):
    return set(re.findall(FLAG, succeed(*command, "--help").stdout))


@functools.cache
def commands():
    return set(re.findall(r"^  robocached ([a-z]+)", succeed("--help").stdout, re.M))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_pages_that_the_source_names_exist():
    named = set(
        re.findall(r"docs/[\w-]+\.md", "".join([*sources().values(), MAN_PAGE.read_text()]))
    )
    assert named and [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    index = prose(PAGES[0]).partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in index] == []


@each_page
def test_source_files_exist(page):
    words = set(re.findall(r"[\w./*]*\w\.\w+", " ".join(re.findall(r"`([^`]*)`", prose(page)))))
    named = [word for word in words if word.endswith(SUFFIXES)]
    assert [name for name in named if not texts_of(name)] == []


@each_page
def test_paths_from_the_root_exist(page):
    paths = re.findall(
        rf"(?<![\w/.-])(?:docs|{'|'.join(FOLDERS)})/[\w/.*@-]*[\w*]", page.read_text()
    )
    assert [path for path in paths if not any(ROOT.glob(path))] == []


@each_page
def test_dev_commands_exist(page):
    usage = run("help", program=ROOT / "dev").stdout
    named = set(re.findall(r"\./dev ([a-z-]+)", page.read_text()))
    assert named <= {"help", *re.findall(r"^  ([a-z-]+)", usage, re.M)}


@each_page
def test_no_page_names_a_single_test(page):
    """What a test guards is said in the test."""
    assert re.findall(r"(?:`|::)(test_\w+)`", prose(page)) == []


@each_page
def test_flags_exist(page):
    """A flag on its own is any of our programs'. One in a command line is that command's."""
    known = flags_of().union(*map(flags_of, commands()))
    known |= set(
        re.findall(r'add(?:_argument|option)\([^)]*?"(--[a-z-]+)"', "".join(texts_of("*.py")))
    )
    assert set(re.findall(f"`({FLAG})", prose(page))) - known == set()
    for line in re.findall(r"(?:^|`)robocached ([^`#|\n]+)", page.read_text(), re.M):
        command = commands().intersection(line.split()[:1])
        assert set(re.findall(FLAG, line)) <= flags_of(*command), line


def test_the_daemons_page_has_each_of_its_flags():
    described = set(re.findall(FLAG, prose(ROOT / "docs/daemon.md")))
    assert flags_of() - described <= {"--help", "--version"}


@each_page
def test_variables_and_c_names_exist(page):
    for name in set(re.findall(r"\b(?:RC|rc)_\w+", page.read_text())):
        assert any(name in text for text in sources().values()), name


MAN_PAGE = ROOT / "docs/robocached.1"


def flags_with_values(text, start):
    return set(re.findall(rf"^{start}((?:-o, )?{FLAG}(?: [A-Z]+\b)?)", text, re.M))


def test_the_man_page_has_each_command_with_the_flags_of_its_help():
    """Its sections are the daemon, the commands, and the flags that several of them share."""
    text = MAN_PAGE.read_text().replace("\\-", "-")
    text = re.sub(r'\\f[BIR]|"', "", text)
    sections = dict(re.findall(r"^\.SS ([^\n]+)\n(.*?)(?=^\.S[HS])", text, re.M | re.S))
    listed = {title: flags_with_values(body, r"\.TP\n") for title, body in sections.items()}
    common, of_device = listed.pop("Flags of every command"), listed.pop("Device flags")

    described = {}
    for title, flags in listed.items():
        command = tuple(re.findall(r"^robocached ([a-z]+)", title))
        takes_device = "the device flags" in " ".join(sections[title].split())
        described[command] = flags | common | (of_device if takes_device else set())
    assert described == {
        command: flags_with_values(succeed(*command, "--help").stdout.partition("Flags:")[2], "  ")
        for command in [(), *((name,) for name in commands())]
    }


def test_the_man_page_has_the_variables_of_the_daemons_page():
    variables = r"\bRC_[A-Z_]+"
    wanted = set(re.findall(variables, (ROOT / "docs/daemon.md").read_text()))
    assert set(re.findall(variables, MAN_PAGE.read_text())) == wanted


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_the_man_page_is_well_formed():
    checked = run("-man", "-ww", "-z", MAN_PAGE, program="groff")
    assert (checked.returncode, checked.stderr) == (0, "")
