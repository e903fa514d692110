/* The GPU's counting operations (see core/counting/ops.h), and what their kernels share. */
#pragma once

#include <type_traits>

#include "block.cuh"
#include "common.cuh"
#include "core/counting/ops.h"

namespace gk::counting {

gk_status range_pass(gk_context *context, const gk_counting_keys *keys, gk_counting_range *range,
                     gk_counting_range *report, int64_t *cyclic_counts, int64_t cyclic_bins,
                     bool exact);
gk_status histogram(gk_context *context, const gk_counting_histogram_pass *pass);
gk_status make_tables(gk_context *context, const gk_counting_table_plans *plans);
gk_status exclusive_scan(gk_context *context, int64_t *values, int64_t count);
gk_status expand_histogram(gk_context *context, const gk_counting_keys *keys,
                           const int64_t *offsets, void *sorted);
gk_status radix_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                     int64_t *order);
gk_status count_runs(gk_context *context, const gk_counting_rle *rle);
gk_status encode_runs(gk_context *context, const gk_counting_rle *rle);
gk_status gather(gk_context *context, const gk_counting_keys *keys, const int64_t *table,
                 int64_t *gathered);
gk_status fused_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                     int64_t *order, gk_counting_range *report);
gk_status fused_histogram(gk_context *context, const gk_counting_histogram_pass *pass);
gk_status prefix_sort(gk_context *context, const gk_counting_keys *keys, int low_bits, void *sorted,
                      uint32_t *has_failed);
gk_status find_offsets(gk_context *context, const gk_counting_keys *sorted, int64_t groups,
                       int64_t *offsets);

#define GK_COUNTING_DECLARE(name, Arguments)                                                       \
    gk_status name(gk_context *context, const Arguments *arguments, int64_t count);
GK_COUNTING_POINTWISE(GK_COUNTING_DECLARE)
#undef GK_COUNTING_DECLARE

/* `exclusive_scan` without allocating: `block_sums` has room for MAX_SCAN_BLOCKS. */
constexpr int MAX_SCAN_BLOCKS = 1024;
gk_status exclusive_scan_with_scratch(gk_context *context, int64_t *values, int64_t count,
                                      int64_t *block_sums);

/* The three algorithms behind `radix_sort`: for rows that fit a warp, a block, and neither. */
constexpr int MAX_BITONIC_ROW_LENGTH = 1024;
bool fits_bitonic_sort(const gk_counting_keys *keys, bool with_indices);
bool fits_block_radix_sort(const gk_counting_keys *keys);
gk_status bitonic_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                       int64_t *order);
gk_status block_radix_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                           int64_t *order);
gk_status device_radix_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                            int64_t *order);

/* `device_radix_sort` with no order. It may overwrite `spare`, which has room for the keys. */
gk_status device_radix_sort_with_spare(gk_context *context, const gk_counting_keys *keys,
                                       void *sorted, void *spare);

/* `fused_sort` of a short row. */
gk_status enumeration_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                           int64_t *order, gk_counting_range *report);

/* The type in which a thread holds a key, its code or its bin. */
template <class Key> using RegisterOf = std::conditional_t<sizeof(Key) == 8, uint64_t, uint32_t>;

/* The maps between keys and bins of core/counting/keys.h, in 32 bits where the keys allow. */
template <class Key> struct BinMap {
    using Register = RegisterOf<Key>;
    Register flip_mask, magnitude_mask, rotation, min_code, max_bin;
    int shift;

    __device__ explicit BinMap(const gk_counting_keys &keys)
        : flip_mask(Register(keys.flip_mask)),
          magnitude_mask(keys.fraction_mask ? Key(~Key{0}) / 2 : 0),
          rotation(Register(keys.fraction_mask)), min_code(Register(keys.min_code)),
          max_bin(keys.max_bin < ~Register{0} ? Register(keys.max_bin) : ~Register{0}),
          shift(keys.shift) {}

    __device__ Register code(Register key) const {
        return Key((flip_negative(key) ^ flip_mask) - rotation);
    }
    __device__ Key key_of_code(Register code) const {
        return Key(flip_negative((code + rotation) ^ flip_mask));
    }
    __device__ Register bin(Register key) const { return Key(code(key) - min_code) >> shift; }
    __device__ Register clamped_bin(Register key) const {
        return bin(key) < max_bin ? bin(key) : max_bin;
    }
    __device__ Key key(Register bin) const { return key_of_code((bin << shift) + min_code); }

  private:
    __device__ Register flip_negative(Register key) const {
        return key ^
               (Register(std::make_signed_t<Key>(key) >> (8 * sizeof(Key) - 1)) & magnitude_mask);
    }
};

/* The keys of one 16-byte load or store. */
template <class Key> struct alignas(16) Vector {
    static constexpr int KEYS = 16 / sizeof(Key);
    Key keys[KEYS];
};

} // namespace gk::counting
