/* The operations that each back end provides to pack and unpack spins. Both Ising jobs' tables
 * point to them. */
#ifndef GK_CORE_ISING_PACKING_OPS_H
#define GK_CORE_ISING_PACKING_OPS_H

#include "backend.h"
#include "core/ising/packed_rows.h"

/* How a dtype stores the two spins: the low `size` bytes of `up` and `down`. */
typedef struct gk_ising_spin_encoding {
    int size;
    uint64_t up, down;
} gk_ising_spin_encoding;

/* An element that is no spin. */
typedef struct gk_ising_bad_spin {
    bool is_found;
    int64_t index;
    uint64_t element;
} gk_ising_bad_spin;

/* What `pack` read and found, on the back end, and the mapped memory where that is reported. */
typedef struct gk_ising_spin_check {
    const void *spins;
    const int64_t *first_bad;
    gk_ising_bad_spin *report;
} gk_ising_spin_check;

typedef struct gk_ising_packing_ops {
    /* Sets bit i where spin i is down, with no padding. `first_bad`, on the back end, becomes the
     * index of the first element that is no spin, or else at least `count`. */
    gk_status (*pack)(gk_context *context, gk_ising_spin_encoding encoding, const void *spins,
                      int64_t count, uint32_t *bits, int64_t *first_bad);
    /* The inverse of `pack`. */
    gk_status (*unpack)(gk_context *context, gk_ising_spin_encoding encoding, const uint32_t *bits,
                        int64_t count, void *spins);
    /* The same if `pack` found no bad element. Otherwise it only reports that, so the host need not
     * wait to learn of it. Null on the CPU. */
    gk_status (*unpack_or_report)(gk_context *context, gk_ising_spin_encoding encoding,
                                  const uint32_t *bits, int64_t count, void *spins,
                                  gk_ising_spin_check check);
    /* Adds or removes the padding of rows: gk_ising_pitched_copy_word for each word of the target.
     */
    gk_status (*copy_pitched)(gk_context *context, const gk_ising_pitched_copy *copy);
} gk_ising_packing_ops;

#endif
