"""Draw docs/answers.svg from the table of held questions in docs/answers.md: `python -m bench.chart`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

_PAGE = Path(__file__).parent.parent / "docs" / "answers.md"
_ROW = re.compile(r"(?m)^\| ([^|]+) \| \d+ \|" + r" (\d+\.\d) / [\d.]+ \|" * 3)  # Percentages, not counts.
_SERIES = {"RAGFlow's own reply": "#9aa0a6", "json": "#6fa8dc", "compact": "#1c4587"}
_BAR = 0.27  # Of the space for one set.


def draw() -> None:
    rows = _ROW.findall(_PAGE.read_text("utf-8"))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "answers"})  # Text stays text, and ids stay the same.
    figure, axes = plt.subplots(figsize=(9, 3.4), layout="constrained")
    for column, (label, color) in enumerate(_SERIES.items(), 1):
        places = [place + (column - 2) * _BAR for place in range(len(rows))]
        bars = axes.bar(places, [float(row[column]) for row in rows], _BAR, label=label, color=color)
        axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set_xticks(range(len(rows)), [row[0].strip("*") for row in rows])
    axes.set_ylabel("Answers within 8,000 bytes, %")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(_SERIES), frameon=False)
    figure.savefig(_PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    draw()
