/* Transforms and tridiagonal systems, with one line in each lane of a vector. */
#include "cpu/poisson/kernels.h"

enum { LANES = GK_VECTOR_BYTES / sizeof(double) };
typedef double gk_lanes __attribute__((vector_size(GK_VECTOR_BYTES), may_alias));
#define gk_lane_of(lanes, lane) (lanes)[lane]

/* Lanes from `count` on have no line: they read zeros, and are not written. */
typedef struct {
    int64_t first, starts[LANES];
    int count;
    bool is_contiguous;
    gk_lanes excess;
} gk_bundle;

GK_INLINE gk_bundle bundle_of(const gk_lines *lines, int64_t first, int64_t end) {
    gk_bundle bundle = {.first = first, .count = (int)gk_clamp(end - first, 0, LANES)};
    bundle.is_contiguous = bundle.count == LANES && first % lines->stride + LANES <= lines->stride;
    for (int lane = 0; lane < (bundle.is_contiguous ? 1 : bundle.count); lane++)
        bundle.starts[lane] = lines->stride == 1 ? (first + lane) * lines->length
                                                 : gk_line_start(lines, first + lane);
    return bundle;
}

GK_INLINE gk_lanes gk_read_point(const gk_lines *lines, const gk_bundle *bundle, int64_t index) {
    const double *source = lines->source + index * lines->stride;
    gk_lanes values = {0};
    if (bundle->is_contiguous) {
        memcpy(&values, source + bundle->starts[0], sizeof values);
        return values;
    }
    GK_UNROLL_FULLY
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = lane < bundle->count ? source[bundle->starts[lane]] : 0;
    return values;
}

GK_INLINE void gk_write_point(const gk_lines *lines, const gk_bundle *bundle, int64_t index,
                              gk_lanes values) {
    double *target = lines->target + index * lines->stride;
    if (bundle->is_contiguous) {
        memcpy(target + bundle->starts[0], &values, sizeof values);
        return;
    }
    GK_UNROLL_FULLY
    for (int lane = 0; lane < LANES; lane++)
        if (lane < bundle->count)
            target[bundle->starts[lane]] = values[lane];
}

typedef struct {
    gk_lanes real, imaginary;
} gk_cell;
typedef gk_cell *gk_bank;

GK_INLINE gk_cell *gk_cell_at(gk_bank bank, int position) {
    return bank + gk_padded_position(position);
}

#include "core/poisson/butterfly.h"
#include "core/poisson/chain.h"

static void transform(const gk_transform *restrict plan, const gk_lines *restrict lines,
                      int64_t member, int64_t first, void *cells) {
    gk_bank bank = cells;
    int64_t start = member * lines->count, middle = start + gk_pair_count(lines);
    gk_bundle real = bundle_of(lines, start + first, middle);
    gk_bundle imaginary = bundle_of(lines, middle + first, start + lines->count);
    for (int j = 0; j < plan->length; j++) {
        gk_cell given = {gk_read_point(lines, &real, j), gk_read_point(lines, &imaginary, j)};
        *gk_cell_at(bank, j) = gk_multiplied(given, plan->before[j]);
    }
    memset(gk_cell_at(bank, plan->length), 0,
           (size_t)(gk_padded_position(plan->size) - gk_padded_position(plan->length)) *
               sizeof *bank);
    for (int pass = 0; pass < plan->pass_count; pass++)
        gk_run_pass(plan, bank, plan->passes[pass], 0, 1);
    for (int k = 0; k < plan->length; k++) {
        gk_cell result = gk_result_at(plan, bank, k);
        gk_write_point(lines, &real, k, result.real);
        gk_write_point(lines, &imaginary, k, result.imaginary);
    }
}

static void run_chains(const gk_chains *restrict chains, int64_t segment, int64_t first) {
    gk_bundle bundle =
        bundle_of(&chains->lines, first, chains->lines.members * chains->lines.count);
    gk_line_modes modes = gk_modes_of_line(chains, first);
    for (int lane = 0; lane < bundle.count; lane++, modes.inner++) {
        if (modes.inner == chains->inner_count)
            modes = gk_modes_of_line(chains, first + lane);
        bundle.excess[lane] = gk_line_excess(chains, modes);
    }
    gk_run_chain_pass(chains, chains->pass, !chains->tier.edges, &bundle, segment);
}

const gk_line_kernels GK_SIMD_NAME(gk_line_kernels) = {LANES, transform, run_chains};
