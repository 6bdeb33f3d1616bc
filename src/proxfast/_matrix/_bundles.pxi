# Factors of few levels, *bundled* into one whose levels are their *combinations*.
#
# A row then costs one lookup for each bundle. And a sum by combination seldom has to
# wait for the last row's, as one by the level of a binary factor does.


# A factor in a bundle. Its digit is its code less `low`, or `levels` for none.
cdef struct Member:
    int low, levels
    int base  # the digits that it has
    int step  # from one of them to the next


def pack(list extents, Py_ssize_t limit):
    """Return each bundle's factors, and the combinations of all that have several.

    No bundle of several has more than `limit` combinations. The largest factor is in
    the first, and comes first in its own.
    """
    cdef list sizes = [], bundles = []
    for factor in sorted(range(len(extents)), key=lambda f: -extents[f][2]):
        base = extents[factor][2]
        for b, size in enumerate(sizes):
            if size * base <= limit:
                sizes[b] *= base
                bundles[b].append(factor)
                break
        else:
            sizes.append(base)
            bundles.append([factor])
    return bundles, sum([size for size, own in zip(sizes, bundles) if len(own) > 1])


cdef class Bundles(Workspace):
    """`codes` and `extents` go by factor, and `bundles` comes from `pack`."""

    cdef Py_ssize_t n, count, size
    cdef int* codes  # a row for each bundle, of combinations counted through them all
    cdef Member* members
    # Where each bundle's combinations and members begin.
    cdef Py_ssize_t* starts
    cdef Py_ssize_t* firsts

    def __init__(self, cnp.ndarray codes not None, list extents, list bundles):
        cdef Py_ssize_t b, size, held = 0
        self.n, self.count = codes.shape[1], len(bundles)
        self.codes = <int*>self.grow(NULL, self.count * self.n * sizeof(int))
        self.members = <Member*>self.grow(NULL, len(extents) * sizeof(Member))
        self.starts = self.indices(NULL, 2 * self.count + 2)
        self.firsts = self.starts + self.count + 1
        for b, factors in enumerate(bundles):
            self.starts[b], self.firsts[b], size = self.size, held, 1
            for factor in factors:
                low, levels, base = extents[factor]
                self.members[held] = Member(low, levels, base, size)
                self.add_digits(
                    b, self.members[held],
                    <int*>codes.data + self.n * <Py_ssize_t>factor,
                )
                size, held = size * base, held + 1
            self.size += size
        self.starts[self.count], self.firsts[self.count] = self.size, held

    cdef void add_digits(
        self, Py_ssize_t b, Member member, const int* codes
    ) noexcept nogil:
        cdef int* out = self.codes + b * self.n
        cdef int start = self.starts[b]
        cdef Py_ssize_t i, n = self.n
        if member.step == 1:
            for i in range(n):
                out[i] = start + min(codes[i] - member.low, member.levels)
        else:
            for i in range(n):
                out[i] += member.step * min(codes[i] - member.low, member.levels)

    cdef void spread(self, const double* by_level, double* out) noexcept nogil:
        """Give each combination the sum of its levels' numbers."""
        cdef Py_ssize_t b, f, digit, r
        cdef double value
        cdef double* table
        cdef Member member
        for b in range(self.count):
            table = out + self.starts[b]
            table[0] = 0
            for f in range(self.firsts[b], self.firsts[b + 1]):
                member = self.members[f]
                for digit in range(member.base - 1, -1, -1):
                    value = by_level[member.low + digit] if digit < member.levels else 0
                    for r in range(member.step):
                        table[digit * member.step + r] = table[r] + value

    cdef void collect(self, double* sums, double* by_level) noexcept nogil:
        """Do the transpose of `spread`, destroying the sums. Other levels are left."""
        cdef Py_ssize_t b, f, digit, r
        cdef double* table
        cdef Member member
        for b in range(self.count):
            table = sums + self.starts[b]
            for f in range(self.firsts[b + 1] - 1, self.firsts[b], -1):
                member = self.members[f]
                for digit in range(member.levels):
                    by_level[member.low + digit] = pairwise_sum(
                        member.step, table + digit * member.step
                    )
                for digit in range(1, member.base):
                    for r in range(member.step):
                        table[r] += table[digit * member.step + r]
            member = self.members[self.firsts[b]]
            memcpy(by_level + member.low, table, member.levels * sizeof(double))

    cdef void look_up(
        self, const double* table, Py_ssize_t start, Py_ssize_t size, double* out
    ) noexcept nogil:
        """Write each of some rows' sum of its combinations' entries."""
        cdef Py_ssize_t b = 1 if self.count == 1 else 2 + self.count % 2, i, n = self.n
        cdef const int* codes = self.codes + start
        for i in range(size):
            out[i] = table[codes[i]]
            if b > 1:
                out[i] += table[codes[n + i]]
            if b > 2:
                out[i] += table[codes[2 * n + i]]
        while b < self.count:
            codes = self.codes + b * n + start
            for i in range(size):
                out[i] += table[codes[i]] + table[codes[n + i]]
            b += 2

    cdef void tabulate(
        self, const double* terms, Py_ssize_t start, Py_ssize_t size, double* table
    ) noexcept nogil:
        """Add each of some rows' term to its combinations' entries."""
        cdef Py_ssize_t i, first, second, third, b = 0, n = self.n
        cdef const int* codes = self.codes + start
        cdef double term
        # Sorted rows make each sum wait for the last, so several go side by side.
        while b + 3 <= self.count:
            for i in range(size):
                first, second, third = codes[i], codes[n + i], codes[2 * n + i]
                term = terms[i]
                table[first] += term
                table[second] += term
                table[third] += term
            b, codes = b + 3, codes + 3 * n
        for b in range(b, self.count):
            scatter_add(size, self.codes + b * n + start, 1, terms, table)
