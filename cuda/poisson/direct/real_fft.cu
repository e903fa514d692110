/* The transforms of core/poisson/direct/real_fft.h.
 *
 * A block takes a few neighbouring pairs of lines, one pair for each lane, and several workers
 * share a pair's butterflies. Butterflies are done in registers. The outermost pass reads or writes
 * global memory itself, and between the others the values go through shared memory. Neighbouring
 * threads are the workers of one lane along the last axis, and otherwise one worker's lanes, so
 * that their accesses coalesce either way.
 */
#include <cfloat>
#include <type_traits>

#include "poisson/divisor.cuh"
#include "poisson/poisson.cuh"

namespace gk::poisson {
namespace {

/* fft.inc gives the DFT of one butterfly, whose buffer is then an array of registers. */
using lanes = double;
#define LANE(vector, i) (vector)
using complex_lanes = gk_fft_complex;
using fft_buffer = complex_lanes *;

GK_DEVICE complex_lanes *buffer_at(fft_buffer buffer, int position) { return buffer + position; }

#include "core/poisson/direct/fft.inc"

using Complex = gk_fft_complex;

GK_TUNABLE(poisson_real_fft_values, INT64_MAX)

constexpr int MAX_THREADS = 512; /* A multiprocessor has registers for this many. */
/* Small blocks let one compute while another waits for memory. */
constexpr int USUAL_THREADS = 128;
constexpr int MIN_WORKER_POINTS = 4, MODE_PAIRS = 4;

/* A divisor that gives remainders too. */
struct Modulus : Divisor {
    int value;

    static Modulus of(int64_t value) { return {Divisor::of(int(value)), int(value)}; }

    __device__ __forceinline__ int remainder(int n) const { return n - quotient(n) * value; }
};

struct Layout {
    int lanes, workers;
    int lane_step, position_step; /* In shared memory. */
    bool is_adjacent;             /* A pair of lines is an aligned line of complex values. */
    Modulus neighbours;           /* The lanes or the workers, whichever vary with the thread. */
    Modulus system_pairs, stride, inner_count;
    Divisor padding_period, pass_strides[GK_REAL_FFT_MAX_PASSES];
};

/* Tables are only read, so these loads may come before earlier stores. */
template <class T> __device__ __forceinline__ T from_table(const T *entry) {
#ifdef __CUDACC__
    auto bits =
        __ldg(reinterpret_cast<const std::conditional_t<sizeof(T) == 16, double2, int2> *>(entry));
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
#else
    return *entry;
#endif
}

/* Where a pair of lines lies in the input or the output. */
struct Lines {
    int start;  /* The first line's first point. */
    int second; /* The second line's offset from the first, or 0 if there is none. */
    int length;
};

/* A thread's pair of lines, and its share of the work on them. */
struct Pair {
    const gk_poisson_lines &lines;
    const Layout &layout;
    bool convolves;   /* A constant. Only then may lines be shorter in memory than the transform. */
    int system, line; /* The first line's number in its system. */
    Lines input, output;
    Complex *buffer;
    int worker;

    __device__ __forceinline__ Complex &at(int position) const {
        return buffer[position * layout.position_step];
    }

    /* Both move the points `point_of(i)`, for i below COUNT. */
    template <int COUNT, class PointOf>
    __device__ __forceinline__ void load(Complex *x, PointOf point_of) const {
        auto index_of = [&](int i) { return input.start + point_of(i) * layout.stride.value; };
        auto is_stored = [&](int i) { return !convolves || point_of(i) < input.length; };
        if (layout.is_adjacent) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                x[i] = is_stored(i) ? *reinterpret_cast<const Complex *>(lines.input + index_of(i))
                                    : Complex{};
            return;
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            int index = index_of(i);
            x[i] = {is_stored(i) ? lines.input[index] : 0,
                    is_stored(i) && input.second ? lines.input[index + input.second] : 0};
        }
    }

    template <int COUNT, class PointOf>
    __device__ __forceinline__ void store(const Complex *x, PointOf point_of) const {
        auto index_of = [&](int i) { return output.start + point_of(i) * layout.stride.value; };
        auto is_stored = [&](int i) { return !convolves || point_of(i) < output.length; };
        if (layout.is_adjacent) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                if (is_stored(i))
                    *reinterpret_cast<Complex *>(lines.output + index_of(i)) = x[i];
            return;
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            int index = index_of(i);
            if (is_stored(i))
                lines.output[index] = x[i].real;
            if (is_stored(i) && output.second)
                lines.output[index + output.second] = x[i].imaginary;
        }
    }
};

/* ---- Passes ---- */

template <int RADIX>
__device__ __forceinline__ void apply_twiddles(Complex *x, const gk_real_fft_pass &pass,
                                               int offset) {
#pragma unroll
    for (int leg = 1; leg < RADIX; leg++)
        x[leg] = multiply(x[leg], from_table(pass.twiddles + ((leg - 1) * pass.stride + offset)));
}

template <int RADIX>
__device__ __forceinline__ void run_pass(const gk_real_fft_plan &plan, int number, const Pair &pair,
                                         bool is_forward) {
    const gk_real_fft_pass &pass = plan.passes[number];
    const Layout &layout = pair.layout;
#pragma unroll 1
    for (int butterfly = pair.worker; butterfly < pass.butterflies; butterfly += layout.workers) {
        int group = layout.pass_strides[number].quotient(butterfly);
        int offset = butterfly - group * pass.stride;
        Complex *legs =
            &pair.at(group * pass.padded_span + offset + layout.padding_period.quotient(offset));
        int leg_step = pass.padded_stride * layout.position_step;
        auto point_of = [&](int leg) {
            int position = butterfly + leg * pass.stride;
            return plan.reorders ? min(2 * position, 2 * (plan.length - position) - 1) : position;
        };
        Complex x[RADIX];
        auto negate_odd_points = [&] {
#pragma unroll
            for (int leg = 0; leg < RADIX; leg++)
                x[leg] = scale(x[leg], point_of(leg) & 1 ? -1 : 1);
        };

        if (number == 0 && is_forward) {
            pair.load<RADIX>(x, point_of);
            if (plan.negates_odd_points)
                negate_odd_points();
        } else {
#pragma unroll
            for (int leg = 0; leg < RADIX; leg++)
                x[leg] = legs[leg * leg_step];
        }

        if (pass.twiddles && !is_forward)
            apply_twiddles<RADIX>(x, pass, offset);
        run_butterfly(x, gk_fft_pass{RADIX, 1, 1, nullptr}, RADIX, 0, plan.roots);
        if (pass.twiddles && is_forward)
            apply_twiddles<RADIX>(x, pass, offset);

        if (number == 0 && !is_forward) {
            if (plan.negates_odd_points)
                negate_odd_points();
            pair.store<RADIX>(x, point_of);
        } else {
#pragma unroll
            for (int leg = 0; leg < RADIX; leg++)
                legs[leg * leg_step] = x[leg];
        }
    }
}

__device__ __forceinline__ void run_any_pass(const gk_real_fft_plan &plan, int number,
                                             const Pair &pair, bool is_forward) {
    switch (plan.passes[number].radix) {
#define PASS_CASE(radix)                                                                           \
    case radix: return run_pass<radix>(plan, number, pair, is_forward);
        GK_REAL_FFT_RADICES(PASS_CASE)
    }
}

/* ---- Between the DFT and the modes ---- */

struct Two {
    Complex own, mirror;
};

__device__ __forceinline__ Two modes_of(Two dft, Complex turn) {
    Complex cosines = add(dft.own, dft.mirror), sines = times_i(subtract(dft.mirror, dft.own));
    return {add_scaled(scale(cosines, turn.real), sines, -turn.imaginary),
            add_scaled(scale(sines, turn.real), cosines, turn.imaginary)};
}

__device__ __forceinline__ Two dft_of(Two modes, Complex turn) {
    Complex cosines = add_scaled(scale(modes.own, turn.real), modes.mirror, turn.imaginary);
    Complex sines = add_scaled(scale(modes.mirror, turn.real), modes.own, -turn.imaginary);
    return {subtract(cosines, times_i(sines)), add(cosines, times_i(sines))};
}

/* A worker takes a few pairs of modes at a time, so that their loads overlap. Beyond the last pair
 * it repeats its first, and stores nothing. */
struct ModePairs {
    const gk_real_fft_plan &plan;
    const Pair &pair;
    int first;
    gk_real_fft_pair places[MODE_PAIRS];
    Complex turns[MODE_PAIRS];

    __device__ __forceinline__ ModePairs(const gk_real_fft_plan &plan, const Pair &pair, int first)
        : plan(plan), pair(pair), first(first) {
#pragma unroll
        for (int i = 0; i < MODE_PAIRS; i++) {
            places[i] = from_table(plan.pairs + slot(i));
            turns[i] = from_table(plan.rotations + slot(i));
        }
    }

    __device__ __forceinline__ bool has(int i) const {
        return 2 * (first + i * pair.layout.workers) < plan.length;
    }

    __device__ __forceinline__ int slot(int i, bool of_mirror = false) const {
        int own = has(i) ? first + i * pair.layout.workers : first;
        return of_mirror ? gk_real_fft_mirror_slot(&plan, own) : own;
    }

    __device__ __forceinline__ bool is_pair_0(int i) const { return i == 0 && first == 0; }

    __device__ __forceinline__ Two read(int i) const {
        Two dft = {pair.at(places[i].position), pair.at(places[i].mirror)};
        return is_pair_0(i) ? dft : modes_of(dft, turns[i]);
    }

    __device__ __forceinline__ void write(int i, Two modes) const {
        Two dft = is_pair_0(i) ? modes : dft_of(modes, turns[i]);
        if (has(i)) {
            pair.at(places[i].position) = dft.own;
            pair.at(places[i].mirror) = dft.mirror;
        }
    }
};

__device__ __forceinline__ void store_modes(const ModePairs &some) {
#pragma unroll
    for (int i = 0; i < MODE_PAIRS; i++) {
        Two modes = some.read(i);
        Complex both[] = {modes.own, modes.mirror};
        if (some.has(i))
            some.pair.store<2>(both, [&](int j) { return some.slot(i, j); });
    }
}

__device__ __forceinline__ void load_modes(const ModePairs &some) {
    Complex x[2 * MODE_PAIRS];
    some.pair.load<2 * MODE_PAIRS>(x, [&](int j) { return some.slot(j / 2, j % 2); });
#pragma unroll
    for (int i = 0; i < MODE_PAIRS; i++)
        some.write(i, {x[2 * i], x[2 * i + 1]});
}

/* To about a unit in the last place, or 0 for 0. A division would branch, and so keep others from
 * overlapping with it. */
__device__ __forceinline__ double reciprocal(double x) {
#ifdef __CUDACC__
    double y;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    double error = fma(-x, y, 1.0);
    y = fma(y, fma(error, error, error), y);
    y = fma(y, fma(-x, y, 1.0), y);
#else
    double y = 1 / x;
#endif
    return x >= DBL_MIN ? y : 0;
}

__device__ __forceinline__ void divide_modes(const ModePairs &some, const gk_real_fft_args &args) {
    const Pair &pair = some.pair;
    auto eigenvalue_of = [&](int line) {
        return __ldg(args.outer_eigenvalues + pair.layout.inner_count.quotient(line)) +
               __ldg(args.inner_eigenvalues + pair.layout.inner_count.remainder(line));
    };
    double first = eigenvalue_of(pair.line),
           second = eigenvalue_of(pair.line + (pair.input.second != 0));
    auto divided = [&](Complex mode, int slot) {
        double eigenvalue = __ldg(args.eigenvalues + slot);
        return Complex{mode.real * (args.scale * reciprocal(eigenvalue + first)),
                       mode.imaginary * (args.scale * reciprocal(eigenvalue + second))};
    };
    Two modes[MODE_PAIRS];
#pragma unroll
    for (int i = 0; i < MODE_PAIRS; i++)
        modes[i] = some.read(i);
    double sum = modes[0].own.real;
#pragma unroll
    for (int i = 0; i < MODE_PAIRS; i++)
        some.write(
            i, {divided(modes[i].own, some.slot(i)), divided(modes[i].mirror, some.slot(i, true))});
    if (args.sums && pair.line == 0 && some.is_pair_0(0))
        args.sums[pair.system] = sum;
}

/* Every plane has an even number of lines. */
__device__ __forceinline__ void filter_modes(const ModePairs &some, const gk_fft_filter &filter) {
    const double *first = gk_fft_filter_row(&filter, some.pair.system, some.pair.line);
    const double *second = gk_fft_filter_row(&filter, some.pair.system, some.pair.line + 1);
    auto factors_at = [&](int slot) {
        int frequency = __ldg(filter.frequencies[2] + slot);
        return Complex{__ldg(first + frequency), __ldg(second + frequency)};
    };
    auto times = [](Complex mode, Complex factors) {
        return Complex{mode.real * factors.real, mode.imaginary * factors.imaginary};
    };
    Two modes[MODE_PAIRS];
#pragma unroll
    for (int i = 0; i < MODE_PAIRS; i++) {
        Complex own = factors_at(some.slot(i));
        Complex mirror = some.is_pair_0(i) ? factors_at(some.slot(i, true)) : own;
        modes[i] = some.read(i);
        modes[i] = {times(modes[i].own, own), times(modes[i].mirror, mirror)};
    }
#pragma unroll
    for (int i = 0; i < MODE_PAIRS; i++)
        some.write(i, modes[i]);
}

/* ---- The kernel ---- */

/* Lines pair up within a system, so that it is solved as if alone. A thread with no pair gets a
 * worker's number that is too high for any work. */
__device__ __forceinline__ Pair find_pair(const gk_poisson_lines &lines, const Layout &layout,
                                          bool convolves) {
    int length = int(lines.length), count = int(lines.count), stride = layout.stride.value;
    int slow = layout.neighbours.quotient(threadIdx.x),
        fast = layout.neighbours.remainder(threadIdx.x);
    int lane = stride == 1 ? slow : fast, worker = stride == 1 ? fast : slow;
    int number = blockIdx.x * layout.lanes + lane, system = layout.system_pairs.quotient(number);
    bool is_idle = system >= lines.systems || lane >= layout.lanes || worker >= layout.workers;
    int line = 2 * layout.system_pairs.remainder(number),
        first = is_idle ? 0 : system * count + line;
    int across = layout.stride.remainder(first);
    auto place = [&](int stored) {
        int second = across + 1 < stride ? 1 : stride * stored - across;
        return Lines{(first - across) * stored + across, line + 1 < count ? second : 0, stored};
    };
    return {.lines = lines,
            .layout = layout,
            .convolves = convolves,
            .system = system,
            .line = line,
            .input = place(convolves ? int(lines.input_length) : length),
            .output = place(convolves ? int(lines.output_length) : length),
            .buffer = shared_memory<Complex>() + lane * layout.lane_step,
            .worker = is_idle ? length : worker};
}

template <bool CONVOLVES>
__global__
__launch_bounds__(MAX_THREADS) void transform_pairs(const __grid_constant__ gk_real_fft_plan plan,
                                                    const __grid_constant__ gk_real_fft_args args,
                                                    const __grid_constant__ Layout layout) {
    if (gk_poisson_lines_are_skipped(&args.lines))
        return;
    Pair pair = find_pair(args.lines, layout, CONVOLVES);

    /* Stages below 0 are the forward passes, and those above 0 the inverse ones. */
    int count = plan.pass_count, last = args.action == GK_REAL_FFT_FORWARD ? 0 : count;
    for (int stage = args.action == GK_REAL_FFT_INVERSE ? 0 : -count;; stage++) {
        if (stage != 0)
            run_any_pass(plan, stage < 0 ? count + stage : count - stage, pair, stage < 0);
#pragma unroll 1
        for (int i = pair.worker; stage == 0 && 2 * i < plan.length;
             i += MODE_PAIRS * layout.workers) {
            if (args.action == GK_REAL_FFT_FORWARD)
                store_modes({plan, pair, i});
            else if (args.action == GK_REAL_FFT_INVERSE)
                load_modes({plan, pair, i});
            else if (CONVOLVES)
                filter_modes({plan, pair, i}, args.filter);
            else
                divide_modes({plan, pair, i}, args);
        }
        if (stage == last)
            break;
        __syncthreads();
    }
}

bool is_aligned(const double *vector) {
    return reinterpret_cast<uintptr_t>(vector) % sizeof(Complex) == 0;
}

/* One for each butterfly of the largest radix, or more while the GPU has threads to spare. */
int choose_workers(const gk_context *context, const gk_real_fft_plan &plan, int64_t pairs) {
    int workers = plan.passes[0].butterflies;
    while (2 * workers * MIN_WORKER_POINTS <= plan.length &&
           2 * workers * pairs <= hardware(context).multiprocessors * MAX_THREADS)
        workers *= 2;
    return int(gk_min(workers, MAX_THREADS));
}

/* A power of two. Across the lines, it takes two lanes to fill a sector of memory. */
int choose_lanes(const gk_context *context, const gk_real_fft_plan &plan, int64_t stride,
                 int64_t pairs, int workers) {
    int64_t least = gk_max(stride == 1 ? 1 : 2, WARP / workers);
    int64_t most =
        gk_min(MAX_THREADS / workers, real_fft_buffer_values(context) / plan.padded_length);
    int64_t wanted =
        gk_min(USUAL_THREADS / workers, pairs / (2 * hardware(context).multiprocessors));
    return 1 << (gk_bit_length(gk_max(gk_min(gk_max(wanted, least), most), 1)) - 1);
}

Layout choose_layout(const gk_context *context, const gk_real_fft_plan &plan,
                     const gk_real_fft_args &args, int64_t pairs) {
    const gk_poisson_lines &lines = args.lines;
    int workers = choose_workers(context, plan, pairs);
    int lanes = choose_lanes(context, plan, lines.stride, pairs, workers);
    Layout layout = {.lanes = lanes,
                     .workers = workers,
                     .lane_step = lines.stride == 1 ? plan.padded_length : 1,
                     .position_step = lines.stride == 1 ? 1 : lanes,
                     .is_adjacent = lines.stride % 2 == 0 && is_aligned(lines.input) &&
                                    is_aligned(lines.output),
                     .neighbours = Modulus::of(lines.stride == 1 ? workers : lanes),
                     .system_pairs = Modulus::of(gk_ceil_div(lines.count, 2)),
                     .stride = Modulus::of(lines.stride),
                     .inner_count = Modulus::of(gk_max(args.inner_count, 1)),
                     .padding_period = Divisor::of(plan.padding_period),
                     .pass_strides = {}};
    for (int i = 0; i < plan.pass_count; i++)
        layout.pass_strides[i] = Divisor::of(plan.passes[i].stride);
    return layout;
}

} // namespace

int64_t real_fft_buffer_values(const gk_context *context) {
    return gk_min(hardware(context).shared_bytes / sizeof(Complex),
                  gk_tunable_get(&poisson_real_fft_values));
}

gk_status real_fft(gk_context *context, const gk_real_fft_plan *plan,
                   const gk_real_fft_args *args) {
    int64_t pairs = args->lines.systems * gk_ceil_div(args->lines.count, 2);
    Layout layout = choose_layout(context, *plan, *args, pairs);
    Grid grid = {.blocks = gk_ceil_div(pairs, layout.lanes),
                 .threads = int(gk_round_up(layout.lanes * layout.workers, WARP)),
                 .shared_bytes = sizeof(Complex) * layout.lanes * plan->padded_length};
    const gk_poisson_lines &lines = args->lines;
    bool convolves = args->action == GK_REAL_FFT_FILTER ||
                     gk_min(lines.input_length, lines.output_length) < lines.length;
    return launch(context, convolves ? transform_pairs<true> : transform_pairs<false>, grid, *plan,
                  *args, layout);
}

} // namespace gk::poisson
