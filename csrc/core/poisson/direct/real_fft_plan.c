/* The radices and tables of the transforms that real_fft.h explains. */
#include "core/poisson/direct/real_fft_plan.h"

#include "core/tunable.h"

GK_COUNTER(poisson_real_fft_plans)

#define LISTED(radix) radix,
static const int RADICES[] = {GK_REAL_FFT_RADICES(LISTED)};

/* Into `count` radices of at most `limit`, which descend. Each is as small as it can be, since
 * threads are shared out by the largest. */
/* NOLINTNEXTLINE(misc-no-recursion): one level for each pass. */
static bool factorise(int length, int count, int limit, gk_real_fft_pass *passes) {
    if (count == 0)
        return length == 1;
    for (int i = sizeof RADICES / sizeof *RADICES - 1; i >= 0 && RADICES[i] <= limit; i--) {
        int radix = passes->radix = RADICES[i];
        if (length % radix == 0 && factorise(length / radix, count - 1, radix, passes + 1))
            return true;
    }
    return false;
}

static int padded(const gk_real_fft_plan *plan, int position) {
    return position + position / plan->padding_period;
}

void gk_real_fft_choose_passes(gk_fft_basis basis, int64_t buffer_values, gk_real_fft_plan *plan) {
    *plan = (gk_real_fft_plan){0};
    bool wraps = basis.period == basis.length;
    bool has_like_cell_sides =
        basis.twice_a == 1 && basis.period == 2 * basis.length && basis.twice_b != 1;
    if (basis.length > buffer_values ||
        !(has_like_cell_sides || (wraps && gk_fft_is_hartley(basis))))
        return;
    int length = (int)basis.length, count = 1;
    while (!factorise(length, count, RADICES[0], plan->passes))
        if (++count > GK_REAL_FFT_MAX_PASSES)
            return;

    int last_radix = plan->passes[count - 1].radix;
    plan->length = length;
    plan->reorders = has_like_cell_sides;
    plan->negates_odd_points = basis.twice_b == 2;
    plan->padding_period = last_radix % 2 == 0 ? last_radix : length;
    plan->padded_length = padded(plan, length);
    for (int i = 0, span = length; i < count; span /= plan->passes[i++].radix) {
        gk_real_fft_pass *pass = &plan->passes[i];
        pass->stride = span / pass->radix;
        pass->butterflies = length / pass->radix;
        pass->padded_stride = padded(plan, pass->stride);
        pass->padded_span = padded(plan, span);
    }
    plan->pass_count = plan->padded_length <= buffer_values ? count : 0;
}

void gk_real_fft_allocate_tables(gk_real_fft_plan *plan, gk_poisson_bump *bump) {
    int64_t pairs = gk_ceil_div(plan->length, 2);
    plan->pairs = gk_poisson_bump_allocate(bump, pairs, sizeof *plan->pairs);
    plan->rotations = gk_poisson_bump_allocate(bump, pairs, sizeof *plan->rotations);
    for (gk_real_fft_pass *pass = plan->passes; pass->stride > 1; pass++)
        pass->twiddles = gk_poisson_bump_allocate(bump, (int64_t)(pass->radix - 1) * pass->stride,
                                                  sizeof *pass->twiddles);
}

static void fill_twiddles(gk_real_fft_plan *plan) {
    for (int odd = 3; odd <= GK_REAL_FFT_MAX_ODD_RADIX; odd += 2)
        for (int root = 1; root <= odd / 2; root++)
            plan->roots[GK_FFT_FIRST_ROOT(odd) + root - 1] = gk_fft_root_of_unity(root, odd);
    for (gk_real_fft_pass *pass = plan->passes; pass->stride > 1; pass++)
        for (int64_t leg = 1; leg < pass->radix; leg++)
            for (int offset = 0; offset < pass->stride; offset++)
                pass->twiddles[(leg - 1) * pass->stride + offset] =
                    gk_fft_root_of_unity(leg * offset, (int64_t)pass->radix * pass->stride);
}

/* The digit reversal, and its inverse. */
static int position_of(const gk_real_fft_plan *plan, int frequency) {
    int position = 0;
    for (int i = 0; i < plan->pass_count; frequency /= plan->passes[i++].radix)
        position += frequency % plan->passes[i].radix * plan->passes[i].stride;
    return position;
}

static int frequency_at(const gk_real_fft_plan *plan, int position) {
    int frequency = 0;
    for (int i = plan->pass_count - 1; i >= 0; position /= plan->passes[i--].radix)
        frequency = frequency * plan->passes[i].radix + position % plan->passes[i].radix;
    return frequency;
}

/* Negating the odd points turns cosine k into sine n - 1 - k. */
static int32_t mode_of(const gk_real_fft_plan *plan, int k) {
    return plan->negates_odd_points ? plan->length - 1 - k : k;
}

/* Pairs are listed by position, so that neighbouring threads use neighbouring banks. */
void gk_real_fft_fill_tables(gk_real_fft_plan *plan, int32_t *modes) {
    fill_twiddles(plan);
    int length = plan->length;
    for (int position = 0, pair = 0; position < length; position++) {
        int k = frequency_at(plan, position);
        if (2 * k >= length)
            continue;
        int mirror = k > 0 ? length - k : length % 2 == 0 ? length / 2 : 0;
        gk_fft_complex turn = gk_fft_root_of_unity(plan->reorders ? k : 0, 4 * (int64_t)length);
        int slot = gk_real_fft_mirror_slot(plan, pair);
        plan->pairs[pair] =
            (gk_real_fft_pair){padded(plan, position), padded(plan, position_of(plan, mirror))};
        plan->rotations[pair] = (gk_fft_complex){turn.real * M_SQRT1_2, turn.imaginary * M_SQRT1_2};
        modes[pair++] = mode_of(plan, k);
        modes[slot] = mode_of(plan, mirror);
    }
    gk_counter_add(&poisson_real_fft_plans, 1);
}
