"""A matrix that is sent to a worker can be read by the kernels there."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from proxfast._matrix._table import as_matrix

KINDS = {
    "dense": (np.asarray, lambda X: [X.data]),
    "sparse": (sp.csc_array, lambda X: [X.data.data, X.data.indices, X.data.indptr]),
    "factors": (
        lambda X: pd.DataFrame({"x": X[:, 0], "level": list("abc") * 10}),
        lambda X: [X.codes],
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_unaligned_buffers_are_copied(kind, rng):
    make, arrays = KINDS[kind]
    sent, buffers = as_matrix(make(rng.standard_normal((30, 4)))), []
    header = pickle.dumps(sent, protocol=5, buffer_callback=buffers.append)
    shifted = [memoryview(bytearray(1) + each.raw())[1:] for each in buffers]
    received = pickle.loads(header, buffers=shifted)
    assert shifted
    assert all(array.flags.aligned for array in arrays(received))
    rows = np.arange(30)
    np.testing.assert_array_equal(received.toarray(rows), sent.toarray(rows))
