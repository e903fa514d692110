/* What a loss may be differentiated in. */
#ifndef GK_CORE_POISSON_ADJOINT_PARAMETER_H
#define GK_CORE_POISSON_ADJOINT_PARAMETER_H

typedef enum gk_poisson_parameter_kind {
    GK_POISSON_OF_RHS,
    GK_POISSON_OF_SHIFT,
    GK_POISSON_OF_FIXED_VALUES,
    GK_POISSON_OF_COEFFICIENT, /* At points: along `axis`, or if that is negative, along all. */
    GK_POISSON_OF_FACES,       /* The coefficient on those of `axis`. */
    GK_POISSON_OF_SIDE_VALUE,  /* These two are at `end` of `axis`. */
    GK_POISSON_OF_TRANSFER,
} gk_poisson_parameter_kind;

typedef struct gk_poisson_parameter {
    gk_poisson_parameter_kind kind;
    int axis, end;
} gk_poisson_parameter;

#endif
