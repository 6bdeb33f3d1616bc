# Fits of some features alone, without a penalty, and the alpha at which others enter.

cdef enum:
    MAX_FUSING_ROUNDS = 30


cdef int pin_all(Engine e) except -1 nogil:
    """Pin every coefficient nearest zero, and drop the slots already at zero."""
    cdef Py_ssize_t slot
    e.wanted = e.indices(e.wanted, e.ws.size)
    for slot in range(e.ws.size):
        e.penalty.pin(slot)
        e.wanted[slot] = (
            e.model.anchor[slot] != 0
            or e.ws.coef[slot] != 0
            or e.weights.is_always_active(e.ws.features[slot])
        )
    e.ws.keep_only(e.wanted)
    return 0


cdef int unpin(Engine e, Py_ssize_t feature) except -1 nogil:
    """Free a feature, which goes on from where it was at the anchor."""
    cdef Py_ssize_t slot = e.penalty.admit(feature)
    e.penalty.unpin(slot, e.model.anchor[slot])
    return 0


cdef int fit_free_features(Engine e) except -1 nogil:
    """Anchor at the fit of the free features alone."""
    cdef Py_ssize_t slot
    cdef double alpha = 0
    cdef bint any_free = False
    for slot in range(e.ws.size):
        any_free |= e.weights.is_free(e.ws.features[slot])
    if not any_free:
        return 0
    pin_all(e)
    for slot in range(e.ws.size):
        if e.weights.is_free(e.ws.features[slot]):
            unpin(e, e.ws.features[slot])
    e.closed = True
    e.anchor_here()
    e.follow(&alpha, 1, None)
    e.closed = False
    for slot in range(e.ws.size):
        unpin(e, e.ws.features[slot])
    return e.anchor_here()


cdef double entry_level(Engine e) except? -1 nogil:
    """Return the penalty's dual norm at the anchor, ignoring mere rounding."""
    cdef double c, noise = 100 * e.datafit.evaluations[0].noise
    cdef Py_ssize_t slot
    e.screening.admit_strongest(0)
    e.extend_anchor()
    e.correlations = e.doubles(e.correlations, e.ws.size)
    for slot in range(e.ws.size):
        c = e.model.anchor_correlation[slot]
        e.correlations[slot] = c if fabs(c) > noise else 0
    return e.penalty.entry_level(e.correlations)


cdef double entry_alpha(Engine e, double l1_ratio) except? -1 nogil:
    """Return the least alpha at which no penalised feature enters, and anchor there."""
    fit_free_features(e)
    return entry_level(e) * e.datafit.unit * e.datafit.null_curvature / l1_ratio


cdef double fusing_alpha(Engine e, double l1_ratio) except? -1 nogil:
    """Return the least alpha that leaves only what a floating penalty does not charge.

    The fit at any larger alpha has the correlations that tell it. A ridge makes those
    depend on alpha, so they are taken again on the way down.
    """
    cdef double needed, alpha = entry_alpha(e, e.weights.l1_ratio)
    cdef bint is_above = False
    for _ in range(MAX_FUSING_ROUNDS):
        if not 0 < alpha < INFINITY:
            break
        alpha *= 1 if is_above else 16
        e.follow(&alpha, 1, None)
        e.anchor_here()
        needed = entry_level(e) * e.datafit.unit * e.datafit.null_curvature
        needed /= e.weights.l1_ratio
        if needed < (0.999 if is_above else 0.5) * alpha:
            alpha, is_above = needed, True
        elif is_above:
            break
    return alpha * e.weights.l1_ratio / l1_ratio
