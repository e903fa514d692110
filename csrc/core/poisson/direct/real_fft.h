/* The real Fourier, cosine and sine transforms of length n, by a complex FFT of that same length.
 *
 * Two real lines make one complex line. With G its DFT, C = (G[k] + G[-k]) / 2 and
 * S = (G[k] - G[-k]) / 2i are both lines' sums with cosines and with sines: the modes of a periodic
 * axis. Makhoul's order, the even points and then the odd ones backward, makes the DCT-II a
 * rotation of these by t = pi k / 2n:
 *
 *     X[k] = C cos t - S sin t,    X[n - k] = C sin t + S cos t.
 *
 * That serves two cell-centred Neumann sides. Negating the odd points gives the DST-II, for two
 * Dirichlet ones. The transform is scaled to sqrt(n) times an orthogonal matrix, so its inverse is
 * its transpose: the same steps backward, with the same factors.
 *
 * The FFT works in place, by decimation in frequency, and nothing undoes its digit reversal: the
 * modes of pair i are stored as points i from either end, and the eigenvalues are listed alike.
 */
#ifndef GK_CORE_POISSON_DIRECT_REAL_FFT_H
#define GK_CORE_POISSON_DIRECT_REAL_FFT_H

#include "core/poisson/direct/fft.h"

#define GK_REAL_FFT_RADICES(X) X(16) X(12) X(10) X(9) X(8) X(7) X(6) X(5) X(4) X(3) X(2)

enum { GK_REAL_FFT_MAX_ODD_RADIX = 9, GK_REAL_FFT_MAX_PASSES = 6 };

/* A butterfly's legs lie `stride` points apart, and its results are multiplied by twiddles. */
typedef struct gk_real_fft_pass {
    int radix, stride;
    int butterflies;
    int padded_stride, padded_span; /* Between two legs, and between two groups of butterflies. */
    gk_fft_complex *twiddles;       /* [leg - 1][butterfly % stride], or null in the last pass. */
} gk_real_fft_pass;

/* Where the passes leave G[k] and G[-k]. Pair 0 has G[0] and, if n is even, G[n / 2] instead. */
typedef struct __attribute__((aligned(8))) gk_real_fft_pair {
    int32_t position, mirror;
} gk_real_fft_pair;

typedef struct gk_real_fft_plan {
    int length, pass_count;
    bool reorders, negates_odd_points;
    /* The buffer skips a place after this many points, which keeps banks from conflicting. */
    int padding_period, padded_length;
    gk_real_fft_pass passes[GK_REAL_FFT_MAX_PASSES];
    gk_real_fft_pair *pairs;
    gk_fft_complex *rotations; /* exp(i t) / sqrt(2), for each pair. */
    gk_fft_complex roots[GK_FFT_FIRST_ROOT(GK_REAL_FFT_MAX_ODD_RADIX + 2)];
} gk_real_fft_plan;

/* Where a pair's second mode is stored. If n is odd, pair 0 has only one, which is stored twice. */
GK_INLINE int gk_real_fft_mirror_slot(const gk_real_fft_plan *plan, int pair) {
    int is_odd = plan->length & 1;
    return pair == 0 && is_odd ? 0 : plan->length - 1 + is_odd - pair;
}

typedef enum gk_real_fft_action {
    GK_REAL_FFT_FORWARD,
    GK_REAL_FFT_INVERSE,
    GK_REAL_FFT_SOLVE,  /* Forward, a division by the eigenvalues of A, and inverse. */
    GK_REAL_FFT_FILTER, /* Forward, a multiplication by the filter, and inverse. */
} gk_real_fft_action;

typedef struct gk_real_fft_args {
    gk_real_fft_action action;
    gk_poisson_lines lines; /* Of fewer than 2**31 points in all. */
    /* Only to solve. A mode is multiplied by `scale` over the sum of its eigenvalues on the three
     * axes, or by 0 if that sum is 0. */
    const double *eigenvalues, *outer_eigenvalues, *inner_eigenvalues;
    int64_t inner_count;
    double scale;
    double *sums; /* If this is set, it gets each system's mode 0 before the division. */
    gk_fft_filter filter;
} gk_real_fft_args;

#endif
