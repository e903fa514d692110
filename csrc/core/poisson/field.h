/* The user's inputs and results as kernels see them, in their own dtypes. */
#ifndef GK_CORE_POISSON_FIELD_H
#define GK_CORE_POISSON_FIELD_H

#include "core/element.h"
#include "core/poisson/box.h"

/* A constant, or if `data` is set an array of any real dtype. */
typedef struct gk_poisson_field {
    const char *data;
    gk_dtype dtype;
    int64_t system_stride; /* In elements: 0 if all systems share one array. */
    double constant;
} gk_poisson_field;

/* The values on each side, as fields over the other two axes. */
typedef struct gk_poisson_boundary {
    gk_poisson_field sides[GK_AXES][2];
} gk_poisson_boundary;

/* A vector of the batch, in float32 or float64. */
typedef struct gk_poisson_output {
    void *data;
    int item_size;
} gk_poisson_output;

GK_INLINE double gk_poisson_field_at(const gk_poisson_field *field, int64_t system, int64_t index) {
    if (!field->data)
        return field->constant;
    index += system * field->system_stride;
    if (field->dtype.kind == GK_FLOAT && field->dtype.size == sizeof(double))
        return ((const double *)field->data)[index];
    return gk_to_double(field->dtype, gk_load(field->data, field->dtype.size, index));
}

GK_INLINE double gk_poisson_boundary_at(const gk_poisson_boundary *boundary, const gk_box *box,
                                        const gk_point *point, int axis, int end) {
    return gk_poisson_field_at(&boundary->sides[axis][end], point->system,
                               gk_side_index(box, point, axis));
}

GK_INLINE void gk_poisson_output_store(gk_poisson_output output, int64_t batch_index,
                                       double value) {
    if (output.item_size == sizeof(float))
        ((float *)output.data)[batch_index] = (float)value;
    else
        ((double *)output.data)[batch_index] = value;
}

#endif
