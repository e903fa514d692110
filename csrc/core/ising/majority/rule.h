/* The update rule for one set of weights, with what has been prepared for it so far.
 *
 * Keeping a spin whose influence is within the threshold is the same as giving the centre a
 * weight just above the threshold. The rule is then a weighted vote: the sign of a weighted sum
 * of 25 spins. A rule starts with the weights as given, and gets simplified weights and compiled
 * kernels once it has done enough work to repay them. Several threads may use one rule, so each
 * of those is published once, atomically.
 */
#ifndef GK_CORE_ISING_MAJORITY_RULE_H
#define GK_CORE_ISING_MAJORITY_RULE_H

#include "backend.h"
#include "core/ising/majority/adder_circuit.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gk_majority_vote {
    int64_t weights[GK_MAJORITY_SITES];
    gk_majority_circuit circuit;
} gk_majority_vote;

/* What a back end has compiled for a rule: for each GPU, one for wide rows and one for any. */
enum { GK_MAJORITY_KERNEL_VARIANTS = 2 };
typedef struct gk_majority_compiled_kernel {
    /* Gives up the rule's share. A captured graph may have one too. */
    void (*release)(void *kernel);
} gk_majority_compiled_kernel;

typedef struct gk_majority_rule {
    gk_majority_vote given;
    gk_majority_vote *simplified;
    gk_majority_compiled_kernel *kernels[GK_MAX_GPUS][GK_MAJORITY_KERNEL_VARIANTS];
    int64_t words_updated, gpu_words_updated;
} gk_majority_rule;

/* The centre's weight is ignored. sum(|weights|) and `threshold` >= 0 are below 2**50. */
void gk_majority_rule_init(gk_majority_rule *rule, const int64_t weights[GK_MAJORITY_SITES],
                           int64_t threshold);
void gk_majority_rule_destroy(gk_majority_rule *rule);

/* The simplified vote if there is one yet, and else the given one. */
const gk_majority_vote *gk_majority_best_vote(const gk_majority_rule *rule);

#ifdef __cplusplus
}
#endif

#endif
