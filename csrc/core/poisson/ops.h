/* The operations that each back end provides for Poisson solves. */
#ifndef GK_CORE_POISSON_OPS_H
#define GK_CORE_POISSON_OPS_H

#include "backend.h"
#include "core/poisson/direct/fft.h"
#include "core/poisson/direct/ops.h"
#include "core/poisson/direct/tridiagonal.h"
#include "core/poisson/kernel_list.h"

#define GK_POISSON_KERNEL_SLOT(name, ...)                                                          \
    gk_status (*name)(gk_context *, const gk_poisson_loop *, const name##_args *);

typedef struct gk_poisson_ops {
    /* A slot for each pointwise kernel, under its own name. GK_POISSON_RUN calls them. */
    GK_POISSON_KERNELS(GK_POISSON_KERNEL_SLOT, GK_POISSON_KERNEL_SLOT)

    gk_status (*sum_components)(gk_context *context, const gk_poisson_loop *loop,
                                const gk_poisson_sum_components_args *args);

    /* Null on a back end that gains nothing by them. */
    const struct gk_mg_ops *multigrid;
    const struct gk_agg_ops *aggregation;

    /* One iteration each. Only the CPU has Gauss-Seidel. */
    gk_status (*gauss_seidel)(gk_context *context, const gk_poisson_sweeps *sweeps);
    gk_status (*block_jacobi)(gk_context *context, const gk_poisson_sweeps *sweeps);
    /* Up to `max_fused_sweeps` Jacobi or red-black sweeps in 2D, in one pass. May be null. */
    gk_status (*fused_sweeps)(gk_context *context, const gk_poisson_sweeps *sweeps);
    int max_fused_sweeps;

    /* Transforms each line, in a workspace of as many bytes as the first of these asked for. */
    size_t (*fft_workspace_bytes)(const gk_context *context, const gk_fft_plan *plan,
                                  const gk_poisson_lines *lines);
    gk_status (*fft)(gk_context *context, const gk_fft_plan *plan, const gk_poisson_lines *lines,
                     void *workspace, size_t bytes);
    gk_status (*tridiagonal_pass)(gk_context *context, const gk_tridiag_pass *pass);
    const gk_direct_ops *direct; /* Null on the CPU, which loses nothing by waiting. */

    int64_t chunk_points; /* Enough of a batch to keep the back end busy. */
} gk_poisson_ops;

/* Runs a pointwise kernel over a loop. The rest are its arguments, by name. */
#define GK_POISSON_RUN(context, loop, name, ...)                                                   \
    (context)->backend->poisson->name(context, loop, &(name##_args){__VA_ARGS__})

#endif
