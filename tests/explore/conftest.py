from fractions import Fraction as F

import pytest

# For v = (3, −1): penalty, lam, x, objective, non-zeros.
TABLE = [
    ("l1", "1", (F(2), F(0)), F(3), 1),
    ("l1", "4", (F(0), F(0)), F(5), 0),
    ("l1", "0", (F(3), F(-1)), F(0), 2),
    ("l2", "1", (F(3, 2), F(-1, 2)), F(5, 2), 2),
    ("l2", "1/2", (F(2), F(-2, 3)), F(5, 3), 2),
]


@pytest.fixture
def table():
    return TABLE


@pytest.fixture(params=TABLE, ids=lambda row: f"{row[0]}-{row[1]}")
def row(request):
    return request.param
