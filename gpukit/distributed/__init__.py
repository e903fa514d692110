"""gpukit's jobs on Dask arrays, with the results that one machine gives."""

from gpukit import _public, _tracing

try:
    from gpukit.distributed._aggregate import aggregate
    from gpukit.distributed._bincount import bincount
    from gpukit.distributed._counter import CounterGenerator
    from gpukit.distributed._evolve import evolve
    from gpukit.distributed._histograms import histogram, histogramdd
    from gpukit.distributed._modular import matmul
    from gpukit.distributed._random import Generator, default_rng
    from gpukit.distributed._scan import scan
    from gpukit.distributed._sort import sort
except ModuleNotFoundError as error:
    error.add_note('gpukit.distributed needs Dask: pip install "gpukit[dask]"')
    raise

__all__ = [
    "CounterGenerator",
    "Generator",
    "aggregate",
    "bincount",
    "default_rng",
    "evolve",
    "histogram",
    "histogramdd",
    "matmul",
    "scan",
    "sort",
]

_public.publish(
    globals(), dict.fromkeys(["CounterGenerator", "Generator", "scan"], _tracing.STATEFUL)
)
