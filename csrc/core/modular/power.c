/* Matrix powers by left-to-right binary exponentiation (square and multiply), and the inverse. */
#include "core/modular/assign.h"
#include "core/modular/gauss_jordan.h"
#include "core/modular/mul.h"
#include "core/modular/operand.h"

/* Multiply-adds of the squarings between two waits for the GPU, at which Ctrl-C is answered. */
static const int64_t WORK_PER_POLL = (int64_t)1 << 36;

static gk_status set_identity(gk_context *context, const gk_mod_ring *ring, int64_t side,
                              gk_mod_matrix target) {
    GK_TRY(gk_modular_set_zero(context, ring, side, side, target));
    return gk_modular_set_unit_diagonal(context, ring, side, target);
}

/* Reduces [a | I] to [I | inverse], in scratch. */
static gk_status invert(gk_context *context, const gk_modular_problem *problem,
                        gk_mod_matrix *inverse, bool *exists) {
    int64_t side = problem->a.shape[0];
    gk_modular_elimination elimination;
    GK_TRY(gk_modular_start_elimination(context, problem, GK_MODULAR_RREF, side, &elimination));
    *inverse = gk_modular_work_at(&elimination, 0, side);
    GK_TRY(set_identity(context, &problem->ring, side, *inverse));
    GK_TRY(gk_modular_eliminate(context, &elimination));
    *exists = elimination.rank == side;
    return GK_OK;
}

gk_status gk_modular_power(gk_context *context, const gk_modular_problem *problem,
                           gk_modular_exponent exponent, const gk_array *out, bool *exists) {
    const gk_mod_ring *ring = &problem->ring;
    int64_t side = out->shape[0];
    gk_mod_matrix base;
    *exists = true;
    if (exponent.is_negative) {
        GK_TRY(invert(context, problem, &base, exists));
    } else {
        gk_array a = problem->a;
        GK_TRY(gk_modular_stage_input(context, "a", &a));
        base = gk_modular_as_matrix(&a);
    }
    if (!*exists)
        return GK_OK;
    if (exponent.bit_length == 1)
        return gk_modular_assign_output(context, ring, base, out);

    gk_mod_matrix buffers; /* Two matrices, which take turns as the product's output. */
    GK_TRY(gk_modular_allocate_matrix(context, gk_modular_residue_dtype(ring), 2, side, side,
                                      &buffers));
    gk_mod_matrix power = exponent.bit_length > 0 ? base : buffers;
    if (exponent.bit_length == 0)
        GK_TRY(set_identity(context, ring, side, power));

    gk_mod_product product = {.ring = *ring,
                              .dims = {.batch = 1, .rows = side, .columns = side, .inner = side},
                              .alpha = gk_mod_reduce(true, ring, 1)};
    int64_t bits_per_poll = gk_max(WORK_PER_POLL / gk_max(side * side * side, 1), 1);
    for (int64_t bit = exponent.bit_length - 2, buffer = 0; bit >= 0; bit--) {
        /* Step 0 squares. Step 1, if the bit is set, multiplies by the base. */
        int is_set = exponent.magnitude[bit / 8] >> bit % 8 & 1;
        for (int step = 0; step <= is_set; step++, buffer = !buffer) {
            product.a = power;
            product.b = step == 0 ? power : base;
            power = product.out = gk_mod_window(buffers, buffer, 0, 0);
            GK_TRY(gk_modular_mul(context, product));
        }
        if (bit % bits_per_poll == 0 && bit > 0)
            GK_TRY(gk_pace(context));
    }
    return gk_modular_assign_output(context, ring, power, out);
}
