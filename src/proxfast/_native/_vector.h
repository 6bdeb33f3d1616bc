/* The few SIMD operations that _blocks.pyx needs, for each build of it. */
#ifndef PROXFAST_VECTOR_H
#define PROXFAST_VECTOR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* The vectors of a tile, whose sums with four columns fill most of the registers. */
#ifdef __AVX512F__
#define TILE_VECTORS 6
#else
#define TILE_VECTORS 3
#endif

#ifdef __AVX2__
#include <immintrin.h>

static inline void sum_each(double *out, __m256d a, __m256d b, __m256d c, __m256d d) {
    __m256d ab = _mm256_hadd_pd(a, b), cd = _mm256_hadd_pd(c, d);
    __m256d crossed = _mm256_permute2f128_pd(ab, cd, 0x21);
    _mm256_storeu_pd(out, _mm256_add_pd(crossed, _mm256_blend_pd(ab, cd, 0xc)));
}

#ifdef __AVX512F__

#define VEC_WIDTH 8
typedef __m512d vec;
#define vec_fill _mm512_set1_pd
#define vec_load _mm512_loadu_pd
#define vec_store _mm512_storeu_pd
#define vec_fma _mm512_fmadd_pd
#define vec_add _mm512_add_pd
#define vec_mul _mm512_mul_pd
#define vec_max _mm512_max_pd
#define vec_sum _mm512_reduce_add_pd
#define vec_greater_bits(a, b) ((int)_mm512_cmp_pd_mask(a, b, _CMP_GT_OQ))

static inline __mmask8 first_lanes(int64_t count) {
    return (__mmask8)(count < 8 ? (1u << count) - 1 : 255);
}

#define vec_load_first(p, count) _mm512_maskz_loadu_pd(first_lanes(count), p)
#define vec_store_first(p, count, a) _mm512_mask_storeu_pd(p, first_lanes(count), a)

static inline __m256d halved(vec a) {
    return _mm256_add_pd(_mm512_castpd512_pd256(a), _mm512_extractf64x4_pd(a, 1));
}

#define vec_sum_each(out, a, b, c, d) \
    sum_each(out, halved(a), halved(b), halved(c), halved(d))

/* Transpose VEC_WIDTH vectors. Each round parts the even lanes from the odd. */
static inline void vec_transpose(vec *square) {
    __m512i even = _mm512_set_epi64(14, 12, 10, 8, 6, 4, 2, 0);
    __m512i odd = _mm512_set_epi64(15, 13, 11, 9, 7, 5, 3, 1);
    for (int round = 0; round < 3; round++) {
        vec parted[8];
        for (int k = 0; k < 4; k++) {
            vec a = square[2 * k], b = square[2 * k + 1];
            parted[k] = _mm512_permutex2var_pd(a, even, b);
            parted[k + 4] = _mm512_permutex2var_pd(a, odd, b);
        }
        for (int k = 0; k < 8; k++) square[k] = parted[k];
    }
}

static inline void vec_store_pairs(int16_t *out, int64_t stride, vec a) {
    int32_t pairs[4];
    _mm_storeu_si128((__m128i *)pairs, _mm256_cvtsepi32_epi16(_mm512_cvtpd_epi32(a)));
    for (int k = 0; k < 4; k++) memcpy(out + k * stride, pairs + k, 4);
}

#else

#define VEC_WIDTH 4
typedef __m256d vec;
#define vec_fill _mm256_set1_pd
#define vec_load _mm256_loadu_pd
#define vec_store _mm256_storeu_pd
#define vec_fma _mm256_fmadd_pd
#define vec_add _mm256_add_pd
#define vec_mul _mm256_mul_pd
#define vec_max _mm256_max_pd
#define vec_sum_each sum_each

static inline vec vec_load_first(const double *p, int64_t count) {
    __m256i lanes = _mm256_set_epi64x(3, 2, 1, 0);
    return _mm256_maskload_pd(p, _mm256_cmpgt_epi64(_mm256_set1_epi64x(count), lanes));
}
static inline double vec_sum(vec a) {
    __m128d half = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(half, _mm_unpackhi_pd(half, half)));
}
static inline void vec_transpose(vec *square) {
    vec a = _mm256_unpacklo_pd(square[0], square[1]);
    vec b = _mm256_unpackhi_pd(square[0], square[1]);
    vec c = _mm256_unpacklo_pd(square[2], square[3]);
    vec d = _mm256_unpackhi_pd(square[2], square[3]);
    square[0] = _mm256_permute2f128_pd(a, c, 0x20);
    square[1] = _mm256_permute2f128_pd(b, d, 0x20);
    square[2] = _mm256_permute2f128_pd(a, c, 0x31);
    square[3] = _mm256_permute2f128_pd(b, d, 0x31);
}
/* Round to 16-bit integers, and store them in pairs that lie `stride` apart. */
static inline void vec_store_pairs(int16_t *out, int64_t stride, vec a) {
    __m128i wide = _mm256_cvtpd_epi32(a);
    int64_t packed = _mm_cvtsi128_si64(_mm_packs_epi32(wide, wide));
    memcpy(out, &packed, 4);
    packed >>= 32;
    memcpy(out + stride, &packed, 4);
}
static inline int vec_greater_bits(vec a, vec b) {
    return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_GT_OQ));
}

#endif

/* Eight 32-bit sums of products of 16-bit pairs. */
#ifdef __GNUC__
/* Held as __m256i, whose lanes GCC takes for 64-bit, each sum costs an extra move. */
typedef int32_t sums __attribute__((vector_size(32)));
#define as_sums(x) ((sums)(x))
#define as_bits(x) ((__m256i)(x))
#else
typedef __m256i sums;
#define as_sums(x) (x)
#define as_bits(x) (x)
#endif
#define sums_zero() as_sums(_mm256_setzero_si256())

static inline sums sums_add(sums total, const int16_t *eight_pairs, int32_t both) {
    __m256i a = _mm256_loadu_si256((const __m256i *)eight_pairs);
    __m256i b = _mm256_set1_epi32(both);
    return as_sums(_mm256_add_epi32(as_bits(total), _mm256_madd_epi16(a, b)));
}
static inline void sums_store(double *out, sums total, double scale) {
    __m256d low = _mm256_cvtepi32_pd(_mm256_castsi256_si128(as_bits(total)));
    __m256d high = _mm256_cvtepi32_pd(_mm256_extracti128_si256(as_bits(total), 1));
    _mm256_storeu_pd(out, _mm256_mul_pd(low, _mm256_set1_pd(scale)));
    _mm256_storeu_pd(out + 4, _mm256_mul_pd(high, _mm256_set1_pd(scale)));
}

#elif defined(PROXFAST_NEON)
#include <arm_neon.h>

#define VEC_WIDTH 2
typedef float64x2_t vec;
#define vec_fill vdupq_n_f64
#define vec_load vld1q_f64
#define vec_store vst1q_f64
#define vec_add vaddq_f64
#define vec_mul vmulq_f64
#define vec_max vmaxq_f64
#define vec_sum vaddvq_f64

static inline vec vec_fma(vec a, vec b, vec c) { return vfmaq_f64(c, a, b); }
static inline vec vec_load_first(const double *p, int64_t count) {
    return count > 1 ? vec_load(p) : vcombine_f64(vld1_f64(p), vdup_n_f64(0));
}
static inline void vec_sum_each(double *out, vec a, vec b, vec c, vec d) {
    vec_store(out, vpaddq_f64(a, b));
    vec_store(out + 2, vpaddq_f64(c, d));
}
static inline void vec_transpose(vec *square) {
    vec first = vzip1q_f64(square[0], square[1]);
    square[1] = vzip2q_f64(square[0], square[1]);
    square[0] = first;
}
static inline void vec_store_pairs(int16_t *out, int64_t stride, vec a) {
    int64x2_t rounded = vcvtnq_s64_f64(a);
    (void)stride;
    out[0] = (int16_t)vgetq_lane_s64(rounded, 0);
    out[1] = (int16_t)vgetq_lane_s64(rounded, 1);
}
static inline int vec_greater_bits(vec a, vec b) {
    uint64x2_t greater = vcgtq_f64(a, b);
    return (int)((vgetq_lane_u64(greater, 0) & 1) | (vgetq_lane_u64(greater, 1) & 2));
}

typedef struct { int32x4_t low, high; } sums;

static inline sums sums_zero(void) { return (sums){vdupq_n_s32(0), vdupq_n_s32(0)}; }
static inline sums sums_add(sums total, const int16_t *eight_pairs, int32_t both) {
    int16_t pair[2];
    memcpy(pair, &both, sizeof both);
    /* This load parts the pairs' first members from their second. */
    int16x8x2_t members = vld2q_s16(eight_pairs);
    for (int k = 0; k < 2; k++) {
        total.low = vmlal_n_s16(total.low, vget_low_s16(members.val[k]), pair[k]);
        total.high = vmlal_high_n_s16(total.high, members.val[k], pair[k]);
    }
    return total;
}
static inline void store_four_sums(double *out, int32x4_t four, double scale) {
    vec_store(out, vmulq_n_f64(vcvtq_f64_s64(vmovl_s32(vget_low_s32(four))), scale));
    vec_store(out + 2, vmulq_n_f64(vcvtq_f64_s64(vmovl_high_s32(four)), scale));
}
static inline void sums_store(double *out, sums total, double scale) {
    store_four_sums(out, total.low, scale);
    store_four_sums(out + 4, total.high, scale);
}

#else

#define VEC_WIDTH 2
typedef struct { double low, high; } vec;

static inline vec vec_fill(double x) { return (vec){x, x}; }
static inline vec vec_load(const double *p) { return (vec){p[0], p[1]}; }
static inline void vec_store(double *p, vec a) { p[0] = a.low, p[1] = a.high; }
static inline vec vec_fma(vec a, vec b, vec c) {
    return (vec){a.low * b.low + c.low, a.high * b.high + c.high};
}
static inline vec vec_mul(vec a, vec b) { return (vec){a.low * b.low, a.high * b.high}; }
static inline vec vec_load_first(const double *p, int64_t count) {
    return (vec){p[0], count > 1 ? p[1] : 0};
}
static inline vec vec_add(vec a, vec b) { return (vec){a.low + b.low, a.high + b.high}; }
static inline vec vec_max(vec a, vec b) {
    return (vec){a.low > b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}
static inline double vec_sum(vec a) { return a.low + a.high; }
static inline void vec_sum_each(double *out, vec a, vec b, vec c, vec d) {
    out[0] = vec_sum(a), out[1] = vec_sum(b), out[2] = vec_sum(c), out[3] = vec_sum(d);
}
static inline void vec_transpose(vec *square) {
    double corner = square[0].high;
    square[0].high = square[1].low, square[1].low = corner;
}
static inline void vec_store_pairs(int16_t *out, int64_t stride, vec a) {
    (void)stride;
    out[0] = (int16_t)(a.low + copysign(0.5, a.low));
    out[1] = (int16_t)(a.high + copysign(0.5, a.high));
}
static inline int vec_greater_bits(vec a, vec b) {
    return (a.low > b.low) | (a.high > b.high) << 1;
}

typedef struct { int32_t lane[8]; } sums;

static inline sums sums_zero(void) { return (sums){{0}}; }
static inline sums sums_add(sums total, const int16_t *eight_pairs, int32_t both) {
    int16_t pair[2];
    memcpy(pair, &both, sizeof both);
    for (int k = 0; k < 8; k++)
        total.lane[k] += eight_pairs[2 * k] * pair[0] + eight_pairs[2 * k + 1] * pair[1];
    return total;
}
static inline void sums_store(double *out, sums total, double scale) {
    for (int k = 0; k < 8; k++) out[k] = total.lane[k] * scale;
}

#endif
#ifndef __AVX512F__
/* Not AVX2's masked store, which is very slow on AMD processors before Zen 4. */
static inline void vec_store_first(double *p, int64_t count, vec a) {
    double lanes[VEC_WIDTH];
    vec_store(lanes, a);
    for (int k = 0; k < VEC_WIDTH; k++)
        if (k < count) p[k] = lanes[k];
}
#endif

#endif
