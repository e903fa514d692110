/* Makes one axis's table for binning.h: its thresholds, its cells and any guide.
 *
 * One team of threads runs this in step: a block on the GPU, and a single thread on the CPU. The
 * includer defines GK_TEAM_BARRIER(), which waits for the whole team.
 */
#ifndef GK_TEAM_BARRIER
#error "define GK_TEAM_BARRIER() before including bin_table.inc"
#endif

#include "core/counting/binning.h"

GK_DEVICE uint64_t load_edge(gk_counting_edges edges, int64_t index) {
    return gk_load(edges.data, edges.dtype.size, index);
}

/* The least coordinate that is not below the edge; or if `is_last`, the greatest not above it. */
GK_DEVICE uint64_t threshold_of(gk_counting_comparison comparison, gk_dtype dtype, uint64_t edge,
                                bool is_last) {
    uint64_t nearest = gk_counting_comparable(comparison, dtype, edge);
    if (comparison != GK_COUNTING_AS_FLOAT32)
        return nearest;
    double exact = gk_to_double(dtype, edge), rounded = gk_float_of_bits((uint32_t)nearest);
    if (is_last ? !(rounded > exact) : !(rounded < exact))
        return nearest;
    bool is_negative = nearest >> 31;
    return is_negative == is_last ? nearest + 1 : nearest - 1;
}

GK_DEVICE bool edges_ascend(gk_counting_edges edges, int64_t index) {
    gk_counting_comparison comparison = edges.dtype.size == 8 && !gk_is_float(edges.dtype)
                                            ? GK_COUNTING_AS_ORDERED_INTEGER
                                            : GK_COUNTING_AS_FLOAT64;
    return gk_counting_is_ordered(
        comparison, gk_counting_comparable(comparison, edges.dtype, load_edge(edges, index)),
        gk_counting_comparable(comparison, edges.dtype, load_edge(edges, index + 1)));
}

GK_DEVICE uint64_t threshold_at(const gk_counting_axis *axis, const gk_counting_bin_table *table,
                                int64_t index) {
    return gk_load(table + 1, gk_counting_threshold_size(axis->comparison),
                   gk_min(index, axis->bins - 1));
}

GK_DEVICE double position_at(const gk_counting_axis *axis, const gk_counting_bin_table *table,
                             bool is_logarithmic, int64_t index) {
    return gk_counting_position(axis->comparison, is_logarithmic, threshold_at(axis, table, index));
}

GK_DEVICE int32_t cell_at(const gk_counting_axis *axis, const gk_counting_bin_table *table,
                          int64_t index) {
    return gk_counting_cell(axis->comparison, table, table->is_logarithmic,
                            threshold_at(axis, table, index));
}

/* How far the middle threshold is from the middle of the cells. */
GK_DEVICE double skew(const gk_counting_axis *axis, const gk_counting_bin_table *table,
                      bool is_logarithmic) {
    double first = position_at(axis, table, is_logarithmic, 1);
    double middle = position_at(axis, table, is_logarithmic, axis->bins / 2);
    double last = position_at(axis, table, is_logarithmic, axis->bins - 1);
    return fabs((middle - first) / (last - first) - 0.5);
}

/* Centres the second and the last cell on those thresholds, since the outer edges may be infinite.
 */
GK_DEVICE void place_cells(const gk_counting_axis *axis, gk_counting_bin_table *table,
                           int32_t cells, bool is_logarithmic) {
    double first = position_at(axis, table, is_logarithmic, 1);
    double last = position_at(axis, table, is_logarithmic, axis->bins - 1);
    table->is_logarithmic = is_logarithmic;
    table->scale = (cells - 2) / (last - first);
    table->origin = first - 1.5 / table->scale;
    table->max_cell = cells - 1;
}

/* The last threshold whose cell is at most `cell`, or -1. */
GK_DEVICE int32_t search_cell(const gk_counting_axis *axis, const gk_counting_bin_table *table,
                              int32_t cell) {
    int64_t first = -1, last = axis->bins - 1;
    while (first < last) {
        int64_t middle = (first + last + 1) >> 1;
        if (cell_at(axis, table, middle) <= cell)
            first = middle;
        else
            last = middle - 1;
    }
    return (int32_t)first;
}

GK_DEVICE void gk_counting_make_table(const gk_counting_table_plans *plans, int index, int member,
                                      int team_size) {
    const gk_counting_table_plan *plan = &plans->plans[index];
    const gk_counting_axis *axis = &plan->axis;
    gk_counting_bin_table *table = (gk_counting_bin_table *)(plans->tables + axis->table_offset);

    /* 1. The thresholds. */
    bool ascends = true;
    for (int64_t j = member; j <= axis->bins; j += team_size) {
        gk_store(plan->edges_copy, plan->edges.dtype.size, j, load_edge(plan->edges, j));
        uint64_t threshold = threshold_of(axis->comparison, plan->cuts.dtype,
                                          load_edge(plan->cuts, j), j == axis->bins);
        if (j == axis->bins) {
            table->last = threshold;
        } else {
            gk_store(table + 1, gk_counting_threshold_size(axis->comparison), j, threshold);
            ascends &= edges_ascend(plan->edges, j);
        }
    }
    if (!ascends)
        *plans->unordered_axis = (uint32_t)index + 1;
    GK_TEAM_BARRIER();

    /* 2. The bins are even if each threshold has the cell of its own number. */
    if (member == 0) {
        place_cells(axis, table, axis->bins, false);
        table->search_steps = 0;
        table->is_uneven = axis->comparison == GK_COUNTING_AS_FLOAT32 && axis->bins > 1 << 24;
    }
    GK_TEAM_BARRIER();
    bool is_uneven = false;
    for (int64_t j = member; j < axis->bins && !is_uneven; j += team_size)
        is_uneven = cell_at(axis, table, j) != j;
    if (is_uneven)
        gk_atomic_max(&table->is_uneven, 1);
    GK_TEAM_BARRIER();
    if (!table->is_uneven)
        return;

    /* 3. The guide, and the steps that the most crowded cell needs. */
    int32_t cells = gk_counting_guide_cells(axis->bins);
    int32_t *guide =
        (int32_t *)((char *)table + gk_counting_guide_offset(axis->comparison, axis->bins));
    if (member == 0)
        place_cells(axis, table, cells,
                    position_at(axis, table, false, 1) > 0 &&
                        skew(axis, table, true) < skew(axis, table, false));
    GK_TEAM_BARRIER();
    for (int32_t cell = member; cell < cells; cell += team_size)
        guide[cell] = search_cell(axis, table, cell);
    GK_TEAM_BARRIER();
    int64_t most = 0;
    for (int32_t cell = member; cell < cells; cell += team_size)
        most = gk_max(most, guide[cell] - (cell ? guide[cell - 1] : -1));
    gk_atomic_max(&table->search_steps, (uint32_t)gk_bit_length((uint64_t)most));
}
