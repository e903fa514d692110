#ifndef GK_CORE_POISSON_DIRECT_CELL_H
#define GK_CORE_POISSON_DIRECT_CELL_H

#include "core/poisson/grid.h"

enum { GK_DIRECT_NO_AXIS = -1 };

/* A point of the axis that general_axis.h explains. */
typedef struct gk_direct_cell {
    double volume;         /* Its width, in spacings. */
    double conductance[2]; /* Of its faces, in its own equation. */
} gk_direct_cell;

#endif
