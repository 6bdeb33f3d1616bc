import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from sklearn.datasets import load_diabetes


@pytest.fixture
def ax():
    """Return axes that are drawn afterwards, when many faults first show."""
    canvas = FigureCanvasAgg(Figure(figsize=(6, 4), layout="constrained"))
    yield canvas.figure.subplots()
    canvas.draw()


@pytest.fixture
def diabetes():
    return load_diabetes(return_X_y=True, as_frame=True)
