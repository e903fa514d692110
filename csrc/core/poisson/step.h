/* A step visits every point of a box, for each member of a batch, in any order. It may sum up to
 * three terms over the points; a back end adds them in an order that depends on the box alone.
 * steps.h lists what each kind does at a point, and with its sums.
 */
#ifndef GK_CORE_POISSON_STEP_H
#define GK_CORE_POISSON_STEP_H

#include "core/poisson/grid.h"

enum {
    GK_TERMS = 3,
    GK_PART_POINTS = 256, /* A box is summed in at most one part for so many points, */
    GK_MAX_PARTS = 16384,
    GK_PART_SUMS = 8, /* and each part has room for so many sums. */
};

GK_INLINE int64_t gk_most_parts(const gk_box *box) {
    return gk_min(gk_ceil_div(box->points, GK_PART_POINTS), GK_MAX_PARTS);
}

/* The scalars of one member's solve. They stay on the device, where steps read and write them. */
typedef struct gk_member {
    double sums[GK_TERMS]; /* As they are, from the latest step that asks for that. */
    double scale;          /* A power of two that keeps squares in range. */
    double residual;       /* The 2-norms of b - A u, */
    double bound;          /* and of |A| |u| + |b|. */
    double gain;           /* What brings the next residual into the range of floats, */
    double used_gain;      /* and what did so for the present one. */
    double curvature;      /* Conjugate gradients: p . A p, */
    double carried;        /* beta */
    double advance;        /* and alpha. */
    bool finished;
} gk_member;

typedef struct gk_batch {
    int64_t members;
    gk_member *states;
    double *partial_sums;
} gk_batch;

/* pieces.h explains these. */
typedef struct gk_pieces {
    int64_t *labels; /* Null if the whole grid is one piece. */
    int64_t count;
    struct gk_piece *totals; /* For each member in turn. */
    int64_t *counter;        /* Of pieces as they are numbered, and later the worst imbalance. */
    bool of_source;
    double rounding; /* The relative imbalance that the source's dtype explains. */
} gk_pieces;

/* What a step on the grid itself works with. */
typedef struct gk_on_grid {
    gk_grid grid;
    const double *medium;
    const double *source; /* b: the right-hand side, with what sides and fixed points add. */
    const double *u;
    double *target;
    gk_field input, fixed; /* `fixed` holds the points' values, or a mask. */
    gk_field sides[GK_AXES][2];
    void *output;
    int output_size; /* Of a float or a double. */
    int axis;
    bool solves_at_once; /* So a source of zero needs no first guess. */
    const float *direction;
    float *rough_residual;
    double unit;        /* The conductance that multigrid's levels hold as 1. */
    double rates[2];    /* A relaxation's omega over the diagonal, for even and odd points; */
    const double *mask; /* what it leaves alone, which is at most `masked_up_to`; */
    double masked_up_to;
    double *record; /* and where its squared residual goes, if anywhere. */
    gk_pieces pieces;
} gk_on_grid;

/* One of multigrid's operators: what each point's high faces conduct, and the rest of the
 * diagonal. `inverse` is that of the whole diagonal, or 0 at a point that takes no part. */
typedef struct gk_level {
    gk_box box;
    float *links[GK_AXES], *excess, *inverse;
} gk_level;

/* What a step on a level works with. Between two levels, it visits the coarse one. */
typedef struct gk_on_level {
    gk_level level, fine;
    const float *source, *z, *direction;
    float *target;
    float damping[2];
    float *own, *next; /* Weights of interpolation. */
    bool childless[2];
    float kept; /* Of what a prolongation finds in its target: 0 or 1. */
    double unit;
} gk_on_level;

typedef enum gk_step_kind {
    GK_READ_MEDIUM,
    GK_ASSEMBLE,
    GK_READ_GUESS,
    GK_SIZE_UP,
    GK_MEASURE_BOX,
    GK_MEASURE,
    GK_ADD,
    GK_RELAX,
    GK_UPDATE,
    GK_WRITE_RESULT,
    GK_DIFFERENTIATE,
    GK_SUM_FLUX,
    GK_LABEL,
    GK_JOIN,
    GK_FLATTEN,
    GK_NUMBER,
    GK_AVERAGE,
    GK_SUBTRACT,
    GK_CONDUCT,
    GK_WEIGH,
    GK_COARSEN,
    GK_INVERT,
    GK_GAUGE,
    GK_BEGIN,
    GK_SMOOTH,
    GK_SMOOTH_LAST,
    GK_DEFECT,
    GK_RESTRICT,
    GK_PROLONG,
    GK_TURN,
} gk_step_kind;

typedef struct gk_step {
    gk_step_kind kind;
    int axis; /* The first that has faces; between two levels, the one that is coarsened. */
    gk_box box;
    gk_on_grid on_grid;
    gk_on_level on_level;
} gk_step;

enum { GK_ANY_AXIS = GK_AXES };

/* One point's turn. `axis` is the step's, as a constant wherever speed needs that. */
typedef struct gk_visit {
    const gk_step *step;
    const gk_member *member;
    int axis;
    gk_point point;
    gk_faces faces; /* Of the grid. */
    double terms[GK_TERMS];
} gk_visit;

GK_INLINE gk_visit gk_visit_to(const gk_step *step, const gk_member *member, int axis,
                               gk_point point) {
    axis = axis == GK_ANY_AXIS ? step->axis : axis;
    gk_visit visit = {step, member, axis, point, gk_faces_at(&step->on_grid.grid, &point, axis),
                      {0}};
    return visit;
}

#endif
