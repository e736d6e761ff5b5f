"""Measured figures, their goals, and the Markdown table of both."""

import json
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

OURS = "Wherry"
RUNC = "runc"
FLOOR = "floor"
# In a goal, stands for each shim that the user named.
PEER = "peer"
# Of this unit, as of any rate, more is better.
AT_ONCE = "at once"


@dataclass
class Row:
    """One measure. A ratio above 1 is always in Wherry's favour."""

    title: str
    unit: str
    values: dict[str, float]
    goals: dict[str, float] = field(default_factory=dict)  # The least ratio against each contender.
    limit: float | None = None  # The most that Wherry's own figure may be.
    notes: dict[str, str] = field(default_factory=dict)

    def ratio(self, name: str) -> float | None:
        ours, theirs = self.values.get(OURS), self.values.get(name)
        if not ours or not theirs:
            return None
        return ours / theirs if self.unit.endswith(("/s", AT_ONCE)) else theirs / ours

    def goal(self, name: str, peers: Sequence[str]) -> float | None:
        return self.goals.get(PEER if name in peers else name)


@dataclass
class Results:
    peers: list[str]
    setting: dict[str, str]
    measures: dict[str, list[Row]]

    def rows(self) -> list[Row]:
        return [row for rows in self.measures.values() for row in rows]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        saved = json.loads(path.read_text())
        measures = {name: [Row(**row) for row in rows] for name, rows in saved["measures"].items()}
        return cls(saved["peers"], saved["setting"], measures)


def percentile(samples: Iterable[float], fraction: float) -> float:
    ordered = sorted(samples)
    return ordered[math.ceil(fraction * len(ordered)) - 1]


def medians(samples: Mapping[str, Sequence[float]]) -> dict[str, float]:
    return {name: statistics.median(taken) for name, taken in samples.items() if taken}


def figure(value: float) -> str:
    """Three significant digits, or all those before the point."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def value_cell(row: Row, name: str) -> str:
    note = row.notes.get(name)
    if name not in row.values:
        return note or ""
    return figure(row.values[name]) + (f" ({note})" if note else "")


def against_goal(claim: str, goal: str, *, met: bool) -> str:
    return f"{claim} (goal {goal})" if met else f"**{claim} (goal {goal}, missed)**"


def ratio_cell(row: Row, peers: Sequence[str]) -> str:
    parts = []
    for name in row.values:
        ratio, goal = row.ratio(name), row.goal(name, peers)
        if ratio and goal:
            parts.append(against_goal(f"{figure(ratio)}x {name}", f"{goal:.3g}x", met=ratio >= goal))
        elif ratio and name in (*peers, RUNC):
            parts.append(f"{figure(ratio)}x {name}")
    if row.limit is not None and OURS in row.values:
        ours = row.values[OURS]
        parts.append(against_goal(figure(ours), f"at most {row.limit:g}", met=ours <= row.limit))
    return "; ".join(parts)


def table(rows: Iterable[Row], peers: Sequence[str]) -> str:
    columns = [OURS, *peers, RUNC]
    lines = [["Measure", "Unit", *columns, "Others", "Ratio"], ["---", "---", *["--:"] * len(columns), "---", "---"]]
    for row in rows:
        others = [f"{name} {value_cell(row, name)}" for name in row.values | row.notes if name not in columns]
        values = [value_cell(row, name) for name in columns]
        lines.append([row.title, row.unit, *values, "; ".join(others), ratio_cell(row, peers)])
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
