/* What a method of solving provides. Each has a folder of its own. */
#ifndef GK_CORE_POISSON_METHOD_H
#define GK_CORE_POISSON_METHOD_H

#include "core/poisson/iteration.h"

/* `self` is the method's own data: `size` bytes, which start as zeros. */
typedef struct gk_poisson_method_ops {
    size_t size;
    /* A classic iteration takes one system at a time, and starts from the guess even if b is 0. */
    bool is_classic;

    /* `problem` outlives the method, but its grid's arrays last for one call each. */
    gk_status (*set_up)(gk_context *context, void *self, const gk_poisson_problem *problem);
    /* Allocates its part of the workspace, for chunks of up to `systems`. */
    void (*lay_out)(void *self, gk_poisson_bump *workspace, int64_t systems);
    /* Follows each move to a new workspace. May be null. */
    gk_status (*bind_workspace)(gk_context *context, void *self);
    /* Runs until no system is unfinished. Convergence has been checked for the starting u. */
    gk_status (*iterate)(void *self, gk_poisson_iteration *it);
    /* Frees what it holds, even if `set_up` failed or never ran. */
    void (*destroy)(void *self);
} gk_poisson_method_ops;

extern const gk_poisson_method_ops gk_poisson_direct_method, gk_poisson_cg_method,
    gk_poisson_aggregation_method, gk_poisson_classic_method;

#endif
