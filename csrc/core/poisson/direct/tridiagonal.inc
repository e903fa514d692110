/* The tridiagonal solve, by the partition method: cyclic reduction with a radix of 16.
 * Unlike the Thomas algorithm, it is parallel along a line too.
 *
 * A line of n points is held as n - 1 elements, as in a finite-element code. An element joins two
 * points with a conductance, and holds a part of each one's row sum and right-hand side. Gaussian
 * elimination of the point between two elements (static condensation) gives another element. Its
 * matrix entries come from sums and products of positive numbers alone, so nothing cancels.
 *
 *  1. Each segment of 16 elements is reduced to one, level after level, until one is left.
 *  2. The two ends of that element are solved, with the boundary conditions.
 *  3. Back substitution fills in the points inside each segment, level after level.
 *
 * The output may be the input: a segment reads only points that it stores itself, and reads first.
 *
 * The includer includes tridiagonal.h, and defines:
 *
 *     lanes, LANE(vector, i)    a double for each of the lines that it solves at once
 *     line_group                those lines, with the number of the `first`, and their `row_sum`
 *     load_point(lines, group, i), store_point(lines, group, i, vector)
 */
#ifndef LANE
#error "tridiagonal.inc needs the names that its opening comment lists"
#endif

typedef struct {
    lanes conductance, row_sum[2], rhs[2];
} element;

GK_DEVICE lanes *level_entry(const gk_tridiag_pass *pass, double *array, int64_t row,
                             const line_group *group) {
    return (lanes *)(array + row * pass->padded_lines + group->first);
}

GK_DEVICE double volume_of(const gk_tridiag_pass *pass, int64_t point) {
    if (pass->cells)
        return pass->cells[point].volume;
    bool is_halved = (point == 0 && pass->sides[GK_LOW].distance == 0) ||
                     (point == pass->lines.length - 1 && pass->sides[GK_HIGH].distance == 0);
    return is_halved ? 0.5 : 1;
}

GK_DEVICE double general_conductance(const gk_tridiag_pass *pass, int64_t point, int end) {
    return pass->cells[point].volume * pass->cells[point].conductance[end] * pass->cell_scale;
}

GK_DEVICE element load_element(const gk_tridiag_pass *pass, const line_group *group,
                               int64_t index) {
    lanes values[GK_TRIDIAG_ELEMENT_VALUES];
    GK_UNROLL_FULLY
    for (int i = 0; i < GK_TRIDIAG_ELEMENT_VALUES; i++)
        values[i] =
            *level_entry(pass, pass->level.elements, index * GK_TRIDIAG_ELEMENT_VALUES + i, group);
    element loaded = {values[0], {values[1], values[2]}, {values[3], values[4]}};
    return loaded;
}

GK_DEVICE void store_reduced_element(const gk_tridiag_pass *pass, const line_group *group,
                                     int64_t index, element stored) {
    lanes values[GK_TRIDIAG_ELEMENT_VALUES] = {stored.conductance, stored.row_sum[GK_LOW],
                                               stored.row_sum[GK_HIGH], stored.rhs[GK_LOW],
                                               stored.rhs[GK_HIGH]};
    GK_UNROLL_FULLY
    for (int i = 0; i < GK_TRIDIAG_ELEMENT_VALUES; i++)
        *level_entry(pass, pass->reduced.elements, index * GK_TRIDIAG_ELEMENT_VALUES + i, group) =
            values[i];
}

GK_DEVICE void store_solution(const gk_tridiag_pass *pass, bool is_level_0, const line_group *group,
                              int64_t index, lanes x) {
    if (is_level_0)
        store_point(&pass->lines, group, index, x);
    else
        *level_entry(pass, pass->level.solution, index, group) = x;
}

/* ---- Segments ---- */

typedef struct {
    bool is_level_0;
    int64_t start;                 /* Its first element, */
    int64_t remaining;             /* and how many the level has from there on. */
    lanes rhs[GK_TRIDIAG_SEGMENT]; /* Only on level 0. */
} line_segment;

/* Level 0's right-hand side is all loaded first, so that the loads overlap. */
GK_DEVICE void open_segment(const gk_tridiag_pass *pass, bool is_level_0, const line_group *group,
                            int64_t number, line_segment *segment) {
    segment->is_level_0 = is_level_0;
    segment->start = number * GK_TRIDIAG_SEGMENT;
    segment->remaining = pass->level.element_count - segment->start;
    GK_UNROLL
    for (int i = 0; i < GK_TRIDIAG_SEGMENT; i++)
        if (is_level_0 && (i == 0 || i < segment->remaining))
            segment->rhs[i] = load_point(&pass->lines, group, segment->start + i);
}

/* An element of level 0 holds all of its low point, and nothing of its high one. */
GK_DEVICE element element_of(const gk_tridiag_pass *pass, const line_group *group,
                             const line_segment *segment, int i) {
    if (!segment->is_level_0)
        return load_element(pass, group, segment->start + i);
    lanes zero = {0};
    int64_t point = segment->start + i;
    double volume = pass->cells || i == 0 ? volume_of(pass, point) : 1;
    double conductance = pass->cells ? general_conductance(pass, point, GK_HIGH) : 1;
    lanes rhs = segment->rhs[i] * (pass->rhs_scale * volume);
    element made = {zero + conductance, {group->row_sum * volume, zero}, {rhs, zero}};
    return made;
}

/* An eliminated point is constant + low * (x at the low end) + high * (x at the high end). */
typedef struct {
    lanes constant, low, high;
} substitution;

/* Eliminates the point between `joined` and `next`, and extends `joined` over both. */
GK_DEVICE substitution eliminate(element *joined, element next) {
    lanes row_sum = joined->row_sum[GK_HIGH] + next.row_sum[GK_LOW];
    lanes rhs = joined->rhs[GK_HIGH] + next.rhs[GK_LOW];
    lanes inverse_pivot = 1 / (joined->conductance + next.conductance + row_sum);
    substitution middle = {rhs * inverse_pivot, joined->conductance * inverse_pivot,
                           next.conductance * inverse_pivot};
    joined->conductance *= middle.high;
    joined->row_sum[GK_LOW] += middle.low * row_sum;
    joined->rhs[GK_LOW] += middle.low * rhs;
    joined->row_sum[GK_HIGH] = next.row_sum[GK_HIGH] + middle.high * row_sum;
    joined->rhs[GK_HIGH] = next.rhs[GK_HIGH] + middle.high * rhs;
    return middle;
}

/* ---- 1. Reduction ---- */

GK_DEVICE void reduce_segment(const gk_tridiag_pass *pass, bool is_level_0, const line_group *group,
                              int64_t number) {
    line_segment segment;
    open_segment(pass, is_level_0, group, number, &segment);
    element joined = element_of(pass, group, &segment, 0);
    GK_UNROLL
    for (int i = 1; i < GK_TRIDIAG_SEGMENT; i++)
        if (i < segment.remaining)
            eliminate(&joined, element_of(pass, group, &segment, i));
    store_reduced_element(pass, group, number, joined);
}

/* ---- 2. The two ends ---- */

/* A pivot of 0 means that the system is singular: any constant solves it, and 0 is chosen. */
GK_DEVICE lanes divide_or_zero(lanes rhs, lanes pivot) {
    for (int i = 0; i < (int)(sizeof(lanes) / sizeof(double)); i++)
        LANE(rhs, i) = LANE(pivot, i) > 0 ? LANE(rhs, i) / LANE(pivot, i) : 0;
    return rhs;
}

GK_DEVICE void solve_ends(const gk_tridiag_pass *pass, const line_group *group) {
    bool wraps = pass->sides[GK_LOW].condition == GK_POISSON_PERIODIC;
    int64_t last = pass->lines.length - 1;
    double beyond[2], to_side[2];
    GK_EACH_END (end) {
        beyond[end] = pass->cells ? general_conductance(pass, end == GK_LOW ? 0 : last, end)
                                  : pass->sides[end].conductance;
        to_side[end] = wraps ? 0 : beyond[end];
    }

    /* The last point of the line, which no element holds. In a line of one point it is both ends.
     */
    double volume = volume_of(pass, last);
    lanes row_sum = group->row_sum * volume + to_side[GK_HIGH];
    lanes rhs = load_point(&pass->lines, group, last) * (pass->rhs_scale * volume);
    if (last == 0) {
        store_point(&pass->lines, group, 0, divide_or_zero(rhs, row_sum + to_side[GK_LOW]));
        return;
    }

    /* A 2x2 system. A periodic line has one more face between its ends. */
    element whole = load_element(pass, group, 0);
    lanes conductance = whole.conductance + (wraps ? beyond[GK_HIGH] : 0);
    row_sum += whole.row_sum[GK_HIGH];
    rhs += whole.rhs[GK_HIGH];
    lanes multiplier = conductance / (conductance + row_sum);
    lanes low = divide_or_zero(whole.rhs[GK_LOW] + multiplier * rhs,
                               whole.row_sum[GK_LOW] + to_side[GK_LOW] + multiplier * row_sum);
    store_solution(pass, false, group, 0, low);
    store_solution(pass, false, group, 1, rhs / (conductance + row_sum) + multiplier * low);
}

/* ---- 3. Back substitution ---- */

/* The elimination is repeated, which is cheaper than storing it. */
GK_DEVICE void back_substitute(const gk_tridiag_pass *pass, bool is_level_0,
                               const line_group *group, int64_t number) {
    line_segment segment;
    open_segment(pass, is_level_0, group, number, &segment);
    int64_t start = segment.start, remaining = segment.remaining;
    lanes low_end = *level_entry(pass, pass->reduced.solution, number, group);
    lanes x = *level_entry(pass, pass->reduced.solution, number + 1, group);

    lanes constant[GK_TRIDIAG_SEGMENT], slope[GK_TRIDIAG_SEGMENT]; /* x[i] from x[i + 1]. */
    element joined = element_of(pass, group, &segment, 0);
    GK_UNROLL
    for (int i = 1; i < GK_TRIDIAG_SEGMENT; i++) {
        if (i < remaining) {
            element next = element_of(pass, group, &segment, i);
            substitution middle = eliminate(&joined, next);
            constant[i] = middle.constant + middle.low * low_end;
            slope[i] = middle.high;
        }
    }

    if (remaining <= GK_TRIDIAG_SEGMENT) /* Otherwise the next segment stores the high end. */
        store_solution(pass, is_level_0, group, start + remaining, x);
    GK_UNROLL
    for (int i = GK_TRIDIAG_SEGMENT - 1; i > 0; i--) {
        if (i < remaining) {
            x = constant[i] + slope[i] * x;
            store_solution(pass, is_level_0, group, start + i, x);
        }
    }
    store_solution(pass, is_level_0, group, start, low_end);
}

/* `phase` and `is_level_0` are the pass's, as constants where the includer specialises for them. */
GK_DEVICE void run_phase(const gk_tridiag_pass *pass, gk_tridiag_phase phase, bool is_level_0,
                         const line_group *group, int64_t segment) {
    if (phase == GK_TRIDIAG_REDUCE)
        reduce_segment(pass, is_level_0, group, segment);
    else if (phase == GK_TRIDIAG_BACK_SUBSTITUTE)
        back_substitute(pass, is_level_0, group, segment);
    else
        solve_ends(pass, group);
}
