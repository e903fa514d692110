/* The GPU's table of counting operations. */
#include "counting/counting.cuh"

namespace gk {

const gk_counting_ops counting_ops = {
    .range_pass = counting::range_pass,
    .histogram = counting::histogram,
    .make_tables = counting::make_tables,
    .exclusive_scan = counting::exclusive_scan,
    .expand_histogram = counting::expand_histogram,
    .radix_sort = counting::radix_sort,
    .count_runs = counting::count_runs,
    .encode_runs = counting::encode_runs,
    .gather = counting::gather,
    .canonical_copy = counting::canonical_copy,
    .finish = counting::finish,
    .normalise = counting::normalise,
    .select_digit = counting::select_digit,
    .interpolate = counting::interpolate,
    .copy_outliers = nullptr,
    .sparse_sums = nullptr,
    .prefix_sort = counting::prefix_sort,
    .fused_sort = counting::fused_sort,
    .fused_histogram = counting::fused_histogram,
    .find_offsets = counting::find_offsets,

    /* Beyond this, so many blocks read each key that a separate histogram pass is faster. */
    .max_range_pass_bins = 1 << 18,
    /* 16 MiB of counts, which stay in the L2 cache of an A100 or H100. */
    .max_histogram_bins = 1 << 21,
    /* So that no 32-bit count in shared memory can wrap. */
    .max_chunk_keys = int64_t{1} << 31,
    .max_range_width = 127,
    .max_uninterruptible_keys = int64_t{1} << 30,
    .max_comparison_sort_length = counting::MAX_BITONIC_ROW_LENGTH,
};

} // namespace gk
