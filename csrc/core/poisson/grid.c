/* Where each kind of side lies, and what a face to it conducts. */
#include "core/poisson/poisson.h"

static void place_side(gk_poisson_side *side, bool cell_centred) {
    switch (side->condition) {
    case GK_POISSON_PERIODIC:
        side->distance = 1;
        side->conductance = 1;
        break;
    case GK_POISSON_NEUMANN:
        side->distance = cell_centred ? 1 : 0;
        side->conductance = 0;
        break;
    case GK_POISSON_DIRICHLET:
        side->distance = cell_centred ? 1 : 2;
        side->conductance = cell_centred ? 2 : 1;
        break;
    case GK_POISSON_ROBIN:
        side->distance = cell_centred ? 1 : 0;
        side->conductance = NAN; /* No formula of a plain grid is right for it. */
        break;
    }
}

void gk_poisson_complete_grid(gk_poisson_grid *grid, bool cell_centred) {
    int64_t *shape = grid->box.shape;
    grid->inverse_cell_volume = 1;
    for (int axis = 0; axis < GK_AXES; axis++) {
        bool is_absent = axis < grid->first_axis;
        if (is_absent) {
            shape[axis] = 1;
            grid->spacing[axis] = grid->least_width[axis] = grid->coefficient[axis] = 1;
        }
        double spacing = grid->spacing[axis];
        grid->conductance[axis] = grid->coefficient[axis] / (spacing * spacing);
        grid->inverse_cell_volume /= spacing;
        for (int end = GK_LOW; end <= GK_HIGH; end++) {
            gk_poisson_side *side = &grid->sides[axis][end];
            /* A single point that wraps around meets only itself, so nothing flows. */
            bool has_no_flow =
                is_absent || (side->condition == GK_POISSON_PERIODIC && shape[axis] == 1);
            if (has_no_flow)
                *side = (gk_poisson_side){.condition = GK_POISSON_NEUMANN};
            place_side(side, cell_centred || has_no_flow);
        }
    }
    grid->box = gk_box_of(shape[0], shape[1], shape[2]);
}
