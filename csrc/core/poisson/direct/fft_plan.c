/* The tables that make one FFT serve every sine, cosine and Hartley transform, of any length.
 *
 * With E(x) = exp(2 pi i x), and L the period, result k is the sum over j of x[j] times its mode:
 *
 *     E(-phase) F(k + b) / 2 + E(phase) F(-k - b) / 2,   F(b + m) = E(a (b + m) / L) G(m),
 *
 * where G is the DFT of length L of x[j] E(j b / L). That holds for complex x, which carries two
 * lines. If L has a large prime factor, G comes from Bluestein's convolution with a chirp instead:
 *
 *     G(m) = C(m) sum(x[j] E(j b / L) C(j) / C(m - j)),   C(t) = E(t t / 2 L).
 *
 * An FFT's stages, in order, leave the frequencies in digit-reversed order. A convolution then
 * applies its filter, and runs the same stages backward, which restores the order.
 */
#include "core/poisson/direct/fft_plan.h"

#include <string.h>

#include "core/tunable.h"

GK_COUNTER(poisson_bluestein_plans)

/* A stage's time for each value: moving it, and the arithmetic for each term of its butterfly. */
#define MOVE_COST 6.0
#define RADIX_COST 0.4

/* From an angle of at most pi / 4. */
gk_fft_complex gk_fft_root_of_unity(int64_t numerator, int64_t denominator) {
    numerator %= denominator;
    numerator += numerator < 0 ? denominator : 0;
    int64_t quarters = (8 * numerator + denominator) / (2 * denominator);
    double angle = M_PI_2 * (double)(4 * numerator - quarters * denominator) / (double)denominator;
    gk_fft_complex root = {cos(angle), sin(angle)};
    if (quarters & 1)
        root = (gk_fft_complex){-root.imaginary, root.real};
    return quarters & 2 ? (gk_fft_complex){-root.real, -root.imaginary} : root;
}

static gk_fft_complex multiply(gk_fft_complex a, gk_fft_complex b) {
    return (gk_fft_complex){a.real * b.real - a.imaginary * b.imaginary,
                            a.real * b.imaginary + a.imaginary * b.real};
}

static gk_fft_complex scale(gk_fft_complex a, double factor) {
    return (gk_fft_complex){a.real * factor, a.imaginary * factor};
}

/* ---- Bases ---- */

bool gk_fft_is_hartley(gk_fft_basis basis) { return basis.phase_eighths == 1; }

gk_fft_basis gk_fft_periodic_basis(int64_t length) {
    return (gk_fft_basis){.length = length, .period = length, .phase_eighths = 1};
}

gk_fft_basis gk_fft_basis_of(const gk_poisson_grid *grid, int axis) {
    int64_t length = grid->box.shape[axis];
    gk_poisson_side low = grid->sides[axis][GK_LOW], high = grid->sides[axis][GK_HIGH];
    if (low.condition == GK_POISSON_PERIODIC)
        return gk_fft_periodic_basis(length);
    return (gk_fft_basis){
        .length = length,
        .period = 2 * (length - 1) + low.distance + high.distance,
        .twice_a = low.distance,
        .twice_b =
            (low.condition == GK_POISSON_DIRICHLET) + (high.condition == GK_POISSON_DIRICHLET),
        .phase_eighths = low.condition == GK_POISSON_DIRICHLET ? 2 : 0,
    };
}

gk_fft_basis gk_fft_inverse_basis(gk_fft_basis basis) {
    gk_fft_basis inverse = basis;
    inverse.twice_a = basis.twice_b;
    inverse.twice_b = basis.twice_a;
    return inverse;
}

double gk_fft_eigenvalue(gk_fft_basis basis, int64_t k) {
    double sine = gk_fft_root_of_unity(2 * k + basis.twice_b, 4 * basis.period).imaginary;
    return 4 * sine * sine;
}

/* G is needed at so many values of m, from the first. */
static int64_t first_frequency(gk_fft_basis basis) {
    return gk_fft_is_hartley(basis) ? 0 : 1 - basis.length - basis.twice_b;
}

static int64_t frequency_count(gk_fft_basis basis) { return basis.length - first_frequency(basis); }

/* ---- Stages ---- */

static int odd_part(int radix) { return radix / (radix & -radix); }

/* Returns the cost, which is infinite if the size has a large prime factor. */
static double choose_stages(int64_t size, gk_fft_plan *plan) {
#define LISTED(radix) radix,
    static const int RADICES[] = {GK_FFT_RADICES(LISTED)};
    gk_fft_pass found[GK_FFT_MAX_STAGES];
    int count = 0, stride = 1;
    double cost = 0;
    for (size_t i = 0; i < sizeof RADICES / sizeof *RADICES; i++) {
        for (int radix = RADICES[i]; size / stride % radix == 0; stride *= radix) {
            found[count++] = (gk_fft_pass){.radix = radix, .stride = stride};
            cost += (double)size * (MOVE_COST + RADIX_COST * (odd_part(radix) + log2(radix)));
        }
    }
    plan->size = (int)size;
    plan->pass_count = count;
    for (int i = 0; i < count; i++)
        plan->passes[i] = found[count - 1 - i];
    return stride == size ? cost : INFINITY;
}

static bool uses_bluestein(gk_fft_basis basis, const gk_fft_plan *plan) {
    return plan->size != basis.period;
}

/* A stage's twiddles come after it on the way forward, so the next pass applies them. A convolution
 * then has the same stages in reverse order. */
static void complete_passes(gk_fft_plan *plan, bool is_convolution) {
    gk_fft_pass *passes = plan->passes;
    int stages = plan->pass_count;
    for (int i = 1; i < stages; i++)
        passes[i].twiddle_period = passes[i - 1].radix * passes[i].stride;
    for (int i = stages - 1; is_convolution && i >= 0; i--) {
        gk_fft_pass back = passes[i];
        back.twiddle_period = i == stages - 1 ? plan->size / back.radix : back.stride;
        passes[plan->pass_count++] = back;
    }
}

double gk_fft_choose_passes(gk_fft_basis basis, gk_fft_plan *plan) {
    static const int ODD_PARTS[] = {1, 3, 5, 7, 9, 15, 27, 45};
    *plan = (gk_fft_plan){.length = (int)basis.length};
    double least = choose_stages(basis.period, plan);
    for (size_t i = 0; i < sizeof ODD_PARTS / sizeof *ODD_PARTS; i++) {
        int64_t size = ODD_PARTS[i];
        while (size <= basis.period || size < frequency_count(basis) + basis.length - 1)
            size *= 2;
        gk_fft_plan convolution = *plan;
        double cost = 2 * choose_stages(size, &convolution);
        if (cost < least) {
            least = cost;
            *plan = convolution;
        }
    }
    complete_passes(plan, uses_bluestein(basis, plan));
    return least;
}

void gk_fft_allocate_tables(gk_fft_basis basis, gk_fft_plan *plan, gk_poisson_bump *bump) {
    plan->pre_twiddles = gk_poisson_bump_allocate(bump, basis.length, sizeof(gk_fft_complex));
    plan->post_twiddles = gk_poisson_bump_allocate(bump, 2 * basis.length, sizeof(gk_fft_complex));
    plan->gather = gk_poisson_bump_allocate(bump, 2 * basis.length, sizeof(int32_t));
    for (gk_fft_pass *pass = plan->passes + 1; pass < plan->passes + plan->pass_count; pass++)
        pass->twiddles = gk_poisson_bump_allocate(bump, (int64_t)pass->radix * pass->twiddle_period,
                                                  sizeof(gk_fft_complex));
}

/* Where the stages, run forward, leave a frequency. */
static int32_t digit_reversed(const gk_fft_plan *plan, int frequency) {
    int position = 0;
    for (int i = 0; i < plan->pass_count; i++) {
        position += frequency % plan->passes[i].radix * plan->passes[i].stride;
        frequency /= plan->passes[i].radix;
    }
    return position;
}

/* ---- Tables ---- */

/* Gives a pass its twiddles, from a list of them by position in the buffer. */
static void scatter_twiddles(gk_fft_pass pass, const gk_fft_complex *twiddles) {
    for (int butterfly = 0; butterfly < pass.twiddle_period; butterfly++)
        for (int i = 0, first = gk_fft_first_leg(pass, butterfly); i < pass.radix; i++)
            pass.twiddles[i * pass.twiddle_period + butterfly] = twiddles[first + i * pass.stride];
}

static void fill_twiddles(gk_fft_plan *plan, int stages, gk_fft_complex *buffer) {
    for (int i = 0; i < stages; i++) {
        gk_fft_pass stage = plan->passes[i];
        for (int odd = odd_part(stage.radix), root = 1; root <= odd / 2; root++)
            plan->roots[GK_FFT_FIRST_ROOT(odd) + root - 1] = gk_fft_root_of_unity(root, odd);
        if (i == stages - 1)
            break;
        for (int64_t k = 0; k < stage.radix; k++)
            for (int offset = 0; offset < stage.stride; offset++)
                buffer[k * stage.stride + offset] =
                    gk_fft_root_of_unity(k * offset, (int64_t)stage.radix * stage.stride);
        scatter_twiddles(plan->passes[i + 1], buffer);
        if (plan->pass_count > stages)
            scatter_twiddles(plan->passes[2 * stages - 1 - i], buffer);
    }
}

/* Bluestein's filter is transformed once, on the host, so its butterflies are plain sums. */
static void run_pass_on_host(gk_fft_pass pass, gk_fft_complex *buffer, int size) {
    gk_fft_complex roots[GK_FFT_MAX_RADIX], legs[GK_FFT_MAX_RADIX];
    for (int i = 0; i < pass.radix; i++)
        roots[i] = gk_fft_root_of_unity(i, pass.radix);
    for (int butterfly = 0; butterfly < size / pass.radix; butterfly++) {
        gk_fft_complex *first = &buffer[gk_fft_first_leg(pass, butterfly)];
        for (int64_t i = 0; i < pass.radix; i++) {
            legs[i] = first[i * pass.stride];
            if (pass.twiddles)
                legs[i] = multiply(
                    legs[i],
                    pass.twiddles[i * pass.twiddle_period + butterfly % pass.twiddle_period]);
        }
        for (int64_t k = 0; k < pass.radix; k++) {
            gk_fft_complex sum = {0, 0};
            for (int64_t i = 0, root = 0; i < pass.radix; i++) {
                gk_fft_complex term = multiply(legs[i], roots[root]);
                sum = (gk_fft_complex){sum.real + term.real, sum.imaginary + term.imaginary};
                root += root + k < pass.radix ? k : k - pass.radix;
            }
            first[k * pass.stride] = sum;
        }
    }
}

static void fill_filter(gk_fft_basis basis, gk_fft_plan *plan, int stages, gk_fft_complex *buffer) {
    int64_t size = plan->size;
    memset(buffer, 0, (size_t)size * sizeof *buffer);
    for (int64_t t = 0; t < frequency_count(basis); t++) {
        buffer[(size - t) % size] =
            scale(gk_fft_root_of_unity(-t * t, 2 * basis.period), 1 / (double)size);
        if (t < basis.length)
            buffer[t] = buffer[(size - t) % size];
    }
    for (int i = 0; i < stages; i++)
        run_pass_on_host(plan->passes[i], buffer, (int)size);
    scatter_twiddles(plan->passes[stages], buffer);
    gk_counter_add(&poisson_bluestein_plans, 1);
}

/* A point or a mode that lies on an axis of symmetry counts half. */
static double quadrature_weight(gk_fft_basis basis, int64_t j) {
    return !gk_fft_is_hartley(basis) && (2 * j + basis.twice_a) % basis.period == 0 ? 0.5 : 1;
}

/* Angles are whole multiples of 2 pi / (8 L). A convolution runs two forward DFTs, and no inverse
 * one, so its result comes out mirrored. */
gk_status gk_fft_fill_tables(gk_context *context, gk_fft_basis basis, gk_fft_plan *plan) {
    int64_t length = basis.length, period = basis.period, size = plan->size;
    int64_t chirp = uses_bluestein(basis, plan) ? 4 : 0;
    int stages = plan->pass_count / (chirp ? 2 : 1);
    gk_fft_complex *buffer;
    GK_TRY(GK_SCRATCH(context, &gk_cpu_backend, size, buffer));
    fill_twiddles(plan, stages, buffer);
    if (chirp)
        fill_filter(basis, plan, stages, buffer);
    for (int64_t j = 0; j < length; j++)
        plan->pre_twiddles[j] =
            scale(gk_fft_root_of_unity(4 * j * basis.twice_b + chirp * j * j, 8 * period),
                  quadrature_weight(basis, j));
    for (int64_t i = 0; i < 2 * length; i++) {
        int64_t sign = i < length ? 1 : -1;
        int64_t m = i < length ? i : length - i - basis.twice_b;
        m += m < first_frequency(basis) ? period : 0;
        int64_t angle = (2 * m + basis.twice_b) * 2 * basis.twice_a + chirp * m * m -
                        sign * basis.phase_eighths * period;
        plan->post_twiddles[i] = scale(gk_fft_root_of_unity(angle, 8 * period), 0.5);
        plan->gather[i] = chirp ? (int32_t)((size - m) % size)
                                : digit_reversed(plan, (int)((m + period) % period));
    }
    return GK_OK;
}
