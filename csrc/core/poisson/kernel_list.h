/* Every pointwise kernel of kernel.h. The table of operations and each back end's loops are made
 * from these lists, whose entries are MAP(name, variants) or REDUCE(name, variants, type of sums).
 */
#ifndef GK_CORE_POISSON_KERNEL_LIST_H
#define GK_CORE_POISSON_KERNEL_LIST_H

#include "core/poisson/assemble.h"
#include "core/poisson/cg/kernels.h"
#include "core/poisson/classic/sweeps.h"
#include "core/poisson/components.h"
#include "core/poisson/multigrid/coarsen.h"
#include "core/poisson/postprocess.h"

/* A kernel's variants. Each list calls X(first_axis, coarsened_axis, ...) for every version that is
 * compiled, with a constant for an axis that it is specialised for. */
#define GK_POISSON_GENERIC(X, ...) X(GK_POISSON_ANY_AXIS, GK_POISSON_ANY_AXIS, __VA_ARGS__)
#define GK_POISSON_2D_AND_3D(X, ...)                                                               \
    X(0, GK_POISSON_ANY_AXIS, __VA_ARGS__) X(1, GK_POISSON_ANY_AXIS, __VA_ARGS__)
#define GK_POISSON_PER_COARSENED_AXIS(X, ...)                                                      \
    X(GK_POISSON_ANY_AXIS, 0, __VA_ARGS__)                                                         \
    X(GK_POISSON_ANY_AXIS, 1, __VA_ARGS__) X(GK_POISSON_ANY_AXIS, 2, __VA_ARGS__)

/* These run in every iteration, so the CPU compiles them for each SIMD level. */
#define GK_POISSON_ITERATION_KERNELS(MAP, REDUCE)                                                  \
    REDUCE(gk_poisson_uniform_residual, GK_POISSON_2D_AND_3D, gk_poisson_row_squares)              \
    REDUCE(gk_poisson_relax, GK_POISSON_2D_AND_3D, double)                                         \
    REDUCE(gk_cg_update_direction, GK_POISSON_2D_AND_3D, gk_cg_dot_products)                       \
    REDUCE(gk_cg_update_solution, GK_POISSON_2D_AND_3D, gk_poisson_row_squares)                    \
    MAP(gk_mg_presmooth, GK_POISSON_2D_AND_3D)                                                     \
    MAP(gk_mg_residual, GK_POISSON_2D_AND_3D)                                                      \
    MAP(gk_mg_restrict, GK_POISSON_PER_COARSENED_AXIS)                                             \
    MAP(gk_mg_prolong, GK_POISSON_PER_COARSENED_AXIS)                                              \
    MAP(gk_mg_postsmooth, GK_POISSON_2D_AND_3D)                                                    \
    REDUCE(gk_mg_postsmooth_with_beta, GK_POISSON_2D_AND_3D, double)

#define GK_POISSON_OTHER_KERNELS(MAP, REDUCE)                                                      \
    REDUCE(gk_poisson_invert_coefficient, GK_POISSON_GENERIC, gk_poisson_coefficient_sums)         \
    REDUCE(gk_poisson_assemble_b, GK_POISSON_2D_AND_3D, gk_poisson_vector_sums)                    \
    REDUCE(gk_poisson_load_guess, GK_POISSON_GENERIC, double)                                      \
    MAP(gk_poisson_store_result, GK_POISSON_GENERIC)                                               \
    REDUCE(gk_poisson_residual, GK_POISSON_2D_AND_3D, gk_poisson_row_squares)                      \
    MAP(gk_poisson_add_correction, GK_POISSON_GENERIC)                                             \
    MAP(gk_poisson_init_labels, GK_POISSON_GENERIC)                                                \
    MAP(gk_poisson_join_labels, GK_POISSON_GENERIC)                                                \
    MAP(gk_poisson_flatten_labels, GK_POISSON_GENERIC)                                             \
    MAP(gk_poisson_number_roots, GK_POISSON_GENERIC)                                               \
    REDUCE(gk_poisson_abs_sum, GK_POISSON_GENERIC, double)                                         \
    MAP(gk_poisson_average_components, GK_POISSON_GENERIC)                                         \
    REDUCE(gk_poisson_subtract_means, GK_POISSON_GENERIC, gk_poisson_vector_sums)                  \
    MAP(gk_poisson_differentiate, GK_POISSON_GENERIC)                                              \
    REDUCE(gk_poisson_sum_flux, GK_POISSON_GENERIC, double)                                        \
    MAP(gk_poisson_assemble_matrix, GK_POISSON_GENERIC)                                            \
    MAP(gk_mg_invert_diagonal, GK_POISSON_GENERIC)                                                 \
    REDUCE(gk_mg_strength, GK_POISSON_GENERIC, gk_mg_strengths)                                    \
    MAP(gk_mg_interpolation_weights, GK_POISSON_PER_COARSENED_AXIS)                                \
    MAP(gk_mg_coarse_operator, GK_POISSON_PER_COARSENED_AXIS)

#define GK_POISSON_KERNELS(MAP, REDUCE)                                                            \
    GK_POISSON_ITERATION_KERNELS(MAP, REDUCE)                                                      \
    GK_POISSON_OTHER_KERNELS(MAP, REDUCE)

#endif
