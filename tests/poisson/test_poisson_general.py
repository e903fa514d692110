"""Robin sides, uneven cells, anisotropy and arrays of shifts: methods, batches, copies, errors."""

import copy
import pickle

import numpy as np
import pytest
from general_problems import (
    as_batch,
    draw_general_problem,
    map_arrays,
    placed,
    values_in,
    with_dtype,
)
from poisson_support import System, assert_close
from support import EMULATED, assert_same

import gpukit
from gpukit.poisson import Dirichlet, Faces, Neumann, PerAxis, Robin, Solver, solve

pytestmark = pytest.mark.filterwarnings("ignore:the source does not balance")

SHAPE = (6, 7)
RHS, ONES = np.random.default_rng(0).normal(size=SHAPE), np.ones(SHAPE)
ROWS, COLUMNS = np.linspace(1, 2, 6), np.linspace(1, 3, 7)


def everything_of(solution, region):
    derived = *solution.gradient(), *solution.face_fluxes(), solution.side_flux(0, "low")
    return [solution.u, solution.history, solution.flux(region), *derived]


def assert_same_solution(got, expected, region):
    for parts in zip(everything_of(got, region), everything_of(expected, region), strict=True):
        np.testing.assert_array_equal(*map(gpukit.to_numpy, parts))


# ---- Methods and batches ----


@pytest.mark.parametrize(
    ("options", "obstacle"),
    [
        ({"boundary": [Robin(2, COLUMNS), "periodic"]}, None),
        ({"spacing": (1, COLUMNS), "boundary": [Neumann(), Robin(2)]}, None),
        ({"spacing": (np.ones(6), COLUMNS)}, None),
        ({"coefficient": PerAxis(1, 5), "shift": 2}, None),
        ({"coefficient": Faces(1, 5)}, None),
        ({"boundary": "open"}, None),
        ({"boundary": Robin(2)}, "more than one axis"),
        ({"spacing": (ROWS, COLUMNS)}, "more than one axis"),
        ({"spacing": (ROWS, 1), "boundary": [Neumann(), Robin(2)]}, "more than one axis"),
        ({"boundary": [Robin(COLUMNS), Neumann()]}, "array of transfers"),
        ({"coefficient": PerAxis(1, 2 * ONES)}, "array of coefficients"),
        ({"shift": ONES}, "array of shifts"),
    ],
)
def test_auto_is_direct_where_that_applies(backend, options, obstacle):
    options = options | {"grid": "cell", "backend": backend}
    assert solve(RHS, **options).method == ("multigrid" if obstacle else "direct")
    if obstacle:
        with pytest.raises(ValueError, match=f'{obstacle}: use method="auto"'):
            solve(RHS, **options, method="direct")


@pytest.mark.parametrize("box", [True, False], ids=["direct", "multigrid"])
def test_batches_agree_with_a_sparse_solve(backend, box):
    for seed in range(4 if EMULATED else 30):
        rhs, options = draw_general_problem(seed, box)
        at = seed % (rhs.ndim + 1)
        rhs, options, members = as_batch(rhs, options, at, seed)
        u = solve(placed(backend)(rhs), **map_arrays(placed(backend), options), rtol=1e-12).u
        for got, (source, own) in zip(np.moveaxis(gpukit.to_numpy(u), at, 0), members, strict=True):
            assert_close(got, System(source, **own).solution())


def test_float32_arrays_are_widened_before_any_arithmetic(backend):
    for seed in range(4 if EMULATED else 20):
        narrow = with_dtype(np.float32, draw_general_problem(seed, seed % 4 == 0))
        rhs, options = with_dtype(np.float64, narrow)
        expected = solve(rhs, **options, backend=backend).u
        u = solve(narrow[0], **narrow[1], backend=backend).u
        assert u.dtype == np.float32
        assert_close(u, expected, 2e-7)


@pytest.mark.parametrize("method", ["direct", "multigrid"])
def test_a_solver_takes_new_ambient_values(backend, method):
    def sides(ambient, transfer=2.0):
        return [(Robin(transfer, ambient), Dirichlet(1)), (Neumann(), Neumann())]

    solver = Solver(SHAPE, boundary=sides(3.0), method=method, backend=backend)
    for ambient, boundary in (COLUMNS, sides(COLUMNS)), (-1.0, sides(-1.0)), (3.0, None):
        u = solver.solve(RHS, boundary=boundary, rtol=1e-12).u
        assert_close(u, System(RHS, sides(ambient)).solution())
    with pytest.raises(ValueError, match=r"another transfer.*make a new Solver"):
        solver.solve(RHS, boundary=sides(3.0, transfer=2.5))
    with pytest.raises(ValueError, match=r"was made for.*Robin.*make a new Solver"):
        solver.solve(RHS, boundary=[Dirichlet(), Neumann()])


def test_a_solver_compares_arrays_of_transfers_by_value(backend):
    solver = Solver(SHAPE, boundary=[Robin(COLUMNS), "periodic"], backend=backend)
    again = Robin(placed(backend)(COLUMNS.copy()), 4.0)
    assert_close(
        gpukit.to_numpy(solver.solve(0 * RHS, boundary=[again, "periodic"]).u), 4 * ONES, 1e-6
    )
    with pytest.raises(ValueError, match="another transfer"):
        solver.solve(RHS, boundary=[Robin(COLUMNS[::-1]), "periodic"])


@pytest.mark.parametrize("form", [PerAxis, Faces])
@pytest.mark.parametrize("side", [Dirichlet(1), Robin(1, 2)], ids=["Dirichlet", "Robin"])
def test_an_axis_along_which_nothing_flows(backend, form, side):
    k = form(np.zeros((6 + (form is Faces), 7)), 2.0)
    expected = System(RHS, [(side, side)] * 2, coefficient=k).solution()
    assert_close(solve(RHS, boundary=side, coefficient=k, rtol=1e-12, backend=backend).u, expected)


# ---- Copies ----


@pytest.mark.parametrize("seed", range(4 if EMULATED else 24))
def test_pickles_and_copies_have_the_same_bits(backend, seed):
    rhs, options = draw_general_problem(seed, seed % 3 == 0)
    values = options.pop("fixed_values", 0.0)
    solver = Solver(rhs.shape, **map_arrays(placed(backend), options), backend=backend)
    solution = solver.solve(rhs, fixed_values=values)
    for clone in (lambda each: pickle.loads(pickle.dumps(each))), copy.deepcopy, copy.copy:
        assert_same_solution(
            clone(clone(solver)).solve(rhs, fixed_values=values), solution, rhs > 0
        )
        assert_same_solution(clone(solution), solution, rhs > 0)


def test_the_solution_of_a_batch_pickles():
    for seed in range(10):
        rhs, options = draw_general_problem(seed, seed % 3 == 0)
        batch, options, _ = as_batch(rhs, options, seed % 3)
        solution = solve(batch, **options, backend="cpu")
        assert_same_solution(pickle.loads(pickle.dumps(solution)), solution, rhs > 0)


@pytest.mark.parametrize("seed", range(4 if EMULATED else 24))
def test_later_changes_to_the_arguments_change_nothing(backend, seed):
    rhs, options = draw_general_problem(seed, seed % 3 == 0)
    options.pop("fixed_values", None)
    expected = solve(rhs, **copy.deepcopy(options), backend=backend)
    solver = Solver(rhs.shape, **options, backend=backend)
    solution = solve(rhs, **options, backend=backend)
    for array in filter(np.ndim, values_in(options)):
        array[...] = 7
    solver_copy, solution_copy = pickle.loads(pickle.dumps((solver, solution)))
    for each in solution, solution_copy, solver.solve(rhs), solver_copy.solve(rhs):
        assert_same_solution(each, expected, rhs > 0)


def test_equal_widths_are_one_spacing(backend):
    options = {"grid": "cell", "backend": backend}
    expected = solve(RHS, spacing=(0.5, 2), **options).u
    assert_same(solve(RHS, spacing=([0.5] * 6, np.full(7, 2)), **options).u, expected)


# ---- Errors ----


def with_entry(shape, value):
    array = np.ones(shape)
    array.flat[3] = value
    return array


def open_and(obstacle, **options):
    return options | {"boundary": "open"}, f"cannot take {obstacle}: use Dirichlet or Robin"


ERRORS = [
    ({"boundary": Robin(-1)}, r"transfer on the low side of axis 0 must be from 0.*not -1"),
    ({"boundary": Robin(np.nan)}, "transfer"),
    ({"boundary": Robin(1, np.inf)}, "low side of axis 0 must be finite"),
    ({"boundary": [Robin(with_entry(7, -2)), Neumann()]}, r"transfer.*from 0.*\[3\] is -2"),
    ({"boundary": [Robin(with_entry(7, np.nan)), Neumann()]}, r"transfer.*\[3\] is nan"),
    ({"boundary": Robin(COLUMNS)}, r"transfer on the low side of axis 1 .*shape \(6,\)"),
    ({"shift": -1}, "shift must be .*0.*not -1"),
    ({"shift": with_entry(SHAPE, -2)}, r"shift must .*from 0.*\[0, 3\] is -2"),
    ({"shift": with_entry(SHAPE, np.inf)}, r"shift.*\[0, 3\] is inf"),
    ({"shift": ONES.T}, r"shift has shape \(7, 6\).*\(6, 7\)"),
    ({"coefficient": Faces(ONES, 1)}, r"must have \(7, 7\): give all n \+ 1 faces.*PerAxis"),
    ({"coefficient": Faces(1, np.ones((6, 6)))}, r"coefficient 1 of Faces.*must have \(6, 8\)"),
    ({"coefficient": Faces(1, with_entry((6, 8), -2))}, r"Faces.*\[1\]\[0, 3\] is -2"),
    ({"coefficient": PerAxis(1, 2, 3)}, r"3 arguments.*2 spatial axes.*PerAxis\(kx, ky\)"),
    ({"coefficient": PerAxis(np.ones((7, 7)), 1)}, r"coefficient 0 of PerAxis.*\(6, 7\)"),
    ({"coefficient": PerAxis(1, -2)}, "coefficient 1 of PerAxis must be.*not -2"),
    ({"coefficient": PerAxis(with_entry(SHAPE, np.nan), 1)}, r"PerAxis.*\[0, 3\] is nan"),
    ({"spacing": (ROWS, 1)}, 'only grid="cell" can have uneven cells'),
    ({"spacing": (COLUMNS, 1), "grid": "cell"}, r"spacing\[0\].*6 cells: pass np.diff"),
    ({"spacing": (1, ROWS), "grid": "cell"}, r"spacing\[1\] has shape \(6,\).*7 cells"),
    ({"spacing": (1, with_entry(7, 0)), "grid": "cell"}, r"spacing\[1\]\[3\] is 0"),
    ({"spacing": (1, with_entry(7, 1e-9)), "grid": "cell"}, "widen the thinnest cells"),
    open_and("a varying coefficient", coefficient=1 + RHS**2),
    open_and("PerAxis or Faces", coefficient=PerAxis(1, 2)),
    open_and("uneven cells", spacing=(ROWS, 1), grid="cell"),
    open_and("a shift", shift=1),
    open_and("a shift", shift=ONES),
    open_and("fixed points", fixed=RHS > 0),
    ({"boundary": ["open", "periodic"]}, 'for all sides at once: pass boundary="open"'),
    ({"boundary": Robin(1), "method": "sor"}, "cannot take Robin or open sides"),
    ({"boundary": "open", "method": "jacobi"}, "cannot take Robin or open sides"),
    ({"coefficient": PerAxis(1, 2), "method": "sor"}, "cannot take a coefficient"),
    ({"shift": ONES, "method": "sor"}, "cannot take a shift"),
]


@pytest.mark.parametrize(("options", "message"), ERRORS)
def test_an_error_names_its_cause(backend, options, message):
    with pytest.raises(ValueError, match=message):
        solve(RHS, **options, backend=backend)
    with pytest.raises(ValueError, match=message):
        Solver(SHAPE, **map_arrays(placed(backend), options), backend=backend).solve(RHS)


@pytest.mark.parametrize(("options", "message"), ERRORS)
def test_the_reference_refuses_the_same(options, message):
    with pytest.raises(ValueError, match=message):
        gpukit.reference.poisson.solve(RHS, **options)
