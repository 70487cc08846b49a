"""The `robocached` command."""

import os
import sys

from ._loader import DAEMON


def main() -> None:
    os.execv(DAEMON, ["robocached", *sys.argv[1:]])


if __name__ == "__main__":
    main()
