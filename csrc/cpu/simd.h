/* A file named *.simd.c is compiled once for each instruction set, with GK_SIMD_LEVEL defined as
 * its name. It exports a table of kernels as GK_SIMD_NAME(table). */
#ifndef GK_CPU_SIMD_H
#define GK_CPU_SIMD_H

#include "backend.h"

#define GK_SIMD_PASTE(name, level) name##_##level
#define GK_SIMD_EXPAND(name, level) GK_SIMD_PASTE(name, level)
#define GK_SIMD_NAME(name) GK_SIMD_EXPAND(name, GK_SIMD_LEVEL)

#define GK_SIMD_DECLARE(type, name) extern const type name##_baseline, name##_avx2, name##_avx512

#ifdef __x86_64__
#define GK_SIMD_SELECT(name)                                                                       \
    (gk_simd_level() == GK_AVX512 ? &name##_avx512                                                 \
     : gk_simd_level() == GK_AVX2 ? &name##_avx2                                                   \
                                  : &name##_baseline)
#else
#define GK_SIMD_SELECT(name) (&name##_baseline)
#endif

#ifdef __AVX512F__
#define GK_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define GK_VECTOR_BYTES 32
#else
#define GK_VECTOR_BYTES 16
#endif

#endif
