"""Processes with mounts of their own, which share all else with the test."""

import shlex
import subprocess

import pytest


def contained(*binds):
    """The start of a command that runs with these (source, place) bind mounts."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    steps = [shlex.join(["mount", "--rbind", *map(str, bind)]) for bind in binds]
    return ["unshare", "-rm", "sh", "-c", " && ".join([*steps, 'exec "$@"']), "sh"]
