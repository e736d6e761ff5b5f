"""Draws the ratios that have a goal against one contender, as bars on a logarithmic scale."""

import math
from html import escape

from .results import RUNC, Results, figure

WIDTH, LEFT, RIGHT, TOP, STEP = 920, 430, 860, 56, 24
MET, MISSED, INK, GRID = "#2b7bba", "#d9822b", "#24292f", "#d8dee4"


def label(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" fill="{INK}">{escape(words)}</text>'


def line(x: float, top: float, bottom: float, colour: str, width: int) -> str:
    return f'<path d="M{x:.1f} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def draw(results: Results) -> str:
    rival = results.peers[0] if results.peers else RUNC
    bars = [
        (row.title, ratio, goal)
        for row in results.rows()
        if (ratio := row.ratio(rival)) and (goal := row.goal(rival, results.peers))
    ]
    powers = [0.0, 1.0, *(math.log2(value) for _, ratio, goal in bars for value in (ratio, goal))]
    low, high = math.floor(min(powers)), math.ceil(max(powers))
    bottom = TOP + STEP * len(bars)

    def place(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - low) / (high - low)

    shapes = [label(WIDTH / 2, 26, f"How many times better Wherry is than {rival}. A tick marks each goal.", "middle")]
    for power in range(low, high + 1):
        x = place(2.0**power)
        shapes += [line(x, TOP - 6, bottom, GRID, 1), label(x, bottom + 18, f"{2.0**power:g}x", "middle")]
    for index, (title, ratio, goal) in enumerate(bars):
        y = TOP + STEP * index
        start, end = sorted((place(1), place(ratio)))
        colour = MET if ratio >= goal else MISSED
        shapes += [
            label(LEFT - 10, y + 13, title.replace("`", ""), "end"),
            f'<rect x="{start:.1f}" y="{y}" width="{end - start:.1f}" height="17" fill="{colour}"/>',
            line(place(goal), y - 2, y + 19, INK, 2),
            label(max(end, place(goal)) + 6, y + 13, f"{figure(ratio)}x", "start"),
        ]
    size = f'width="{WIDTH}" height="{bottom + 32}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
