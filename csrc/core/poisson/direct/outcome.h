/* How a direct solve on a GPU ended. */
#ifndef GK_CORE_POISSON_DIRECT_OUTCOME_H
#define GK_CORE_POISSON_DIRECT_OUTCOME_H

enum { GK_DIRECT_MAX_STEPS = 4 }; /* The solve itself, and its refinements. */

/* All are doubles of at least 0, and a batch has the largest of each among its systems. */
typedef struct gk_direct_outcome {
    double history[GK_DIRECT_MAX_STEPS + 1]; /* The last residual is repeated to the end. */
    double iterations;
    double has_failed;       /* To converge. */
    double surplus, deficit; /* The mean of b, or minus that, if rounding does not explain it. */
    double has_bad_b, has_bad_guess;
} gk_direct_outcome;

#endif
