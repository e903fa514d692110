"""The GPU's kernels that multiply slices and recombine them at once."""

import numpy as np
import pytest
from modular_support import (
    DTYPES,
    FUSED_METHODS,
    MODULI,
    assert_same_integers,
    check_worst_entries,
    exact_product,
    force_method,
    pick,
    random_entries,
    residues,
)
from support import counter, increase, need_gpu

from gpukit.modular import matmul

pytestmark = pytest.mark.usefixtures("gpu")


@pytest.fixture(params=FUSED_METHODS)
def fused(request, tunables):
    need_gpu()
    tunables(**force_method(request.param))
    name = "modular_two_limb_chunks" if request.param == "two limbs" else "modular_fused_chunks"
    before = counter(name)
    yield
    assert counter(name) > before


@pytest.mark.usefixtures("fused")
def test_random_products(tunables):
    rng = np.random.default_rng(0)
    for modulus in MODULI:
        rows, columns = rng.integers(1, 40, 2)
        inner = pick(rng, [1, 16, 17, 64, 70, 131])
        a = random_entries(rng, (rows, inner), pick(rng, DTYPES))
        b = random_entries(rng, (columns, inner), pick(rng, DTYPES)).T
        c = random_entries(rng, (rows, columns), pick(rng, DTYPES))
        options = {"alpha": -7, "beta": 5**30, "c": c} if rng.integers(2) else {}
        tunables(modular_max_terms=pick(rng, [50, 2**30]))
        got = matmul(a, b, modulus, **options, backend="cuda")
        assert_same_integers(got, exact_product(a, b, modulus, **options))


@pytest.mark.usefixtures("fused")
@pytest.mark.parametrize("scratch_bytes", [60_000, 2**30])
@pytest.mark.parametrize(
    "shapes", [[(3, 33, 20), (3, 20, 49)], [(150, 200), (200, 65)], [(5, 1500), (1500, 7)]], ids=str
)
def test_batches_tiles_and_long_sums(tunables, shapes, scratch_bytes):
    tunables(modular_scratch_bytes=scratch_bytes)
    rng = np.random.default_rng(1)
    a, b = (residues(rng, shape, 65521) for shape in shapes)
    assert_same_integers(matmul(a, b, 65521, backend="cuda"), a.astype(np.int64) @ b % 65521)


@pytest.mark.usefixtures("fused")
@pytest.mark.parametrize("modulus", [257, 2**16, 2**32 - 5, 2**64 - 59, 2**64])
def test_bytes_with_any_modulus(modulus):
    rng = np.random.default_rng(2)
    a, b = random_entries(rng, (35, 70), "u1"), random_entries(rng, (70, 9), "u1")
    options = {"alpha": -3, "beta": 2, "c": random_entries(rng, (9,), "i8")}
    got = matmul(a, b, modulus, **options, backend="cuda")
    assert_same_integers(got, exact_product(a, b, modulus, **options))


@pytest.mark.large
@pytest.mark.usefixtures("fused")
@pytest.mark.parametrize("inner", [65_535, 131_071, 131_073])
def test_worst_entries_in_long_sums(inner):
    for modulus in MODULI:
        check_worst_entries("cuda", modulus, inner)


@pytest.mark.parametrize(
    ("side", "name"),
    [
        (128, "modular_fused_chunks"),
        pytest.param(768, "modular_two_limb_chunks", marks=pytest.mark.large),
    ],
)
def test_the_planner_fuses_middling_products(side, name):
    a = np.ones((side, side), np.int32)
    assert increase(name, lambda: matmul(a, a, 65521, backend="cuda")) == 1
