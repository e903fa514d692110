"""A simulation as named arrays, and those as a file. docs/ising.md gives the format."""

import functools
import os
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import whole_number
from gpukit._files import replacing
from gpukit._messages import shortened
from gpukit.ising._model import _stored
from gpukit.ising._model._model import Model
from gpukit.ising._model._packing import packed_shape
from gpukit.ising._model._stored import Arrays
from gpukit.ising._monte_carlo._parameters import MAX_SWEEPS, Parameters

FORMAT = "gpukit.ising.Simulation"
VERSION = 2
_MODEL_OF_VERSION_1 = ("shape", "coupling", "field")

AnyPath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class Checkpoint(NamedTuple):
    params: Parameters
    sweeps: int
    spins: NDArray[np.uint32]  # Packed.


class _NewerFormatError(ValueError):
    pass


def to_arrays(checkpoint: Checkpoint) -> Arrays:
    """Version 1 is written where it can hold the simulation, so that older releases open that."""
    params = checkpoint.params
    if (clean := params.model._clean) and not (params.model.sample_shape or params.exchange_every):
        version = 1
        particular = {name: np.array(getattr(clean, name)) for name in _MODEL_OF_VERSION_1}
    else:
        model = _stored.to_arrays(params.model._definition)
        version, particular = 2, model | {"exchange_every": np.array(params.exchange_every)}
    return {
        "format": np.array(FORMAT),
        "version": np.array(version, np.int64),
        **particular,
        "temperature": params.temperature,
        "algorithm": np.array(params.algorithm),
        "seed": np.array(params.seed, np.uint64),
        "sweeps": np.array(checkpoint.sweeps, np.int64),
        "spins": checkpoint.spins,
    }


def from_arrays(arrays: Arrays) -> Checkpoint:
    entry = functools.partial(_stored.entry, arrays)
    if (found := str(entry("format"))) != FORMAT:
        raise ValueError(f"its format is {found[:80]!r}")
    if (version := whole_number("version", entry("version"), 1)) > VERSION:
        raise _NewerFormatError(
            f"the simulation was saved in format version {version}, but this gpukit reads only up "
            f"to version {VERSION}: upgrade gpukit"
        )
    if version == 1:
        model, exchange_every = Model.lattice(*map(entry, _MODEL_OF_VERSION_1)), 0
    else:
        model, exchange_every = Model._of(_stored.from_arrays(arrays)), entry("exchange_every")
    params = Parameters.checked(
        model, entry("temperature"), entry("algorithm"), entry("seed"), exchange_every
    )
    spins, shape = entry("spins"), packed_shape(params.spins_shape)
    if spins.dtype.type != np.uint32 or spins.shape != shape:
        raise ValueError(f"its spins are {spins.dtype} {spins.shape}, not uint32 {shape}")
    return Checkpoint(params, whole_number("sweeps", entry("sweeps"), high=MAX_SWEEPS), spins)


def write(path: AnyPath, checkpoint: Checkpoint) -> None:
    arrays: Any = to_arrays(checkpoint)
    with replacing(os.fsdecode(path)) as file:
        np.savez(file, **arrays)


def read(path: AnyPath) -> Checkpoint:
    name = os.fsdecode(path)
    with Path(name).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                # NumPy trusts an entry's header, and may stop short of its checksum.
                if archive.zip and (damaged := archive.zip.testzip()):
                    raise ValueError(f"the checksum of {damaged!r} is wrong")
                return from_arrays(archive)
        except _NewerFormatError as error:
            raise ValueError(f"cannot load {name!r}: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # The readers of zip and npy raise a dozen kinds.
            raise ValueError(
                f"{name!r} is truncated, damaged, or not a gpukit checkpoint: "
                f"{shortened(error, 240)}"
            ) from error
