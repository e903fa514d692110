"""`gpukit bench`: times each job beside its peer. Nothing here is public but the command."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import gpukit
from gpukit.bench import (
    _annealing,
    _counting,
    _elimination,
    _everyday,
    _majority,
    _modular,
    _monte_carlo,
    _poisson,
    _random,
    _runtime,
    _sampling,
    _statistics,
    _tempering,
)
from gpukit.bench._measure import HEADING, Row

__all__: list[str] = []


def _glass_rows(quick: bool) -> Iterator[Row]:
    yield from _annealing.rows(quick)
    yield from _tempering.rows(quick)


def _ising_rows(quick: bool) -> Iterator[Row]:
    yield from _monte_carlo.rows(quick)
    yield from _majority.rows(quick)


_JOBS = {
    "runtime": _runtime.rows,
    "everyday": _everyday.rows,
    "counting": _counting.rows,
    "statistics": _statistics.rows,
    "random": _random.rows,
    "sampling": _sampling.rows,
    "modular": _modular.rows,
    "elimination": _elimination.rows,
    "poisson": _poisson.rows,
    "glasses": _glass_rows,
    "ising": _ising_rows,
}


def _run(jobs: Sequence[str], quick: bool, json_path: Path | None) -> bool:
    """Returns whether every result was right. A run that is cut short keeps its rows."""
    info = gpukit.info()
    print(info, "", HEADING, sep="\n")
    records: list[dict[str, object]] = []
    document = {"info": dataclasses.asdict(info), "quick": quick, "rows": records}
    for job in jobs:
        for row in _JOBS[job](quick):
            print(row, flush=True)
            derived = {"ratio": row.ratio, "has_yardstick": row.has_yardstick}
            records.append({"job": job, **dataclasses.asdict(row), **derived})
            if json_path is not None:
                json_path.write_text(json.dumps(document, indent=2) + "\n")
    return all(record["correct"] for record in records)
