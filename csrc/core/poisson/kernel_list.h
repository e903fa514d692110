/* Every pointwise kernel of kernel.h. The table of operations and each back end's loops are made
 * from these lists, whose entries are MAP(name, variants) or REDUCE(name, variants, type of sums,
 * how many of those are maxima).
 */
#ifndef GK_CORE_POISSON_KERNEL_LIST_H
#define GK_CORE_POISSON_KERNEL_LIST_H

#include "core/poisson/accuracy.h"
#include "core/poisson/adjoint/kernels.h"
#include "core/poisson/aggregation/cycle.h"
#include "core/poisson/aggregation/fine_level.h"
#include "core/poisson/aggregation/galerkin.h"
#include "core/poisson/aggregation/matching.h"
#include "core/poisson/assemble.h"
#include "core/poisson/cg/kernels.h"
#include "core/poisson/classic/sweeps.h"
#include "core/poisson/components.h"
#include "core/poisson/free_space/kernels.h"
#include "core/poisson/gradient.h"
#include "core/poisson/medium.h"
#include "core/poisson/multigrid/coarsen.h"
#include "core/poisson/postprocess.h"
#include "core/poisson/properties.h"

/* A kernel's variants. Each list calls X(first_axis, coarsened_axis, form, ...) for every version
 * that is compiled. */
#define GK_POISSON_GENERIC(X, ...) X(GK_POISSON_ANY, GK_POISSON_ANY, GK_POISSON_ANY, __VA_ARGS__)
#define GK_POISSON_OF_FORM(form, X, ...)                                                           \
    X(0, GK_POISSON_ANY, form, __VA_ARGS__) X(1, GK_POISSON_ANY, form, __VA_ARGS__)
#define GK_POISSON_2D_AND_3D(X, ...) GK_POISSON_OF_FORM(GK_POISSON_ANY, X, __VA_ARGS__)
#define GK_POISSON_PER_FORM(X, ...)                                                                \
    GK_POISSON_OF_FORM(GK_POISSON_PLAIN, X, __VA_ARGS__)                                           \
    GK_POISSON_OF_FORM(GK_POISSON_GENERAL, X, __VA_ARGS__)
#define GK_POISSON_PLAIN_OR_GENERAL(X, ...)                                                        \
    X(GK_POISSON_ANY, GK_POISSON_ANY, GK_POISSON_PLAIN, __VA_ARGS__)                               \
    X(GK_POISSON_ANY, GK_POISSON_ANY, GK_POISSON_GENERAL, __VA_ARGS__)
#define GK_POISSON_PER_COARSENED_AXIS(X, ...)                                                      \
    X(GK_POISSON_ANY, 0, GK_POISSON_ANY, __VA_ARGS__)                                              \
    X(GK_POISSON_ANY, 1, GK_POISSON_ANY, __VA_ARGS__)                                              \
    X(GK_POISSON_ANY, 2, GK_POISSON_ANY, __VA_ARGS__)

/* These run in every iteration, so the CPU compiles them for each SIMD level. */
#define GK_POISSON_ITERATION_KERNELS(MAP, REDUCE)                                                  \
    REDUCE(gk_poisson_uniform_residual, GK_POISSON_2D_AND_3D, gk_poisson_row_squares, 0)           \
    REDUCE(gk_poisson_relax, GK_POISSON_2D_AND_3D, double, 0)                                      \
    REDUCE(gk_cg_update_direction, GK_POISSON_2D_AND_3D, gk_cg_dot_products, 1)                    \
    REDUCE(gk_cg_update_solution, GK_POISSON_PER_FORM, gk_cg_solution_sums, 1)                     \
    MAP(gk_agg_presmooth, GK_POISSON_GENERIC)                                                      \
    MAP(gk_agg_residual, GK_POISSON_GENERIC)                                                       \
    MAP(gk_agg_restrict, GK_POISSON_GENERIC)                                                       \
    MAP(gk_agg_prolong, GK_POISSON_GENERIC)                                                        \
    MAP(gk_agg_postsmooth, GK_POISSON_GENERIC)                                                     \
    MAP(gk_agg_solve_dense, GK_POISSON_GENERIC)                                                    \
    REDUCE(gk_agg_search, GK_POISSON_GENERIC, gk_agg_dot_products, 0)                              \
    MAP(gk_agg_update, GK_POISSON_GENERIC)                                                         \
    REDUCE(gk_agg_update_with_norms, GK_POISSON_GENERIC, gk_agg_update_sums, 1)                    \
    MAP(gk_mg_presmooth, GK_POISSON_2D_AND_3D)                                                     \
    MAP(gk_mg_residual, GK_POISSON_2D_AND_3D)                                                      \
    MAP(gk_mg_restrict_by_map, GK_POISSON_PER_COARSENED_AXIS)                                      \
    MAP(gk_mg_restrict, GK_POISSON_PER_COARSENED_AXIS)                                             \
    MAP(gk_mg_prolong_by_map, GK_POISSON_PER_COARSENED_AXIS)                                       \
    MAP(gk_mg_prolong, GK_POISSON_PER_COARSENED_AXIS)                                              \
    MAP(gk_mg_postsmooth, GK_POISSON_2D_AND_3D)                                                    \
    REDUCE(gk_mg_postsmooth_with_beta, GK_POISSON_2D_AND_3D, double, 0)

#define GK_POISSON_OTHER_KERNELS(MAP, REDUCE)                                                      \
    REDUCE(gk_poisson_load_property, GK_POISSON_GENERIC, gk_poisson_extremes, 2)                   \
    REDUCE(gk_poisson_invert_coefficient, GK_POISSON_PLAIN_OR_GENERAL,                             \
           gk_poisson_coefficient_sums, 0)                                                         \
    REDUCE(gk_poisson_assemble_b, GK_POISSON_PER_FORM, gk_poisson_vector_sums, 0)                  \
    REDUCE(gk_poisson_load_guess, GK_POISSON_GENERIC, double, 0)                                   \
    MAP(gk_poisson_store_result, GK_POISSON_GENERIC)                                               \
    REDUCE(gk_poisson_residual, GK_POISSON_PER_FORM, gk_poisson_row_squares, 0)                    \
    MAP(gk_poisson_add_correction, GK_POISSON_GENERIC)                                             \
    MAP(gk_poisson_init_labels, GK_POISSON_PLAIN_OR_GENERAL)                                       \
    MAP(gk_poisson_join_labels, GK_POISSON_PLAIN_OR_GENERAL)                                       \
    MAP(gk_poisson_flatten_labels, GK_POISSON_GENERIC)                                             \
    MAP(gk_poisson_number_roots, GK_POISSON_GENERIC)                                               \
    REDUCE(gk_poisson_abs_sum, GK_POISSON_GENERIC, double, 0)                                      \
    MAP(gk_poisson_average_components, GK_POISSON_GENERIC)                                         \
    REDUCE(gk_poisson_subtract_means, GK_POISSON_GENERIC, gk_poisson_vector_sums, 0)               \
    MAP(gk_poisson_narrow, GK_POISSON_GENERIC)                                                     \
    REDUCE(gk_poisson_balance_fluxes, GK_POISSON_PLAIN_OR_GENERAL, gk_poisson_vector_sums, 0)      \
    MAP(gk_poisson_store_face_fluxes, GK_POISSON_PLAIN_OR_GENERAL)                                 \
    REDUCE(gk_poisson_sum_side_flux, GK_POISSON_GENERIC, double, 0)                                \
    MAP(gk_poisson_differentiate, GK_POISSON_PLAIN_OR_GENERAL)                                     \
    REDUCE(gk_poisson_sum_flux, GK_POISSON_GENERIC, double, 0)                                     \
    MAP(gk_poisson_load_cotangent, GK_POISSON_GENERIC)                                             \
    REDUCE(gk_poisson_differentiate_at_points, GK_POISSON_GENERIC, double, 0)                      \
    REDUCE(gk_poisson_differentiate_at_side, GK_POISSON_GENERIC, double, 0)                        \
    MAP(gk_poisson_differentiate_at_faces, GK_POISSON_GENERIC)                                     \
    MAP(gk_poisson_add_filter_terms, GK_POISSON_2D_AND_3D)                                         \
    MAP(gk_poisson_pad_source, GK_POISSON_2D_AND_3D)                                               \
    MAP(gk_poisson_filter_modes, GK_POISSON_GENERIC)                                               \
    MAP(gk_poisson_assemble_matrix, GK_POISSON_PER_FORM)                                           \
    MAP(gk_mg_invert_diagonal, GK_POISSON_GENERIC)                                                 \
    REDUCE(gk_mg_strength, GK_POISSON_GENERIC, gk_mg_strengths, 0)                                 \
    MAP(gk_mg_interpolation_weights, GK_POISSON_PER_COARSENED_AXIS)                                \
    MAP(gk_mg_coarse_operator, GK_POISSON_PER_COARSENED_AXIS)                                      \
    REDUCE(gk_poisson_find_centre, GK_POISSON_PER_FORM, gk_poisson_centre_sums, 0)                 \
    MAP(gk_poisson_start_at_centre, GK_POISSON_GENERIC)                                            \
    REDUCE(gk_poisson_measure_u, GK_POISSON_PER_FORM, gk_poisson_u_sums, 1)                        \
    REDUCE(gk_poisson_measure_medium, GK_POISSON_PER_FORM, gk_poisson_medium, 2)                   \
    REDUCE(gk_poisson_sum_anchors, GK_POISSON_GENERIC, double, 0)                                  \
    MAP(gk_poisson_fill_with_noise, GK_POISSON_GENERIC)                                            \
    MAP(gk_agg_count_faces, GK_POISSON_PLAIN_OR_GENERAL)                                           \
    MAP(gk_agg_assemble_graph, GK_POISSON_PLAIN_OR_GENERAL)                                        \
    MAP(gk_agg_gather, GK_POISSON_GENERIC)                                                         \
    MAP(gk_agg_scatter, GK_POISSON_GENERIC)                                                        \
    MAP(gk_agg_invert_diagonal, GK_POISSON_GENERIC)                                                \
    MAP(gk_agg_exclude, GK_POISSON_GENERIC)                                                        \
    MAP(gk_agg_propose, GK_POISSON_GENERIC)                                                        \
    MAP(gk_agg_accept, GK_POISSON_GENERIC)                                                         \
    MAP(gk_agg_find_roots, GK_POISSON_GENERIC)                                                     \
    MAP(gk_agg_number_parents, GK_POISSON_GENERIC)                                                 \
    MAP(gk_agg_compose_parents, GK_POISSON_GENERIC)                                                \
    MAP(gk_agg_count_children, GK_POISSON_GENERIC)                                                 \
    MAP(gk_agg_list_children, GK_POISSON_GENERIC)                                                  \
    MAP(gk_agg_sort_children, GK_POISSON_GENERIC)                                                  \
    MAP(gk_agg_merge_rows, GK_POISSON_GENERIC)                                                     \
    MAP(gk_agg_size_slices, GK_POISSON_GENERIC)                                                    \
    MAP(gk_agg_fill_slices, GK_POISSON_GENERIC)                                                    \
    REDUCE(gk_agg_estimate_error, GK_POISSON_GENERIC, double, 1)                                   \
    MAP(gk_agg_settle_excluded, GK_POISSON_GENERIC)

#define GK_POISSON_KERNELS(MAP, REDUCE)                                                            \
    GK_POISSON_ITERATION_KERNELS(MAP, REDUCE)                                                      \
    GK_POISSON_OTHER_KERNELS(MAP, REDUCE)

#endif
