"""What `Simulation.run`, `scan` and `anneal` return."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit._arguments import one_of
from gpukit._messages import brief

QUANTITIES = ("energy", "magnetization", "specific_heat", "susceptibility", "binder")
_ORDER_PARAMETERS = ("staggered_magnetization", "overlap_squared", "overlap_binder")


class ShortRunWarning(RuntimeWarning):
    """A scan was too short for its error bars to be trusted."""


def _prepare_axes(
    ax: Any, quantity: str | None, known: tuple[str, ...]
) -> tuple[Any, tuple[str, ...]]:
    """The axes, and the quantities to draw on them."""
    from matplotlib import pyplot

    if quantity is not None:
        one_of("quantity", quantity, known)
    if isinstance(ax, str):
        raise TypeError(f"ax must be Matplotlib axes: pass quantity={brief(ax)} instead")
    ax = pyplot.subplots()[1] if ax is None else ax
    ax.set_ylabel("per spin" if quantity is None else quantity.replace("_", " "))
    return ax, QUANTITIES[:2] if quantity is None else (quantity,)


def _linearized_binder(binder: Any, square: Any, temperature_axes: int) -> Any:
    """Terms whose mean is the ratio of the samples' mean moments, and whose scatter is its own."""
    samples = tuple(range(square.ndim - temperature_axes))
    fourth = np.nan_to_num(3 - 2 * binder) * square**2
    mean_fourth, mean_square = fourth.mean(axis=samples), square.mean(axis=samples)
    return (3 - (fourth - 2 * mean_fourth * (square / mean_square - 1)) / mean_square**2) / 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Series:
    """The measurements of one `Simulation.run`.

    Attributes
    ----------
    sweep : ndarray
        The simulation's total of sweeps at each measurement.
    energy, magnetization : ndarray
        Per spin, shaped ``(measurements, *sample_shape, *temperature.shape)``. The energy includes
        the field, and the magnetization is signed.
    """

    sweep: NDArray[np.int64]
    energy: NDArray[np.float64]
    magnetization: NDArray[np.float64]

    def plot(self, ax: Any = None, *, quantity: str | None = None, **style: Any) -> Any:
        """Draw the measurements against the sweep with Matplotlib, a line for each lattice.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        quantity : {"energy", "magnetization"}, optional
            By default both, in a colour each.
        **style
            For ``Axes.plot``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax, names = _prepare_axes(ax, quantity, QUANTITIES[:2])
        ax.set_xlabel("sweep")
        for name in names:
            values = getattr(self, name)
            columns = values.reshape(len(values), math.prod(values.shape[1:]))
            lines = ax.plot(self.sweep, columns, **style)
            if quantity is None and lines:
                lines[0].set_label(name)
                for line in lines:
                    line.set_color(f"C{names.index(name)}")
                ax.legend()
        return ax


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan:
    """Equilibrium averages from `scan`, shaped ``(*sample_shape, *temperature.shape)``.

    With e and m the energy and magnetization per spin of N spins, and q the overlap of two
    replicas. What does not apply is None.

    Attributes
    ----------
    temperature : ndarray
        As it was given.
    energy : ndarray
        <e>
    magnetization : ndarray
        <|m|>
    specific_heat : ndarray
        N (<e^2> - <e>^2) / T^2
    susceptibility : ndarray
        N (<m^2> - <|m|>^2) / T
    binder : ndarray
        1 - <m^4> / (3 <m^2>^2)
    energy_error, magnetization_error, specific_heat_error, susceptibility_error, binder_error
        One standard deviation of each, allowing for autocorrelation and for rare excitations.
    trusted : ndarray of bool
        False where the run was too short for its errors to be right, as `ShortRunWarning` says.
    autocorrelation_time : ndarray
        The energy's integrated one, in sweeps. It is at least half of ``measure_every``.
    staggered_magnetization : ndarray or None
        On a lattice, <|m|> with the spins of odd sites reversed.
    overlap_squared, overlap_binder : ndarray or None
        From two replicas up, <q^2> and (3 - <q^4> / <q^2>^2) / 2.
    staggered_magnetization_error, overlap_squared_error, overlap_binder_error
        One standard deviation of each.
    exchange_rate : ndarray or None
        With tempering, the share of swaps that each pair of neighbours accepted. Its last axis is
        one shorter.
    """

    temperature: NDArray[np.float64]
    energy: NDArray[np.float64]
    energy_error: NDArray[np.float64]
    magnetization: NDArray[np.float64]
    magnetization_error: NDArray[np.float64]
    specific_heat: NDArray[np.float64]
    specific_heat_error: NDArray[np.float64]
    susceptibility: NDArray[np.float64]
    susceptibility_error: NDArray[np.float64]
    binder: NDArray[np.float64]
    binder_error: NDArray[np.float64]
    trusted: NDArray[np.bool]
    autocorrelation_time: NDArray[np.float64]
    staggered_magnetization: NDArray[np.float64] | None = None
    staggered_magnetization_error: NDArray[np.float64] | None = None
    overlap_squared: NDArray[np.float64] | None = None
    overlap_squared_error: NDArray[np.float64] | None = None
    overlap_binder: NDArray[np.float64] | None = None
    overlap_binder_error: NDArray[np.float64] | None = None
    exchange_rate: NDArray[np.float64] | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A scan of release 0.1.0 has errors that may be too small, and no record of that."""
        shape = state["temperature"].shape
        unknown = {"trusted": np.zeros(shape, bool), "autocorrelation_time": np.full(shape, np.nan)}
        vars(self).update(unknown | state)

    def plot(self, ax: Any = None, *, quantity: str | None = None, **style: Any) -> Any:
        """Draw averages and their error bars against temperature with Matplotlib.

        With several samples it draws their mean, and its standard error. For `overlap_binder`,
        <q^4> and <q^2> are averaged before their ratio is taken.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default those of a new figure.
        quantity : str, optional
            Such as ``"binder"``. By default the energy and the magnetization.
        **style
            For ``Axes.errorbar``, such as ``label``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        measured = tuple(name for name in _ORDER_PARAMETERS if getattr(self, name) is not None)
        ax, names = _prepare_axes(ax, quantity, QUANTITIES + measured)
        ax.set_xlabel("temperature")
        marker = {} if "fmt" in style else {"marker": "."}
        order = np.argsort(self.temperature, axis=None)
        for name in names:
            curve = (
                np.ravel(part)[order] for part in (self.temperature, *self._over_samples(name))
            )
            ax.errorbar(*curve, **{"label": name.replace("_", " "), **marker, **style})
        if quantity is None or "label" in style:
            ax.legend()
        return ax

    def _over_samples(self, name: str) -> tuple[Any, Any]:
        values, errors = getattr(self, name), getattr(self, f"{name}_error")
        if values.size <= self.temperature.size:
            return values, errors
        if name == "overlap_binder" and self.overlap_squared is not None:
            values = _linearized_binder(values, self.overlap_squared, self.temperature.ndim)
        by_sample = values.reshape(-1, self.temperature.size)
        return by_sample.mean(axis=0), by_sample.std(axis=0, ddof=1) / math.sqrt(len(by_sample))


@dataclass(frozen=True, eq=False, kw_only=True)
class Annealed:
    """The best state of each read of `anneal`, with the lowest energy first.

    Attributes
    ----------
    spins : ndarray of int8
        Shaped ``(*sample_shape, reads, *shape)``.
    energy : ndarray
        ``model.energy(spins)``: the total, shaped ``(*sample_shape, reads)``.
    """

    spins: NDArray[np.int8]
    energy: NDArray[np.float64]
