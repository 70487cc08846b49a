"""librobocached as a linker and pkg-config see it."""

import json
import os
import re
import subprocess

import pytest

from support import BUILD, ROOT
from support.files import write_demos


def test_the_library_links_neither_hdf5_nor_cuda_and_exports_only_its_interface():
    def readelf(flag):
        library = BUILD / "client/c/librobocached.so"
        return subprocess.check_output(["readelf", "-W", flag, library], text=True)

    assert "librobocached.so.0" in readelf("--dynamic")
    assert not re.search("hdf5|cuda", readelf("--dynamic"))
    exported = set(re.findall(r"FUNC +GLOBAL +DEFAULT +\d+ (\w+)", readelf("--dyn-syms")))
    header = (ROOT / "client/c/robocached.h").read_text()
    assert exported == set(re.findall(r"^(?!typedef)\w.*\b(rc_\w+)\(", header, re.MULTILINE))


@pytest.mark.slow
def test_pkg_config_alone_builds_the_example(tmp_path):
    def run(*command, **variables):
        return subprocess.check_output(command, text=True, env=os.environ | variables)

    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", tmp_path / "root")
    (found,) = (tmp_path / "root").rglob("robocached.pc")
    where = {"PKG_CONFIG_PATH": str(found.parent), "PKG_CONFIG_SYSROOT_DIR": str(tmp_path / "root")}
    flags = run("pkg-config", "--cflags", "--libs", "robocached", **where).split()
    run("cc", ROOT / "client/examples/train.c", *flags, "-o", tmp_path / "train")
    spec = write_demos(tmp_path / "a.h5", [200, 300, 100])
    outputs = {"state": {"from": "x"}, "action": {"from": "x", "steps": [1]}}
    (tmp_path / "spec.json").write_text(json.dumps(spec | {"outputs": outputs}))
    printed = run(
        tmp_path / "train", tmp_path / "spec.json", LD_LIBRARY_PATH=str(found.parent.parent)
    )
    assert "epoch 4: loss" in printed
