"""What the regression functions return.

Pickles name the classes, here or in their own modules, and their fields, so none may
move or go. A new field needs a default, which is what older pickles then get.
"""

from proxfast.regression._results._cross_validation import CrossValidation
from proxfast.regression._results._fits import OPTIONAL, _Fits
from proxfast.regression._results._model import Model
from proxfast.regression._results._sequences import Batch, Path

__all__ = ["OPTIONAL", "Batch", "CrossValidation", "Model", "Path", "_Fits"]
