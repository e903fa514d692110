"""The check of spins that both Ising jobs make on the host."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukit._messages import position


def check_spin_values(spins: NDArray[Any], name: str = "spins") -> None:
    wrong = np.abs(spins) != 1
    if wrong.any():
        index = position(wrong.argmax(), wrong.shape)
        raise ValueError(f"{name} must hold only -1 and +1, but {name}{index} is {spins[*index]}")
