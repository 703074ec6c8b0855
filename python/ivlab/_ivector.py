"""Total variability."""

from __future__ import annotations

from typing import Any

import numpy as np

from _ivlab import native
from ivlab._convert import Doubles, Floats, Singles, seed_of
from ivlab._estimator import Estimator
from ivlab._ubm import UBM, Statistics


def _require_statistics(X: Any) -> None:
    if not isinstance(X, Statistics):
        raise TypeError(f"a {type(X).__name__} is not `Statistics`\n  help: give what `UBM.transform` returns")


class TotalVariability(Estimator):
    """The i-vector extractor. An utterance's supervector is `m + T·w`, where `w` has a standard normal prior.

    It takes the `Statistics` that a `UBM` gives. The parameters are keys of a recipe's `[ivector]`.

    Attributes:
        T_: The total-variability matrix. C·D × R, where row `c·D + i` is value i of Gaussian c.
        ubm_: The mixture, whose means are m and whose covariances are the residual ones.
        objectives_: The log-likelihood of a frame before each iteration, up to a constant.
    """

    T_: Doubles
    ubm_: UBM
    objectives_: Doubles

    def __init__(
        self, dim: int = 200, *, iterations: int = 5, minimum_divergence: bool = True, random_state: int = 1
    ) -> None:
        self.dim = dim
        self.iterations = iterations
        self.minimum_divergence = minimum_divergence
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def fit(self, X: Statistics, y: Any = None) -> TotalVariability:
        """Train T by EM."""
        _require_statistics(X)
        counts, first_order = X._matrices()
        seed = seed_of(self.random_state)
        model, objectives = native.TotalVariability.train(X.ubm._fitted(), counts, first_order, self._settings(), seed)
        self._keep(model, {"T": model.loadings(), "ubm": X.ubm, "objectives": np.array(objectives)})
        return self

    def transform(self, X: Statistics) -> Singles:
        """Each utterance's i-vector, the posterior mean of `w`. U × R."""
        ivectors, _ = self._fitted().extract(*self._matrices(X), False)
        return ivectors

    def fit_transform(self, X: Statistics, y: Any = None) -> Singles:
        """Train, and return the i-vectors of the same utterances."""
        return self.fit(X).transform(X)

    def posterior(self, X: Statistics) -> tuple[Singles, Singles]:
        """The i-vectors (U × R), and their posterior covariances (U × R × R)."""
        ivectors, covariances = self._fitted().extract(*self._matrices(X), True)
        utterances, dim = ivectors.shape
        return ivectors, covariances.reshape(utterances, dim, dim)

    def _matrices(self, X: Statistics) -> tuple[Floats, Floats]:
        _require_statistics(X)
        if not np.array_equal(X.ubm.means_, self.ubm_.means_):
            raise ValueError("these statistics come from another UBM\n  help: compute them with this model's `ubm_`")
        return X._matrices()
