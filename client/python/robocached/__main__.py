"""The `robocached` command."""

import os
import signal
import sys

from ._loader import DAEMON


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    os.execv(DAEMON, ["robocached", *sys.argv[1:]])


if __name__ == "__main__":
    main()
