"""The `gpukit` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import gpukit
from gpukit import _demo, bench


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gpukit", description=gpukit.__doc__)
    parser.add_argument("--version", action="version", version=gpukit.__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="describe the build, the GPUs and the CPU")
    commands.add_parser("demo", help="run each job, check it against NumPy, and time it")
    timing = commands.add_parser("bench", help="time each job beside its peer")
    timing.add_argument("job", nargs="?", choices=list(bench._JOBS), help="by default, all")
    timing.add_argument("--quick", action="store_true", help="use small sizes")
    timing.add_argument("--json", type=Path, metavar="PATH", help="also write the rows here")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 1 if a result was wrong."""
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        if options.command == "info":
            print(gpukit.info())
            return 0
        if options.command == "demo":
            return 0 if _demo.run() else 1
        if options.json is not None:
            options.json.touch()  # Fail before the run rather than after it.
        jobs = [options.job] if options.job else list(bench._JOBS)
        return 0 if bench._run(jobs, options.quick, options.json) else 1
    except (gpukit.BackendError, MemoryError, OSError) as error:
        parser.exit(2, f"gpukit: {error}\n")
