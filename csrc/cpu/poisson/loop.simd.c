/* The pointwise kernels that run in every iteration. */
#include "cpu/poisson/row_kernel.h"

GK_POISSON_ITERATION_KERNELS(GK_POISSON_DEFINE_MAP_ROW, GK_POISSON_DEFINE_REDUCE_ROW)

/* The number of accumulators fixes the order, whatever the width of a vector. */
static double sum(const double *terms, int count) {
    enum { ACCUMULATORS = 16 };
    double partial[ACCUMULATORS] = {0}, total = 0;
    int i = 0;
    for (; i + ACCUMULATORS <= count; i += ACCUMULATORS)
        for (int j = 0; j < ACCUMULATORS; j++)
            partial[j] += terms[i + j];
    for (; i < count; i++)
        total += terms[i];
    for (int j = 0; j < ACCUMULATORS / 4; j++)
        total += (partial[j] + partial[j + 8]) + (partial[j + 4] + partial[j + 12]);
    return total;
}

/* Doubles that are not negative are in the order of their bits, whose maximum is vectorised. */
static double maximum(const double *terms, int count) {
    int64_t largest = 0;
    for (int i = 0; i < count; i++)
        largest = gk_max(largest, (int64_t)gk_bits_of_double(terms[i]));
    return gk_double_of_bits((uint64_t)largest);
}

#define ROW_SLOT(name, ...) .name = name##_row, /* NOLINT(bugprone-macro-parentheses) */

const gk_poisson_simd_kernels GK_SIMD_NAME(gk_poisson_simd_kernels) = {
    .sum = sum, .maximum = maximum, GK_POISSON_ITERATION_KERNELS(ROW_SLOT, ROW_SLOT)};
