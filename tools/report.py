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

# What the README's chart calls some work and its peer, and how its everyday and large rows begin.
HEADLINES = {
    "Ising sweeps, 512² and 32768²\na plain CUDA kernel": (
        "a sweep of heat_bath, 512^2",
        "cuda: heat_bath, 32768^2, 128 sweeps, every 1",
    ),
    "Poisson, Neumann, 256² and 4096²\nCuPy's DCT": ("Neumann, 2D, 256^2", "Neumann, 2D, 4096^2"),
    "Sums of 1000 groups, 10⁶ and 2²⁸ values\ntorch.scatter_reduce": (
        "cuda: aggregate sum, 10^6 float32, 10^3 groups",
        "cuda: aggregate sum, 2^28 float32, 10^3 groups",
    ),
    "Sort of small keys, 10⁵ and 10⁸\ncupy.sort or torch.sort": (
        "sort, range 1000, 10^5",
        "sort, range 1000, 10^8",
    ),
    "matmul modulo 65521, 256² and 4096²\nPyTorch's float64 product": (
        "matmul, mod 65521, 256^2",
        "matmul, mod 65521, 4096^2",
    ),
    "NumPy's random(), 10⁵ and 10⁸ values\nPyTorch's uniform_": ("random, 10^5", "random, 10^8"),
}


def format_ratio(ratio: float) -> str:
    text = f"{ratio:,.{2 if ratio < 3 else 1 if ratio < 30 else 0}f}x"
    return f"**{text}**" if ratio < 1 else text


def with_superscripts(text: str) -> str:
    return re.sub(r"\^\d+", lambda power: power[0].translate(SUPERSCRIPTS), text)


def replace_table(first_headings: str, lines: list[str]) -> None:
    page = DOCS / "performance.md"
    table = rf"\| {re.escape(first_headings)} \|.*\n(\|.*\n)*"
    text, tables = re.subn(table, "".join(lines), page.read_text())
    if tables != 1:
        sys.exit(f"{page} must have one table that begins with {first_headings}")
    page.write_text(text)


def comparison(row: Row) -> str:
    """Against a yardstick it is a cost, which is no loss."""
    return f"{1 / row['ratio']:.3g}" if row["has_yardstick"] else format_ratio(row["ratio"])


def table_line(row: Row, on_two_cores: Row | None) -> str:
    cells = [with_superscripts(row["work"]), format_seconds(row["seconds"]), row["peer"]]
    cells += [format_seconds(row["peer_seconds"]), comparison(row), "", ""]
    if on_two_cores:
        cells[-2:] = format_seconds(on_two_cores["seconds"]), comparison(on_two_cores)
    return f"| {' | '.join(cells)} |\n"


def write_table(headings: tuple[str, str, str], rows: list[Row], two_core_rows: list[Row]) -> None:
    work, other, figure = headings
    on_two_cores = {(row["work"], row["peer"]): row for row in two_core_rows}
    lines = [f"| {work} | gpukit | {other} | Its time | {figure} | On 2 cores | {figure} |\n"]
    lines.append("|---|--:|---|--:|--:|--:|--:|\n")
    for job, group in itertools.groupby(rows, lambda row: row["job"]):
        lines.append(f"| **{job.title()}** | | | | | | |\n")
        lines += [table_line(row, on_two_cores.get((row["work"], row["peer"]))) for row in group]
    replace_table(f"{work} | gpukit", lines)


def with_worst_choice(rows: list[Row]) -> list[Row]:
    """Of the many rows that check the choice of back end, only the worst is shown."""
    choices = [row for row in rows if row["work"].startswith("backend=None")]
    worst = min(choices, key=lambda row: row["ratio"])
    return [row for row in rows if row not in choices or row is worst]


def curves_of(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    curves: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        curves.setdefault((row["point"]["job"], row["point"]["curve"]), []).append(row)
    return curves


def everyday_cell(row: Row) -> str:
    size = row["work"].removeprefix(f"{row['point']['curve']}, ")
    ratio = "" if row["has_yardstick"] else f"<br>{format_ratio(row['ratio'])}"
    return f"*{size}*<br>{format_seconds(row['seconds'])}{ratio}"


def write_everyday_table(rows: list[Row]) -> None:
    curves = curves_of(rows)
    sizes = max(map(len, curves.values()))
    lines = [f"| In a loop | Peer |{' |' * sizes}\n", f"|---|---|{'--:|' * sizes}\n"]
    for (_, curve), points in curves.items():
        peers = dict.fromkeys(row["peer"] for row in points if not row["has_yardstick"])
        cells = [curve, " or ".join(peers) or "None", *map(everyday_cell, points)]
        cells += [""] * (sizes - len(points))
        lines.append(with_superscripts(f"| {' | '.join(cells)} |\n"))
    replace_table("In a loop", lines)


def draw_everyday_chart(rows: list[Row], gpu: str) -> None:
    """Rows whose peer is only a yardstick are left out."""
    curves = curves_of([row for row in rows if not row["has_yardstick"]])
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
    figure, ax = plt.subplots(figsize=(7.5, 3.8), layout="constrained")
    for size, label in enumerate(["everyday size, in a loop", "large size"]):
        ratios = [
            next(row["ratio"] for row in rows if row["work"].startswith(works[size]))
            for works in HEADLINES.values()
        ]
        places = [index - 0.2 + 0.4 * size for index in range(len(ratios))]
        bars = ax.barh(places, [ratio - 1 for ratio in ratios], 0.38, left=1, label=label)
        ax.bar_label(bars, [f"{ratio:.2g}x" for ratio in ratios], padding=3)
    ax.set_yticks(range(len(HEADLINES)), [name.replace("\n", "\nagainst ") for name in HEADLINES])
    ax.set(xscale="log", xlim=(0.2, 70), xlabel=f"times as fast, on an {gpu}")
    ax.axvline(1, color="black", linewidth=0.8)
    ax.legend(frameon=False, loc="lower right")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None})


plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gpukit", "font.size": 9})
whole, two_cores = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
everyday = [row for row in whole["rows"] if row["job"] == "everyday"]
large = with_worst_choice([row for row in whole["rows"] if row["job"] != "everyday"])
card = whole["info"]["gpus"][0].partition(",")[0]
for headings in ("Work", "Peer", "Ratio"), ("Work with no peer", "Yardstick", "Cost"):
    chosen = [row for row in large if row["has_yardstick"] == ("Yardstick" in headings)]
    write_table(headings, chosen, two_cores["rows"])
draw_chart(whole["rows"], card)
write_everyday_table(everyday)
draw_everyday_chart(everyday, card)
