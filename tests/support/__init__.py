"""What the end-to-end and Python tests share."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RC_BUILD_DIR", ROOT / "build")).resolve()
COMMAND = Path(os.environ.get("RC_COMMAND", BUILD / "robocached")).resolve()
PACKAGE_PATH = BUILD / "client/python"
