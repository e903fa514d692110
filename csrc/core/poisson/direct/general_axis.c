#include "core/poisson/direct/general_axis.h"

#include "core/poisson/operator.h"

int gk_direct_general_axis(const gk_poisson_grid *grid) {
    for (int axis = grid->first_axis; axis < GK_AXES; axis++)
        if (grid->least_width[axis] < 1 ||
            grid->sides[axis][GK_LOW].condition == GK_POISSON_ROBIN ||
            grid->sides[axis][GK_HIGH].condition == GK_POISSON_ROBIN)
            return axis;
    return GK_DIRECT_NO_AXIS;
}

gk_status gk_direct_tabulate_axis(gk_context *context, const gk_poisson_grid *grid, int axis,
                                  gk_direct_cell *cells) {
    int64_t length = grid->box.shape[axis];
    double *widths;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, length, widths));
    GK_TRY(context->backend->download(context, widths, grid->widths[axis],
                                      (size_t)length * sizeof *widths));
    gk_poisson_grid on_host = *grid;
    on_host.widths[axis] = widths;
    for (int64_t i = 0; i < length; i++) {
        gk_point point = gk_point_at_index(&grid->box, 0, i * gk_box_stride(&grid->box, axis));
        cells[i].volume = gk_poisson_cell_width(&on_host, &point, axis) / grid->spacing[axis];
        for (int end = GK_LOW; end <= GK_HIGH; end++)
            cells[i].conductance[end] = gk_poisson_general_conductance(&on_host, &point, axis, end);
    }
    return GK_OK;
}

/* u differs between two points by at most the root of its energy times the resistance between them,
 * which gives Poincare's inequality. Gershgorin's theorem gives the upper bound. */
gk_direct_spectrum gk_direct_bound_spectrum(const gk_poisson_grid *grid, int axis,
                                            const gk_direct_cell *cells) {
    int64_t last = grid->box.shape[axis] - 1;
    double resistance = 0, volume = 0, largest = 0;
    for (const gk_direct_cell *cell = cells; cell <= cells + last; cell++) {
        resistance += cell == cells ? 0 : 1 / (cell->volume * cell->conductance[GK_LOW]);
        volume += cell->volume;
        largest = fmax(largest, 2 * (cell->conductance[GK_LOW] + cell->conductance[GK_HIGH]));
    }
    bool wraps = grid->sides[axis][GK_LOW].condition == GK_POISSON_PERIODIC;
    double to_side = fmax(cells[0].volume * cells[0].conductance[GK_LOW],
                          cells[last].volume * cells[last].conductance[GK_HIGH]);
    return (gk_direct_spectrum){.least = wraps ? 0 : 1 / (volume * (resistance + 1 / to_side)),
                                .next = 1 / (volume * resistance),
                                .largest = largest,
                                .volume = volume};
}
