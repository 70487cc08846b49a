"""How much a daemon reads, and from where."""

import os
import re
from pathlib import Path


def bytes_read(daemon):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{daemon.process.pid}/io").read_text())[1])


def drop_from_page_cache(path):
    with path.open("rb") as file:
        os.fdatasync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
