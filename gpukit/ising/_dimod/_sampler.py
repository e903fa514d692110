"""`Sampler`: `anneal` as a `dimod.Sampler`."""

import inspect
from typing import Any

import numpy as np

from gpukit import _public
from gpukit._arguments import whole_number
from gpukit._arrays import check_room
from gpukit._messages import brief, warn
from gpukit._tracing import STATEFUL, UNGUARDED
from gpukit.ising._dimod._betas import SCHEDULE_TYPES, sweeps_and_temperatures
from gpukit.ising._dimod._bqm import model_of
from gpukit.ising._monte_carlo._anneal import anneal
from gpukit.ising._monte_carlo._parameters import check_seed

try:
    import dimod
    from dimod.core.sampler import Sampler as BaseSampler
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'gpukit.ising.Sampler needs dimod: pip install "gpukit[dimod]"', name=error.name
    ) from error

_DEFAULT_READS = 128


class Sampler(BaseSampler):
    """`anneal` as a `dimod.Sampler`, with the parameters of dwave-samplers' simulated annealing.

    It needs the extra ``gpukit[dimod]``. Energies have dimod's signs, so a positive quadratic bias
    favours unlike spins. `sample_ising` and `sample_qubo` take the parameters of `sample`.

    Examples
    --------
    >>> found = Sampler().sample_qubo({("a", "a"): -1, ("b", "b"): -2, ("a", "b"): 5}, seed=1)
    >>> int(found.first.sample["a"]), int(found.first.sample["b"]), float(found.first.energy)
    (0, 1, -2.0)
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        """The keywords of `sample`, each with the properties that bear on it."""
        listed = inspect.signature(Sampler.sample).parameters.values()
        keywords: dict[str, list[str]] = {p.name: [] for p in listed if p.kind is p.KEYWORD_ONLY}
        return keywords | {"beta_schedule_type": ["beta_schedule_options"]}

    @property
    def properties(self) -> dict[str, Any]:
        """The choices of `beta_schedule_type`, as ``"beta_schedule_options"``."""
        return {"beta_schedule_options": SCHEDULE_TYPES}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        *,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        beta_range: Any = None,
        beta_schedule_type: str = "geometric",
        beta_schedule: Any = None,
        num_sweeps_per_beta: int = 1,
        seed: int | None = None,
        progress: bool | None = None,
        backend: str | None = None,
        **unknown: Any,
    ) -> dimod.SampleSet:
        """Look for a model's ground state, by many independent runs of simulated annealing.

        Parameters
        ----------
        bqm : dimod.BinaryQuadraticModel
            Of spins or of bits, with any labels.
        num_reads : int, optional
            The runs. By default 128.
        num_sweeps : int, optional
            In each read. By default 1000, or as many as `beta_schedule` makes.
        beta_range : pair of float, optional
            The first and last inverse temperatures. Without this or `beta_schedule`, the whole
            schedule comes from the model's own scales, as in `anneal`.
        beta_schedule_type : {"geometric", "linear", "custom"}
            How `beta_range` is interpolated. The last is for `beta_schedule`.
        beta_schedule : array_like, optional
            Every inverse temperature, from 0 to infinity.
        num_sweeps_per_beta : int
            The sweeps at each of those that `beta_range` or `beta_schedule` gives.
        seed, progress, backend
            As for `anneal`.
        **unknown
            Ignored with a warning, as by dimod's own samplers. Among them is ``initial_states``:
            every read starts at random.

        Returns
        -------
        dimod.SampleSet
            A row for each read, with the lowest energy first. Its `info` has the ``"seed"``.
        """
        if not isinstance(bqm, dimod.BinaryQuadraticModel):
            raise TypeError(
                f"bqm must be a dimod.BinaryQuadraticModel, not {brief(bqm)}: for dicts, use "
                "sample_ising or sample_qubo, and for a gpukit Model, anneal"
            )
        for name in unknown:
            message = f"Ignoring unknown kwarg: {name!r}. gpukit takes {', '.join(self.parameters)}"
            warn(message, dimod.exceptions.SamplerUnknownArgWarning)
        reads = whole_number("num_reads", _DEFAULT_READS if num_reads is None else num_reads, 1)
        sweeps, temperatures = sweeps_and_temperatures(
            num_sweeps, num_sweeps_per_beta, beta_range, beta_schedule_type, beta_schedule
        )
        seed = check_seed(seed)
        check_room(reads, 3 * bqm.num_variables + 32)
        if bqm.num_variables == 0:
            samples: Any = np.empty((reads, 0), np.int8)
            energy = np.full(reads, float(bqm.offset))
        else:
            model, labels = model_of(bqm)
            options: Any = {"seed": seed, "progress": progress, "backend": backend}
            found = anneal(model, sweeps, reads=reads, temperatures=temperatures, **options)
            if bqm.vartype is dimod.BINARY:
                np.maximum(found.spins, 0, out=found.spins)
            samples, energy = (found.spins, labels), found.energy
        sampleset: dimod.SampleSet = dimod.SampleSet.from_samples(  # type: ignore[no-untyped-call]
            samples, bqm.vartype, energy, info={"seed": seed}
        )
        return sampleset


_public.publish(
    {"__name__": "gpukit.ising", "__all__": ["Sampler"], "Sampler": Sampler},
    {"Sampler": STATEFUL, "Sampler.parameters": UNGUARDED, "Sampler.properties": UNGUARDED},
)
