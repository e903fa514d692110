"""Arrays of the sizes that people want a GPU for."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from counter_support import FITS, FLOAT32_FITS, draw_parameters, fit_of, independence_of
from random_support import CALLS, ZIGGURATS, GeneratorPair, assert_same_bits
from support import counter, increase, need_module, need_real_gpu

import gpukit
from gpukit.random import CounterGenerator, Xorwow, default_rng
from gpukit.random._laws import METHODS

pytestmark = pytest.mark.large


@pytest.mark.parametrize("name", CALLS)
def test_millions_of_values(backend, name):
    GeneratorPair(21, backend=backend).call(name, 2**22 + 1)


@pytest.mark.parametrize("name", [*ZIGGURATS, "i8-1000"])
def test_about_the_longest_single_pass(name):
    need_real_gpu()
    pair, abandoned = GeneratorPair(24, device="cuda"), counter("random_passes_abandoned")
    assert increase("random_single_passes", lambda: pair.call(name, 24_000_000)) == 1
    assert counter("random_passes_abandoned") == abandoned


def test_more_threads_than_kept_look_backs():
    need_real_gpu()

    def draw(seed):
        pair = GeneratorPair(seed, device="cuda")
        for name in 20 * ["normal", "i4"]:
            pair.call(name, 300_001)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(draw, range(12)))


def test_2_to_the_28_values_of_every_sampler():
    need_real_gpu()
    with ThreadPoolExecutor(8) as pool:  # NumPy takes seconds for each.
        list(pool.map(lambda name: GeneratorPair(28, device="cuda").call(name, 2**28).size, CALLS))


def test_more_than_2_to_the_32_values():
    need_real_gpu()
    with ThreadPoolExecutor() as pool:
        pairs = [("bool", "cuda"), ("bool", "cpu"), ("u1-full-range", "cuda")]
        list(pool.map(lambda p: GeneratorPair(32, backend=p[1]).call(p[0], 2**32 + 5).size, pairs))


@pytest.mark.parametrize("name", ["standard_exponential-f4", "i4"])
def test_rejection_sampling_of_over_2_to_the_32_values(name):
    """NumPy would take a minute, so one call is compared with shorter ones like those above."""
    need_real_gpu()
    cupy, (method, arguments) = need_module("cupy"), CALLS[name]
    whole, parts = default_rng(1, device="cuda"), default_rng(1, device="cuda")
    values = cupy.from_dlpack(getattr(whole, method)(**arguments, size=(17, 2**28)))
    for row in values:
        assert cupy.array_equal(
            row, cupy.from_dlpack(getattr(parts, method)(**arguments, size=2**28))
        )
    assert whole.bit_generator.state == parts.bit_generator.state


@pytest.mark.parametrize("streams", [1, 2**16])
def test_a_table_of_over_2_to_the_32_values(streams):
    need_real_gpu()
    rows = 2**32 // streams + 9
    values = need_module("cupy").from_dlpack(Xorwow(7, streams, device="cuda").raw(rows))
    for row in rows // 2, rows - 12:
        expected = gpukit.reference.random.Xorwow(7, 1, first_stream=streams - 1, offset=row)
        assert_same_bits(values[row : row + 12, -1:].get(), expected.raw(12))


@pytest.mark.parametrize("name", ["standard_exponential-f4", "standard_normal-f8", "i1"])
def test_scratch_is_under_a_twentieth_of_the_result(backend, name):
    method, arguments = CALLS[name]
    sample = getattr(default_rng(0, device=backend, backend=backend), method)
    result_bytes = sample(**arguments, size=2**24).nbytes
    assert (
        increase("scratch_bytes_used", lambda: sample(**arguments, size=2**24)) < result_bytes / 20
    )


def test_a_tables_scratch_is_under_a_twentieth_of_it(backend):
    table = Xorwow(0, 10, device=backend, backend=backend)
    assert increase("scratch_bytes_used", lambda: table.raw(2**20)) < 40 * 2**20 / 20


def test_the_moments_are_those_of_the_distribution(backend):
    values = Xorwow(3, 1000, backend=backend).uniform(4000).astype(np.float64)
    assert 0 < values.min() <= values.max() <= 1
    assert values.mean() == pytest.approx(1 / 2, abs=1e-3)
    assert values.var() == pytest.approx(1 / 12, abs=1e-3)


def test_permutations_of_millions(backend):
    pair = GeneratorPair(26, backend=backend)
    for count in (2**22, 10**7):
        pair.check("permutation", count)


@pytest.mark.parametrize(
    ("name", "options"),
    [*[(name, {}) for name in FITS], *[(name, {"dtype": "f4"}) for name in FLOAT32_FITS]],
)
def test_laws_with_2_to_the_30_values(name, options):
    need_real_gpu()
    (method, parameters, law), cupy = FITS[name], need_module("cupy")
    draw = getattr(CounterGenerator(list(name.encode()), device="cuda"), method)
    values, later = (cupy.asarray(draw(*parameters, size=2**30, **options)) for _ in range(2))
    assert fit_of(values, law) > 1e-4
    assert independence_of(values[:-1:2], values[1::2], law) > 1e-4
    assert independence_of(values[1:-1:2], values[2::2], law) > 1e-4
    assert independence_of(values, later, law) > 1e-4


@pytest.mark.parametrize("method", METHODS)
def test_a_gpu_has_the_cpus_bits(method):
    need_real_gpu()
    parameters = draw_parameters(np.random.default_rng(0), method, (2**20,))
    on_cpu, on_gpu = (CounterGenerator(1, backend=backend) for backend in ("cpu", "cuda"))
    for options in [{}, *[{"dtype": "f4"}] * (method not in ("integers", "poisson", "binomial"))]:
        assert_same_bits(
            *(
                getattr(rng, method)(*parameters, size=(16, 2**20), **options)
                for rng in (on_gpu, on_cpu)
            )
        )


def test_positions_beyond_2_to_the_32():
    need_real_gpu()
    need_module("dask")
    size, highs = (2**16 + 1, 2**16), np.arange(2**16) % 200 + 1
    values = CounterGenerator(1, device="cuda").integers(0, highs, size, np.uint8)
    lazy = gpukit.distributed.CounterGenerator(1).integers(0, highs, size, "u1", chunks=(64, -1))
    assert_same_bits(need_module("cupy").asarray(values)[-2:], lazy[-2:].compute())
