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
    BLOCK_VECTORS = 8,
    BLOCK_WORDS = BLOCK_VECTORS * VECTOR_WORDS,
};

/* Holds a value in a register at this point. Left alone, gcc loads operands twice, and puts off
 * the sums until it has to spill their parts. */
#ifdef __x86_64__
#define PIN(value) __asm__ volatile("" : "+v"(value))
#else
#define PIN(value) (void)(value)
#endif

#ifdef __AVX512F__
#define LOGIC(a, b, c, table)                                                                      \
    (vector) _mm512_ternarylogic_epi32((__m512i)(a), (__m512i)(b), (__m512i)(c), table)
#endif

GK_INLINE vector parity(vector a, vector b, vector c) {
#ifdef LOGIC
    return LOGIC(a, b, c, 0x96);
#else
    return a ^ b ^ c;
#endif
}

GK_INLINE vector majority(vector a, vector b, vector c, gk_negation negation) {
#ifdef LOGIC
    return negation == GK_NEGATE_NONE    ? LOGIC(a, b, c, 0xE8)
           : negation == GK_NEGATE_FIRST ? LOGIC(a, b, c, 0x8E)
                                         : LOGIC(a, b, c, 0xD4);
#else
    vector differ = a ^ b; /* Shared with the parity. */
    return negation == GK_NEGATE_NONE    ? (a & b) | (c & differ)
           : negation == GK_NEGATE_FIRST ? (b & differ) | (c & ~differ)
                                         : (a & b) | (~c & differ);
#endif
}

typedef enum { ADD, VOTE, VOTE_WITH_CONSTANT } gate_form;

/* `chain` is the first input, and becomes the sum or, if that is not wanted, the carry. */
GK_INLINE void run_form(gate_form form, gk_negation negation, gk_gate gate, vector *const *slots,
                        vector *chain) {
    const vector *second = slots[gate.inputs[1]];
    const vector *last = slots[gate.inputs[2]];
    vector *carries = form == ADD ? slots[gate.carry] : NULL;
#pragma GCC unroll 8
    for (int at = 0; at < BLOCK_VECTORS; at++) {
        vector b = second[at];
        vector c = {0};
        if (form != VOTE_WITH_CONSTANT) {
            c = last[at];
            PIN(b);
            PIN(c);
        }
        vector kept = majority(chain[at], b, c, negation);
        if (form == ADD) {
            carries[at] = kept;
            kept = parity(chain[at], b, c);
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
#pragma GCC unroll 8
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
