"""Draw docs/answers.svg from the tables of held-out questions in docs/benchmarks.md: `python -m bench.chart`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

_PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
_TABLE = re.compile(r"(?m)^\| (Work documents|Short facts) \|.*\n((?:\|.*\n)+)")
_ROW = re.compile(r"(?m)^\| \**([^|,*]+)[^|]* \| \d+ \|" + r" ([\d.]+) / [\d.]+ \|" * 3)
_SERIES = {"RAGFlow's own reply": "#9aa0a6", "json": "#6fa8dc", "compact": "#1c4587"}
_BAR_WIDTH = 0.27  # A fraction of the width for one question set.


def draw() -> None:
    # Write text as text rather than paths, and use the same element ids on every run.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "answers"})
    figure, panels = plt.subplots(ncols=2, figsize=(11, 4), sharey=True, layout="constrained")
    for axes, (title, table) in zip(panels, _TABLE.findall(_PAGE.read_text("utf-8")), strict=True):
        _draw_panel(axes, title, _ROW.findall(table))
    panels[0].set_ylabel("Answers within 8,000 bytes, %")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(_SERIES), frameon=False)
    figure.savefig(_PAGE.with_name("answers.svg"), metadata={"Date": None, "Creator": None})


def _draw_panel(axes: Axes, title: str, rows: list[tuple[str, ...]]) -> None:
    for column, (label, color) in enumerate(_SERIES.items(), 1):
        positions = [index + (column - 2) * _BAR_WIDTH for index in range(len(rows))]
        bars = axes.bar(positions, [float(row[column]) for row in rows], _BAR_WIDTH, label=label, color=color)
        axes.bar_label(bars, fmt="%.0f", fontsize=7)
    axes.set_xticks(range(len(rows)), [row[0] for row in rows], rotation=20)
    axes.set_title(title)
    axes.spines[["top", "right"]].set_visible(False)


if __name__ == "__main__":
    draw()
