/* Hockney's method: a cyclic convolution over twice the grid's length has no images within it.
 *
 * The Green's function is even, so its DFT, the filter, is real, and is kept for half of each axis.
 * A period of 2 n serves distances up to n, which is enough for the ring too.
 *
 * The doubled grid is never stored. A transform pads its lines with zeros as it reads them, and its
 * inverse writes only what is wanted. In 3D axis 0 goes first, which leaves a 2D convolution in
 * each plane, and those are taken in chunks. A GPU does the last axis, with the filter, in one
 * pass.
 */
#include "core/poisson/free_space/convolution.h"

#include <stdlib.h>

#include "core/array.h"
#include "core/context.h"
#include "core/poisson/direct/transform.h"
#include "core/poisson/ops.h"
#include "core/poisson/staging.h"

struct gk_poisson_convolution {
    gk_poisson_grid grid;
    gk_box padded, periods; /* The grid with its ring, and the cyclic one. */
    gk_fft_transform transforms[GK_AXES];
    int32_t *frequencies[GK_AXES];
    gk_fft_filter filter;
    gk_poisson_buffer tables, filter_memory; /* Only read, after set-up. */
    gk_poisson_buffer fft_workspace;
};

/* ---- Set-up ---- */

static void lay_out_tables(void *owner, gk_poisson_bump *bump) {
    gk_poisson_convolution *self = owner;
    for (int axis = 0; axis < GK_AXES; axis++) {
        gk_fft_allocate_transform(&self->transforms[axis], bump);
        self->filter.frequencies[axis] = self->frequencies[axis] =
            gk_poisson_bump_allocate(bump, self->periods.shape[axis], sizeof(int32_t));
    }
}

static gk_status fill_tables(gk_context *context, gk_poisson_convolution *self) {
    self->frequencies[0][0] = 0;
    for (int axis = self->grid.first_axis; axis < GK_AXES; axis++) {
        int64_t period = self->periods.shape[axis];
        int32_t *modes;
        GK_TRY(gk_fft_fill_transform(context, &self->transforms[axis], &modes));
        for (int64_t i = 0; i < period; i++)
            self->frequencies[axis][i] = (int32_t)gk_min(modes[i], period - modes[i]);
    }
    return GK_OK;
}

static gk_status sum_filter(gk_context *context, gk_poisson_convolution *self,
                            const gk_array factors[GK_AXES]) {
    const gk_backend *backend = context->backend;
    gk_poisson_loop loop = gk_poisson_loop_over(&self->grid, 1);
    gk_poisson_add_filter_terms_args args = {
        .box = self->filter.box, .scale = 1, .filter = self->filter_memory.memory};
    loop.box = args.box;
    for (int axis = self->grid.first_axis; axis < GK_AXES; axis++) {
        GK_TRY(
            gk_stage_input(context, backend, &factors[axis], (const void **)&args.factors[axis]));
        args.scale /= gk_fft_gain(&self->transforms[axis]);
    }
    GK_TRY(backend->clear(context, args.filter, (size_t)args.box.points * sizeof(double)));
    for (int64_t term = 0; term < factors[GK_AXES - 1].shape[0]; term += GK_POISSON_FILTER_TERMS) {
        GK_TRY(backend->poisson->gk_poisson_add_filter_terms(context, &loop, &args));
        for (int axis = self->grid.first_axis; axis < GK_AXES; axis++)
            args.factors[axis] += GK_POISSON_FILTER_TERMS * args.box.shape[axis];
    }
    self->filter.values = args.filter;
    return GK_OK;
}

gk_status gk_poisson_create_convolution(gk_context *context, const gk_poisson_grid *grid,
                                        const gk_array factors[GK_AXES],
                                        gk_poisson_convolution **created) {
    GK_TRY(gk_malloc(context, sizeof **created, (void **)created));
    gk_poisson_convolution *self = memset(*created, 0, sizeof **created);
    int64_t padded[] = {1, 1, 1}, halves[] = {1, 1, 1}, periods[] = {1, 1, 1};
    for (int axis = grid->first_axis; axis < GK_AXES; axis++) {
        padded[axis] = grid->box.shape[axis] + 2;
        halves[axis] = factors[axis].shape[1];
        periods[axis] = 2 * (halves[axis] - 1);
    }
    self->grid = *grid;
    self->padded = gk_box_of(padded[0], padded[1], padded[2]);
    self->periods = gk_box_of(periods[0], periods[1], periods[2]);
    self->filter.box = gk_box_of(halves[0], halves[1], halves[2]);
    self->filter.plane_count = (int)periods[0];
    GK_TRY(gk_poisson_buffer_reserve(context, &self->filter_memory,
                                     (size_t)self->filter.box.points * sizeof(double)));
    for (int axis = grid->first_axis; axis < GK_AXES; axis++) {
        int64_t points = axis == 0 ? periods[0] * padded[1] * padded[2] : periods[1] * periods[2];
        gk_fft_choose_transform(context, gk_fft_periodic_basis(periods[axis]), points,
                                &self->transforms[axis]);
    }

    /* The tables are filled on the host, and then laid out alike on the back end. */
    gk_poisson_bump host;
    GK_TRY(gk_poisson_lay_out_in_scratch(context, &gk_cpu_backend, lay_out_tables, self, &host));
    GK_TRY(fill_tables(context, self));
    GK_TRY(gk_poisson_lay_out_in_buffer(context, &self->tables, lay_out_tables, self));
    GK_TRY(context->backend->upload(context, self->tables.memory, host.block, host.used));
    return sum_filter(context, self, factors);
}

void gk_poisson_destroy_convolution(gk_poisson_convolution *convolution) {
    if (!convolution)
        return;
    gk_poisson_buffer_free(&convolution->tables);
    gk_poisson_buffer_free(&convolution->filter_memory);
    gk_poisson_buffer_free(&convolution->fft_workspace);
    free(convolution);
}

/* ---- Convolving ---- */

/* Scratch for a chunk, after each axis's transform. One that is not needed is null. */
typedef struct {
    gk_poisson_convolution *self;
    int64_t systems, planes;
    double *modes[GK_AXES];
} chunk_job;

/* Along axis 0 `count` is of systems, and along the others of planes. */
static gk_poisson_lines lines_along(const gk_poisson_convolution *self, int axis, int64_t count) {
    const gk_box *padded = &self->padded;
    int64_t stride = gk_box_stride(padded, axis);
    return (gk_poisson_lines){.systems = count,
                              .count = axis == 2 ? self->periods.shape[1] : stride,
                              .stride = stride,
                              .length = self->periods.shape[axis],
                              .input_length = padded->shape[axis],
                              .output_length = padded->shape[axis]};
}

static gk_status transform(gk_context *context, const chunk_job *job, int axis,
                           gk_fft_direction direction, int64_t count, double *values) {
    gk_poisson_convolution *self = job->self;
    gk_poisson_lines lines = lines_along(self, axis, count);
    bool is_forward = direction == GK_FFT_FORWARD;
    lines.input = is_forward ? values : job->modes[axis];
    lines.output = is_forward ? job->modes[axis] : values;
    *(is_forward ? &lines.output_length : &lines.input_length) = lines.length;
    return gk_fft_run_transform(context, &self->transforms[axis], direction, &lines,
                                &self->fft_workspace);
}

static gk_status filter_rows(gk_context *context, const chunk_job *job, int64_t first_plane,
                             int64_t planes) {
    const gk_poisson_convolution *self = job->self;
    gk_fft_filter filter = self->filter;
    filter.first_plane = (int)(first_plane % filter.plane_count);
    if (gk_fft_is_real(&self->transforms[2])) {
        gk_real_fft_args args = {
            .action = GK_REAL_FFT_FILTER, .lines = lines_along(self, 2, planes), .filter = filter};
        args.lines.input = args.lines.output = job->modes[1];
        return context->backend->poisson->direct->real_fft(context, &self->transforms[2].real_plan,
                                                           &args);
    }
    gk_poisson_loop loop = gk_poisson_loop_over(&self->grid, planes);
    loop.box = gk_box_of(1, self->periods.shape[1], self->periods.shape[2]);
    GK_TRY(transform(context, job, 2, GK_FFT_FORWARD, planes, job->modes[1]));
    GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_filter_modes, .filter = filter,
                          .modes = job->modes[2]));
    return transform(context, job, 2, GK_FFT_INVERSE, planes, job->modes[1]);
}

static gk_status convolve_chunk(gk_context *context, const chunk_job *job, double *values) {
    const gk_poisson_convolution *self = job->self;
    bool is_3d = self->grid.first_axis == 0;
    int64_t planes = job->systems * self->periods.shape[0];
    if (is_3d)
        GK_TRY(transform(context, job, 0, GK_FFT_FORWARD, job->systems, values));
    for (int64_t first = 0; first < planes; first += job->planes) {
        int64_t count = gk_min(job->planes, planes - first);
        double *some = (is_3d ? job->modes[0] : values) + first * gk_box_stride(&self->padded, 0);
        GK_TRY(transform(context, job, 1, GK_FFT_FORWARD, count, some));
        GK_TRY(filter_rows(context, job, first, count));
        GK_TRY(transform(context, job, 1, GK_FFT_INVERSE, count, some));
    }
    return is_3d ? transform(context, job, 0, GK_FFT_INVERSE, job->systems, values) : GK_OK;
}

static void lay_out_chunk(void *owner, gk_poisson_bump *bump) {
    chunk_job *job = owner;
    const int64_t *padded = job->self->padded.shape, *periods = job->self->periods.shape;
    int64_t lengths[] = {job->systems * periods[0] * padded[1] * padded[2],
                         job->planes * periods[1] * padded[2],
                         job->planes * periods[1] * periods[2]};
    int last = gk_fft_is_real(&job->self->transforms[2]) ? 1 : 2;
    for (int axis = job->self->grid.first_axis; axis <= last; axis++)
        job->modes[axis] = gk_poisson_bump_allocate(bump, lengths[axis], sizeof(double));
}

gk_status gk_poisson_convolve(gk_context *context, gk_poisson_convolution *convolution,
                              const gk_poisson_input *rhs, const gk_array *potential) {
    const gk_box *periods = &convolution->periods, *padded = &convolution->padded;
    int64_t systems = gk_array_size(potential) / padded->points;
    if (systems == 0)
        return GK_OK;
    gk_poisson_field source;
    double *values;
    GK_TRY(gk_poisson_stage_field(context, rhs, convolution->grid.box.points, &source));
    GK_TRY(gk_stage_output(context, context->backend, potential, (void **)&values));
    GK_TRY(gk_poisson_buffer_use(context, &convolution->tables, false));
    GK_TRY(gk_poisson_buffer_use(context, &convolution->filter_memory, false));

    chunk_job job = {.self = convolution,
                     .systems = gk_poisson_chunk_systems(context, periods->points, systems)};
    job.planes = gk_poisson_chunk_systems(context, gk_box_stride(periods, 0),
                                          job.systems * periods->shape[0]);
    GK_TRY(gk_poisson_lay_out_in_scratch(context, context->backend, lay_out_chunk, &job,
                                         &(gk_poisson_bump){0}));
    gk_poisson_loop loop = gk_poisson_loop_over(&convolution->grid, 0);
    loop.box = *padded;
    for (int64_t first = 0; first < systems; first += job.systems) {
        if (first > 0)
            GK_TRY(gk_pace(context));
        loop.systems = job.systems = gk_min(job.systems, systems - first);
        double *chunk = values + first * padded->points;
        GK_TRY(GK_POISSON_RUN(context, &loop, gk_poisson_pad_source,
                              .rhs = gk_poisson_field_from(source, first), .padded = chunk));
        GK_TRY(convolve_chunk(context, &job, chunk));
    }
    return gk_deliver_output(context, context->backend, potential, values);
}
