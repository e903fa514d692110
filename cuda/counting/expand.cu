/* Writes sorted keys from a scanned table, 16 bytes at a time.
 *
 * The output is divided evenly, so skew does not matter. A block looks up the entries at the two
 * ends of its tile. They are mostly the same, and then the searches inside it take no step.
 */
#include "counting/counting.cuh"

namespace gk {
namespace {

constexpr int STORES = 8;
constexpr int TILE_VECTORS = STORES * BLOCK_THREADS;

/* `lead` is how many keys `sorted` lies past a 16-byte boundary. */
template <class Key>
__global__ void expand_tile(gk_keys keys, const int64_t *__restrict__ offsets, int64_t entries,
                            int lead, Key *__restrict__ sorted) {
    constexpr int KEYS = Vector<Key>::KEYS;
    int64_t start = int64_t{blockIdx.x} * TILE_VECTORS * KEYS - lead;
    int64_t end = gk_min(start + TILE_VECTORS * KEYS, keys.count);
    int64_t entry = gk_find_entry(offsets, 0, entries - 1, gk_max(start, 0));
    int64_t entry_end = offsets[entry + 1];
    int64_t last = entry_end >= end ? entry : gk_find_entry(offsets, entry, entries - 1, end - 1);

    Coder<Key> coder(keys);
    int64_t bins = gk_bins(&keys);
    int64_t row_start = entries == bins ? 0 : entry / bins * bins;
    Key key = coder.key(WordOf<Key>(entry - row_start));
    auto key_at = [&](int64_t place) {
        if (place >= entry_end) {
            entry = gk_find_entry(offsets, entry + 1, last, place);
            entry_end = offsets[entry + 1];
            while (entry - row_start >= bins)
                row_start += bins;
            key = coder.key(WordOf<Key>(entry - row_start));
        }
        return key;
    };

    for (int64_t place = start + threadIdx.x * KEYS; place < end; place += BLOCK_THREADS * KEYS) {
        if (place < 0 || place + KEYS > end) {
            for (int64_t at = gk_max(place, 0); at < gk_min(place + KEYS, end); at++)
                sorted[at] = key_at(at);
            continue;
        }
        Vector<Key> vector;
        key_at(place);
        if (place + KEYS <= entry_end) {
#pragma unroll
            for (int at = 0; at < KEYS; at++)
                vector.keys[at] = key;
        } else {
#pragma unroll
            for (int at = 0; at < KEYS; at++)
                vector.keys[at] = key_at(place + at);
        }
        *reinterpret_cast<Vector<Key> *>(sorted + place) = vector;
    }
}

} // namespace

gk_status expand(gk_context *context, const gk_keys *keys, const int64_t *offsets, void *sorted) {
    return with_unsigned(keys->size, [&](auto key) {
        using Key = decltype(key);
        int lead = reinterpret_cast<uintptr_t>(sorted) % 16 / sizeof(Key);
        Grid grid = {gk_ceil_div(lead + keys->count, TILE_VECTORS * Vector<Key>::KEYS)};
        return launch(context, expand_tile<Key>, grid, *keys, offsets, gk_table_size(keys), lead,
                      static_cast<Key *>(sorted));
    });
}

} // namespace gk
