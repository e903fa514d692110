#include "core/poisson/multigrid/stretching.h"

#include "core/inline.h"
#include "core/poisson/multigrid/hierarchy.h"

/* Of two spacings that still count as alike. A larger one makes smaller levels, and more
 * iterations.
 */
#define LIKE_SPACINGS 2.5

/* A map's entries are 32 bits. */
#define MAX_LENGTH ((int64_t)1 << 29)

static bool is_even(const gk_poisson_grid *grid) {
    bool all = true;
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        all &= LIKE_SPACINGS * grid->least_width[axis] >= 1;
    return all;
}

gk_status gk_mg_read_stretching(gk_context *context, const gk_poisson_grid *grid,
                                gk_mg_stretching *stretching) {
    *stretching = (gk_mg_stretching){0};
    for (int axis = is_even(grid) ? GK_AXES : grid->first_axis; axis < GK_AXES; axis++) {
        int64_t length = stretching->lengths[axis] = grid->box.shape[axis];
        GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, length, stretching->gaps[axis]));
        double *gaps = stretching->gaps[axis], scale = 0.5 / sqrt(grid->conductance[axis]);
        GK_TRY(context->backend->download(context, gaps, grid->widths[axis],
                                          (size_t)length * sizeof *gaps));
        bool wraps = grid->sides[axis][GK_LOW].condition == GK_POISSON_PERIODIC;
        double beyond_last = gaps[wraps ? 0 : length - 1];
        for (int64_t i = 0; i < length; i++)
            gaps[i] = scale * (gaps[i] + (i + 1 < length ? gaps[i + 1] : beyond_last));
    }
    return GK_OK;
}

/* The even spacing that would give a point, after the first, the same diagonal. */
static double spacing_at(const double *gaps, int64_t i) {
    return sqrt(gaps[i - 1]) * sqrt(gaps[i]);
}

double gk_mg_spacing_to_drop(const gk_mg_stretching *stretching) {
    double finest = INFINITY;
    bool is_uneven = false;
    for (int axis = 0; axis < GK_AXES; axis++) {
        double least = INFINITY, largest = 0;
        for (int64_t i = 1; i < stretching->lengths[axis]; i++) {
            least = fmin(least, spacing_at(stretching->gaps[axis], i));
            largest = fmax(largest, spacing_at(stretching->gaps[axis], i));
        }
        finest = fmin(finest, least);
        is_uneven |= largest > LIKE_SPACINGS * least;
    }
    return is_uneven ? LIKE_SPACINGS * finest : 0;
}

void gk_mg_drop_points(gk_mg_stretching *stretching, int axis, double spacing, int32_t *map) {
    double *gaps = stretching->gaps[axis];
    int64_t length = stretching->lengths[axis], kept = 0;
    for (int64_t i = 0; i < length; i++, kept++) {
        bool drops_next = i + 1 < length && spacing_at(gaps, i + 1) <= spacing;
        gaps[kept] = gaps[i] + (drops_next ? gaps[i + 1] : 0);
        if (map) {
            map[length + kept] = (int32_t)(2 * i + drops_next);
            map[i] = (int32_t)(2 * kept);
            map[i + drops_next] = (int32_t)(2 * kept + drops_next);
        }
        i += drops_next;
    }
    stretching->lengths[axis] = kept;
}

gk_status gk_mg_stretching_cost(gk_context *context, const gk_poisson_grid *grid, double *cost) {
    gk_mg_stretching stretching;
    GK_TRY(gk_mg_read_stretching(context, grid, &stretching));
    const int64_t *lengths = stretching.lengths;
    int levels = 1;
    *cost = gk_max(lengths[0], gk_max(lengths[1], lengths[2])) > MAX_LENGTH ? INFINITY : 0;
    for (double spacing; (spacing = gk_mg_spacing_to_drop(&stretching)) > 0;) {
        double share = 1;
        for (int axis = grid->first_axis; axis < GK_AXES; axis++) {
            int64_t before = lengths[axis];
            gk_mg_drop_points(&stretching, axis, spacing, NULL);
            levels += lengths[axis] < before;
            share *= (double)lengths[axis] / (double)grid->box.shape[axis];
        }
        *cost += share;
    }
    for (int axis = 0; axis < GK_AXES; axis++)
        levels += gk_bit_length(lengths[axis]);
    if (levels > GK_MG_MAX_LEVELS)
        *cost = INFINITY;
    return GK_OK;
}
