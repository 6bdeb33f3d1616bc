/* What Cython cannot say portably. */
#ifndef PROXFAST_PLATFORM_H
#define PROXFAST_PLATFORM_H

#include <stdint.h>
#include <string.h>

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

/* Raise a shared number that is not negative. Such doubles order as their bits do. */
static inline void shared_max(double *value, double candidate) {
    int64_t bits, seen, *shared = (int64_t *)value;
    memcpy(&bits, &candidate, sizeof bits);
    do seen = shared_read(shared);
    while (seen < bits && !shared_swap(shared, seen, bits));
}

/* A pause in a busy wait, which leaves a shared core to its other thread. */
#if defined(__GNUC__) && defined(__x86_64__)
#define spin_briefly() __builtin_ia32_pause()
#elif defined(_M_X64)
#define spin_briefly() _mm_pause()
#else
#define spin_briefly()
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

/* glibc maps a large block afresh each time, and its pages then fault, until it has
   freed one as large: see M_MMAP_THRESHOLD in mallopt(3). 32 MiB is the most it learns,
   and it then keeps twice that at the top of its heap. A heap that grows a vector at a
   time gets small pages, so it is grown in advance, by blocks that are never touched. */
#ifdef __GLIBC__
#include <stdlib.h>
#include <unistd.h>
static inline void grow_heap(void) {
    void *volatile block = malloc(30 << 20);
    if (block) prefer_huge_pages(block, 30 << 20);
    free(block);
}
static inline void expect_large_blocks(void) {
    void *volatile block = malloc(31 << 20);
    free(block);
    grow_heap();
}
/* Whether an address is just below the top of the main heap. Those of other threads'
   heaps lie above it, and wrap around to huge distances. */
#define ends_heap(address) ((uintptr_t)sbrk(0) - (uintptr_t)(address) < 1 << 20)
#else
#define grow_heap()
#define expect_large_blocks()
#define ends_heap(address) 0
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

/* The builds of the leaf kernels that this processor can run, the best first. Early
   processors with AVX-512 slow down to run it, and they are those without VBMI2. */
static inline const char *runnable_builds(void) {
#if defined(PROXFAST_HAS_NEON_BUILD)
    return "neon portable";
#elif !defined(PROXFAST_HAS_X86_BUILDS)
    return "portable";
#else
#ifdef _MSC_VER
    const int fma_and_osxsave = 1 << 12 | 1 << 27;
    const unsigned f_dq_bw_and_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    int avx2 = (basic[2] & fma_and_osxsave) == fma_and_osxsave
        && (extended[1] & 1 << 5) && (_xgetbv(0) & 6) == 6;
    int avx512 = avx2 && (extended[1] & f_dq_bw_and_vl) == f_dq_bw_and_vl
        && (extended[2] & 1 << 6) && (_xgetbv(0) & 0xe0) == 0xe0;
#else
    int avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    int avx512 = avx2 && __builtin_cpu_supports("avx512vl")
        && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vbmi2");
#endif
    return avx512 ? "avx512 avx2 portable" : avx2 ? "avx2 portable" : "portable";
#endif
}

#endif
