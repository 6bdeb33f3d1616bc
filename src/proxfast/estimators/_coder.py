"""Sparse coding against a fixed dictionary."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.decomposition import sparse_encode as encode_greedily
from sklearn.utils.validation import check_array, validate_data

from proxfast._inputs import _frames, _rows, _scalars
from proxfast._inputs._arrays import Array
from proxfast.estimators import _gate, _translate
from proxfast.regression._batch import fit_batch

FLOATS = [np.float64, np.float32]


def sparse_encode(
    X: Any,
    dictionary: ArrayLike,
    *,
    gram: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    algorithm: str = "lasso_lars",
    n_nonzero_coefs: int | None = None,
    alpha: float | None = None,
    copy_cov: bool = True,
    init: ArrayLike | None = None,
    max_iter: int = 1000,
    n_jobs: int | None = None,
    check_input: bool = True,
    verbose: int = 0,
    positive: bool = False,
) -> Array:
    """Write rows as sparse sums of atoms, in place of scikit-learn's function.

    With a lasso algorithm, the code c of each row x minimises::

        ‖x − c·dictionary‖²/2 + alpha·‖c‖₁

    Parameters
    ----------
    X : array_like, shape (n, p)
    dictionary : array_like, shape (atoms, p)
    algorithm : str, default "lasso_lars"
        As `transform_algorithm` in `SparseCoder`.
    n_nonzero_coefs, alpha, max_iter, n_jobs, positive
        As their namesakes in `SparseCoder`.
    gram, cov, copy_cov, init, check_input, verbose
        Ignored: they only steer scikit-learn's solver.

    Returns
    -------
    ndarray, shape (n, atoms)
        The codes, in float32 if X is.
    """
    _require_same_columns(dictionary, X)
    X = check_array(_gate.matrix(X), dtype=FLOATS, input_name="X")
    atoms = _checked_atoms(dictionary, X.shape[1])
    if algorithm in ("lasso_lars", "lasso_cd"):
        code = fit_batch(
            atoms.T,
            X.T,
            _scalars.number(1.0 if alpha is None else alpha, "alpha") / X.shape[1],
            fit_intercept=False,
            bounds=_translate.bounds(positive),
            n_threads=_translate.threads(n_jobs),
            **_translate.accuracy(_translate.DEFAULTS.tol, max_iter),
        ).coef.toarray()
    else:
        code = encode_greedily(
            X,
            atoms,
            algorithm=algorithm,
            n_nonzero_coefs=n_nonzero_coefs,
            alpha=alpha,
            n_jobs=n_jobs,
            positive=positive,
        )
    return np.asarray(code, X.dtype)


class SparseCoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Write rows as sparse sums of atoms, in place of scikit-learn's.

    With a lasso algorithm, the code c of each row x minimises::

        ‖x − c·dictionary‖²/2 + transform_alpha·‖c‖₁

    Parameters
    ----------
    dictionary : array_like, shape (atoms, p), optional
        By default the identity, for which the lasso is soft thresholding.
    transform_algorithm : str, default "omp"
        "lasso_lars" and "lasso_cd" both mean the lasso, solved by `fit_batch`. "omp",
        "lars" and "threshold" are other models, and are passed on to scikit-learn.
    transform_n_nonzero_coefs : int, optional
        The number of atoms in a code, for "omp" and "lars".
    transform_alpha : float, optional
        The strength of the penalty, or the threshold. By default 1.
    split_sign : bool, default False
        Whether to return max(c, 0) and max(−c, 0) side by side.
    n_jobs : int, optional
        For the lasso the number of threads, by default as many as BLAS is allowed.
    positive_code : bool, default False
        Whether to require c ≥ 0.
    transform_max_iter : int, default 1000
        The bound on the lasso's steps, once raised to at least 100000.

    Attributes
    ----------
    n_components_ : int
        The number of atoms.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        dictionary: ArrayLike | None = None,
        *,
        transform_algorithm: str = "omp",
        transform_n_nonzero_coefs: int | None = None,
        transform_alpha: float | None = None,
        split_sign: bool = False,
        n_jobs: int | None = None,
        positive_code: bool = False,
        transform_max_iter: int = 1000,
    ) -> None:
        self.dictionary = dictionary
        self.transform_algorithm = transform_algorithm
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.transform_alpha = transform_alpha
        self.split_sign = split_sign
        self.n_jobs = n_jobs
        self.positive_code = positive_code
        self.transform_max_iter = transform_max_iter

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the features of X. `transform` works without this."""
        X = _gate.matrix(X)
        self.n_components_ = len(self._atoms(validate_data(self, X).shape[1]))
        self._n_features_out = self.n_components_ * (2 if self.split_sign else 1)
        return self

    def transform(self, X: Any, y: Any = None) -> Array:
        """Return the codes, as n × atoms, or n × 2·atoms under `split_sign`."""
        _require_same_columns(self.dictionary, X)
        X = validate_data(self, _gate.matrix(X), dtype=FLOATS, reset=False)
        if self.transform_alpha is not None:
            _scalars.number(self.transform_alpha, "transform_alpha")
        code = sparse_encode(
            X,
            self._atoms(X.shape[1]),
            algorithm=self.transform_algorithm,
            n_nonzero_coefs=self.transform_n_nonzero_coefs,
            alpha=self.transform_alpha,
            max_iter=self.transform_max_iter,
            n_jobs=self.n_jobs,
            positive=self.positive_code,
        )
        return np.maximum(np.hstack([code, -code]), 0) if self.split_sign else code

    def inverse_transform(self, X: Any) -> Array:
        """Return the rows that the codes X stand for."""
        X = _gate.matrix(X)
        code, parts = check_array(X, dtype=FLOATS), 2 if self.split_sign else 1
        width = code.shape[1]
        atoms = self._atoms(width // parts if self.dictionary is None else None)
        if width != parts * len(atoms):
            raise ValueError(f"codes have {parts * len(atoms)} columns, not {width}")
        if self.split_sign:
            code = code[:, : len(atoms)] - code[:, len(atoms) :]
        return np.asarray(code @ atoms)

    def _atoms(self, p: int | None) -> Array:
        """Return the dictionary, checked against the number of features if known."""
        if self.dictionary is None and p is not None:
            return np.eye(p)
        return _checked_atoms(self.dictionary, p)


def _require_same_columns(dictionary: Any, X: Any) -> None:
    if _frames.is_frame(dictionary):
        names = _frames.column_names(dictionary)
        _rows.require_same_columns(names, "the dictionary", X=X)


def _checked_atoms(dictionary: Any, p: int | None) -> Array:
    dictionary = _gate.matrix(dictionary, "dictionary")
    atoms: Array = check_array(dictionary, input_name="dictionary")
    if p not in (None, atoms.shape[1]):
        raise ValueError(
            "Dictionary and X have different numbers of features: "
            f"X has {p} features, but the dictionary has {atoms.shape[1]}"
        )
    return atoms
