"""Selection, sorting and isotonic regression, each linear in the worst case.

The first two split by the leading bits of the range that is left, so no order of the
input is bad for them.
"""

from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memcpy, memset

from proxfast._native._reductions cimport Range, range_of

cdef enum:
    MAX_BUCKETS = 2048
    FEW = 24  # entries that insertion sorts faster


cdef inline int shift_for(uint64_t span, Py_ssize_t buckets) noexcept nogil:
    cdef int shift = 0
    while span >> shift >= <uint64_t>min(max(buckets, 16), MAX_BUCKETS):
        shift += 1
    return shift


cdef double kth_largest(Py_ssize_t n, double* values, Py_ssize_t k) noexcept nogil:
    """Return the k-th largest of the values, for k from 1 to n. They are destroyed."""
    cdef Py_ssize_t[MAX_BUCKETS] counts
    cdef Range extent = range_of(n, values)
    cdef Py_ssize_t i, kept
    cdef uint64_t base, bucket
    cdef int shift
    while extent.low < extent.high:
        base = key_of(extent.low)
        shift = shift_for(key_of(extent.high) - base, n // 4)
        bucket = (key_of(extent.high) - base) >> shift
        memset(counts, 0, (bucket + 1) * sizeof(Py_ssize_t))
        for i in range(n):
            counts[(key_of(values[i]) - base) >> shift] += 1
        while counts[bucket] < k:
            k -= counts[bucket]
            bucket -= 1
        kept = 0
        for i in range(n):
            values[kept] = values[i]
            kept += (key_of(values[i]) - base) >> shift == bucket
        n, extent = kept, range_of(kept, values)
    return extent.low


cdef void sort_roughly(Py_ssize_t n, Entry* entries, Entry* spare) noexcept nogil:
    """Sort by key, stably, but for disorder within runs of FEW entries."""
    cdef Py_ssize_t[MAX_BUCKETS + 1] starts
    cdef uint64_t low = entries[0].key, high = low
    cdef Py_ssize_t i, bucket, start = 0
    for i in range(n):
        low, high = min(low, entries[i].key), max(high, entries[i].key)
    if low == high:
        return
    cdef int shift = shift_for(high - low, 2 * n)
    cdef Py_ssize_t buckets = ((high - low) >> shift) + 1
    memset(starts, 0, (buckets + 1) * sizeof(Py_ssize_t))
    for i in range(n):
        starts[((entries[i].key - low) >> shift) + 1] += 1
    for bucket in range(buckets):
        starts[bucket + 1] += starts[bucket]
    for i in range(n):
        bucket = (entries[i].key - low) >> shift
        spare[starts[bucket]] = entries[i]
        starts[bucket] += 1
    memcpy(entries, spare, n * sizeof(Entry))
    for bucket in range(buckets):
        if starts[bucket] - start > FEW:
            sort_roughly(starts[bucket] - start, entries + start, spare)
        start = starts[bucket]


cdef void sort_by_key(Py_ssize_t n, Entry* entries) noexcept nogil:
    """Sort stably. `entries` has room for 2·n."""
    cdef Py_ssize_t i, j
    cdef Entry moving
    if n > FEW:
        sort_roughly(n, entries, entries + n)
    for i in range(1, n):
        moving, j = entries[i], i
        while j and entries[j - 1].key > moving.key:
            entries[j] = entries[j - 1]
            j -= 1
        entries[j] = moving


cdef Py_ssize_t sort_magnitudes(
    Py_ssize_t n, const double* x, double floor, Entry* entries
) noexcept nogil:
    """List the entries with |x| > floor, the largest first, and return their number.

    `entries` has room for 2·n.
    """
    cdef Py_ssize_t i, count = 0
    cdef Bits bits
    for i in range(n):
        bits.real = fabs(x[i])
        entries[count] = Entry(~bits.integer, i)
        count += bits.real > floor
    sort_by_key(count, entries)
    return count


cdef inline double kept_if(bint condition, double x) noexcept nogil:
    cdef Bits mask
    mask.integer = -<uint64_t>condition & 0x3FF0000000000000ULL  # one or zero
    return mask.real * x


cdef Py_ssize_t pool_runs(Py_ssize_t n, double* sums, double* lengths) noexcept nogil:
    """Pool each run of falling means, and return how many blocks are left.

    It has no branch, so on noise it beats the stack for as long as it pools many.
    """
    cdef double pooled = sums[0], length = lengths[0], last_sum = pooled
    cdef double last_length = length, block_sum, block_length
    cdef Py_ssize_t i, count = 0
    cdef bint falls
    for i in range(1, n):
        block_sum, block_length = sums[i], lengths[i]
        falls = last_sum * block_length > block_sum * last_length
        count += not falls
        pooled = kept_if(falls, pooled) + block_sum
        length = kept_if(falls, length) + block_length
        sums[count], lengths[count] = pooled, length
        last_sum, last_length = block_sum, block_length
    return count + 1


cdef void make_monotone(
    Py_ssize_t n, const double* v, double sign, double* work, double* out
) noexcept nogil:
    """Project v so that sign·out rises, by pooling adjacent violators.

    `work` has room for 2·n.
    """
    cdef double* sums = work
    cdef double* lengths = work + n
    cdef double pooled, length, level = -INFINITY
    cdef Py_ssize_t i, block, count = 0, start = 0, before = 2 * n
    for i in range(n):
        sums[i], lengths[i] = sign * v[i], 1
    while 16 < n < 0.7 * before:
        before, n = n, pool_runs(n, sums, lengths)
    for i in range(n):
        pooled, length = sums[i], lengths[i]
        while count and sums[count - 1] * length > pooled * lengths[count - 1]:
            count -= 1
            pooled, length = pooled + sums[count], length + lengths[count]
        sums[count], lengths[count] = pooled, length
        count += 1
    for block in range(count):
        # Rounding must not leave a step down.
        level = max(level, sums[block] / lengths[block])
        for i in range(start, start + <Py_ssize_t>lengths[block]):
            out[i] = sign * level
        start += <Py_ssize_t>lengths[block]


cdef void sorted_l1_prox(
    Py_ssize_t n, const double* v, const double* weights, double t, Entry* entries,
    double* levels, double* out,
) noexcept nogil:
    """Write the prox of t·Σ wᵢ·|x|₍ᵢ₎ (Bogdan and others, 2015). `out` may be v.

    `entries` has room for 2·n, and `levels` for n.
    """
    cdef Py_ssize_t i, count = sort_magnitudes(n, v, t * weights[n - 1], entries)
    for i in range(count):
        levels[i] = magnitude_of(entries[i]) - t * weights[i]
    make_monotone(count, levels, -1, <double*>(entries + count), levels)
    while count and levels[count - 1] <= 0:
        count -= 1
    for i in range(count):
        levels[i] = copysign(levels[i], v[entries[i].index])
    memset(out, 0, n * sizeof(double))
    for i in range(count):
        out[entries[i].index] = levels[i]
