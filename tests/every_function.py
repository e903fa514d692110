"""One small call of every public function, to which the rules for all of them are applied."""

import dataclasses
import functools

import numpy as np
from support import assert_same, random_spins

import gpukit

_rng = np.random.default_rng(0)
PRIME = 65521
KEYS, WEIGHTS = _rng.integers(0, 50, 700, np.int16), _rng.integers(-99, 99, 700) / 8
WIDE_KEYS = _rng.integers(-(2**40), 2**40, (3, 230))
SQUARE, FLAT = _rng.integers(0, PRIME, (21, 21)), _rng.integers(0, PRIME, (9, 21), np.uint16)
STACK, WIDE = SQUARE[:20, :5].reshape(4, 5, 5), np.resize(SQUARE, (70, 401))
BYTES = np.resize(SQUARE, (130, 129)).astype(np.uint8)
SPINS, TEMPERATURES = random_spins((2, 6, 38), dtype=np.int16), np.array([2.0, 3.0])
SOURCE, RING, SIDE = _rng.random((9, 12)), _rng.random((11, 14)), _rng.random(12)
MEDIUM, HELD = 1 + _rng.random((9, 12)), _rng.random((9, 12)) < 0.1
STRETCHED, FACES = 1 + SIDE, 1 + RING[:9, :13]
# Only aggregation takes this contrast, and this many points give it two levels.
GRAINS, SOURCES = np.where(_rng.random((13, 14)) < 0.3, 1e8, 1), _rng.random((13, 14, 2))
SOURCES[..., 1] = 0  # One system is finished from the start.
# Fewer spins than this are never given a matrix.
DENSE, FIELDS = np.triu(_rng.normal(size=(65, 65)), 1), _rng.normal(size=9)
SPARSE, STATES = DENSE[:9, :9] * (DENSE[:9, :9] > 0), random_spins((3, 9), dtype=np.float32)
BONDS, SIGNS = _rng.normal(size=(2, 2, 3, 4)), random_spins((2, 2, 4, 6))


class Case:
    """`call` takes gpukit or its references, the keywords that name a back end, and the arrays."""

    def __init__(self, call, *arrays, is_exact=True):
        self.call, self.arrays, self.is_exact = call, arrays, is_exact

    def run(self, backend, arrays=None):
        return self.call(gpukit, {"backend": backend}, *(arrays or self.arrays))

    def answer(self, arrays):
        return parts(self.call(gpukit.reference, {}, *arrays))

    @functools.cached_property
    def expected(self):
        return self.answer(self.arrays)

    def check(self, result, expected=None):
        for got, wanted in zip(parts(result), expected or self.expected, strict=True):
            if wanted is None:
                assert got is None
            elif self.is_exact:
                assert_same(got, wanted)
            else:
                np.testing.assert_allclose(gpukit.to_numpy(got), wanted, 1e-6, 1e-6, strict=True)


def parts(result):
    if dataclasses.is_dataclass(result):
        return [getattr(result, field.name) for field in dataclasses.fields(result)]
    return list(result) if isinstance(result, tuple) else [result]


def plain(name, arrays, *arguments, **options):
    job, function = name.split(".")

    def call(kit, on, *arrays):
        return getattr(getattr(kit, job), function)(*arrays, *arguments, **options, **on)

    return Case(call, *arrays)


def weighted_density(kit, on, points, weights):
    hist, edges = kit.counting.histogramdd(points, 2, None, True, weights, **on)
    return hist, *edges


def variances(kit, on, keys, values):
    return kit.counting.aggregate(keys, values, "var", **on)


def draw(method, *parameters):
    return Case(lambda kit, on: getattr(kit.random.default_rng(1, **on), method)(*parameters))


def draw_by_counter(method, *arrays):
    def call(kit, on, *arrays):
        return getattr(kit.random.CounterGenerator(1, **on), method)(*arrays)

    return Case(call, *arrays)


def draw_other_laws(kit, on):
    rng, size = kit.random.CounterGenerator(1, **on), 9
    return (
        rng.random(size, np.float32),
        rng.uniform(1, 3, size),
        rng.integers(7, size=size),
        rng.standard_normal(size),
        rng.lognormal(size=size),
        rng.standard_exponential(size),
        rng.exponential(2, size),
        rng.standard_gamma(0.5, size),
        rng.gamma(2, 3, size),
        rng.beta(2, 3, size),
        rng.chisquare(3, size),
        rng.standard_t(3, size),
        rng.poisson(20, size),
    )


def draw_standard(kit, on):
    rng = kit.random.default_rng(1, **on)
    return rng.standard_normal(99), rng.standard_exponential(99)


def draw_with_arrays(kit, on, low, scale):
    rng = kit.random.default_rng(1, **on)
    return rng.uniform(low, 2.0), rng.normal(low, scale), rng.exponential(scale)


def shuffle(kit, on):
    kit.random.default_rng(1, **on).shuffle(values := np.arange(16_400, dtype=np.int16))
    return values


def two_tables(kit, on):
    table = kit.random.Xorwow(1, 7, **on)
    return table.uniform(9), table.raw(5)


def simulate(algorithm, kit, on, temperatures, start):
    options = {"algorithm": algorithm, "start": start, "seed": 1}
    simulation = kit.ising.Simulation(start.shape[-2:], temperatures, **options, **on)
    return *parts(simulation.run(3)), simulation.spins


def scan(kit, on, temperatures):
    return kit.ising.scan((2, 4), temperatures, 30, burn_in=1, replicas=16, seed=1, **on)


def energy(kit, on, q, spins):
    return kit.ising.Model.from_qubo(q).energy(spins, **on)


def assign_spins(kit, on, spins):
    model = kit.ising.Model.lattice(spins.shape[-1:], 0.5, periodic=False)
    simulation = kit.ising.Simulation(model, [1.0, 2.0, 3.0], seed=1, **on)
    simulation.run(1)
    simulation.spins = spins
    return *parts(simulation.run(1)), simulation.spins


def simulate_graph(algorithm, kit, on, couplings, fields, start):
    model, options = kit.ising.Model(couplings, fields), {"algorithm": algorithm, "seed": 1}
    simulation = kit.ising.Simulation(model, [1.0, 2.0, 3.0], start=start, **options, **on)
    return *parts(simulation.run(2)), simulation.spins


def simulate_dense(kit, on, couplings):
    simulation = kit.ising.Simulation(kit.ising.Model(couplings), 5.0, seed=1, **on)
    return *parts(simulation.run(2)), simulation.spins


def temper(kit, on, coupling, temperatures):
    """The second exchange follows a sweep that is not measured."""
    options = {"coupling": coupling, "exchange_every": 1, "seed": 1}
    simulation = kit.ising.Simulation(coupling.shape[-2:], temperatures, **options, **on)
    first = simulation.run(1)
    simulation.field = 0.25
    simulation.run(1, measure_every=0)
    return *parts(first), simulation.spins


def scan_graph(kit, on, couplings, temperatures):
    options = {"burn_in": 1, "replicas": 16, "exchange_every": 10, "seed": 1}
    return kit.ising.scan(kit.ising.Model(couplings), temperatures, 30, **options, **on)


def anneal(kit, on, couplings, temperatures=None):
    model = kit.ising.Model(couplings)
    return kit.ising.anneal(model, 2, reads=3, temperatures=temperatures, seed=1, **on)


def solve_box(method, kit, on, rhs, ring):
    return kit.poisson.solve(rhs, boundary=ring, method=method, **on).u


def solve_medium(kit, on, rhs, side, coefficient, fixed, values):
    sides = [(gpukit.poisson.Dirichlet(side), gpukit.poisson.Neumann(side)), "periodic"]
    solver = kit.poisson.Solver(
        rhs.shape, boundary=sides, coefficient=coefficient, fixed=fixed, **on
    )
    return solver.solve(rhs, fixed_values=values, x0=values).u


def solve_grains(kit, on, rhs, coefficient):
    return kit.poisson.solve(rhs, coefficient=coefficient, axes=(0, 1), **on).u


def solve_general(kit, on, rhs, side, shift, fixed, faces):
    poisson = gpukit.poisson
    options = {
        "boundary": [(poisson.Robin(side, side), poisson.Neumann(side)), poisson.Robin(2.0)],
        "coefficient": poisson.Faces(0.5, faces),
        "spacing": (1.0, STRETCHED),
    }
    return kit.poisson.solve(rhs, **options, grid="cell", shift=shift, fixed=fixed, **on).u


def solve_per_axis(kit, on, rhs, coefficient):
    k = gpukit.poisson.PerAxis(coefficient, 3.0)
    return kit.poisson.solve(rhs, coefficient=k, boundary=gpukit.poisson.Robin(2.0, 1.0), **on).u


def solve_stretched(kit, on, rhs, widths, ambient):
    sides = ["periodic", gpukit.poisson.Robin(2.0, ambient)]
    options = {"boundary": sides, "spacing": (1.0, widths), "grid": "cell", "method": "direct"}
    return kit.poisson.solve(rhs, **options, **on).u


def solve_open(kit, on, rhs):
    return kit.poisson.solve(rhs, boundary="open", **on).u


def derived(kit, on, rhs, mask):
    """With a Dirichlet side all round, what leaves a region is its source."""
    if kit is gpukit.reference:
        u = kit.poisson.solve(rhs).u
        slopes = np.gradient(u, edge_order=2) if u.size else (u, u)
        faces = [-np.diff(u, axis=axis, prepend=0, append=0) for axis in (0, 1)]
        return *slopes, *faces, rhs[mask].sum(), u[:, -1:].sum()
    solution = kit.poisson.solve(rhs, **on)
    sums = solution.flux(mask), solution.side_flux(1, "high")
    return *solution.gradient(), *solution.face_fluxes(), *sums


def modular_sum(kit, on, a, b, c):
    return kit.modular.matmul(a, b, 2**61 - 1, beta=-3, c=c, **on)


def bits_product(kit, on, a, b):
    return kit.modular.matmul(gpukit.modular.Bits(a, 69), b, 2, **on).data


def bits_round_trip(kit, on, a):
    if kit is gpukit.reference:
        return np.asarray(a.mT % 2, np.uint8)
    return kit.modular.Bits.pack(a, **on).T.unpack(**on)


def bits_echelon(kit, on, a):
    reduced, pivot_columns = kit.modular.rref(gpukit.modular.Bits(a), 2, **on)
    return reduced.data, pivot_columns


def use_factors(prime, kit, on, a, b):
    factors = kit.modular.factor(a, prime, **on)
    return factors.pivot_columns, factors.solve(b), factors.null_space()


CASES = {
    "counting.sort": plain("counting.sort", [KEYS]),
    "counting.sort rows": plain("counting.sort", [WIDE_KEYS], descending=True),
    "counting.argsort": plain("counting.argsort", [WIDE_KEYS], axis=None),
    "counting.bincount": plain("counting.bincount", [KEYS]),
    "counting.bincount weights": plain("counting.bincount", [KEYS, WEIGHTS]),
    "counting.unique_counts": plain("counting.unique_counts", [WIDE_KEYS]),
    "counting.unique_inverse": plain("counting.unique_inverse", [KEYS]),
    "counting.group": plain("counting.group", [KEYS]),
    "counting.sort floats": plain("counting.sort", [WEIGHTS]),
    "counting.argsort floats": plain("counting.argsort", [WEIGHTS], descending=True),
    "counting.unique_inverse floats": plain("counting.unique_inverse", [WEIGHTS]),
    "counting.histogram": plain("counting.histogram", [WEIGHTS], 7),
    "counting.histogram2d": plain("counting.histogram2d", [KEYS, WEIGHTS], [4, [-9, 0, 1, 9]]),
    "counting.histogramdd": Case(weighted_density, SOURCE[:, :3], SOURCE[:, 3], is_exact=False),
    "counting.aggregate": plain("counting.aggregate", [KEYS, WEIGHTS], "mean"),
    "counting.aggregate var": Case(variances, KEYS[:9], SOURCE, is_exact=False),
    "counting.aggregate rows": plain("counting.aggregate", [KEYS[:9], SOURCE], "argmax"),
    "counting.quantile": plain("counting.quantile", [SOURCE], [0.1, 0.75], axis=0),
    "counting.median": plain("counting.median", [WIDE_KEYS], keepdims=True),
    "random.default_rng": draw("random", 999),
    "random.Generator integers": draw("integers", 0, 2**31 + 1, 999),
    "random.Generator normal": draw("normal", 1.0, 2.0, 9999),
    "random.Generator standard": Case(draw_standard),
    "random.Generator arrays": Case(draw_with_arrays, SOURCE, SIDE),
    "random.Generator shuffle": Case(shuffle),
    "random.Generator permutation": draw("permutation", 33_000),
    "random.Generator choice": draw("choice", SIDE[:2], 999, True, [0.3, 0.7]),
    "random.CounterGenerator": draw_by_counter("normal", SOURCE, SIDE),
    "random.CounterGenerator binomial": draw_by_counter("binomial", KEYS, WEIGHTS % 1),
    "random.CounterGenerator laws": Case(draw_other_laws),
    "random.Xorwow": Case(two_tables),
    "modular.matmul": Case(modular_sum, FLAT, SQUARE, SQUARE[0]),
    "modular.matrix_power": plain("modular.matrix_power", [SQUARE], -3, PRIME),
    "modular.matrix_rank": plain("modular.matrix_rank", [FLAT], PRIME),
    "modular.det": plain("modular.det", [SQUARE], 1000),
    "modular.rref": plain("modular.rref", [FLAT], PRIME),
    "modular.inv": plain("modular.inv", [SQUARE], PRIME),
    "modular.solve": plain("modular.solve", [FLAT, FLAT[:, 3]], PRIME),
    "modular.null_space": plain("modular.null_space", [FLAT], PRIME),
    "modular.inv stack": plain("modular.inv", [STACK], PRIME),
    "modular.solve blocked": plain("modular.solve", [WIDE, WIDE[:, 3]], 251),
    "modular.factor": Case(functools.partial(use_factors, PRIME), FLAT.T, FLAT[0]),
    "modular.Factors bits": Case(functools.partial(use_factors, 2), STACK, STACK),
    "modular.Bits": Case(bits_round_trip, STACK),
    "modular.Bits product": Case(bits_product, BYTES[:70, :9], WIDE[:69, :70]),
    "modular.Bits blocked": Case(bits_echelon, BYTES),
    "ising.evolve": plain("ising.evolve", [SPINS], 2),
    "ising.settle": plain("ising.settle", [SPINS], 4),
    "ising.Simulation": Case(functools.partial(simulate, "heat_bath"), TEMPERATURES, SPINS),
    "ising.Simulation clusters": Case(
        functools.partial(simulate, "swendsen_wang"), TEMPERATURES, SPINS
    ),
    "ising.scan": Case(scan, 10 * TEMPERATURES, is_exact=False),
    "ising.scan graph": Case(scan_graph, -SPARSE, 20 * TEMPERATURES, is_exact=False),
    **{
        f"ising.Simulation graph {algorithm}": Case(
            functools.partial(simulate_graph, algorithm), SPARSE, FIELDS, STATES
        )
        for algorithm in ("heat_bath", "metropolis", "swendsen_wang")
    },
    "ising.Simulation spins": Case(assign_spins, STATES),
    "ising.Simulation dense": Case(simulate_dense, DENSE),
    "ising.Simulation tempering": Case(temper, BONDS, TEMPERATURES),
    "ising.Simulation tempering signs": Case(temper, SIGNS, TEMPERATURES),
    "ising.Model energy": Case(energy, SOURCE[:, :9], STATES),
    "ising.anneal": Case(anneal, SPARSE),
    "ising.anneal dense": Case(anneal, DENSE, TEMPERATURES),
    "poisson.solve": Case(functools.partial(solve_box, "direct"), SOURCE, RING, is_exact=False),
    "poisson.solve classic": Case(
        functools.partial(solve_box, "sor"), SOURCE, RING, is_exact=False
    ),
    "poisson.solve float32": Case(
        functools.partial(solve_box, "direct"), SOURCE.astype(np.float32), RING, is_exact=False
    ),
    "poisson.solve aggregation": Case(solve_grains, SOURCES, GRAINS, is_exact=False),
    "poisson.solve trial": Case(solve_grains, SOURCE, MEDIUM**6, is_exact=False),
    "poisson.solve general": Case(solve_general, SOURCE, SIDE, MEDIUM, HELD, FACES, is_exact=False),
    "poisson.solve per axis": Case(solve_per_axis, SOURCE, MEDIUM, is_exact=False),
    "poisson.solve stretched": Case(solve_stretched, SOURCE, STRETCHED, SIDE[:9], is_exact=False),
    "poisson.solve open": Case(solve_open, SOURCE, is_exact=False),
    "poisson.Solver": Case(solve_medium, SOURCE, SIDE, MEDIUM, HELD, MEDIUM, is_exact=False),
    "poisson.Solution": Case(derived, SOURCE, HELD, is_exact=False),
}


def check_all(backend):
    for case in CASES.values():
        case.check(case.run(backend))
