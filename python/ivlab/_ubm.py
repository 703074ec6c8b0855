"""The universal background model, and its Baum-Welch statistics."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import TransformerTags

from _ivlab import native
from ivlab._convert import Doubles, Floats, Singles, in_order, matrix, matrix_for, seed_of, to_json
from ivlab._estimator import Estimator

Utterances: TypeAlias = ArrayLike | Sequence[ArrayLike]
"""One matrix of frames × D, or a list of them."""


def _as_list(utterances: Any) -> list[Any]:
    is_list = isinstance(utterances, list | tuple) and len(utterances) > 0 and np.ndim(utterances[0]) == 2
    return list(utterances) if is_list or getattr(utterances, "ndim", 0) == 3 else [utterances]


def _joined(utterances: Any) -> Any:
    """All their frames as one matrix."""
    matrices = _as_list(utterances)
    return matrices[0] if len(matrices) == 1 else np.concatenate(matrices, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Statistics:
    """The Baum-Welch statistics of U utterances. An index, a slice or a mask selects some of them.

    Attributes:
        counts: N, the sum of each Gaussian's posteriors. U × C.
        first_order: F, the sum of the frames less the Gaussian's mean, weighted by its posteriors. U × C × D.
        ubm: The mixture that aligned them.
    """

    counts: Floats
    first_order: Floats
    ubm: UBM

    @property
    def shape(self) -> tuple[int, int]:
        """That of `numpy.asarray(statistics)`. With it, scikit-learn can split them into folds."""
        utterances, components, dim = np.shape(self.first_order)
        return utterances, components + components * dim

    def __len__(self) -> int:
        return len(self.counts)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """N and F side by side. U × (C + C·D)."""
        return np.hstack(self._matrices(), dtype=dtype)

    def __getitem__(self, index: Any) -> Statistics:
        rows: Any = [index] if isinstance(index, int | np.integer) else index
        return Statistics(self.counts[rows], self.first_order[rows], self.ubm)

    def supervectors(self, relevance: float = 16.0) -> Singles:
        """Each utterance's MAP-adapted means, less the UBM's and scaled by `√(weight / variance)`. U × C·D."""
        return self.ubm._fitted().supervectors(*self._matrices(), relevance)

    def _matrices(self) -> tuple[Floats, Floats]:
        counts = matrix(self.counts, "counts")
        first_order = np.asarray(self.first_order)
        return counts, matrix(first_order.reshape(len(first_order), -1), "first_order")


class UBM(Estimator):
    """A Gaussian mixture of all speech. It is grown by splitting, and then trained by EM.

    The parameters are the keys of a recipe's `[ubm]`, which docs/recipes.md describes.

    Attributes:
        weights_: π. Length C.
        means_: μ. C × D.
        covariances_: Σ. C × D if they are diagonal, and otherwise C × D × D.
        objectives_: The mean log-likelihood of a frame before each pass over all frames.
    """

    weights_: Doubles
    means_: Doubles
    covariances_: Doubles
    objectives_: Doubles
    # A pickle that lacks these parameters was trained with these values.
    shortlist_passes: int = 1
    subsample: int = 1

    def __init__(
        self,
        components: int = 256,
        *,
        covariance: str = "diagonal",
        iterations: int = 4,
        full_iterations: int = 4,
        growth_iterations: int = 5,
        growth_frames: int = 1000,
        variance_floor: float = 0.01,
        min_posterior: float = 0.001,
        preselect: int = 20,
        shortlist_passes: int = 5,
        subsample: int = 1,
        random_state: int = 1,
    ) -> None:
        self.components = components
        self.covariance = covariance
        self.iterations = iterations
        self.full_iterations = full_iterations
        self.growth_iterations = growth_iterations
        self.growth_frames = growth_frames
        self.variance_floor = variance_floor
        self.min_posterior = min_posterior
        self.preselect = preselect
        self.shortlist_passes = shortlist_passes
        self.subsample = subsample
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags(preserves_dtype=[])
        return tags

    def fit(self, X: Utterances, y: Any = None) -> UBM:
        """Train on frames × D, or on a list of such matrices. One float32 matrix in row-major order is not copied."""
        frames = in_order(matrix_for(self, _joined(X), fitting=True), np.float32)
        model, objectives = native.Ubm.train(frames, self._settings(), seed_of(self.random_state))
        self._keep_mixture(model, objectives)
        return self

    def transform(self, X: Utterances) -> Statistics:
        """The statistics of each utterance in a list, or of one matrix of frames."""
        model = self._fitted()
        utterances = []
        for place, frames in enumerate(_as_list(X)):
            try:
                utterances.append(matrix_for(self, frames, fitting=False))
            except ValueError as error:
                raise ValueError(f"utterance {place}: {error}") from None
        counts, first_order = model.statistics(utterances)
        # The copy keeps this mixture, even if the estimator is fitted again.
        return Statistics(counts, first_order.reshape(len(counts), *self.means_.shape), copy.copy(self))

    def fit_transform(self, X: Utterances, y: Any = None) -> Statistics:
        """Train, and return the statistics of the same utterances."""
        return self.fit(X).transform(X)

    def predict_proba(self, X: ArrayLike) -> Doubles:
        """Each Gaussian's exact posterior for each frame, by the plain formula. Frames × C."""
        return self._fitted().posteriors(matrix_for(self, X, fitting=False))

    def score_samples(self, X: ArrayLike) -> Doubles:
        """The log-likelihood of each frame, by the plain formula."""
        return self._fitted().log_likelihoods(matrix_for(self, X, fitting=False)).ravel()

    def score(self, X: Utterances, y: Any = None) -> float:
        """The mean log-likelihood of a frame. It is much faster than `score_samples`."""
        model = self._fitted()
        frames = matrix_for(self, _joined(X), fitting=False)
        return model.total_log_likelihood(frames) / len(frames)

    def adapt(
        self,
        X: Utterances,
        *,
        relevance: float = 16.0,
        means: bool = True,
        variances: bool = False,
        weights: bool = False,
    ) -> UBM:
        """A new diagonal mixture, adapted by MAP to one speaker's frames."""
        settings = {"relevance": relevance, "means": means, "variances": variances, "weights": weights}
        model = self._fitted().adapt(matrix_for(self, _joined(X), fitting=False), to_json(settings))
        speaker = copy.copy(self).set_params(covariance="diagonal")
        speaker._keep_mixture(model, [])
        return speaker

    def llr(self, enroll: Utterances, test: Utterances, *, relevance: float = 16.0, top: int = 5) -> Doubles:
        """GMM-UBM scores, with a row for each enrolment utterance and a column for each test utterance.

        Each is a mean over the test's frames, for which the `top` best Gaussians of the UBM count.
        """
        model = self._fitted()
        enroll_frames = [matrix(frames, "enroll") for frames in _as_list(enroll)]
        test_frames = [matrix(frames, "test") for frames in _as_list(test)]
        return model.llr(enroll_frames, test_frames, to_json({"top": top, "map": {"relevance": relevance}}))

    def _keep_mixture(self, model: native.Ubm, objectives: list[float]) -> None:
        learned = model.parameters()
        if self.covariance == "full":
            components, dim = learned["means"].shape
            learned["covariances"] = learned["covariances"].reshape(components, dim, dim)
        self._keep(model, learned | {"objectives": np.array(objectives)})
