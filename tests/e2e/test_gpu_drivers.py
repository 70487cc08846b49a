"""GPUs that cannot be opened, and MIG, against tests/support/mock_driver.c."""

import subprocess
import sys

import pytest

from support import BUILD
from support.daemon import run
from support.files import write_demos

DEFAULT, PROHIBITED, EXCLUSIVE = 0, 2, 3
WAYS_OUT = {
    PROHIBITED: ["prohibited compute mode", "nvidia-smi -c DEFAULT"],
    EXCLUSIVE: ["exclusive-process compute mode", "MPS", "nvidia-smi -c DEFAULT", "device=None"],
    DEFAULT: [],
}
each_mode = pytest.mark.parametrize("mode", WAYS_OUT)


@pytest.fixture
def driver(monkeypatch):
    def install(version=99000, mode=DEFAULT):
        monkeypatch.setenv("LD_LIBRARY_PATH", str(BUILD / "tests/support"), prepend=":")
        monkeypatch.setenv("MOCK_CUDA_VERSION", str(version))
        monkeypatch.setenv("MOCK_COMPUTE_MODE", str(mode))

    return install


def daemon_refusal():
    result = run("--gpu", "0")
    if "built without CUDA" in result.stderr:
        pytest.skip("this build has no CUDA")
    assert result.returncode == 1
    return result.stderr


def loader_refusal(tmp_path, **options):
    """In a process of its own, which has not loaded the real driver."""
    spec = write_demos(tmp_path / "a.h5", [20])
    script = f"from support.c_client import Client; Client({spec!r}, device=0, **{options!r})"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 1
    return result.stderr


def assert_explains(said, mode):
    assert "busy or unavailable (CUDA error 46)" in said
    assert [words for words in WAYS_OUT[mode] if words not in said] == []
    assert ("compute mode" in said) == (mode != DEFAULT)


@each_mode
def test_the_daemon_names_the_compute_mode(driver, mode):
    driver(mode=mode)
    assert_explains(daemon_refusal(), mode)


@each_mode
def test_the_loader_names_the_compute_mode(driver, mode, tmp_path, cpu_daemon):
    driver(mode=mode)
    assert_explains(loader_refusal(tmp_path, endpoint=cpu_daemon.endpoint, transport=1), mode)


def test_a_driver_older_than_the_build_is_named_to_the_loader_too(driver, tmp_path):
    driver(version=10020)
    for said in (daemon_refusal(), loader_refusal(tmp_path)):
        assert "supports CUDA up to 10.2, but this robocached was built with CUDA 1" in said
        assert "Update the driver" in said


def test_the_loader_looks_for_the_daemon_of_its_mig_instance(driver, tmp_path):
    driver()
    assert "/GPU-22222222-2222-2222-2222-222222222222.log" in loader_refusal(tmp_path)


def test_the_daemon_takes_the_uuid_of_its_mig_instance(driver):
    driver()
    said = daemon_refusal()
    assert "gave the instance's UUID" in said and "the parent's" not in said
