/* Run-length decoding of a histogram's offsets into sorted keys, 16 bytes at a time. See
 * core/counting/counting_sort.h. */
#pragma once

#include "core/counting/counting_sort.h"
#include "counting/counting.cuh"

namespace gk::counting {

/* Gives the sorted keys at ascending positions. */
template <class Key> struct RunDecoder {
    const int64_t *offsets;
    BinMap<Key> map;
    int64_t bins, last_entry, entry, entry_end;
    int64_t row_offset; /* The first entry of the current row. */
    Key key;

    __device__ RunDecoder(const gk_counting_keys &keys, const int64_t *offsets, int64_t entries,
                          int64_t position)
        : offsets(offsets), map(keys), bins(gk_counting_bins(&keys)), last_entry(entries - 1) {
        entry = gk_counting_find_entry(offsets, 0, last_entry, position);
        entry_end = gk_counting_entry_end(offsets, entry, last_entry);
        row_offset = entries == bins ? 0 : entry / bins * bins;
        key = map.key(RegisterOf<Key>(entry - row_offset));
    }

    /* Tries the current entry, then the next, and only then a binary search. */
    __device__ Key key_at(int64_t position) {
        if (position < entry_end)
            return key;
        entry_end = gk_counting_entry_end(offsets, ++entry, last_entry);
        if (position >= entry_end) {
            entry = gk_counting_find_entry(offsets, entry + 1, last_entry, position);
            entry_end = gk_counting_entry_end(offsets, entry, last_entry);
        }
        while (entry - row_offset >= bins)
            row_offset += bins;
        return key = map.key(RegisterOf<Key>(entry - row_offset));
    }

    /* Positions outside 0 to `end` get an arbitrary key. */
    __device__ Vector<Key> vector_at(int64_t position, int64_t end) {
        Vector<Key> vector;
        if (position + Vector<Key>::KEYS <= entry_end) {
#pragma unroll
            for (Key &element : vector.keys)
                element = key;
        } else {
#pragma unroll
            for (Key &element : vector.keys)
                element = key_at(gk_min(position++, end - 1));
        }
        return vector;
    }
};

/* Stores the vector's keys whose positions lie from 0 up to `end`. */
template <class Key>
__device__ __forceinline__ void store_vector(Vector<Key> vector, int64_t position, int64_t end,
                                             Key *sorted) {
    if (position >= 0 && position + Vector<Key>::KEYS <= end) {
        uint4 bits;
        memcpy(&bits, &vector, sizeof bits);
        __stwb(reinterpret_cast<uint4 *>(sorted + position), bits);
        return;
    }
#pragma unroll
    for (int i = 0; i < Vector<Key>::KEYS; i++)
        if (position + i >= 0 && position + i < end)
            sorted[position + i] = vector.keys[i];
}

} // namespace gk::counting
