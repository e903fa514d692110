/* Spins into the multi-spin lattice, and out of it. */
#include "core/array.h"
#include "core/chunked_output.h"
#include "core/ising/monte_carlo/monte_carlo.h"
#include "core/ising/monte_carlo/ops.h"

gk_status gk_mc_start(gk_context *context, const gk_mc_system *system, gk_mc_pass_kind kind,
                      uint32_t pattern, const gk_array *packed) {
    const gk_backend *backend = context->backend;
    gk_mc_pass pass = {.system = *system, .pattern = pattern};
    if (kind == GK_MC_START_PACKED)
        GK_TRY(gk_stage_input(context, backend, packed, (const void **)&pass.packed));
    size_t bytes = (size_t)gk_mc_total_words(&system->layout) * sizeof(uint32_t);
    GK_TRY(backend->clear(context, system->spins, bytes));
    return backend->monte_carlo->apply_pass(context, kind, &pass,
                                            gk_mc_total_packed_words(&system->layout));
}

static gk_status read_packed_chunk(gk_context *context, void *job, int64_t count, void *packed) {
    gk_mc_pass *pass = job;
    pass->packed = packed;
    GK_TRY(context->backend->monte_carlo->apply_pass(context, GK_MC_READ_PACKED, pass, count));
    pass->first_packed_word += count;
    return GK_OK;
}

gk_status gk_mc_read_packed(gk_context *context, const gk_mc_system *system,
                            const gk_array *packed) {
    gk_mc_pass pass = {.system = *system};
    return gk_chunked_output(context, packed, 1, read_packed_chunk, &pass);
}

/* Unpacks on the host, so that only one bit a spin comes from a GPU. */
gk_status gk_mc_read_spins(gk_context *context, const gk_mc_system *system, int8_t *spins) {
    const gk_mc_layout *layout = &system->layout;
    const gk_ising_packing_ops *host = gk_cpu_backend.monte_carlo->packing;
    gk_array model = {
        .dtype = {GK_UINT, 4}, .ndim = 1, .shape = {gk_mc_total_packed_words(layout)}};
    gk_array packed;
    uint32_t *bits;
    GK_TRY(gk_scratch(context, &gk_cpu_backend, gk_array_bytes(&model), (void **)&bits));
    gk_array_like(&model, bits, GK_NO_GPU, &packed);
    GK_TRY(gk_mc_read_packed(context, system, &packed));
    if (layout->columns % 32) { /* Remove the padding of the rows. */
        gk_ising_pitched_copy copy = {.layout = {.lattices = layout->lattices,
                                                 .rows = layout->layers * layout->rows,
                                                 .columns = layout->columns},
                                      .target_pitch = layout->columns,
                                      .source = bits,
                                      .source_pitch = 32 * layout->row_packed_words};
        GK_TRY(gk_scratch(context, &gk_cpu_backend, gk_array_bytes(&model), (void **)&bits));
        copy.target = bits;
        GK_TRY(host->copy_pitched(context, &copy));
    }
    gk_ising_spin_encoding int8 = {.size = 1, .up = 1, .down = UINT8_MAX};
    return host->unpack(context, int8, bits, layout->lattices * gk_mc_lattice_sites(layout), spins);
}
