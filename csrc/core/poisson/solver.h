/* What the methods share: a solver's memory, and the course of one solve. */
#ifndef GK_CORE_POISSON_SOLVER_H
#define GK_CORE_POISSON_SOLVER_H

#include "core/poisson/poisson.h"
#include "core/poisson/step.h"

/* ---- solver.c: memory that outlives a call ---- */

/* The stores. */
enum {
    GK_LABELS,
    GK_WORKSPACE,
    GK_LINE_BUFFERS,
    GK_FIRST_GRID, /* These three are for versions of u. */
    GK_SECOND_GRID,
    GK_THIRD_GRID,
    GK_TABLES, /* The method's set-up. */
};

/* Multigrid has tables for each rung, and each rung halves an axis. */
enum { GK_MAX_RUNGS = 64 + GK_AXES, GK_STORE_COUNT = GK_TABLES + GK_MAX_RUNGS };

typedef struct gk_holding {
    char *memory;
    size_t bytes;
} gk_holding;

/* Cuts one block into arrays. With no block it gives nulls, and only counts the bytes. */
typedef struct gk_carver {
    char *block;
    size_t used;
} gk_carver;

void *gk_carve(gk_carver *carver, int64_t count, size_t size);

/* Makes a store at least this large. Its contents are lost if it grows. */
gk_status gk_reserve(gk_context *context, gk_poisson *solver, int store, size_t bytes);

/* Reserves a store for what `lay_out` carves, and has it carved. */
typedef void (*gk_layout)(gk_poisson *solver, gk_carver *carver);
gk_status gk_furnish(gk_context *context, gk_poisson *solver, int store, gk_layout lay_out);

typedef struct gk_solve gk_solve;

/* `set_up`, `move_in` and `tear_down` may be null. */
typedef struct gk_solver_ops {
    size_t plan_bytes; /* Of `plan`, which starts as zeros. */
    gk_status (*set_up)(gk_context *context, gk_poisson *solver, const double *medium);
    gk_layout lay_out; /* Its part of the workspace, for `capacity` members. */
    gk_status (*move_in)(gk_context *context, gk_poisson *solver); /* To a new workspace. */
    gk_status (*iterate)(gk_solve *solve);
    void (*tear_down)(gk_poisson *solver);
} gk_solver_ops;

extern const gk_solver_ops gk_classic_method, gk_multigrid_method, gk_direct_method;

struct __attribute__((aligned(16))) gk_poisson {
    const gk_backend *backend;
    int gpu;
    gk_grid grid;
    gk_poisson_method name;
    const gk_solver_ops *method;
    void *plan; /* It follows this struct in memory. */
    double omega, mean_coefficient;
    gk_holding stores[GK_STORE_COUNT];

    int64_t capacity; /* The members that the workspace has room for. */
    gk_batch batch;
    gk_pieces pieces;
    double *source;
};

/* Makes room for a group of this many members. */
gk_status gk_make_room(gk_context *context, gk_poisson *solver, int64_t members);

/* ---- grid.c ---- */

/* A step over the grid, with the given arrays staged. `arrays` may be null. */
gk_status gk_step_on(gk_context *context, const gk_grid *grid, const gk_poisson_arrays *arrays,
                     gk_step *step);
gk_status gk_stage_field(gk_context *context, const gk_given *given, int64_t points,
                         gk_field *field);
/* How many of `members` go together; and a field or a step that starts at one of them. */
int64_t gk_group_size(const gk_context *context, int64_t points, int64_t members);
gk_field gk_field_from(gk_field field, int64_t member);
gk_step gk_step_from(const gk_step *whole, int64_t member);

gk_status gk_run_step(gk_context *context, gk_step *step, gk_step_kind kind, const gk_batch *batch);

/* Gives the members' states in scratch on the host. */
gk_status gk_run_for_sums(gk_context *context, gk_step *step, gk_step_kind kind, int64_t members,
                          gk_member **states);

/* ---- pieces.c ---- */

gk_status gk_find_pieces(gk_context *context, gk_poisson *solver, const double *medium,
                         gk_medium_census census);
/* Subtracts a constant from each floating piece: of the source as just assembled, or of u. */
gk_status gk_balance_source(gk_solve *solve);
gk_status gk_centre_u(gk_solve *solve);

/* ---- solve.c ---- */

typedef struct gk_course {
    double target, source_norm;
    int64_t iterations;
    bool converged;
} gk_course;

/* One group of members. When a method starts, `u` holds the guess, or nothing if there is none, and
 * that start has been judged. The method may point `u` elsewhere. */
struct gk_solve {
    gk_context *context;
    gk_poisson *solver;
    const gk_poisson_limits *limits;
    gk_batch batch;
    gk_step step;
    double *u;
    bool has_guess;

    gk_member *states; /* On the host, as of the last look. */
    gk_course *courses;
    int64_t unfinished;
    double *history; /* [iteration][member] */
    int64_t history_length;
};

/* Runs the solve's step, which reads `u` and writes `target`. */
gk_status gk_run_on_u(gk_solve *solve, gk_step_kind kind, const double *u, double *target);
/* The residual of `u`, into the states. */
gk_status gk_measure_u(gk_solve *solve, const double *u);
/* Room for another u. The first grid is for `u` itself, if the result is not float64. */
gk_status gk_spare_grid(gk_solve *solve, int store, double **grid);
size_t gk_grid_bytes(const gk_solve *solve);

gk_status gk_look(gk_solve *solve);
/* What a member's residual must reach, by the last look. */
double gk_threshold(const gk_solve *solve, int64_t member);
gk_status gk_record(gk_solve *solve, int64_t member, double residual);
/* Looks, records and decides who has finished: after `iterations` more by those who had not, or,
 * if that is 0, for all anew. */
gk_status gk_judge(gk_solve *solve, int64_t iterations);
/* Centres and measures u first: a constant in a floating piece would raise the floor. */
gk_status gk_judge_centred(gk_solve *solve, int64_t iterations);

#endif
