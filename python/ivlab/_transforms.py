"""Transforms of embeddings. docs/back-ends.md has their formulas."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from _ivlab import native
from ivlab._convert import (
    Doubles,
    Shrinkage,
    flat_covariances,
    matrix,
    matrix_for,
    seed_of,
    to_json,
)
from ivlab._estimator import Estimator

if TYPE_CHECKING:
    from typing_extensions import Self


class Transform(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """One item of a recipe's `transforms`."""

    def _item(self) -> Any:
        """The transform as a recipe writes it."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Fit it to the rows of `X`. `y` has each row's speaker, which only LDA and WCCN need."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: ArrayLike, y: ArrayLike | None = None) -> Doubles:
        """Fit it, and return the rows of `X` as a later step is to be trained on them."""
        vectors = matrix_for(self, X, fitting=True)
        speakers = self._speakers(y, len(vectors))
        in_domain = getattr(self, "in_domain", None)
        if in_domain is not None:
            in_domain = matrix(in_domain, "in_domain")
        seed = seed_of(getattr(self, "random_state", 1))
        model, transformed = native.Chain.fit(to_json(self._item()), vectors, speakers, in_domain, seed)
        self._keep(model, model.parameters())
        self._n_features_out = transformed.shape[1]
        return transformed

    def transform(self, X: ArrayLike) -> Doubles:
        """Transform each row."""
        return self._fitted().apply(matrix_for(self, X, fitting=False))

    def transform_covariances(self, X: ArrayLike, covariances: ArrayLike) -> Doubles:
        """The covariances of the transformed rows, given those of the rows of `X` themselves (N × d × d)."""
        model = self._fitted()
        vectors = matrix_for(self, X, fitting=False)
        rows = model.apply_to_covariances(vectors, flat_covariances(covariances, "covariances"))
        dim = math.isqrt(rows.shape[1])
        return rows.reshape(len(rows), dim, dim)


class Center(Transform):
    """Subtracts the training mean, `mean_` (length d)."""

    mean_: Doubles

    def _item(self) -> Any:
        return "center"


class Whiten(Transform):
    """Multiplies by `components_` (d × d), which makes the training covariance I. It does not centre."""

    components_: Doubles

    def _item(self) -> Any:
        return "whiten"


class LengthNorm(Transform):
    """Scales each vector to length √d."""

    _least_shape = (1, 1)

    def _item(self) -> Any:
        return "length-norm"


class UnitNorm(Transform):
    """Scales each vector to length 1."""

    _least_shape = (1, 1)

    def _item(self) -> Any:
        return "unit-norm"


class PCA(Transform):
    """Keeps the `dim` directions of largest variance, the rows of `components_` (`dim` × d). It does not centre."""

    components_: Doubles

    def __init__(self, dim: int = 100) -> None:
        self.dim = dim

    def _item(self) -> Any:
        return {"pca": self.dim}


class WCCN(Transform):
    """Multiplies by `components_` (d × d), which makes the within-speaker covariance I.

    `shrinkage` is from 0 to 1, or `"auto"`.
    """

    _needs_speakers = True
    components_: Doubles

    def __init__(self, shrinkage: Shrinkage = 0.0, *, random_state: int = 1) -> None:
        self.shrinkage = shrinkage
        self.random_state = random_state

    def _item(self) -> Any:
        return {"wccn": {"shrinkage": self.shrinkage}}


class LDA(Transform):
    """Keeps the `dim` directions that best tell speakers apart, the rows of `components_` (`dim` × d).

    By default it keeps the most that it can. `scaling` is `"within"` as in Kaldi, or `"unit"`. `shrinkage` is as in
    `TwoCovPLDA`. It does not centre.
    """

    _needs_speakers = True
    components_: Doubles

    def __init__(
        self, dim: int | None = None, *, scaling: str = "within", shrinkage: Shrinkage = 0.0, random_state: int = 1
    ) -> None:
        self.dim = dim
        self.scaling = scaling
        self.shrinkage = shrinkage
        self.random_state = random_state

    def _item(self) -> Any:
        return {"lda": {"dim": self.dim, "scaling": self.scaling, "shrinkage": self.shrinkage}}


class Recenter(Transform):
    """`fit_transform` subtracts the training mean, and `transform` subtracts `mean_`, that of `in_domain`."""

    mean_: Doubles

    def __init__(self, in_domain: ArrayLike) -> None:
        self.in_domain = in_domain

    def _item(self) -> Any:
        return "recenter"


class CORAL(Transform):
    """`fit_transform` gives the training rows the mean and covariance of `in_domain`. `transform` changes nothing."""

    def __init__(self, in_domain: ArrayLike) -> None:
        self.in_domain = in_domain

    def _item(self) -> Any:
        return "coral"
