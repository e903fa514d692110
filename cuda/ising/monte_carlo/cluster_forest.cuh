/* The concurrent union-find of the kernels that keep Swendsen-Wang's lattices in shared memory.
 *
 * A root's label is the fate of its cluster: to stay or to flip. Any other label is an earlier item
 * of the cluster, so a root is its first. Fates are negative, and so above all items as unsigned
 * numbers: an atomic minimum links a root, and the lesser of an item and its label is its parent,
 * or itself at a root.
 *
 * Unlike core/union_find.h, this keeps a warp in step, with votes and a fixed number of hops
 * between them. Lanes that loop over atomics on their own drift apart, and then run one by one.
 *
 * Labels are written atomically but read plainly, from the L1 cache if they are in global memory.
 * An old label is still in the cluster, or is a fate that the next link finds to be out of date.
 */
#pragma once

#include "block.cuh"

namespace gk::mc {

constexpr int STAYS = -1, FLIPS = -2;
constexpr int GHOST = 0;        /* The first item, and so always a root. It stays. */
constexpr int LABEL_PITCH = 33; /* From one packed word to the next: an odd number of banks. */

__device__ __forceinline__ int item_at(int word, int bit) { return word * LABEL_PITCH + bit + 1; }

__device__ __forceinline__ bool any_lane(bool vote) { return __ballot_sync(ALL_LANES, vote); }

struct Forest {
    static constexpr int HOPS = 5;

    int *labels;

    struct Root {
        int item, fate;
    };

    /* Two items whose clusters are yet to be united, unless they are equal. */
    struct Union {
        int a, b;
    };

    __device__ Root find(int item) const {
        int label;
        while ((label = labels[item]) >= 0)
            item = label;
        return {item, label};
    }

    /* Also makes the item a child of its root, by pointer jumping, which shortens the paths of
     * other threads. The whole warp must call, and no union may be under way. */
    __device__ Root compress(int item) const {
        Root root = {item, STAYS};
        do {
            root.item = ascend(root.item);
            root.fate = labels[root.item];
            if (root.item != item)
                lower(item, root.item);
        } while (any_lane(root.fate >= 0));
        return root;
    }

    /* Makes each `next_union()` for as long as `has_more()`. The whole warp must call. */
    template <class HasMore, class NextUnion>
    __device__ void unite_all(HasMore has_more, NextUnion next_union) const {
        for (Union pair = {GHOST, GHOST}; any_lane(pair.a != pair.b || has_more());)
            pair = advance(pair.a == pair.b && has_more() ? next_union() : pair);
    }

    __device__ void set_fate(int root, int fate) const { atomicExch(labels + root, fate); }

  private:
    /* An ancestor: the root, if that is no more than HOPS away. */
    __device__ int ascend(int item) const {
#pragma unroll
        for (int hop = 0; hop < HOPS; hop++) {
            unsigned label = labels[item], self = item;
            item = static_cast<int>(label < self ? label : self);
        }
        return item;
    }

    /* Returns the label that the item had. */
    __device__ int lower(int item, int parent) const {
#ifdef __CUDACC__
        return static_cast<int>(atomicMin(reinterpret_cast<unsigned *>(labels + item), parent));
#else
        int before = labels[item];
        labels[item] = before < 0 ? parent : min(before, parent);
        return before;
#endif
    }

    /* Links the later of two ancestors to the earlier. If it was no root, the parent that it had is
     * still to be united with that one. */
    __device__ Union advance(Union pair) const {
        int a = ascend(pair.a), b = ascend(pair.b), earlier = min(a, b);
        int parent = a == b ? STAYS : lower(a + b - earlier, earlier);
        return parent < 0 ? Union{GHOST, GHOST} : Union{parent, earlier};
    }
};

} // namespace gk::mc
