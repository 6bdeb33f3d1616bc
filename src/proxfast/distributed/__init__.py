"""The fitting functions' side for Dask arrays and frames. It has no public names."""

from proxfast.distributed._alignment import collect
from proxfast.distributed._batch import solve_batch
from proxfast.distributed._fits import cross_validate, solve_path
from proxfast.distributed._predict import predict

__all__ = ["collect", "cross_validate", "predict", "solve_batch", "solve_path"]
