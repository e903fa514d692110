/* The general engine's trials: whether a spin flips, or a bond of Swendsen-Wang stays inactive.
 *
 * A trial's `cost` is s h in whole units, which is half of what a flip would add to the energy.
 * With x = 2 cost unit / T, it succeeds with the probability
 *
 *     heat bath, and Metropolis where |x| <= 0.7     1 / (1 + exp(x))
 *     Metropolis elsewhere, and bonds                min(1, exp(-x))
 *
 * That is, if its own 64-bit uniform number is below a float64 threshold. One Philox block gives
 * the top 16 bits for all eight slots. Those and a rough float32 exponential settle all but about
 * one trial in 20,000, with a margin for the roughness. Only the rest draw their low bits, from
 * block 1 + slot. So the outcome does not depend on how a back end approximates.
 */
#ifndef GK_CORE_ISING_MONTE_CARLO_GRAPH_TRIALS_H
#define GK_CORE_ISING_MONTE_CARLO_GRAPH_TRIALS_H

#include "core/ising/monte_carlo/boltzmann.h"
#include "core/ising/monte_carlo/graph/graph.h"

/* What a slot's temperature comes to. */
typedef struct gk_mc_trial_rule {
    float slope;        /* x / log(2), for each unit of cost. */
    int32_t weak_limit; /* The heat bath decides costs of up to this size. */
} gk_mc_trial_rule;

/* The same for all slots, as a structure of arrays. */
typedef struct gk_mc_trial_rules {
    float slopes[GK_MC_SLOTS];
    int32_t weak_limits[GK_MC_SLOTS];
} gk_mc_trial_rules;

/* Which trials are made: those of one sweep of one group, for one purpose. */
typedef struct gk_mc_trials {
    const gk_mc_graph_system *system;
    int64_t group, sweep;
    int purpose;
} gk_mc_trials;

GK_INLINE double gk_mc_temperature(gk_mc_trials trials, const gk_mc_group *group, int slot) {
    int64_t lattice = group->first_lattice + gk_clamp(slot, group->first_slot, group->end_slot - 1);
    return trials.system->temperatures[trials.system->anneals ? trials.sweep - 1 : lattice];
}

GK_INLINE gk_mc_trial_rule gk_mc_rule_for(gk_mc_trials trials, const gk_mc_group *group, int slot) {
    const gk_mc_graph_system *system = trials.system;
    const double log2_e = 1.4426950408889634, beyond_float = 256;
    double temperature =
        gk_mc_temperature(trials, group, slot) / system->graph.units[group->sample];
    double slope = 2 * log2_e / temperature, weak_limit = GK_MC_WEAK_ENERGY / 2 * temperature;
    if (trials.purpose != GK_MC_FOR_SPINS)
        weak_limit = -1;
    else if (system->algorithm == GK_MC_HEAT_BATH || weak_limit > INT32_MAX)
        weak_limit = INT32_MAX;
    gk_mc_trial_rule rule = {(float)(slope < beyond_float ? slope : beyond_float),
                             (int32_t)weak_limit};
    return rule;
}

/* `is_shared` says that all slots have one temperature. */
GK_INLINE void gk_mc_set_rules(gk_mc_trial_rules *rules, gk_mc_trials trials,
                               const gk_mc_group *group, bool is_shared) {
    gk_mc_trial_rule rule = {0, 0};
    GK_MC_EACH_SLOT (slot) {
        if (slot == 0 || !is_shared)
            rule = gk_mc_rule_for(trials, group, slot);
        rules->slopes[slot] = rule.slope;
        rules->weak_limits[slot] = rule.weak_limit;
    }
}

GK_INLINE bool gk_mc_is_weak(int32_t cost, int32_t weak_limit) {
    return (cost < 0 ? -cost : cost) <= weak_limit;
}

/* `position` is the group's, plus the site or edge. */
GK_INLINE void gk_mc_draw_block(gk_mc_trials trials, uint64_t position, int block,
                                uint32_t random[4]) {
    gk_philox_generate(&trials.system->key, position,
                       gk_mc_philox_time(trials.sweep, trials.purpose) | (uint32_t)block, random);
}

GK_INLINE void gk_mc_split_top_bits(const uint32_t random[4], int32_t top_bits[GK_MC_SLOTS]) {
    GK_UNROLL
    for (int slot = 0; slot < GK_MC_SLOTS; slot++)
        top_bits[slot] = (int32_t)(random[slot / 2] >> slot % 2 * 16 & 0xFFFF);
}

/* ---- The definition ---- */

GK_OUTLINE bool gk_mc_exact_trial(gk_mc_trials trials, int slot, int32_t index, int32_t cost,
                                  int32_t top_bits) {
    gk_mc_group group = gk_mc_group_at(&trials.system->batch, trials.group);
    double w = gk_mc_boltzmann_factor(cost * trials.system->graph.units[group.sample],
                                      gk_mc_temperature(trials, &group, slot));
    double probability = cost > 0 ? w : 1;
    if (gk_mc_is_weak(cost, gk_mc_rule_for(trials, &group, slot).weak_limit))
        probability /= 1 + w;
    uint32_t random[4];
    gk_mc_draw_block(trials, group.position + (uint32_t)index, 1 + slot, random);
    uint64_t low_bits = ((uint64_t)random[1] << 32 | random[0]) >> 16;
    return probability == 1 || ((uint64_t)top_bits << 48 | low_bits) < gk_mc_threshold(probability);
}

/* ---- The quick way ---- */

/* To a relative error of 5e-6, where that is from 2**-40 to 2**40. Beyond, it is at least as far.
 */
GK_INLINE float gk_mc_rough_exp2(float x) {
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    x = x < -40 ? -40 : x;
    x = x > 40 ? 40 : x;
    int32_t exponent = (int32_t)(x + 127.5F); /* Biased, and the nearest. */
    float f = x - (float)(exponent - 127), power;
    exponent <<= 23;
    __builtin_memcpy(&power, &exponent, sizeof power);
    float taylor_tail = 0.05550411F + f * (0.009618129F + f * 0.001333356F);
    return power * (1 + f * (0.6931472F + f * (0.2402265F + f * taylor_tail)));
#endif
}

typedef struct gk_mc_verdict {
    bool succeeds, may_succeed;
} gk_mc_verdict;

/* The uniform number is from top_bits / 2**16 to one step more. The margin is 3e-5, and rounding
 * adds under 4e-6 to the exponential's error where it matters. */
GK_INLINE gk_mc_verdict gk_mc_quick_trial(float slope, int32_t weak_limit, int32_t cost,
                                          int32_t top_bits) {
    float inverse_probability =
        gk_mc_rough_exp2((float)cost * slope) + (gk_mc_is_weak(cost, weak_limit) ? 1.0F : 0.0F);
    float least = (float)top_bits * inverse_probability; /* NaN for 0 times infinity. */
    gk_mc_verdict verdict = {least + inverse_probability < 65536 - 2, !(least > 65536 + 2)};
    return verdict;
}

/* The slots whose trials at one site or edge succeed. */
GK_INLINE uint32_t gk_mc_successful_slots(gk_mc_trials trials, const gk_mc_trial_rules *rules,
                                          int32_t index, const int32_t costs[GK_MC_SLOTS],
                                          const int32_t top_bits[GK_MC_SLOTS]) {
    uint32_t both = 0; /* Those that succeed, and a byte higher, those that may. */
    GK_MC_EACH_SLOT (slot) {
        gk_mc_verdict verdict = gk_mc_quick_trial(rules->slopes[slot], rules->weak_limits[slot],
                                                  costs[slot], top_bits[slot]);
        both |= (verdict.succeeds ? 1U << slot : 0) | (verdict.may_succeed ? 0x100U << slot : 0);
    }
    uint32_t successes = both & 0xFF, undecided = both >> 8 ^ successes;
    if (__builtin_expect(undecided != 0, false)) {
        GK_MC_EACH_SLOT (slot) {
            if (undecided >> slot & 1)
                successes |=
                    (uint32_t)gk_mc_exact_trial(trials, slot, index, costs[slot], top_bits[slot])
                    << slot;
        }
    }
    return successes;
}

#endif
