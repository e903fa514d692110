/* The report of a queued solve, which the GPU writes. poisson.h has the functions that read it. */
#ifndef GK_CORE_POISSON_DIRECT_LATE_REPORT_H
#define GK_CORE_POISSON_DIRECT_LATE_REPORT_H

#include "core/poisson/direct/outcome.h"
#include "core/poisson/poisson.h"

/* Sets `report->late`, and points `outcome` to the mapped memory that kernels are to write. */
gk_status gk_direct_open_report(gk_context *context, gk_poisson_report *report,
                                gk_direct_outcome **outcome);
/* Follows the work, whose `status` it takes. Bad inputs then fail the call, or its block. */
gk_status gk_direct_close_report(gk_context *context, gk_poisson_late_report *late,
                                 gk_status status);

#endif
