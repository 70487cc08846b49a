"""Bar charts as SVG. The first bar of a panel is ours, and each panel has a scale of its own."""

from collections.abc import Iterable
from html import escape
from typing import NamedTuple

WIDTH, MARGIN, LABELS, LONGEST_BAR, LINE = 760, 20, 215, 430, 22


class Bar(NamedTuple):
    label: str
    value: float


class Panel(NamedTuple):
    title: str
    bars: list[Bar]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style}>{escape(words)}</text>'


def draw(title: str, panels: Iterable[Panel]) -> str:
    y = MARGIN + 14
    shapes = [text(MARGIN, y, title, ' font-size="17" font-weight="bold"')]
    for panel in panels:
        y += LINE + 12
        shapes.append(text(MARGIN, y, panel.title, ' font-weight="bold"'))
        most = max(bar.value for bar in panel.bars)
        for place, bar in enumerate(panel.bars):
            y += LINE
            length, colour = LONGEST_BAR * bar.value / most, "#9aa5b1" if place else "#0b6bcb"
            shapes += [
                text(LABELS, y, bar.label, ' text-anchor="end"'),
                f'<rect x="{LABELS + 8}" y="{y - 13}" width="{length:.1f}" height="16" '
                f'fill="{colour}"/>',
                text(LABELS + 14 + length, y, f"{bar.value:,.0f}"),
            ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + MARGIN}" '
        f'viewBox="0 0 {WIDTH} {y + MARGIN}" font-family="sans-serif" font-size="13" '
        'fill="#1f2933">'
    )
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([head, f"<title>{escape(title)}</title>", background, *shapes, "</svg>\n"])
