/* FFTs and tridiagonal solves, with one line in each lane of a vector. */
#include "cpu/poisson/direct/lines.h"

#include <string.h>

enum { LANES = GK_VECTOR_BYTES / sizeof(double) };
typedef double lanes __attribute__((vector_size(GK_VECTOR_BYTES), may_alias));
#define LANE(vector, i) (vector)[i]

/* Lanes from `count` on have no line: they read zeros, and are not written. */
typedef struct {
    int64_t first, starts[LANES];
    int count;
    bool is_contiguous;
    lanes row_sum;
} line_group;

/* `length` is the lines' in memory. */
GK_INLINE line_group group_of(const gk_poisson_lines *lines, int64_t length, int64_t first,
                              int64_t end) {
    line_group group = {.first = first, .count = (int)gk_clamp(end - first, 0, LANES)};
    group.is_contiguous = group.count == LANES && first % lines->stride + LANES <= lines->stride;
    for (int lane = 0; lane < (group.is_contiguous ? 1 : group.count); lane++)
        group.starts[lane] = lines->stride == 1
                                 ? (first + lane) * length
                                 : gk_poisson_line_start(lines, first + lane, length);
    return group;
}

GK_INLINE lanes load_point(const gk_poisson_lines *lines, const line_group *group, int64_t index) {
    const double *input = lines->input + index * lines->stride;
    lanes values = {0};
    if (group->is_contiguous) {
        memcpy(&values, input + group->starts[0], sizeof values);
        return values;
    }
    GK_UNROLL_FULLY
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = lane < group->count ? input[group->starts[lane]] : 0;
    return values;
}

GK_INLINE void store_point(const gk_poisson_lines *lines, const line_group *group, int64_t index,
                           lanes values) {
    double *output = lines->output + index * lines->stride;
    if (group->is_contiguous) {
        memcpy(output + group->starts[0], &values, sizeof values);
        return;
    }
    GK_UNROLL_FULLY
    for (int lane = 0; lane < LANES; lane++)
        if (lane < group->count)
            output[group->starts[lane]] = values[lane];
}

typedef struct {
    lanes real, imaginary;
} complex_lanes;
typedef complex_lanes *fft_buffer;

GK_INLINE complex_lanes *buffer_at(fft_buffer buffer, int position) {
    return buffer + gk_fft_padded_position(position);
}

#include "core/poisson/direct/fft.inc"
#include "core/poisson/direct/tridiagonal.inc"

static void fft(const gk_fft_plan *restrict plan, const gk_poisson_lines *restrict lines,
                int64_t system, int64_t first, void *memory) {
    fft_buffer buffer = memory;
    int64_t start = system * lines->count, middle = start + gk_fft_pair_count(lines);
    int length = (int)lines->input_length;
    line_group real = group_of(lines, length, start + first, middle);
    line_group imaginary = group_of(lines, length, middle + first, start + lines->count);
    for (int j = 0; j < length; j++) {
        complex_lanes x = {load_point(lines, &real, j), load_point(lines, &imaginary, j)};
        *buffer_at(buffer, j) = multiply(x, plan->pre_twiddles[j]);
    }
    memset(buffer_at(buffer, length), 0,
           (size_t)(gk_fft_padded_position(plan->size) - gk_fft_padded_position(length)) *
               sizeof *buffer);
    for (int pass = 0; pass < plan->pass_count; pass++)
        run_fft_pass(plan, buffer, plan->passes[pass], 0, 1);
    length = (int)lines->output_length;
    real = group_of(lines, length, start + first, middle);
    imaginary = group_of(lines, length, middle + first, start + lines->count);
    for (int k = 0; k < length; k++) {
        complex_lanes result = gather_result(plan, buffer, k);
        store_point(lines, &real, k, result.real);
        store_point(lines, &imaginary, k, result.imaginary);
    }
}

static void tridiagonal_pass(const gk_tridiag_pass *restrict pass, int64_t segment, int64_t first) {
    line_group group =
        group_of(&pass->lines, pass->lines.length, first, pass->lines.systems * pass->lines.count);
    gk_tridiag_modes modes = gk_tridiag_modes_of(pass, first);
    for (int lane = 0; lane < group.count; lane++, modes.inner++) {
        if (modes.inner == pass->inner_count)
            modes = gk_tridiag_modes_of(pass, first + lane);
        group.row_sum[lane] = gk_tridiag_row_sum(pass, modes);
    }
    run_phase(pass, pass->phase, !pass->level.elements, &group, segment);
}

const gk_poisson_line_kernels GK_SIMD_NAME(gk_poisson_line_kernels) = {
    .lanes = LANES, .fft = fft, .tridiagonal_pass = tridiagonal_pass};
