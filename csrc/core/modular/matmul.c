/* numpy.matmul's rules for vectors and batches, over gk_modular_mul. */
#include "core/array.h"
#include "core/context.h"
#include "core/modular/modular.h"
#include "core/modular/mul.h"
#include "core/modular/operand.h"

enum { A, B, C, OUT, OPERANDS };
enum { WORK_PER_POLL = 1 << 30 }; /* Multiply-adds. */

typedef struct {
    int64_t length, strides[OPERANDS]; /* In elements. */
} batch_axis;

typedef struct {
    uintptr_t start, end;
} address_range;

static address_range addresses_of(const gk_array *array) {
    address_range range = {.start = (uintptr_t)array->data,
                           .end = (uintptr_t)array->data + (uintptr_t)array->dtype.size};
    for (int axis = 0; axis < array->ndim; axis++) {
        int64_t span = (array->shape[axis] - 1) * array->strides[axis];
        *(span < 0 ? &range.start : &range.end) += (uintptr_t)span;
    }
    return range;
}

static bool may_overlap(const gk_array *x, const gk_array *y) {
    address_range of_x = addresses_of(x), of_y = addresses_of(y);
    return x->gpu == y->gpu && of_x.start < of_y.end && of_y.start < of_x.end;
}

/* A vector becomes a row of `a` or a column of `b`, and the result gets the axes that it lacks. */
static void promote_vectors(gk_array *arrays) {
    bool a_is_vector = arrays[A].ndim == 1, b_is_vector = arrays[B].ndim == 1;
    if (a_is_vector)
        gk_modular_insert_axis(&arrays[A], 0);
    if (b_is_vector)
        gk_modular_insert_axis(&arrays[B], 1);
    while (arrays[C].ndim < arrays[OUT].ndim)
        gk_modular_insert_axis(&arrays[C], 0);
    for (int operand = C; operand <= OUT; operand++) {
        if (b_is_vector)
            gk_modular_insert_axis(&arrays[operand], arrays[operand].ndim);
        if (a_is_vector)
            gk_modular_insert_axis(&arrays[operand], arrays[operand].ndim - 1);
    }
}

/* Lists the batch axes with the longest first, and returns their count. Neighbouring axes are
 * merged if one stride steps through both in every operand. */
static int list_batch_axes(const gk_array *arrays, batch_axis *axes) {
    int count = 0;
    for (int from_end = 3; from_end <= arrays[OUT].ndim; from_end++) {
        batch_axis axis = {.length = arrays[OUT].shape[arrays[OUT].ndim - from_end]};
        bool merges = count > 0;
        for (int operand = 0; operand < OPERANDS; operand++) {
            const gk_array *array = &arrays[operand];
            int index = array->ndim - from_end;
            if (index >= 0 && array->shape[index] > 1)
                axis.strides[operand] = array->strides[index] / array->dtype.size;
            merges = merges && axis.strides[operand] ==
                                   axes[count - 1].strides[operand] * axes[count - 1].length;
        }
        if (merges)
            axes[count - 1].length *= axis.length;
        else if (axis.length > 1)
            axes[count++] = axis;
    }
    if (count == 0)
        axes[count++] = (batch_axis){.length = 1};
    for (int i = 1; i < count; i++) {
        batch_axis first = axes[0];
        if (axes[i].length > first.length)
            axes[0] = axes[i], axes[i] = first;
    }
    return count;
}

/* The longest batch axis is the batch of each product, and this loops over the others. */
static gk_status multiply_batches(gk_context *context, gk_mod_product product,
                                  const gk_array *arrays) {
    batch_axis axes[GK_MAX_DIMS];
    int count = list_batch_axes(arrays, axes);
    product.dims = (gk_mod_dims){.batch = axes[0].length,
                                 .rows = arrays[OUT].shape[arrays[OUT].ndim - 2],
                                 .columns = arrays[OUT].shape[arrays[OUT].ndim - 1],
                                 .inner = arrays[A].shape[arrays[A].ndim - 1]};
    gk_mod_matrix *matrices[OPERANDS] = {
        [A] = &product.a, [B] = &product.b, [C] = &product.c, [OUT] = &product.out};
    int64_t outputs = product.dims.batch * product.dims.rows * product.dims.columns;
    int64_t calls = gk_array_size(&arrays[OUT]) / outputs;
    int64_t calls_per_poll = gk_max(WORK_PER_POLL / outputs / (product.dims.inner + 1), 1);
    for (int64_t call = 0; call < calls; call++) {
        /* The digits of `call`, in the mixed radix of the other axes, are its indices on them. */
        for (int operand = 0; operand < OPERANDS; operand++) {
            gk_mod_matrix matrix = gk_modular_as_matrix(&arrays[operand]);
            for (int64_t i = 1, rest = call; i < count; rest /= axes[i++].length) {
                matrix.batch_stride = axes[i].strides[operand];
                matrix = gk_mod_window(matrix, rest % axes[i].length, 0, 0);
            }
            matrix.batch_stride = axes[0].strides[operand];
            *matrices[operand] = matrix;
        }
        if (call % calls_per_poll == calls_per_poll - 1 && calls > 1)
            GK_TRY(gk_pace(context));
        GK_TRY(gk_modular_mul(context, product));
    }
    return GK_OK;
}

gk_status gk_modular_matmul(gk_context *context, const gk_mod_ring *ring, uint64_t alpha,
                            const gk_array *a, const gk_array *b, uint64_t beta, const gk_array *c,
                            const gk_array *out) {
    static const char *const NAMES[] = {[A] = "a", [B] = "b", [C] = "c"};
    gk_array arrays[OPERANDS] = {
        [A] = *a, [B] = *b, [C] = c ? *c : (gk_array){.dtype = {GK_UINT, 1}}};
    bool overlaps = false;
    for (int operand = A; operand <= (c ? C : B); operand++) {
        overlaps |= may_overlap(&arrays[operand], out);
        GK_TRY(gk_modular_stage_input(context, NAMES[operand], &arrays[operand]));
    }
    if (gk_array_size(out) == 0)
        return GK_OK;
    GK_TRY(gk_modular_stage_output(context, out, overlaps, &arrays[OUT]));
    promote_vectors(arrays);
    gk_mod_product product = {.ring = *ring, .alpha = alpha, .beta = beta};
    GK_TRY(multiply_batches(context, product, arrays));
    gk_commit(context);
    return gk_deliver_output(context, context->backend, out, arrays[OUT].data);
}
