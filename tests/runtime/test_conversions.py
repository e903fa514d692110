"""Inputs are never rounded or unmasked on the way in. The answers are Python's integers, since the
references share the conversions."""

import sys
from collections import UserList, deque

import numpy as np
import pytest
from every_function import CASES
from support import assert_same, need_module

import gpukit
from gpukit import counting, modular

PRIME = 2**61 - 1


@pytest.fixture
def frame():
    return need_module("pandas").DataFrame


@pytest.mark.parametrize(
    "rows",
    [
        [[2**63 + 1, 2], [1, 3]],
        [[2**53 + 1, 2.0], [1, 3.0]],
        [[-(2**62) - 1, True], [5, False]],
        [[2**64 - 1, -1], [2**70, 2]],
    ],
    ids=["uint64 and int64", "int64 and float", "int64 and bool", "objects"],
)
def test_a_frame_keeps_each_columns_values(backend, frame, rows):
    (a, b), (c, d) = exact = [[int(value) for value in row] for row in rows]
    assert modular.det(frame(rows), PRIME, backend=backend) == (a * d - b * c) % PRIME
    for module in (modular, gpukit.reference.modular, need_module("gpukit.distributed")):
        product = np.asarray(module.matmul(frame(rows), [1, 0], PRIME))
        assert product.tolist() == [row[0] % PRIME for row in exact]


def test_keys_in_a_frame(frame):
    rows = [[2**63 + 1, 2], [2**63, 3]]
    assert counting.sort(frame(rows), axis=0).tolist() == [[2**63, 2], [2**63 + 1, 3]]
    assert_same(counting.sort(frame([[2, 1]], dtype="Int64")), np.int64([[1, 2]]))
    with pytest.raises(TypeError, match="integer or bool dtype"):
        counting.bincount(frame([[1, 2.0]]), axis=0)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("dtype", "bits"), [("bfloat16", 8), ("f2", 11), ("f4", 24), ("f8", 53), ("g", None)]
)
def test_floats_beyond_their_whole_numbers_are_refused(backend, dtype, bits, sign):
    kind = need_module("ml_dtypes").bfloat16 if dtype == "bfloat16" else np.dtype(dtype).type
    bits = bits or np.finfo(kind).nmant + 1
    a = np.array([[0, sign * 2.0**bits]], kind)
    assert modular.matmul(a, [1, 1], PRIME, backend=backend).tolist() == [sign * 2**bits % PRIME]
    a[0, 1] = np.nextafter(a[0, 1], kind(sign * np.inf))
    for function in (modular.rref, modular.null_space, modular.matrix_rank):
        with pytest.raises(ValueError, match=rf"a\[0, 1\] is .* beyond 2\*\*{bits} .* rounded"):
            function(a, PRIME, backend=backend)


def test_rounded_floats_in_any_container(frame):
    joined = np.hstack([np.uint64([[2**60 + 1]]), np.eye(1, dtype=int)])  # NumPy makes it float64.
    for a in (joined, joined.tolist(), joined.astype(object), frame(joined), [[2**70, 1e17]]):
        for module in (modular, gpukit.reference.modular):
            with pytest.raises(ValueError, match="probably been rounded"):
                module.rref(a, PRIME)


def test_a_narrow_float_beside_wider_entries(frame):
    narrow = np.float32([2**25 + 1, 1])
    for a in (frame({"a": narrow, "b": [2, 3]}), [narrow, [2, 3]], [list(narrow), [2, 3]]):
        with pytest.raises(ValueError, match=r"beyond 2\*\*24"):
            modular.det(a, PRIME)
    assert modular.det([np.float32([2**24, 1]), [2, 2**40]], PRIME) == (2**64 - 2) % PRIME


@pytest.mark.large
def test_tensors_as_entries():
    torch = need_module("torch")
    assert modular.det([[2**70, torch.tensor(2.0)], [torch.tensor(1), 1]], 101) == (2**70 - 2) % 101
    with pytest.raises(ValueError, match="whole numbers"):
        modular.det([[2**70, torch.tensor(2.5)], [1, 1]], 101)


def test_a_masked_integer():
    with pytest.raises(ValueError, match="modulus has masked entries"):
        modular.det([[3]], np.ma.array(7, mask=True))


class Variable:
    """As netCDF4's are."""

    def __init__(self, array):
        self.array, self.shape, self.dtype = array, array.shape, array.dtype

    def __array__(self, dtype=None, copy=None):
        return self.array


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.arrays])
def test_a_mask_behind_an_array_method(name):
    case = CASES[name]
    for index, array in enumerate(case.arrays):
        arrays = list(case.arrays)
        arrays[index] = Variable(np.ma.array(array, mask=True))
        with pytest.raises(ValueError, match="has masked entries"):
            case.run("cpu", arrays)


def test_a_bfloat16_tensor_on_the_host(backend):
    torch, _ = need_module("torch"), need_module("ml_dtypes")
    keys = torch.linspace(3, -3, 24).cos().bfloat16().reshape(4, 6).T
    expected, out = keys.sort(stable=True), torch.empty(6, 4, dtype=torch.bfloat16)
    assert counting.sort(keys, out=out, backend=backend) is out
    for got, wanted in [
        (out, expected.values),
        (counting.sort(keys, backend=backend), expected.values),
        (counting.argsort(keys, backend=backend), expected.indices),
        (counting.median(keys[:5, 0], backend=backend), keys[:5, 0].median()),
    ]:
        torch.testing.assert_close(got, wanted, rtol=0, atol=0)


def test_a_bfloat16_tensor_on_the_host_needs_ml_dtypes(monkeypatch):
    keys = need_module("torch").ones(3).bfloat16()
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    with pytest.raises(TypeError, match=r"keys is bfloat16 .* pip install ml_dtypes"):
        counting.sort(keys)


def test_masks_in_containers():
    masked = np.ma.array([1.0, 1e36], mask=[0, 1])
    lazy = need_module("dask.array").from_array(masked)
    hidden = [
        [Variable(masked)],
        deque([masked]),
        UserList([masked]),
        [1.0, np.ma.masked],
        [range(2), masked],
        lazy,
    ]
    for given in (Variable(masked), *hidden):
        with pytest.raises(ValueError, match="weights has masked entries"):
            counting.bincount(np.zeros(2, int), given)
        with pytest.raises(ValueError, match="loc has masked entries"):
            gpukit.random.default_rng(0).normal(given)
    assert counting.bincount([0, 0], Variable(np.ma.array([1.0, 2.0]))).tolist() == [3]


def test_a_list_that_holds_itself():
    endless = []
    endless += [endless, endless]
    with pytest.raises(ValueError, match="nested more than 64 deep"):
        counting.sort(endless)


@pytest.fixture(params=["stand-in", pytest.param("galois", marks=pytest.mark.large)])
def field(request):
    """Makes the class of the arrays over GF(characteristic ** degree)."""
    if request.param == "galois":
        return pytest.importorskip("galois").GF

    def make(characteristic, degree=1):
        members = {"characteristic": characteristic, "degree": degree, "dtypes": [np.int64]}
        members |= {"order": characteristic**degree}
        members["__new__"] = lambda kind, values: np.array(values, np.int64).view(kind)
        return type("GF", (np.ndarray,), members)

    return make


def test_galois_arrays_of_another_field_are_refused(field):
    a, plain = field(2, 3)([[2, 3], [4, 5]]), np.eye(2, dtype=int)
    for given in (a, list(a), Variable(a), need_module("dask.array").from_array(a, asarray=False)):
        for modulus in (2, 8):
            with pytest.raises(ValueError, match=r"a is over GF\(2\^3\)"):
                modular.det(given, modulus)
    with pytest.raises(ValueError, match=r"c is over GF\(7\), but the modulus is 5"):
        modular.matmul(plain, plain, 5, c=field(7)(plain))
    with pytest.raises(ValueError, match=r"out is over GF\(7\)"):
        modular.matmul(plain, plain, 101, out=field(7)(plain))


@pytest.mark.parametrize("prime", [7, PRIME])
def test_galois_arrays_of_the_field_give_their_class(field, prime):
    kind = field(prime)
    a, b = kind([[2, 3], [4, 5]]), np.array([1, 0])
    half = pow(2, -1, prime)
    results = {
        "matmul": (modular.matmul(b, a, prime), [2, 3]),
        "inv": (modular.inv(a, prime)[1], [2, prime - 1]),
        "solve": (modular.solve(a, b, prime), [-5 * half % prime, 2]),
        "rref": (modular.rref(a, prime).reduced[0], [1, 0]),
        "null_space": (modular.null_space(a[:1], prime)[:, 0], [-3 * half % prime, 1]),
    }
    for name, (result, expected) in results.items():
        assert (type(result), result.tolist()) == (kind, expected), name
    assert_same(modular.rref(a, prime).pivot_columns, np.int64([0, 1]))
    assert type(modular.matmul(a, a, prime, dtype=np.uint64)) is np.ndarray
    assert gpukit.validate(modular.inv, a, prime)
    assert type(modular.factor(a, prime).solve(b)) is kind
