/* What every method iterates on: a chunk of systems A u = b, and the test of their convergence. */
#ifndef GK_CORE_POISSON_ITERATION_H
#define GK_CORE_POISSON_ITERATION_H

#include "core/poisson/convergence.h"
#include "core/poisson/null_space.h"

typedef struct gk_poisson_iteration {
    gk_context *context;
    gk_poisson_loop loop; /* Over the grid. Its states are on the device. */
    const gk_poisson_null_space *null_space;
    const gk_poisson_limits *limits;
    double *b;
    double *u;         /* A method may point this to a vector of its own. */
    bool has_guess;    /* If not, u starts uninitialised, and stands for 0. */
    bool has_estimate; /* Then u holds what the direct method would first find. */

    gk_poisson_state *host_states; /* As of the last download. */
    gk_poisson_convergence *convergence;
    int64_t unfinished;
    double *history; /* Residual norms, as [iteration][system]. From malloc. */
    int64_t history_capacity;
} gk_poisson_iteration;

/* ---- Vectors of the chunk ---- */

int64_t gk_poisson_vector_length(const gk_poisson_iteration *it);
/* Makes `buffer` large enough for a float64 vector, and points `vector` to it. */
gk_status gk_poisson_reserve_vector(gk_poisson_iteration *it, gk_poisson_buffer *buffer,
                                    double **vector);
gk_status gk_poisson_zero_u_unless_guessed(gk_poisson_iteration *it);
/* Puts the norms of b - A u in the states on the device. */
gk_status gk_poisson_residual_norms(gk_poisson_iteration *it, const double *u);

/* For multigrid, the kernels of accuracy.h: they leave their findings in the states on the device.
 */
gk_status gk_poisson_centre(gk_poisson_iteration *it);
gk_status gk_poisson_start_cold(gk_poisson_iteration *it);
gk_status gk_poisson_measure(gk_poisson_iteration *it);

/* ---- Convergence ---- */

/* The state of a system about which nothing is known yet. */
gk_poisson_state gk_poisson_first_state(const gk_poisson_iteration *it);

gk_status gk_poisson_download_states(gk_poisson_iteration *it);
gk_status gk_poisson_upload_states(gk_poisson_iteration *it);

/* What a system's residual norm must reach, by the last download. */
double gk_poisson_threshold(const gk_poisson_iteration *it, int64_t system);
/* Stores a residual norm in the history, at the system's present count of iterations. */
gk_status gk_poisson_record_residual(gk_poisson_iteration *it, int64_t system, double norm);

typedef enum gk_poisson_check {
    GK_POISSON_AFTER_ITERATION, /* Counts an iteration for each unfinished system, and checks those.
                                 */
    GK_POISSON_RECHECK,         /* Checks every system, and overwrites its last residual. */
} gk_poisson_check;

/* Appends the residual norms of the last download to the history, and marks the systems that have
 * finished. The other two download the norms first, and the last computes them too. */
gk_status gk_poisson_mark_finished(gk_poisson_iteration *it, gk_poisson_check check);
gk_status gk_poisson_check_convergence(gk_poisson_iteration *it, gk_poisson_check check);
/* Projects u first: a large constant in a floating component would raise the threshold. */
gk_status gk_poisson_project_and_check(gk_poisson_iteration *it, gk_poisson_check check);

/* Catches up with iterations that the device ran and tested by itself. `latest` has its records,
 * and `norms` their residuals, as [iteration][system]. `count` becomes the most that any system
 * ran. */
gk_status gk_poisson_catch_up(gk_poisson_iteration *it, const gk_poisson_convergence *latest,
                              const double *norms, int64_t *count);

/* Merges the chunk into the report, which has the worst of all systems so far. */
gk_status gk_poisson_report_worst(const gk_poisson_iteration *it, gk_poisson_report *report);

#endif
