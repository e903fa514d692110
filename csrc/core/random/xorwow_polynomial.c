/* Derives the xorshift's characteristic polynomial, and computes powers of x modulo it. */
#include "core/random/xorwow_polynomial.h"

#include <pthread.h>

enum { DEGREE = GK_XORWOW_BITS, STREAM_SPACING_LOG2 = 67 };

static const gk_xorwow_vector ONE = {{1}}, X = {{2}};

/* The characteristic polynomial without its leading term, which is x**160 reduced. */
static gk_xorwow_vector x_to_the_degree;
static gk_xorwow_vector x_to_the_stream_spacing;

/* By Horner's rule on b. */
gk_xorwow_vector gk_xorwow_multiply(gk_xorwow_vector a, gk_xorwow_vector b) {
    gk_xorwow_vector product = {{0}};
    for (int bit = DEGREE - 1; bit >= 0; bit--) {
        uint32_t overflow = gk_xorwow_bit(&product, DEGREE - 1);
        for (int word = GK_XORWOW_WORDS - 1; word > 0; word--)
            product.words[word] = product.words[word] << 1 | product.words[word - 1] >> 31;
        product.words[0] <<= 1;
        gk_xorwow_add_if(overflow, &x_to_the_degree, &product);
        gk_xorwow_add_if(gk_xorwow_bit(&b, bit), &a, &product);
    }
    return product;
}

/* By square-and-multiply. */
static gk_xorwow_vector power(gk_xorwow_vector base, uint64_t exponent) {
    if (exponent == 0)
        return ONE;
    gk_xorwow_vector result = base;
    for (int bit = gk_bit_length(exponent) - 2; bit >= 0; bit--) {
        result = gk_xorwow_multiply(result, result);
        result = exponent >> bit & 1 ? gk_xorwow_multiply(result, base) : result;
    }
    return result;
}

gk_xorwow_vector gk_xorwow_steps_polynomial(uint64_t steps) { return power(X, steps); }

gk_xorwow_vector gk_xorwow_streams_polynomial(uint64_t streams) {
    return power(x_to_the_stream_spacing, streams);
}

/* The period is 2**160 - 1, so any 160 successive states are linearly independent. Gaussian
 * elimination writes the next state as a sum of them, whose coefficients are x**160 reduced. */
static gk_xorwow_vector reduce_x_to_the_degree(void) {
    struct {
        gk_xorwow_vector state;        /* A sum of successive states, */
        gk_xorwow_vector coefficients; /* and which of them it has. */
    } pivots[DEGREE] = {0}, row;
    gk_xorwow_vector state = ONE;
    for (int steps = 0;; steps++, gk_xorwow_step(&state)) {
        row.state = state;
        row.coefficients = (gk_xorwow_vector){{0}};
        int bit = 0;
        for (; bit < DEGREE; bit++) {
            uint32_t is_set = gk_xorwow_bit(&row.state, bit);
            if (is_set && !gk_xorwow_bit(&pivots[bit].state, bit))
                break;
            gk_xorwow_add_if(is_set, &pivots[bit].state, &row.state);
            gk_xorwow_add_if(is_set, &pivots[bit].coefficients, &row.coefficients);
        }
        if (steps == DEGREE)
            return row.coefficients;
        row.coefficients.words[steps / 32] |= 1U << steps % 32;
        pivots[bit] = row;
    }
}

static void derive_constants(void) {
    x_to_the_degree = reduce_x_to_the_degree();
    gk_xorwow_vector spacing = X;
    for (int k = 0; k < STREAM_SPACING_LOG2; k++)
        spacing = gk_xorwow_multiply(spacing, spacing);
    x_to_the_stream_spacing = spacing;
}

void gk_xorwow_init_polynomials(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, derive_constants);
}
