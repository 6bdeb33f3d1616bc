/* What Cython cannot say portably. */
#ifndef PROXFAST_PLATFORM_H
#define PROXFAST_PLATFORM_H

#include <stdint.h>

/* Sequentially consistent operations on a counter that threads share. */
#ifdef _MSC_VER
#include <intrin.h>
#define shared_read(value) _InterlockedOr64(value, 0)
#define shared_add(value, amount) _InterlockedExchangeAdd64(value, amount)
#define shared_swap(value, expected, desired) \
    (_InterlockedCompareExchange64(value, desired, expected) == (expected))
#else
#define shared_read(value) __atomic_load_n(value, __ATOMIC_SEQ_CST)
#define shared_add(value, amount) __atomic_fetch_add(value, amount, __ATOMIC_SEQ_CST)
#define shared_swap(value, expected, desired) \
    __sync_bool_compare_and_swap(value, expected, desired)
#endif

/* The processor that runs the caller, or -1 where threads cannot be steered. */
#ifdef __linux__
#include <sched.h>
#define current_cpu() sched_getcpu()
#else
#define current_cpu() (-1)
#endif

/* Faulting a large buffer in by small pages costs more than filling it. */
#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef MADV_HUGEPAGE
static inline void prefer_huge_pages(void *start, size_t size) {
    size_t skip = -(uintptr_t)start % 4096;
    madvise((char *)start + skip, size - skip, MADV_HUGEPAGE);
}
#else
#define prefer_huge_pages(start, size)
#endif

/* The address sanitizer sees only the ends of what malloc returned, unless told more. */
#if defined(__SANITIZE_ADDRESS__)
#define SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SANITIZED 1
#endif
#endif
#ifdef SANITIZED
#include <sanitizer/asan_interface.h>
#define forbid_access(start, size) __asan_poison_memory_region(start, size)
#else
#define SANITIZED 0
#define forbid_access(start, size)
#endif

/* A hint to fetch a cache line. The address need not be valid. */
#ifdef __GNUC__
#define prefetch(address) __builtin_prefetch(address)
#else
#define prefetch(address)
#endif

/* The best build of the leaf kernels that this processor can run. */
static inline const char *best_instruction_set(void) {
#if defined(PROXFAST_HAS_NEON_BUILD)
    return "neon";
#elif !defined(PROXFAST_HAS_AVX2_BUILD)
    return "portable";
#elif defined(_MSC_VER)
    const int fma_and_osxsave = 1 << 12 | 1 << 27;
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    return (basic[2] & fma_and_osxsave) == fma_and_osxsave
        && (extended[1] & 1 << 5) && (_xgetbv(0) & 6) == 6 ? "avx2" : "portable";
#else
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")
        ? "avx2" : "portable";
#endif
}

#endif
