/* What Cython cannot say portably. */
#ifndef PROXFAST_PLATFORM_H
#define PROXFAST_PLATFORM_H

#if !defined(PROXFAST_HAS_AVX2_BUILD)
static inline int can_run_avx2(void) { return 0; }
#elif defined(_MSC_VER)
#include <intrin.h>
static inline int can_run_avx2(void) {
    const int fma_and_osxsave = 1 << 12 | 1 << 27;
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    return (basic[2] & fma_and_osxsave) == fma_and_osxsave
        && (extended[1] & 1 << 5) && (_xgetbv(0) & 6) == 6;
}
#else
static inline int can_run_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#endif

#endif
