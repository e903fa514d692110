"""The benchmark's hard media are the tests', and its rows check their results."""

import types

import hard_media
import numpy as np
import pytest
from poisson_support import System, through_flow

from gpukit.bench import _hard_media


def test_the_media_are_those_of_the_tests():
    rock = _hard_media.two_phases(_hard_media.smooth_noise((12, 20, 15)), 0.17, 1, 0)
    np.testing.assert_array_equal(rock, hard_media.porous(rock.shape, 0.17, 2.0))
    blobs = _hard_media.two_phases(_hard_media.smooth_noise((40, 30)), 0.4, 1e6, 1)
    np.testing.assert_array_equal(blobs, hard_media.blobs(blobs.shape))


def test_the_peer_solves_the_same_equations():
    k = hard_media.blobs((9, 7))
    matrix, source = _hard_media._matrix_and_source(k)
    system = System(0 * k, coefficient=k, **through_flow(2))
    np.testing.assert_allclose(matrix.toarray(), system.matrix.toarray())
    np.testing.assert_allclose(source, system.source)


@pytest.mark.parametrize("error", [0, 0.01])
def test_a_flow_that_does_not_balance_is_wrong(error):
    k = hard_media.blobs((20, 20))
    u = System(0 * k, coefficient=k, **through_flow(2)).solution() * (1 - error)
    assert _hard_media._is_right(types.SimpleNamespace(u=u, converged=True), k) == (not error)
