#include "core/poisson/direct/transform.h"

#include "core/poisson/ops.h"

static bool has_general_plans(const gk_fft_transform *transform) {
    return gk_fft_has_transform(transform) && !gk_fft_is_real(transform);
}

static bool is_own_inverse(gk_fft_basis basis) { return basis.twice_a == basis.twice_b; }

/* Real FFTs take offsets as 32 bits. A chunk of several systems is far smaller than that. */
void gk_fft_choose_transform(const gk_context *context, gk_fft_basis basis, int64_t points,
                             gk_fft_transform *transform) {
    const gk_direct_ops *ops = context->backend->poisson->direct;
    transform->basis = basis;
    if (ops && points <= INT32_MAX)
        gk_real_fft_choose_passes(basis, ops->real_fft_buffer_values(context),
                                  &transform->real_plan);
    if (gk_fft_is_real(transform))
        return;
    gk_fft_choose_passes(basis, &transform->plans[GK_FFT_FORWARD]);
    gk_fft_choose_passes(gk_fft_inverse_basis(basis), &transform->plans[GK_FFT_INVERSE]);
}

void gk_fft_allocate_transform(gk_fft_transform *transform, gk_poisson_bump *bump) {
    gk_fft_plan *plans = transform->plans;
    if (gk_fft_is_real(transform))
        gk_real_fft_allocate_tables(&transform->real_plan, bump);
    if (!has_general_plans(transform))
        return;
    gk_fft_allocate_tables(transform->basis, &plans[GK_FFT_FORWARD], bump);
    if (is_own_inverse(transform->basis))
        plans[GK_FFT_INVERSE] = plans[GK_FFT_FORWARD];
    else
        gk_fft_allocate_tables(gk_fft_inverse_basis(transform->basis), &plans[GK_FFT_INVERSE],
                               bump);
}

gk_status gk_fft_fill_transform(gk_context *context, gk_fft_transform *transform, int32_t **modes) {
    gk_fft_basis basis = transform->basis;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, basis.length, *modes));
    if (gk_fft_is_real(transform)) {
        gk_real_fft_fill_tables(&transform->real_plan, *modes);
        return GK_OK;
    }
    for (int32_t k = 0; k < basis.length; k++)
        (*modes)[k] = k;
    GK_TRY(gk_fft_fill_tables(context, basis, &transform->plans[GK_FFT_FORWARD]));
    return is_own_inverse(basis) ? GK_OK
                                 : gk_fft_fill_tables(context, gk_fft_inverse_basis(basis),
                                                      &transform->plans[GK_FFT_INVERSE]);
}

double gk_fft_gain(const gk_fft_transform *transform) {
    gk_fft_basis basis = transform->basis;
    if (gk_fft_is_real(transform))
        return (double)basis.length;
    return (double)basis.period / (gk_fft_is_hartley(basis) ? 2 : 4);
}

gk_status gk_fft_run_transform(gk_context *context, const gk_fft_transform *transform,
                               gk_fft_direction direction, const gk_poisson_lines *lines,
                               gk_poisson_buffer *workspace) {
    const gk_poisson_ops *ops = context->backend->poisson;
    if (gk_fft_is_real(transform)) {
        gk_real_fft_args args = {.lines = *lines};
        args.action = direction == GK_FFT_FORWARD ? GK_REAL_FFT_FORWARD : GK_REAL_FFT_INVERSE;
        return ops->direct->real_fft(context, &transform->real_plan, &args);
    }
    const gk_fft_plan *plan = &transform->plans[direction];
    size_t bytes = ops->fft_workspace_bytes(context, plan, lines);
    if (!ops->direct) {
        GK_TRY(gk_poisson_buffer_reserve(context, workspace, bytes));
        return ops->fft(context, plan, lines, workspace->memory, bytes);
    }
    const struct gk_scratch_block *mark = context->scratch;
    void *scratch = NULL;
    if (bytes > 0)
        GK_TRY(gk_scratch(context, context->backend, bytes, &scratch));
    GK_TRY(ops->fft(context, plan, lines, scratch, bytes));
    gk_rewind_scratch(context, mark);
    return GK_OK;
}
