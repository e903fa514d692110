/* The offsets of groups, by one binary search of the sorted keys for each. */
#include "counting/counting.cuh"

namespace gk::counting {
namespace {

template <class Key>
__global__ void find_offsets_kernel(const Key *__restrict__ sorted, int64_t count, int64_t groups,
                                    int64_t *__restrict__ offsets) {
    int64_t group = thread_index();
    if (group > groups)
        return;
    int64_t first = 0, last = count;
    while (first < last) {
        int64_t middle = (first + last) / 2;
        if (sorted[middle] < uint64_t(group))
            first = middle + 1;
        else
            last = middle;
    }
    offsets[group] = first;
}

} // namespace

gk_status find_offsets(gk_context *context, const gk_counting_keys *sorted, int64_t groups,
                       int64_t *offsets) {
    return with_unsigned(sorted->key_size, [&](auto key) {
        using Key = decltype(key);
        return launch(context, find_offsets_kernel<Key>, groups + 1,
                      static_cast<const Key *>(sorted->data), sorted->count, groups, offsets);
    });
}

} // namespace gk::counting
