"""What `meson install` leaves in a prefix: the library, its headers, and what goes with them."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support import BUILD, ROOT
from support.files import write_demos

pytestmark = pytest.mark.slow

# A name leaves this list only together with a new soname.
EXPORTED = Path(__file__).with_name("exported_symbols.txt").read_text().split()
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def output_of(*command, source=None, **variables):
    return subprocess.check_output(command, input=source, text=True, env=os.environ | variables)


class Prefix:
    def __init__(self, root):
        output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
        options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
        folders = {option["name"]: option["value"] for option in options}
        self.path = Path(f"{root}{folders['prefix']}")
        self.lib = self.path / folders["libdir"]
        self.library = self.lib / "librobocached.so"

    def pkg_config(self, *flags):
        moved = f"--define-variable=prefix={self.path}"
        found = {"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}
        return output_of("pkg-config", moved, *flags, "robocached", **found).split()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return Prefix(tmp_path_factory.mktemp("root"))


def test_the_library_has_a_soname_and_links_neither_hdf5_nor_cuda(prefix):
    dynamic = output_of("readelf", "--dynamic", prefix.library)
    assert re.findall(r"\(SONAME\).*\[(.*)\]", dynamic) == ["librobocached.so.0"]
    assert (prefix.lib / "librobocached.so.0").samefile(prefix.library)
    assert not re.search("hdf5|cuda", " ".join(re.findall(r"\(NEEDED\).*", dynamic)))


def test_the_library_exports_the_listed_symbols_and_the_header_declares_them(prefix):
    symbols = output_of("nm", "--dynamic", "--defined-only", prefix.library).splitlines()
    assert sorted(line.split()[-1] for line in symbols) == sorted(EXPORTED)
    assert all(name.startswith("rc_") for name in EXPORTED)
    header = (prefix.path / "include/robocached.h").read_text()
    assert set(re.findall(r"^(?!typedef)\w.*\b(rc_\w+)\(", header, re.M)) == set(EXPORTED)


@pytest.mark.parametrize("standard", ["c99", "c17", "c++11", "c++20"])
def test_each_header_compiles_alone(prefix, standard):
    compiler = ["c++", "-xc++"] if "++" in standard else ["cc", "-xc"]
    flags = [f"-std={standard}", *STRICT, *prefix.pkg_config("--cflags"), "-fsyntax-only"]
    folder = prefix.path / "include"
    headers = sorted(str(path.relative_to(folder)) for path in folder.rglob("*.h"))
    assert headers == ["robocached.h", "robocached/status.h"]
    for header in headers:
        output_of(*compiler, *flags, "-", source=f"#include <{header}>\n" * 2)


def test_the_man_page_and_the_schema_are_installed(prefix):
    for place in ("man/man1/robocached.1", "robocached/spec.schema.json"):
        installed = prefix.path / "share" / place
        assert installed.read_bytes() == (ROOT / "docs" / installed.name).read_bytes()


def test_a_cxx_program_links(prefix, tmp_path):
    source = """#include <robocached.h>
        #include <stdio.h>
        int main() {
            rc_options options = RC_OPTIONS_INIT;
            printf("%s %d", rc_version(), options.size == sizeof options);
        }"""
    flags = prefix.pkg_config("--cflags", "--libs")
    output_of("c++", *STRICT, "-xc++", "-", *flags, "-o", tmp_path / "a", source=source)
    printed = output_of(tmp_path / "a", LD_LIBRARY_PATH=str(prefix.lib))
    assert printed.split() == [*prefix.pkg_config("--modversion"), "1"]


def test_pkg_config_alone_builds_the_example_and_the_installed_daemon_serves_it(prefix, tmp_path):
    flags = prefix.pkg_config("--cflags", "--libs")
    output_of("cc", ROOT / "client/examples/train.c", *flags, "-o", tmp_path / "train")
    outputs = {"state": {"from": "x"}, "action": {"from": "x", "steps": [1]}}
    spec = write_demos(tmp_path / "a.h5", [200, 300]) | {"outputs": outputs}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    where = {"LD_LIBRARY_PATH": str(prefix.lib), "PATH": str(prefix.path / "bin"), "RC_DAEMON": ""}
    assert "epoch 4: loss" in output_of(tmp_path / "train", tmp_path / "spec.json", **where)


def test_a_missing_library_is_named_with_its_package(tmp_path):
    nothing_found = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": "", "CMAKE": "absent"}
    result = subprocess.run(
        ["meson", "setup", tmp_path / "build", ROOT],
        capture_output=True,
        text=True,
        env=os.environ | nothing_found,
    )
    assert result.returncode == 1
    packages = re.search(r"apt-get install (.*)", result.stdout)[1].split()
    assert {"libuv1-dev", "libzmq3-dev", "libyaml-dev"} <= set(packages)
