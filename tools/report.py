"""Rewrites the tables of docs/performance.md, its chart, and the README's.

Usage: python tools/report.py ALL.json TWO_CORES.json, with the two runs that the page describes.
"""

import itertools
import json
import re
import sys
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from gpukit.bench._measure import format_seconds

Row = dict[str, Any]

DOCS = Path(__file__).parents[1] / "docs"
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹", "^")

# How the names of peers that do other work end.
YARDSTICKS = ("no obstacle", "on the CPU")

# How each row's work begins, and what the chart calls it and its peer.
HEADLINES = {
    "multigrid, 1023^2": "Poisson, multigrid, 1023²\nCuPy's conjugate gradients",
    "evolve, 32768^2, 32 steps": "Ising, 5x5 rule, 32768²\na plain CUDA kernel",
    "metropolis, 32768^2": "Ising, Metropolis, 32768²\na plain CUDA kernel",
    "sort, 2^28 int32, range 4096": "sort, 2²⁸ keys below 4096\ncupy.sort",
    "bincount, 2^28 int32, range 4096": "bincount of the same\ntorch.bincount",
    "direct, 4096^2": "Poisson, direct, 4096²\nCuPy's best direct solve",
    "n = 8192, uint32, mod 2^31 - 1": "matmul, 8192², modulo 2³¹ - 1\nCuPy's float64 product",
    "random, 2^28 float64": "random, 2²⁸ of NumPy's values\ntorch.rand",
}


def format_ratio(ratio: float) -> str:
    text = f"{ratio:,.{2 if ratio < 3 else 1 if ratio < 30 else 0}f}x"
    return f"**{text}**" if ratio < 1 else text


def with_superscripts(text: str) -> str:
    return re.sub(r"\^\d+", lambda power: power[0].translate(SUPERSCRIPTS), text)


def replace_table(first_heading: str, lines: list[str]) -> None:
    page = DOCS / "performance.md"
    table = rf"\| {first_heading} \|.*\n(\|.*\n)*"
    page.write_text(re.sub(table, "".join(lines), page.read_text()))


def table_line(row: Row, on_two_cores: Row | None) -> str:
    work = with_superscripts(row["work"])
    cells = [work, format_seconds(row["seconds"]), row["peer"], format_seconds(row["peer_seconds"])]
    cells += [format_ratio(row["ratio"]), "", ""]
    if on_two_cores:
        cells[-2:] = format_seconds(on_two_cores["seconds"]), format_ratio(on_two_cores["ratio"])
    return f"| {' | '.join(cells)} |\n"


def write_table(rows: list[Row], two_core_rows: list[Row]) -> None:
    """Of the many rows that check the choice of back end, only the worst is shown."""
    choices = [row for row in rows if row["work"].startswith("backend=None")]
    worst = min(choices, key=lambda row: row["ratio"])
    shown = [row for row in rows if row not in choices or row is worst]
    on_two_cores = {(row["work"], row["peer"]): row for row in two_core_rows}
    lines = ["| Work | gpukit | Peer | Its time | Ratio | On 2 cores | Ratio |\n"]
    lines.append("|---|--:|---|--:|--:|--:|--:|\n")
    for job, group in itertools.groupby(shown, lambda row: row["job"]):
        lines.append(f"| **{job.title()}** | | | | | | |\n")
        lines += [table_line(row, on_two_cores.get((row["work"], row["peer"]))) for row in group]
    replace_table("Work", lines)


def curves_of(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    curves: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        curves.setdefault((row["point"]["job"], row["point"]["curve"]), []).append(row)
    return curves


def write_everyday_table(rows: list[Row]) -> None:
    lines = ["| In a loop | Peer | Size: gpukit's time, and the ratio |\n", "|---|---|---|\n"]
    for (_, curve), points in curves_of(rows).items():
        peers = " or ".join(dict.fromkeys(row["peer"] for row in points))
        figures = " · ".join(
            f"{row['work'].removeprefix(f'{curve}, ')}: {format_seconds(row['seconds'])}, "
            f"{format_ratio(row['ratio'])}"
            for row in points
        )
        lines.append(with_superscripts(f"| {curve} | {peers} | {figures} |\n"))
    replace_table("In a loop", lines)


def draw_everyday_chart(rows: list[Row], gpu: str) -> None:
    """Rows whose peer is only a yardstick are left out."""
    curves = curves_of([row for row in rows if not row["peer"].endswith(YARDSTICKS)])
    jobs = list(dict.fromkeys(job for job, _ in curves))
    figure, axes = plt.subplots(2, 3, figsize=(9, 5.4), layout="constrained")
    for job, ax in zip(jobs, axes.flat, strict=False):
        for (its_job, curve), points in curves.items():
            if its_job == job:
                sizes = [row["point"]["elements"] for row in points]
                ratios = [row["ratio"] for row in points]
                ax.loglog(sizes, ratios, ".-", label=with_superscripts(curve))
        ax.axhline(1, color="black", linewidth=0.8)
        ax.set(
            title=job.title(), xlabel="elements", ylim=(0.1, 40), yticks=[0.1, 0.3, 1, 3, 10, 30]
        )
        ax.yaxis.set_major_formatter("{x:g}")
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(fontsize=7, frameon=False)
    for ax in axes.flat[len(jobs) :]:
        ax.remove()
    figure.supylabel(f"times as fast as the peer, on an {gpu}", fontsize=9)
    figure.savefig(DOCS / "everyday.svg", metadata={"Date": None})


def draw_chart(rows: list[Row], gpu: str) -> None:
    ratios = [
        next(row["ratio"] for row in rows if row["work"].startswith(f"cuda: {work}"))
        for work in HEADLINES
    ]
    figure, ax = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    names = [name.replace("\n", "\nagainst ") for name in HEADLINES.values()]
    bars = ax.barh(names, [ratio - 1 for ratio in ratios], left=1, height=0.6)
    ax.bar_label(bars, [f"{ratio:.3g}x" for ratio in ratios], padding=3)
    ax.set(xscale="log", xlim=(1, 2 * max(ratios)), xlabel=f"times as fast, on an {gpu}")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None})


plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gpukit", "font.size": 9})
whole, two_cores = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
everyday = [row for row in whole["rows"] if row["job"] == "everyday"]
large = [row for row in whole["rows"] if row["job"] != "everyday"]
card = whole["info"]["gpus"][0].partition(",")[0]
write_table(large, two_cores["rows"])
draw_chart(large, card)
write_everyday_table(everyday)
draw_everyday_chart(everyday, card)
