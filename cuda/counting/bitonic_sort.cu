/* Bitonic sort in a warp's registers, of as many whole rows as fit: one read and one write of
 * global memory.
 *
 * Rows are padded to a power of two and laid end to end in the warp's *slots*, of which each lane
 * holds consecutive ones. A slot holds a key's bin. For argsort its column is packed below the bin,
 * which makes the sort stable. `Packed` is the smaller of uint32_t and uint64_t that holds both.
 */
#include "counting/counting.cuh"

namespace gk::counting {
namespace {

constexpr int THREADS = 128;
constexpr int LANE_BYTES = 128;
constexpr int LOADS = 16; /* In flight for each thread. */

template <class Packed> constexpr int LANE_SLOTS = LANE_BYTES / sizeof(Packed);
template <class Packed> constexpr int WARP_SLOTS = LANE_SLOTS<Packed> * WARP;

/* One lane's part of the sorting network. Each merge begins by comparing mirrored slots, so that
 * every comparator sorts in ascending order. */
template <class Packed> struct BitonicNetwork {
    static constexpr int ITEMS = LANE_SLOTS<Packed>;
    Packed items[ITEMS];

    __device__ static Packed min_or_max(bool wants_min, Packed a, Packed b) {
        Packed least = a < b ? a : b, greatest = a < b ? b : a;
        return wants_min ? least : greatest;
    }

    /* Compares and exchanges each of this lane's items i with item i ^ mask. */
    __device__ __forceinline__ void compare_exchange(int mask) {
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            if (int j = (i ^ mask) % ITEMS; i < j) {
                Packed a = items[i], b = items[j];
                items[i] = min_or_max(true, a, b);
                items[j] = min_or_max(false, a, b);
            }
        }
    }

    /* The half-cleaners within a lane, from `max_stride` down to 1. */
    __device__ __forceinline__ void half_clean(int max_stride) {
#pragma unroll
        for (int stride = ITEMS / 2; stride > 0; stride /= 2)
            if (stride <= max_stride)
                compare_exchange(stride);
    }

    /* Merges the sorted halves of each group of `lanes`, by shuffles. */
    __device__ __forceinline__ void merge_lanes(int lanes) {
        bool in_lower_half = !(lane_index() & lanes / 2);
#pragma unroll
        for (int i = 0; i < ITEMS / 2; i++) {
            Packed &a = items[i], &b = items[ITEMS - 1 - i];
            Packed mirror_of_a = __shfl_xor_sync(ALL_LANES, b, lanes - 1);
            Packed mirror_of_b = __shfl_xor_sync(ALL_LANES, a, lanes - 1);
            a = min_or_max(in_lower_half, a, mirror_of_a);
            b = min_or_max(in_lower_half, b, mirror_of_b);
        }
        for (int distance = lanes / 4; distance > 0; distance /= 2) {
#pragma unroll
            for (Packed &item : items)
                item = min_or_max(!(lane_index() & distance), item,
                                  __shfl_xor_sync(ALL_LANES, item, distance));
        }
        half_clean(ITEMS / 2);
    }

    /* Sorts each group of `row_slots`, a power of two: first within lanes, and then across them. */
    __device__ __forceinline__ void sort(int row_slots) {
#pragma unroll
        for (int size = 2; size <= ITEMS; size *= 2) {
            if (size <= row_slots) {
                compare_exchange(size - 1);
                half_clean(size / 4);
            }
        }
        for (int lanes = 2; lanes * ITEMS <= row_slots; lanes *= 2)
            merge_lanes(lanes);
    }
};

template <class Key, class Packed>
__global__ void __launch_bounds__(THREADS, 6)
    bitonic_sort_kernel(gk_counting_keys keys, int column_bits, Key *sorted, int64_t *order) {
    constexpr int ITEMS = LANE_SLOTS<Packed>;
    /* Global memory is accessed striped across the lanes, and the network wants each lane's slots
     * consecutive. This transposes between the two, and is padded against bank conflicts. */
    __shared__ Packed transpose[THREADS / WARP][WARP][ITEMS + 1];
    auto &slots = transpose[warp_index()];
    uint32_t row_length = uint32_t(keys.row_length);
    uint32_t warp_keys = (WARP_SLOTS<Packed> >> column_bits) * row_length;
    int64_t start = (int64_t{blockIdx.x} * (THREADS / WARP) + warp_index()) * warp_keys;
    uint32_t count = uint32_t(gk_clamp(keys.count - start, 0, warp_keys));
    uint32_t column_mask = (1u << column_bits) - 1;
    int index_bits = order ? column_bits : 0;
    uint32_t index_mask = order ? column_mask : 0;
    BinMap<Key> map(keys);
    /* This lane's striped slots, and the position of each one's key, or `count` for padding. */
    auto position_of = [&](int item) {
        uint32_t slot = item * WARP + lane_index(), column = slot & column_mask;
        return column < row_length ? (slot >> column_bits) * row_length + column : count;
    };
    auto striped_slot = [&](int item) -> Packed & {
        return slots[item * (WARP / ITEMS) + lane_index() / ITEMS][lane_index() % ITEMS];
    };

    /* 1. Load and pack. Padding is the greatest key, in a column past the row's end. */
    const Key *data = static_cast<const Key *>(keys.data) + start;
    Key padding = map.key(RegisterOf<Key>(keys.max_bin));
#pragma unroll 1
    for (int first = 0; first < ITEMS; first += LOADS) {
        RegisterOf<Key> loaded[LOADS];
#pragma unroll
        for (int load = 0; load < LOADS; load++)
            loaded[load] =
                position_of(first + load) < count ? data[position_of(first + load)] : padding;
        __syncwarp(); /* Keeps the compiler from waiting for one load before the next. */
#pragma unroll
        for (int load = 0; load < LOADS; load++)
            striped_slot(first + load) = Packed(map.bin(loaded[load])) << index_bits |
                                         (((first + load) * WARP + lane_index()) & index_mask);
    }
    __syncwarp();

    /* 2. Sort in registers. */
    BitonicNetwork<Packed> network;
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        network.items[item] = slots[lane_index()][item];
    network.sort(1 << column_bits);
#pragma unroll
    for (int item = 0; item < ITEMS; item++)
        slots[lane_index()][item] = network.items[item];
    __syncwarp();

    /* 3. Unpack and store. */
    auto store = [&](auto *target, auto unpack) {
#pragma unroll 8
        for (int item = 0; item < ITEMS; item++) {
            auto value = unpack(striped_slot(item));
            if (uint32_t position = position_of(item); position < count)
                target[position] = value;
        }
    };
    if (sorted)
        store(sorted + start,
              [&](Packed packed) { return map.key(RegisterOf<Key>(packed >> index_bits)); });
    if (order)
        store(order + start, [&](Packed packed) { return uint32_t(packed) & index_mask; });
}

int column_bits(const gk_counting_keys &keys) { return gk_bit_length(keys.row_length - 1); }

int packed_bits(const gk_counting_keys &keys, bool with_indices) {
    return gk_bit_length(keys.max_bin) + (with_indices ? column_bits(keys) : 0);
}

template <class Key, class Packed>
gk_status launch_bitonic_sort(gk_context *context, const gk_counting_keys &keys, void *sorted,
                              int64_t *order) {
    int64_t block_rows = (WARP_SLOTS<Packed> >> column_bits(keys)) * (THREADS / WARP);
    Grid grid = {.blocks = gk_ceil_div(keys.count / keys.row_length, block_rows),
                 .threads = THREADS};
    return launch(context, bitonic_sort_kernel<Key, Packed>, grid, keys, column_bits(keys),
                  static_cast<Key *>(sorted), order);
}

} // namespace

bool fits_bitonic_sort(const gk_counting_keys *keys, bool with_indices) {
    static_assert(WARP_SLOTS<uint32_t> == MAX_BITONIC_ROW_LENGTH);
    int bits = packed_bits(*keys, with_indices);
    return bits <= 64 &&
           keys->row_length <= (bits <= 32 ? WARP_SLOTS<uint32_t> : WARP_SLOTS<uint64_t>);
}

gk_status bitonic_sort(gk_context *context, const gk_counting_keys *keys, void *sorted,
                       int64_t *order) {
    return with_unsigned(keys->key_size, [&](auto key) {
        using Key = decltype(key);
        if constexpr (sizeof(Key) > 2)
            if (packed_bits(*keys, order != nullptr) > 32)
                return launch_bitonic_sort<Key, uint64_t>(context, *keys, sorted, order);
        return launch_bitonic_sort<Key, uint32_t>(context, *keys, sorted, order);
    });
}

} // namespace gk::counting
