/* The kinds of histogram of core/counting/histogram.h, as a thread sees them.
 *
 * Each says what a batch of values contributes, how two contributions combine, and how one is added
 * atomically to a slot in shared memory or to the global histogram. A contribution of zero changes
 * nothing. A slot has 32-bit words, which are `stride` apart unless they make one 64-bit code.
 */
#pragma once

#include "counting/counting.cuh"

namespace gk::counting::histograms {

using Pass = gk_counting_histogram_pass;

constexpr int THREADS = 1024;

/* The entries that a block updates now. Their elements are counted in 31 bits. */
struct Span {
    int64_t first;
    uint32_t count;
};

constexpr uint32_t DROPPED = ~0u;

/* What a thread has loaded in one step. */
template <int N> struct Batch {
    uint32_t entries[N]; /* From the span's first. An item whose entry is beyond it is dropped. */
    uint64_t values[N];
    int64_t keys[N]; /* Their indices in the chunk. */
};

/* Calls `function` with `dtype`, which is a constant if it is float32 or float64. */
template <class Function>
__device__ __forceinline__ void with_usual_floats(gk_dtype dtype, Function function) {
    if (dtype.kind == GK_FLOAT && dtype.size == 4)
        function(gk_dtype{GK_FLOAT, 4});
    else if (dtype.kind == GK_FLOAT && dtype.size == 8)
        function(gk_dtype{GK_FLOAT, 8});
    else
        function(dtype);
}

struct Counts {
    static constexpr gk_counting_histogram_kind KIND = GK_COUNTING_COUNTS;
    static constexpr int WORDS = 1, ITEMS = 8;
    using Value = uint32_t;

    __device__ static void add_to_slot(uint32_t *words, int slot, int, Value value) {
        atomicAdd(&words[slot], value);
    }
    __device__ static Value read_slot(const uint32_t *words, int slot, int) { return words[slot]; }
    __device__ static void add_to_global(void *histogram, int64_t element, Value value) {
        if (value)
            atomic_add(static_cast<int64_t *>(histogram) + element, value);
    }
};

/* Maxima and firsts. Shared memory has a native maximum only for a `Code` of 32 bits. */
template <class Code> struct Maxima {
    static constexpr gk_counting_histogram_kind KIND = GK_COUNTING_MAXIMA;
    static constexpr int WORDS = sizeof(Code) / 4, ITEMS = 4;
    using Value = Code;

    __device__ __forceinline__ void contribute(const Pass &pass, gk_counting_window, Span span,
                                               const Batch<ITEMS> &batch, Value (&values)[ITEMS],
                                               uint32_t (&indices)[ITEMS]) {
        auto make_codes = [&](gk_dtype dtype) {
            gk_counting_keys map = gk_counting_keys_of(dtype, pass.descending);
#pragma unroll
            for (int i = 0; i < ITEMS; i++) {
                uint64_t value = dtype.size == 4 ? uint32_t(batch.values[i]) : batch.values[i];
                indices[i] = 0;
                if (WORDS == 1 || pass.kind == GK_COUNTING_MAXIMA)
                    values[i] = Code(gk_counting_maximum_code(&map, dtype, value));
                else if (batch.entries[i] < span.count)
                    values[i] = Code(gk_counting_first_code(
                        &pass, &map, span.first + batch.entries[i], value, batch.keys[i]));
            }
        };
        with_usual_floats(pass.value_dtype, make_codes);
    }
    __device__ static Value combine(Value a, Value b) { return a > b ? a : b; }
    __device__ static void add_to_slot(uint32_t *words, int slot, int, Value value) {
        if (value)
            atomicMax(reinterpret_cast<Code *>(words) + slot, value);
    }
    __device__ static Value read_slot(const uint32_t *words, int slot, int) {
        return reinterpret_cast<const Code *>(words)[slot];
    }
    __device__ static void add_to_global(void *histogram, int64_t element, Value value) {
        if (value)
            atomicMax(static_cast<Atomic64 *>(histogram) + element, Atomic64{value});
    }
};

/* Whichever atomic addition wraps a word carries into the next, so the total is exact in any order.
 */
struct Sums {
    static constexpr gk_counting_histogram_kind KIND = GK_COUNTING_SUMS;
    static constexpr int WORDS = 4, ITEMS = 4;
    using Value = gk_counting_accumulator;

    gk_counting_exponents exponents = {}; /* Of this thread's values, but for the usual ones. */

    __device__ __forceinline__ void contribute(const Pass &pass, gk_counting_window window,
                                               Span span, Batch<ITEMS> &batch,
                                               Value (&values)[ITEMS], uint32_t (&indices)[ITEMS]) {
        if (pass.reference) {
#pragma unroll
            for (int i = 0; i < ITEMS; i++)
                batch.values[i] = batch.entries[i] >= span.count
                                      ? 0
                                      : gk_counting_squared_distance(
                                            &pass, span.first + batch.entries[i], batch.values[i]);
        }
        gk_dtype dtype = gk_counting_summed_dtype(&pass);
        if (dtype.kind == GK_FLOAT && dtype.size == 4 &&
            make_usual_terms<uint32_t>(window, batch, values, indices))
            return;
        if (dtype.kind == GK_FLOAT && dtype.size == 8 &&
            make_usual_terms<uint64_t>(window, batch, values, indices))
            return;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            gk_counting_note_exponent(&exponents, dtype, batch.values[i]);
            gk_counting_term term = gk_counting_make_term(window, dtype, batch.values[i]);
            values[i] = term.value;
            indices[i] = term.index;
        }
    }
    __device__ static Value combine(Value a, Value b) { return gk_counting_add(a, b); }
    __device__ static void add_to_slot(uint32_t *words, int slot, int stride, Value value) {
        uint64_t carry = 0;
#pragma unroll
        for (int word = 0; word < WORDS; word++) {
            carry += uint32_t((word < 2 ? value.low : value.high) >> word % 2 * 32);
            if (uint32_t addend = uint32_t(carry))
                carry += atomicAdd(&words[word * stride + slot], addend);
            carry >>= 32;
        }
    }
    __device__ static Value read_slot(const uint32_t *words, int slot, int stride) {
        return {.low = uint64_t{words[stride + slot]} << 32 | words[slot],
                .high = uint64_t{words[3 * stride + slot]} << 32 | words[2 * stride + slot]};
    }
    __device__ static void add_to_global(void *histogram, int64_t element, Value value) {
        Value *sum = static_cast<Value *>(histogram) + element;
        if (value.low)
            value.high += atomic_add(&sum->low, value.low) + value.low < value.low;
        if (value.high)
            atomic_add(&sum->high, value.high);
    }

  private:
    /* Fails unless all the values are zero, or normal and in the window. */
    template <class Bits>
    __device__ __forceinline__ static bool
    make_usual_terms(gk_counting_window window, const Batch<ITEMS> &batch, Value (&values)[ITEMS],
                     uint32_t (&indices)[ITEMS]) {
        using Signed = std::make_signed_t<Bits>;
        constexpr gk_dtype DTYPE = {GK_FLOAT, sizeof(Bits)};
        gk_counting_exponents taken = gk_counting_exponents_of(window, DTYPE);
        uint32_t least = ~taken.not_min, others = taken.max - least;
        Bits leading_bit = Bits{1} << gk_fraction_bits(DTYPE);
        bool are_usual = taken.max > 0;
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            Bits bits = Bits(batch.values[i]);
            uint32_t exponent =
                uint32_t(bits >> gk_fraction_bits(DTYPE)) & gk_special_exponent(DTYPE);
            bool is_inside = exponent - least <= others;
            are_usual &= is_inside || bits == 0;
            Signed magnitude = is_inside ? (bits & (leading_bit - 1)) | leading_bit : 0;
            uint32_t offset = is_inside ? exponent - window.min_exponent : 0;
            indices[i] = offset * window.reciprocal >> 20;
            values[i] = gk_counting_shifted(Signed(bits) < 0 ? -magnitude : magnitude,
                                            offset - indices[i] * window.width);
        }
        return are_usual;
    }
};

/* Every thread gives its own exponents, and gets those of the block. They fit the fields of one
 * word, each of which is reduced by itself. */
__device__ __forceinline__ gk_counting_exponents reduce_exponents(gk_counting_exponents own) {
    auto greater = [](uint32_t a, uint32_t b) {
        uint32_t high = a >> 16 > b >> 16 ? a : b, low = (a & 0x7FFF) > (b & 0x7FFF) ? a : b;
        return (high & 0xFFFF0000) | ((a | b) & 0x8000) | (low & 0x7FFF);
    };
    uint32_t all =
        block_reduce<THREADS>(own.not_min << 16 | own.has_specials << 15 | own.max, greater);
    return {.max = all & 0x7FFF,
            .not_min = all >> 16 ? 0xFFFF0000 | all >> 16 : 0,
            .has_specials = all >> 15 & 1};
}

} // namespace gk::counting::histograms
