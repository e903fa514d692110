"""A picture of a solution."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit._memory import to_numpy
from gpukit.poisson._domain import Domain
from gpukit.poisson._layout import Layout
from gpukit.poisson._options import Equation

_LONGEST_TO_SCALE = 10  # A picture with sides further apart than this is stretched.


def _edges(equation: Equation, axis: int) -> NDArray[np.float64]:
    """Of the cells around an axis's points."""
    if (widths := equation.widths[axis]) is not None:
        return np.append(0, widths.cumsum())
    first = 0.5 if equation.grid == "cell" else float(equation.conditions[2 * axis] == "Dirichlet")
    return (first - 0.5 + np.arange(equation.shape[axis] + 1)) * equation.spacing[axis]


def plot_solution(u: Any, domain: Domain, layout: Layout, ax: Any, style: dict[str, Any]) -> Any:
    from matplotlib import pyplot

    equation, axes = domain.equation, layout.axes
    values = to_numpy(u.detach() if hasattr(u, "detach") else u).transpose(layout.order)
    if values.size == 0:
        raise ValueError(f"u has shape {layout.shape}, so there is nothing to draw")
    first_member = values[(0,) * (values.ndim - len(axes))]
    picture, title = np.where(domain.resistivity_on_host() == np.inf, np.nan, first_member), "u"
    if len(axes) == 3:
        title += f" at index {len(picture) // 2} of axis {axes[0]}"
        picture = picture[len(picture) // 2]
    rows, columns = _edges(equation, -2), _edges(equation, -1)
    is_thin = not 1 / _LONGEST_TO_SCALE < np.ptp(rows) / np.ptp(columns) < _LONGEST_TO_SCALE
    top, bottom = rows[[-1, 0] if style.get("origin") == "lower" else [0, -1]]
    ax = pyplot.subplots()[1] if ax is None else ax
    style = {"aspect": "auto" if is_thin else 1, **style}
    if all(widths is None for widths in equation.widths[-2:]):
        image = ax.imshow(picture, **{"extent": (columns[0], columns[-1], bottom, top), **style})
    else:
        ax.set(aspect=style.pop("aspect"), ylim=(bottom, top))
        style.pop("origin", None)
        image = ax.pcolormesh(columns, rows, picture, **style)
    ax.figure.colorbar(image, ax=ax)
    ax.set(title=title, xlabel=f"axis {axes[-1]}", ylabel=f"axis {axes[-2]}")
    return ax
