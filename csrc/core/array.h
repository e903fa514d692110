/* Arrays as users bring them, and their staging into the buffers that back ends want. */
#ifndef GK_CORE_ARRAY_H
#define GK_CORE_ARRAY_H

#include "backend.h"

static const gk_dtype GK_INT64 = {GK_INT, 8}, GK_FLOAT64 = {GK_FLOAT, 8};

/* Whether the shape has no negative length, and its bytes can be counted in int64. */
bool gk_array_fits(const gk_array *array);
int64_t gk_array_size(const gk_array *array);
size_t gk_array_bytes(const gk_array *array);
bool gk_same_shape(const gk_array *a, const gk_array *b);
const gk_backend *gk_home_of(const gk_array *array);
/* Whether it is C-ordered, aligned and in native byte order. */
bool gk_is_clean(const gk_array *array);

/* A C-ordered, native-order array at `data`, with the shape and dtype of `model`. */
void gk_array_like(const gk_array *model, void *data, int gpu, gk_array *array);

void gk_move_axis_last(const gk_array *array, int axis, gk_array *view);
void gk_reverse_axes(const gk_array *array, gk_array *view);

/* For results whose shape the work decides. The caller returns them under their names.
 * The first two take the dtype and shape from `array`. */
gk_status gk_new_result(gk_context *context, const char *name, gk_array *array);
gk_status gk_new_zeros(gk_context *context, const char *name, gk_array *array);
gk_status gk_new_vector(gk_context *context, const char *name, gk_dtype dtype, int64_t length,
                        gk_array *array);

/* Both have one shape and dtype, but any layout and place. They do not overlap. */
gk_status gk_copy(gk_context *context, const gk_array *target, const gk_array *source);

/* A clean buffer on `backend` with the array's contents: its own, if that will do. */
gk_status gk_stage_input(gk_context *context, const gk_backend *backend, const gk_array *array,
                         const void **data);

/* A clean buffer in which to build `array`. It may be the array's own, which may overlap an
 * input, so a job reads its inputs to the end before it writes here, or checks. */
gk_status gk_stage_output(gk_context *context, const gk_backend *backend, const gk_array *array,
                          void **data);
gk_status gk_deliver_output(gk_context *context, const gk_backend *backend, const gk_array *array,
                            void *data);

/* Writes "[3, 4] is 0.5" for the element at flat `index`, whose bits are `element`. */
void gk_describe_element(const gk_array *array, int64_t index, uint64_t element, char *text,
                         size_t size);

#endif
