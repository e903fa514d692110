/* The random loops that gain from the instruction set. Each is a part of the operation of the same
 * name in core/random/ops.h, and runs on one thread. */
#ifndef GK_CPU_RANDOM_KERNELS_H
#define GK_CPU_RANDOM_KERNELS_H

#include "core/random/laws.h"
#include "core/random/round.h"
#include "core/random/xorwow.h"
#include "cpu/simd.h"

/* For the tiles from `start` to `end` - 1. */
typedef struct gk_random_tile_kernels {
    void (*count_values)(const gk_random_round *round, int64_t start, int64_t end);
    void (*write_values)(const gk_random_round *round, int64_t start, int64_t end, void *values);
} gk_random_tile_kernels;

/* For the elements from `start` to `end` - 1 of a stretch. */
typedef struct gk_random_law_kernels {
    void (*check_parameters)(const gk_random_stretch *stretch, int64_t start, int64_t end);
    void (*rescale)(const gk_random_stretch *stretch, int64_t start, int64_t end);
    void (*sample)(const gk_random_stretch *stretch, const gk_random_counter *counter,
                   int64_t start, int64_t end);
} gk_random_law_kernels;

/* The most states in one task, so that they stay in the L1 cache. */
enum { GK_XORWOW_TASK_STATES = 1024 };

typedef struct gk_xorwow_kernels {
    /* For the states from `start` to `end` - 1. */
    void (*xorwow_jump)(const gk_xorwow_jump *jump, int64_t start, int64_t end);
    /* For the columns from `start` to `end` - 1 of one segment. */
    void (*xorwow_fill)(const gk_xorwow_table *table, int64_t segment, int64_t start, int64_t end);
} gk_xorwow_kernels;

GK_SIMD_DECLARE(gk_random_tile_kernels, gk_random_tile_simd);
GK_SIMD_DECLARE(gk_random_law_kernels, gk_random_law_simd);
GK_SIMD_DECLARE(gk_xorwow_kernels, gk_xorwow_simd);

#endif
