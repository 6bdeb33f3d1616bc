"""The source for Dask arrays and frames. It has no public names."""

from proxfast.distributed._alignment import collect
from proxfast.distributed._batch import solve_batch
from proxfast.distributed._predict import gather, predict
from proxfast.distributed._source import Chunked

__all__ = ["Chunked", "collect", "gather", "predict", "solve_batch"]
