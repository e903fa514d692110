/* Brings the user's arrays to the back end, and cuts a large batch into chunks of systems. */
#ifndef GK_CORE_POISSON_STAGING_H
#define GK_CORE_POISSON_STAGING_H

#include "core/poisson/field.h"
#include "core/poisson/kernel.h"
#include "core/poisson/poisson.h"

/* Those of a solve, on the back end. */
typedef struct gk_poisson_arrays {
    gk_poisson_field rhs, fixed_values, guess;
    gk_poisson_boundary boundary;
    double *result;
    bool has_estimate; /* In `result`. */
    bool is_adjoint;
} gk_poisson_arrays;

/* `points` is the size of one system's array. */
gk_status gk_poisson_stage_field(gk_context *context, const gk_poisson_input *input, int64_t points,
                                 gk_poisson_field *field);
gk_status gk_poisson_stage_boundary(gk_context *context, const gk_poisson_grid *grid,
                                    const gk_poisson_boundary_input *input,
                                    gk_poisson_boundary *boundary);
/* Points the grid to them, for the rest of this call. */
gk_status gk_poisson_stage_properties(gk_context *context, const gk_poisson_properties *properties,
                                      gk_poisson_grid *grid);
gk_status gk_poisson_stage_output(gk_context *context, const gk_array *result,
                                  gk_poisson_output *output);
gk_status gk_poisson_stage_arrays(gk_context *context, const gk_poisson_grid *grid,
                                  const gk_poisson_solve_inputs *inputs, const gk_array *result,
                                  gk_poisson_arrays *arrays);

/* How many of `systems` go in one chunk. */
int64_t gk_poisson_chunk_systems(const gk_context *context, int64_t points, int64_t systems);

/* The same arrays, from a later system on. */
gk_poisson_field gk_poisson_field_from(gk_poisson_field field, int64_t system);
gk_poisson_boundary gk_poisson_boundary_from(gk_poisson_boundary boundary, int64_t system);
gk_poisson_output gk_poisson_output_from(gk_poisson_output output, int64_t points, int64_t system);
gk_poisson_arrays gk_poisson_arrays_from(const gk_poisson_arrays *all, int64_t points,
                                         int64_t system);

/* A loop over the grid, with no states. The second gives it scratch for a reduction. */
gk_poisson_loop gk_poisson_loop_over(const gk_poisson_grid *grid, int64_t systems);
gk_status gk_poisson_allocate_partial_sums(gk_context *context, gk_poisson_loop *loop);

#endif
