"""What varies between the problems of a batch, kept in the user's own dtype."""

from functools import partial
from typing import Any

import numpy as np

from proxfast._inputs import _arrays, _frames, _labels, _limits, _rows
from proxfast._inputs._arrays import FLOAT64, Array
from proxfast._matrix._mixed_matrix import MixedMatrix
from proxfast._matrix._table import as_matrix
from proxfast._options._options import Options
from proxfast._options._target import added, checked_offset, joint_weights, log_exposure
from proxfast.families._survival import strata_of


class Responses:
    """Responses, offsets, weights and alphas, each with the problem as first axis."""

    def __init__(
        self, Y: Any, alpha: Any, options: Options, n: int, stack_size: int | None
    ) -> None:
        self.target, outputs = options.target, options.target.outputs
        self.stacked = stack_size is not None
        self.strata = strata_of(options.strata, n)
        Y, is_labels = self.target.family.as_numbers(Y), self.target.has_labels
        Y = _labels.label_array(Y, "Y") if is_labels else _numbers(Y, "Y")
        shape = Y.shape
        if len(shape) != 2 + len(outputs.y_shape) or shape[2:] != outputs.y_shape:
            layout = "a matrix"
            if outputs.y_shape:
                layout = f"three-dimensional, with a last axis of {outputs.y_shape[0]}"
            raise ValueError(f"Y must be {layout}, but has shape {shape}")
        if stack_size is None and shape[0] != n:
            raise ValueError(
                f"Y must have the {n} rows of X and a column for each problem, but has "
                f"shape {shape}; it may need transposing"
            )
        if stack_size is not None and shape[:2] != (stack_size, n):
            raise ValueError(
                f"Y must have shape {stack_size, n} to match X, not {shape}"
            )
        self.grid = shape[:2]
        count = shape[0 if self.stacked else 1]
        _limits.require_memory(40 * count, "a batch of {} problems", count)
        self.y = self.turned(Y)

        self.offsets = self.own(options.offset, "offset", outputs.shape)
        self.exposures = self.own(options.exposure, "exposure", ())
        self.shared_offsets = self.target.offsets(
            options.offset if self.offsets is None else None,
            n,
            options.exposure if self.exposures is None else None,
        )
        self.weights = self.own(options.sample_weight, "sample_weight", ())
        self.shared_weights = None
        if self.weights is None and options.sample_weight is not None:
            self.shared_weights = _rows.weights(options.sample_weight, n)
        self.alphas = alpha_of_each(alpha, count)
        self.take_implied_weights()

    def take_implied_weights(self) -> None:
        """Join in the weights that the rows imply, shared if they are all the same."""
        offsets = None
        if self.target.family.takes_exposure:
            offsets = self.offsets_of(slice(None))
        implied = self.target.implied_weights(self.y, offsets)
        if implied is None:
            return
        for index in range(len(self.alphas)):
            self.of(slice(index, index + 1))  # A bad y must not pass for bad weights.
        implied = np.atleast_2d(implied)
        if self.weights is not None:
            self.weights = _arrays.dense(self.weights) * implied
        elif (implied == implied[0]).all():
            self.shared_weights = joint_weights(self.shared_weights, implied[0])
        else:
            shared, self.shared_weights = self.shared_weights, None
            self.weights = implied if shared is None else shared * implied

    def turned(self, table: Any) -> Any:
        """Put the problems first."""
        if self.stacked:
            return table
        return table.T if table.ndim == 2 else table.swapaxes(0, 1)

    def own(self, values: Any, name: str, entry_shape: tuple[int, ...]) -> Any:
        """Return the values if each problem has its own, and else None."""
        if values is None:
            return None
        check = partial(_numbers, name=name)
        if name == "offset":
            check = partial(checked_offset, self.target.family, check=check)
        values = check(values)
        return self.turned(values) if values.shape == self.grid + entry_shape else None

    def of(self, part: slice) -> Array:
        """Return the engine's responses for some problems, one to a row."""
        y, offsets = _arrays.dense(self.y[part]), self.offsets_of(part)
        try:
            return self.target.join(y, offsets, self.strata).reshape(len(y), -1)
        except ValueError:
            for index in range(len(self.alphas))[part]:
                self.require_valid(index)
            raise

    def require_valid(self, index: int) -> None:
        """Raise the error of one problem's y, which then counts only its rows."""
        part = slice(index, index + 1)
        offsets = self.offsets_of(part)
        if offsets is not None:
            offsets = offsets.reshape(offsets.shape[-2:])
        try:
            self.target.join(_arrays.dense(self.y[part])[0], offsets)
        except ValueError as error:
            raise ValueError(f"in problem {index}, {error}") from None

    def offsets_of(self, part: slice) -> Array | None:
        """Return the offsets of some problems, which include the exposures' logs."""
        offsets = self.shared_offsets
        if self.offsets is not None:
            own = np.atleast_3d(_arrays.dense(self.offsets[part])).swapaxes(1, 2)
            offsets = added(offsets, own)
        if self.exposures is not None:
            logs = log_exposure(_arrays.dense(self.exposures[part]))
            offsets = added(offsets, logs[:, None])
        return offsets

    def weights_of(self, index: int) -> Array | None:
        """Return one problem's sample weights."""
        if self.weights is None:
            return self.shared_weights
        row = _arrays.dense(self.weights[index : index + 1])[0]
        return _rows.weights(row, len(row), f"sample_weight of problem {index}")


def alpha_of_each(alpha: Any, count: int) -> Array:
    """Return an alpha for each of `count` problems."""
    alphas = _arrays.non_negative_array(alpha, "alpha", FLOAT64)
    if alphas.shape not in ((), (count,)):
        raise ValueError(
            f"alpha must be a number or have one entry for each of the {count} "
            f"problems, but has shape {alphas.shape}"
        )
    return np.broadcast_to(alphas, count).copy()


def _numbers(values: Any, name: str) -> Any:
    """Return finite numbers. A matrix may be sparse, and keeps its dtype."""
    if not (_frames.is_frame(values) or _arrays.is_sparse(values)):
        values = _arrays.real_array(values, name)
        if values.ndim != 2:
            return _arrays.float_array(values, name)
    table = as_matrix(values, name, with_factors=False)
    table.require_finite()
    is_mixed = isinstance(table, MixedMatrix)
    return table.toarray(np.arange(table.shape[0])) if is_mixed else table.data
