"""Keys of many kinds, and answers for them that share no code with gpukit."""

from fractions import Fraction

import numpy as np
import pytest
from support import CPU_LEVELS, EMULATED, assert_same, need_module

import gpukit
from gpukit import counting

SEEDS = range(4 if EMULATED else 12)
DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]

# Each draws distances from the least key, below `span`.
PATTERNS = {
    "uniform": lambda rng, span, size: rng.integers(0, span, size, np.uint64),
    "skewed": lambda rng, span, size: (
        rng.integers(0, span, size, np.uint64) >> rng.integers(0, span.bit_length(), size, np.uint8)
    ),
    "sorted": lambda rng, span, size: np.sort(rng.integers(0, span, size, np.uint64)),
    "few values": lambda rng, span, size: rng.choice(rng.integers(0, span, 5, np.uint64), size),
    "multiples": lambda rng, span, size: rng.integers(0, span, size, np.uint64) // 64 * 64,
    "one outlier": lambda rng, span, size: np.where(
        np.arange(size) == size // 3,
        np.uint64(span - 1),
        rng.integers(0, min(span, 50), size, "u8"),
    ),
}


def draw_keys(rng, shape, dtype, span, low=0, pattern="uniform"):
    """Keys from `low` up to `low + span`."""
    distances = PATTERNS[pattern](rng, span, int(np.prod(shape)))
    return (distances + np.uint64(low % 2**64)).astype(dtype).reshape(shape)


def draw_any_keys(rng, shape):
    """Of any dtype, pattern and range, anywhere in the dtype."""
    dtype = np.dtype(rng.choice(DTYPES))
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    span = min(int(2 ** rng.uniform(0, rng.choice([12, 8 * dtype.itemsize + 4]))), most - least + 1)
    room = most - least + 1 - span
    low = least + [0, room, room // 2, room // 7][rng.integers(4)]
    return draw_keys(rng, shape, dtype, span, low, rng.choice(list(PATTERNS)))


def dtype_named(name):
    return np.dtype(need_module("ml_dtypes").bfloat16 if name == "bfloat16" else name)


def draw_floats(rng, shape, dtype, pattern=None):
    """The last two patterns have NaNs of both signs, infinities, zeros and subnormals."""
    dtype = dtype_named(dtype)
    pattern = pattern or rng.choice(["normal", "decimals", "wide", "sparse", "special", "any bits"])
    if pattern == "any bits":
        return rng.integers(0, 256**dtype.itemsize, shape, f"u{dtype.itemsize}").view(dtype)
    values = rng.normal(size=shape)
    if pattern == "decimals":
        values = values.round(2)
    elif pattern == "wide":
        reach = {2: 12, 4: 120, 8: 1000}[dtype.itemsize]
        values = np.ldexp(values, rng.integers(-reach - 20, reach, shape))
    elif pattern == "sparse":
        values *= rng.random(shape) < 0.002
    elif pattern == "special":
        specials = rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324], shape)
        values = np.where(rng.random(shape) < rng.choice([0.001, 0.3]), specials, values)
    return values.astype(dtype)


def draw_any_values(rng, shape):
    is_float = rng.random() < 0.65
    return draw_floats(rng, shape, rng.choice(FLOATS)) if is_float else draw_any_keys(rng, shape)


def exact_total(values):
    """A Fraction, or a float if that is not finite."""
    if values.dtype.kind in "biu":
        return Fraction(sum(map(int, values.tolist())))
    with np.errstate(invalid="ignore"):
        numbers = values.astype(np.float64)
        if not np.isfinite(numbers).all():
            return float(numbers[~np.isfinite(numbers)].sum())
    ratios = map(float.as_integer_ratio, numbers.tolist())
    return Fraction(sum((top << 1074) // bottom for top, bottom in ratios), 1 << 1074)


def nearest_float(number, dtype):
    """Rounds a Fraction once, with ties to even."""
    if isinstance(number, Fraction) and number:
        limits = need_module("ml_dtypes").finfo(dtype) if dtype == "bfloat16" else np.finfo(dtype)
        exponent = number.numerator.bit_length() - number.denominator.bit_length()
        exponent -= abs(number) < Fraction(2) ** exponent
        unit = Fraction(2) ** (max(exponent, int(limits.minexp)) - int(limits.nmant))
        number = round(number / unit) * unit
        if abs(number) >= Fraction(2) ** int(limits.maxexp):
            number = np.inf if number > 0 else -np.inf
    return np.array(float(number)).astype(dtype)[()]


def exact_sums(keys, values, bins, dtype="float64"):
    """Correctly rounded."""
    sums = np.zeros(bins, dtype)
    order = np.argsort(keys, stable=True)
    present, starts = np.unique(keys[order], return_index=True)
    for key, members in zip(present.tolist(), np.split(order, starts[1:]), strict=False):
        sums[int(key)] = nearest_float(exact_total(values[members]), dtype)
    return sums


@pytest.fixture
def put(request, counting_backend):
    """Moves an array to where the path wants it: only "cuda" reads it from the GPU."""
    on_gpu = request.node.callspec.params["counting_backend"].removesuffix("-cached") == "cuda"
    return gpukit.to_device if on_gpu else np.asarray


def check_sorts(keys, backend, axis=-1, descending=False, given=None):
    """Checks `sort` and `argsort`. `given` holds the same keys in another form."""
    given = keys if given is None else given
    options = {"axis": axis, "descending": descending, "backend": backend}
    if descending and keys.dtype.kind == "f":  # NaNs stay last.
        order = np.argsort(-keys, axis, kind="stable")
    elif descending:  # A stable descending sort reverses the ascending sort of the reversed keys.
        last = (keys.size if axis is None else keys.shape[axis]) - 1
        order = last - np.flip(np.argsort(np.flip(keys, axis), axis, kind="stable"), axis)
    else:
        order = np.argsort(keys, axis, kind="stable")
    assert_same(counting.argsort(given, **options), order)
    assert_same(counting.sort(given, **options), np.take_along_axis(keys, order, axis))


def check_uniques(keys, backend, given=None):
    """Checks both unique functions. `given` holds the same keys in another form."""
    given = keys if given is None else given
    values, _, inverse, counts = np.unique_all(keys)
    counted = counting.unique_counts(given, backend=backend)
    assert_same(counted.values, values)
    assert_same(counted.counts, counts)
    inverted = counting.unique_inverse(given, backend=backend)
    assert_same(inverted.values, values)
    assert_same(inverted.inverse_indices, inverse.reshape(keys.shape))


def expected_histogram(keys, addends, bins, axis):
    """Sums `addends` by key along `axis`, which the bins replace."""
    shape = (*keys.shape[:axis], bins, *keys.shape[axis:][1:])
    histogram = np.zeros(shape, np.asarray(addends).dtype)
    positions = list(np.indices(keys.shape))
    positions[axis] = keys.astype(np.int64)
    np.add.at(histogram, tuple(positions), addends)
    return histogram


@pytest.fixture(params=[*CPU_LEVELS, "cpu-threaded", "cuda", "cuda-cached", "cuda-chunked"])
def counting_backend(request, tunables, take_path):
    """A back end for counting, where small keys may take the paths of large ones."""
    path = request.param
    if path in CPU_LEVELS:
        tunables(counting_cache_bytes=4096 << CPU_LEVELS.index(path))
    elif path == "cpu-threaded":
        tunables(
            cpu_task_bytes=1000,
            counting_cache_bytes=1024,
            counting_max_chunk_keys=4001,
            counting_max_range_pass_bins=64,
            counting_max_histogram_bins=500,
            counting_max_accumulators=0,
            counting_min_outlier_sort_keys=100,
        )
    elif path == "cuda-cached":
        tunables(
            counting_max_shared_bytes=2048,
            counting_max_accumulators=0,
            counting_min_sorted_values=0,
        )
    elif path == "cuda-chunked":
        tunables(
            input_chunk_bytes=10007,
            counting_max_index32_length=0,
            counting_min_prefix_sort_keys=5000,
            counting_max_range_pass_bins=64,
            counting_max_histogram_bins=500,
        )
    return take_path(path)
