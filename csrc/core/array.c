#include "core/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/element.h"

bool gk_array_fits(const gk_array *array) {
    int64_t bytes = array->dtype.size;
    for (int axis = 0; axis < array->ndim; axis++)
        if (array->shape[axis] < 0 ||
            __builtin_mul_overflow(bytes, gk_max(array->shape[axis], 1), &bytes))
            return false;
    return true;
}

int64_t gk_array_size(const gk_array *array) {
    int64_t size = 1;
    for (int axis = 0; axis < array->ndim; axis++)
        size *= array->shape[axis];
    return size;
}

size_t gk_array_bytes(const gk_array *array) {
    return (size_t)gk_array_size(array) * (size_t)array->dtype.size;
}

bool gk_same_shape(const gk_array *a, const gk_array *b) {
    return a->ndim == b->ndim &&
           memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0;
}

void gk_array_like(const gk_array *model, void *data, int gpu, gk_array *array) {
    array->data = data;
    array->gpu = gpu;
    array->dtype = model->dtype;
    array->swapped = false;
    array->ndim = model->ndim;
    int64_t stride = model->dtype.size;
    for (int axis = model->ndim - 1; axis >= 0; axis--) {
        array->shape[axis] = model->shape[axis];
        array->strides[axis] = stride;
        stride *= gk_max(model->shape[axis], 1);
    }
}

void gk_move_axis_last(const gk_array *array, int axis, gk_array *view) {
    *view = *array;
    for (int from = axis; from < array->ndim; from++) {
        int to = from == axis ? array->ndim - 1 : from - 1;
        view->shape[to] = array->shape[from];
        view->strides[to] = array->strides[from];
    }
}

void gk_reverse_axes(const gk_array *array, gk_array *view) {
    *view = *array;
    for (int axis = 0; axis < array->ndim; axis++) {
        view->shape[axis] = array->shape[array->ndim - 1 - axis];
        view->strides[axis] = array->strides[array->ndim - 1 - axis];
    }
}

gk_status gk_new_result(gk_context *context, const char *name, gk_array *array) {
    return context->caller->add_result(context, name, false, array);
}

gk_status gk_new_zeros(gk_context *context, const char *name, gk_array *array) {
    GK_TRY(context->caller->add_result(context, name, true, array));
    if (array->gpu == GK_NO_GPU)
        return GK_OK;
    return gk_gpu.backend->clear(context, array->data, gk_array_bytes(array));
}

gk_status gk_new_vector(gk_context *context, const char *name, gk_dtype dtype, int64_t length,
                        gk_array *array) {
    *array = (gk_array){.dtype = dtype, .ndim = 1, .shape = {length}};
    return gk_new_result(context, name, array);
}

const gk_backend *gk_home_of(const gk_array *array) {
    return array->gpu == GK_NO_GPU ? &gk_cpu_backend : gk_gpu.backend;
}

static bool is_dense(const gk_array *array) {
    int64_t stride = array->dtype.size;
    for (int axis = array->ndim - 1; axis >= 0; axis--) {
        if (array->shape[axis] != 1 && array->strides[axis] != stride)
            return false;
        stride *= array->shape[axis];
    }
    return !array->swapped;
}

bool gk_is_clean(const gk_array *array) {
    return is_dense(array) && (uintptr_t)array->data % (uintptr_t)array->dtype.size == 0;
}

/* ---- Copies ---- */

/* Appends an axis, or merges it into the last one where the two run on in both arrays. */
static void add_axis(gk_strided_copy *copy, int64_t length, int64_t target, int64_t source) {
    if (length == 1)
        return;
    int axis = copy->ndim - 1;
    if (axis >= 0 && copy->target_strides[axis] == length * target &&
        copy->source_strides[axis] == length * source) {
        copy->shape[axis] *= length;
    } else {
        axis = copy->ndim++;
        copy->shape[axis] = length;
    }
    copy->target_strides[axis] = target;
    copy->source_strides[axis] = source;
}

static int common_alignment(const gk_array *target, const gk_array *source) {
    uint64_t offsets = 8 | (uint64_t)source->dtype.size;
    offsets |= (uintptr_t)target->data | (uintptr_t)source->data;
    for (int axis = 0; axis < source->ndim; axis++)
        offsets |= (uint64_t)target->strides[axis] | (uint64_t)source->strides[axis];
    return 1 << __builtin_ctzll(offsets);
}

/* An unaligned element becomes one more axis, and a byte swap an axis that runs backwards. */
static gk_status copy_strided(gk_context *context, const gk_array *target, const gk_array *source) {
    gk_strided_copy copy = {.target = target->data, .source = source->data};
    for (int axis = 0; axis < source->ndim; axis++)
        add_axis(&copy, source->shape[axis], target->strides[axis], source->strides[axis]);
    int size = source->dtype.size;
    if (target->swapped != source->swapped) {
        int part = source->dtype.kind == GK_COMPLEX ? size / 2 : size;
        copy.unit = 1;
        copy.source += part - 1;
        add_axis(&copy, size / part, part, part);
        add_axis(&copy, part, 1, -1);
    } else {
        copy.unit = common_alignment(target, source);
        add_axis(&copy, size / copy.unit, copy.unit, copy.unit);
    }
    while (copy.ndim < 2)
        copy.shape[copy.ndim++] = 1;
    return gk_home_of(source)->copy_strided(context, &copy);
}

static gk_status scratch_like(gk_context *context, const gk_array *model, gk_array *array) {
    void *data;
    GK_TRY(gk_scratch(context, gk_home_of(model), gk_array_bytes(model), &data));
    gk_array_like(model, data, model->gpu, array);
    return GK_OK;
}

/* Only dense data crosses the link, so each side rearranges its own array. */
static gk_status copy_across(gk_context *context, const gk_array *target, const gk_array *source) {
    gk_array sent = *source;
    gk_array received = *target;
    if (!is_dense(target))
        GK_TRY(scratch_like(context, target, &received));
    if (!is_dense(source)) {
        GK_TRY(scratch_like(context, source, &sent));
        GK_TRY(copy_strided(context, &sent, source));
    }
    size_t bytes = gk_array_bytes(source);
    if (source->gpu == GK_NO_GPU)
        GK_TRY(gk_gpu.backend->upload(context, received.data, sent.data, bytes));
    else
        GK_TRY(gk_gpu.backend->download(context, received.data, sent.data, bytes));
    return is_dense(target) ? GK_OK : copy_strided(context, target, &received);
}

gk_status gk_copy(gk_context *context, const gk_array *target, const gk_array *source) {
    if (gk_array_size(source) == 0)
        return GK_OK;
    if (gk_home_of(target) != gk_home_of(source))
        return copy_across(context, target, source);
    if (is_dense(target) && is_dense(source))
        return gk_home_of(source)->copy(context, target->data, source->data,
                                        gk_array_bytes(source));
    return copy_strided(context, target, source);
}

/* ---- Staging ---- */

static void staged_view(const gk_context *context, const gk_backend *backend, const gk_array *array,
                        void *data, gk_array *staged) {
    gk_array_like(array, data, backend == &gk_cpu_backend ? GK_NO_GPU : context->gpu, staged);
}

gk_status gk_stage_output(gk_context *context, const gk_backend *backend, const gk_array *array,
                          void **data) {
    *data = array->data;
    if (gk_home_of(array) == backend && gk_is_clean(array))
        return GK_OK;
    return gk_scratch(context, backend, gk_array_bytes(array), data);
}

gk_status gk_stage_input(gk_context *context, const gk_backend *backend, const gk_array *array,
                         const void **data) {
    void *buffer;
    GK_TRY(gk_stage_output(context, backend, array, &buffer));
    *data = buffer;
    if (buffer == array->data)
        return GK_OK;
    gk_array staged;
    staged_view(context, backend, array, buffer, &staged);
    return gk_copy(context, &staged, array);
}

gk_status gk_deliver_output(gk_context *context, const gk_backend *backend, const gk_array *array,
                            void *data) {
    if (data == array->data)
        return GK_OK;
    gk_array staged;
    staged_view(context, backend, array, data, &staged);
    return gk_copy(context, array, &staged);
}

/* ---- Elements in messages ---- */

void gk_describe_element(const gk_array *array, int64_t index, uint64_t element, char *text,
                         size_t size) {
    char position[GK_MAX_DIMS * 24] = "";
    int length = 0;
    int64_t inner = gk_array_size(array);
    for (int axis = 0; axis < array->ndim; axis++) {
        inner /= array->shape[axis];
        length += snprintf(position + length, sizeof position - (size_t)length, "%s%" PRId64 "%s",
                           axis ? ", " : "[", index / inner, axis == array->ndim - 1 ? "]" : "");
        index %= inner;
    }
    gk_dtype dtype = array->dtype;
    if (dtype.kind == GK_INT)
        snprintf(text, size, "%s is %" PRId64, position, gk_to_signed(dtype.size, element));
    else
        snprintf(text, size, "%s is %.*g", position, dtype.size == 8 ? 17 : 9,
                 gk_to_double(dtype, element));
}
