"""The manual's pages, and the fenced blocks in them."""

import re
from typing import NamedTuple

from . import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.M | re.S)


class Block(NamedTuple):
    language: str
    text: str
    place: str

    @property
    def file_name(self):
        """A block that starts with a comment such as `# spec.yaml` is that file."""
        named = re.match(r"# (\S+\.\w+)\n", self.text)
        return named and named[1]


def blocks(page):
    text = page.read_text()
    return [
        Block(*found.groups(), f"{page.name}:{len(text[: found.end(1)].splitlines())}")
        for found in FENCE.finditer(text)
    ]


def prose(page):
    return FENCE.sub("", page.read_text())
