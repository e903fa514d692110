#include "core/ising/majority/rule.h"

#include <stdlib.h>

void gk_majority_rule_init(gk_majority_rule *rule, const int64_t weights[GK_MAJORITY_SITES],
                           int64_t threshold) {
    *rule = (gk_majority_rule){0};
    int64_t sum = 0;
    for (int site = 0; site < GK_MAJORITY_SITES; site++) {
        rule->given.weights[site] = weights[site];
        sum += site == GK_MAJORITY_CENTRE ? 0 : weights[site];
    }
    /* Every influence has the parity of `sum`; the other parity makes a tie impossible. */
    rule->given.weights[GK_MAJORITY_CENTRE] = threshold + ((threshold + sum) % 2 == 0);
    gk_majority_build_circuit(rule->given.weights, &rule->given.circuit);
}

void gk_majority_rule_destroy(gk_majority_rule *rule) {
    free(rule->simplified);
    for (int gpu = 0; gpu < GK_MAX_GPUS; gpu++)
        for (int variant = 0; variant < GK_MAJORITY_KERNEL_VARIANTS; variant++)
            if (rule->kernels[gpu][variant])
                rule->kernels[gpu][variant]->release(rule->kernels[gpu][variant]);
}

const gk_majority_vote *gk_majority_best_vote(const gk_majority_rule *rule) {
    const gk_majority_vote *simplified = __atomic_load_n(&rule->simplified, __ATOMIC_ACQUIRE);
    return simplified ? simplified : &rule->given;
}
