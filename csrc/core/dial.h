/* Dials: named cut-offs that tests can lower, and counters that tell them which path ran. */
#ifndef GK_CORE_DIAL_H
#define GK_CORE_DIAL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gk_dial {
    const char *name;
    int64_t value;
    struct gk_dial *next;
} gk_dial;

void gk_register_dial(gk_dial *dial);
gk_dial *gk_find_dial(const char *name);

/* Defines a dial in the file that uses it. */
#define GK_DIAL(name, initial)                                                                     \
    static gk_dial name;                                                                           \
    __attribute__((constructor)) static void register_##name(void) {                               \
        gk_dial defined = {#name, (initial), 0};                                                   \
        (name) = defined;                                                                          \
        gk_register_dial(&(name));                                                                 \
    }

static inline int64_t gk_read(const gk_dial *dial) {
    return __atomic_load_n(&dial->value, __ATOMIC_RELAXED);
}

static inline void gk_write(gk_dial *dial, int64_t value) {
    __atomic_store_n(&dial->value, value, __ATOMIC_RELAXED);
}

static inline void gk_count(gk_dial *dial, int64_t amount) {
    __atomic_fetch_add(&dial->value, amount, __ATOMIC_RELAXED);
}

#ifdef __cplusplus
}
#endif

#endif
