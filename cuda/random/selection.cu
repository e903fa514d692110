/* The pointwise steps of a choice, from core/random/selection.h. */
#include "random/random.cuh"

namespace gk::random {
namespace {

__global__ void __launch_bounds__(BLOCK_THREADS) search_kernel(gk_random_search search) {
    if (thread_index() < search.count)
        gk_random_search_one(&search, thread_index());
}

template <class Unit>
__global__ void __launch_bounds__(BLOCK_THREADS)
    gather_kernel(gk_random_gather gather, int64_t units) {
    int64_t unit = thread_index(), item = gather.item_units > 1 ? unit / gather.item_units : unit;
    if (unit >= units)
        return;
    int64_t source = gk_random_source_unit(&gather, item) + (unit - item * gather.item_units);
    static_cast<Unit *>(gather.target)[unit] = static_cast<const Unit *>(gather.source)[source];
}

} // namespace

gk_status search(gk_context *context, const gk_random_search *search) {
    return launch(context, search_kernel, search->count, *search);
}

gk_status gather(gk_context *context, const gk_random_gather *gather) {
    int64_t units = gather->blocks * gather->target_items * gather->item_units;
    return with_unsigned(gather->unit, [&](auto zero) {
        return launch(context, gather_kernel<decltype(zero)>, units, *gather, units);
    });
}

} // namespace gk::random
