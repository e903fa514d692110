/* Runs a circuit over a block of vectors, of the width that the including file is compiled for. */
#ifndef GK_CPU_ISING_INTERPRETER_H
#define GK_CPU_ISING_INTERPRETER_H

#include "core/ising/circuit.h"
#include "cpu/simd.h"

#ifdef __AVX512F__
#include <immintrin.h>
#endif

typedef uint32_t vector __attribute__((vector_size(GK_VECTOR_BYTES), aligned(4), may_alias));

enum {
    VECTOR_WORDS = GK_VECTOR_BYTES / 4,
    /* Enough to hide the decoding of a gate, and few enough for its chain to stay in registers. */
    BLOCK_VECTORS = 12,
    BLOCK_WORDS = BLOCK_VECTORS * VECTOR_WORDS,
};

/* Holds a value in a register at this point. Left alone, gcc loads operands twice, and puts off
 * the sums until it has to spill their parts. */
#ifdef __x86_64__
#define PIN(value) __asm__ volatile("" : "+v"(value))
#else
#define PIN(value) (void)(value)
#endif

typedef struct {
    vector sum, carry;
} addition;

GK_INLINE addition add(vector a, vector b, vector c, gk_negation negation) {
#ifdef __AVX512F__
#define LOGIC(table) (vector) _mm512_ternarylogic_epi32((__m512i)a, (__m512i)b, (__m512i)c, table)
    PIN(b);
    PIN(c);
    return (addition){LOGIC(0x96), negation == GK_NEGATE_NONE    ? LOGIC(0xE8)
                                   : negation == GK_NEGATE_FIRST ? LOGIC(0x8E)
                                                                 : LOGIC(0xD4)};
#else
    /* The carry comes from the sum, so that b and c are used once, straight from memory. */
    vector differ = a ^ b;
    PIN(differ);
    vector sum = differ ^ c;
    PIN(sum);
    return (addition){sum, negation == GK_NEGATE_NONE    ? (differ & ~sum) | (~differ & a)
                           : negation == GK_NEGATE_FIRST ? (differ & ~a) | (~differ & sum)
                                                         : (differ & sum) | (~differ & a)};
#endif
}

typedef enum { ADD, VOTE, VOTE_WITH_CONSTANT } gate_form;

/* `chain` is the first input, and becomes the sum or, if that is not wanted, the carry. */
GK_INLINE void run_form(gate_form form, gk_negation negation, gk_gate gate, vector *const *slots,
                        vector *chain) {
    const vector *second = slots[gate.inputs[1]];
    const vector *last = slots[gate.inputs[2]];
    __asm__ volatile("" : "+r"(second)); /* Or gcc hoists its loads out of all forms, and spills. */
    vector *carries = form == ADD ? slots[gate.carry] : NULL;
#pragma GCC unroll 16
    for (int at = 0; at < BLOCK_VECTORS; at++) {
        vector kept = chain[at];
        if (form == VOTE_WITH_CONSTANT) {
            kept = negation == GK_NEGATE_NONE    ? kept & second[at]
                   : negation == GK_NEGATE_FIRST ? ~kept & second[at]
                                                 : kept | second[at];
        } else {
            addition added = add(kept, second[at], last[at], negation);
            if (form == ADD)
                carries[at] = added.carry;
            kept = form == ADD ? added.sum : added.carry;
        }
        PIN(kept);
        chain[at] = kept;
    }
}

GK_INLINE void run_gate(gk_negation negation, gk_gate gate, vector *const *slots, vector *chain) {
    if (gate.sum != GK_SLOT_NONE)
        run_form(ADD, negation, gate, slots, chain);
    else if (gate.inputs[2] != GK_SLOT_ZERO)
        run_form(VOTE, negation, gate, slots, chain);
    else
        run_form(VOTE_WITH_CONSTANT, negation, gate, slots, chain);
}

GK_INLINE void copy_block(vector *target, const vector *source, uint32_t flip) {
#pragma GCC unroll 16
    for (int at = 0; at < BLOCK_VECTORS; at++)
        target[at] = source[at] ^ flip;
}

GK_INLINE void interpret(const gk_circuit *circuit, vector *const *slots, vector *output) {
    vector chain[BLOCK_VECTORS] = {{0}};
    const gk_gate *end = circuit->gates + circuit->gate_count;
    for (const gk_gate *next = circuit->gates; next < end; next++) {
        gk_gate gate = *next;
        if (gate.inputs[0] != GK_SLOT_CHAIN)
            copy_block(chain, slots[gate.inputs[0]], 0);
        if (gate.negation == GK_NEGATE_NONE)
            run_gate(GK_NEGATE_NONE, gate, slots, chain);
        else if (gate.negation == GK_NEGATE_FIRST)
            run_gate(GK_NEGATE_FIRST, gate, slots, chain);
        else
            run_gate(GK_NEGATE_LAST, gate, slots, chain);
        uint8_t kept = gate.sum != GK_SLOT_NONE ? gate.sum : gate.carry;
        if (kept != GK_SLOT_CHAIN)
            copy_block(slots[kept], chain, 0);
    }
    copy_block(output, slots[circuit->output], circuit->output_negated ? UINT32_MAX : 0);
}

#endif
