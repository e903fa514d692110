"""What thermal simulations measure."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

QUANTITIES = ("energy", "magnetization", "specific_heat", "susceptibility", "binder")


class ShortRunWarning(RuntimeWarning):
    """A scan was too short for its error bars to be trusted."""


def _axes_for(names: tuple[str, ...], ax: Any, label: str) -> list[Any]:
    from matplotlib import pyplot

    if ax is None:
        size = (6.4, 1 + 1.6 * len(names))
        ax = pyplot.subplots(len(names), sharex=True, figsize=size, layout="constrained")[1]
    axes = list(np.ravel(ax))
    if len(axes) != len(names):
        raise ValueError(f"ax must be {len(names)} axes, for {', '.join(names)}, not {len(axes)}")
    for one, name in zip(axes, names, strict=True):
        one.set_ylabel(name.replace("_", " "))
    axes[-1].set_xlabel(label)
    return axes


def _chosen(quantity: str | None, names: tuple[str, ...]) -> tuple[str, ...]:
    if quantity is not None and quantity not in names:
        raise ValueError(f"quantity must be None or one of {names}, not {quantity!r}")
    return names if quantity is None else (quantity,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Series:
    """The measurements of one `Simulation.run`.

    Attributes
    ----------
    sweep : ndarray
        The simulation's total of sweeps at each measurement.
    energy, magnetization : ndarray
        Per spin, shaped ``(measurements, *temperature.shape)``. The energy includes the field, and
        the magnetization is signed.
    """

    sweep: NDArray[np.int64]
    energy: NDArray[np.float64]
    magnetization: NDArray[np.float64]

    def plot(self, quantity: str | None = None, *, ax: Any = None, **style: Any) -> Any:
        """Draw the measurements against the sweep with Matplotlib, a line for each lattice.

        Parameters
        ----------
        quantity : {"energy", "magnetization"}, optional
            By default both.
        ax : matplotlib.axes.Axes or a sequence of them, optional
            One for each quantity; by default those of a new figure.
        **style
            For ``Axes.plot``.

        Returns
        -------
        matplotlib.axes.Axes, or a list of them if no quantity is named
        """
        names = _chosen(quantity, QUANTITIES[:2])
        axes = _axes_for(names, ax, "sweep")
        for one, name in zip(axes, names, strict=True):
            values = getattr(self, name)
            one.plot(self.sweep, values.reshape(len(values), values[:1].size or 1), **style)
        return axes if quantity is None else axes[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class Scan:
    """Equilibrium averages from `scan`, as arrays with the shape of its temperatures.

    With e and m the energy and magnetization per spin of N spins:

    Attributes
    ----------
    temperature : ndarray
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
        One standard deviation of each, allowing for autocorrelation.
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

    def plot(self, quantity: str | None = None, *, ax: Any = None, **style: Any) -> Any:
        """Draw the averages and their error bars against temperature with Matplotlib.

        Parameters
        ----------
        quantity : str, optional
            Such as ``"binder"``. By default all five.
        ax : matplotlib.axes.Axes or a sequence of them, optional
            One for each quantity; by default those of a new figure.
        **style
            For ``Axes.errorbar``, such as ``label``.

        Returns
        -------
        matplotlib.axes.Axes, or a list of them if no quantity is named
        """
        names = _chosen(quantity, QUANTITIES)
        axes = _axes_for(names, ax, "temperature")
        order = np.argsort(self.temperature, axis=None)
        for one, name in zip(axes, names, strict=True):
            parts = ("temperature", name, f"{name}_error")
            curve = (np.ravel(getattr(self, part))[order] for part in parts)
            one.errorbar(*curve, **{"fmt": ".-", **style})
        return axes if quantity is None else axes[0]
