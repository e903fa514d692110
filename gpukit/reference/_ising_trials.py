"""What the references of both Monte Carlo engines use: Philox, trials and clusters."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Words = NDArray[Any]  # Of uint64.
LOW_32 = 0xFFFFFFFF
FOR_SPINS, FOR_BONDS, FOR_GHOST_BONDS, FOR_CLUSTER_FLIPS, FOR_EXCHANGES = 0, 1, 4, 5, 6


def philox(counter: tuple[Any, ...], key: tuple[int, int]) -> tuple[Words, ...]:
    """Philox4x32-10, with each 32-bit word in a uint64."""
    words: list[Words] = [np.asarray(word, np.uint64) for word in counter]
    a, b, c, d = words
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b = second >> 32 ^ b ^ key[0], second & LOW_32
        c, d = first >> 32 ^ d ^ key[1], first & LOW_32
        key = ((key[0] + 0x9E3779B9) & LOW_32, (key[1] + 0xBB67AE85) & LOW_32)
    return a, b, c, d


def draw(seed: int, position: Words, sweep: int, purpose: int, block: Any) -> tuple[Words, ...]:
    time = np.uint64(sweep << 9 | purpose << 6) | block
    counter = (position & LOW_32, time & LOW_32, time >> 32, position >> 32)
    return philox(counter, (seed & LOW_32, seed >> 32))


def first_in_cluster(count: int, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    """For each of `count` sites, the lowest that the bonds from `left` to `right` connect it to."""
    first = np.arange(count)
    while (first[left] != first[right]).any():
        ends = np.sort([first[left], first[right]], axis=0)
        np.minimum.at(first, ends[1], ends[0])
        while (first[first] != first).any():
            first = first[first]
    return first


@np.errstate(all="ignore")
def boltzmann_factor(field: ArrayLike, temperature: ArrayLike) -> NDArray[np.float64]:
    """Of a spin against `field`, relative to one along it."""
    return np.where(np.equal(field, 0), 1, np.exp(-2 * np.abs(field) / temperature))


def trial_succeeds(uniforms: Words, probability: NDArray[Any]) -> NDArray[np.bool]:
    threshold = (np.where(probability < 1, probability, 0) * 2.0**64).astype(np.uint64)
    succeeds: NDArray[np.bool] = (probability == 1) | (uniforms < threshold)
    return succeeds
