"""Score normalisation against a cohort of other speakers."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from _ivlab import native
from ivlab._convert import Doubles, Floats, matrix, matrix_for, seed_of, to_json
from ivlab._scorer import Scorer, llr


def normalize_scores(
    scores: ArrayLike,
    enroll_cohort: ArrayLike | None,
    cohort_test: ArrayLike | None,
    *,
    kind: str = "adaptive-s",
    top: int = 200,
) -> Doubles:
    """Normalise E × T scores, given those of the enrolment side (E × K) and the test side (K × T) with a cohort.

    `kind` is `"z"`, `"t"`, `"s"` or `"adaptive-s"`, which takes each side's `top` highest cohort scores. Z-norm
    needs only `enroll_cohort`, and T-norm only `cohort_test`.
    """
    scores = matrix(scores, "scores")
    if enroll_cohort is None and kind == "t":
        enroll_cohort = np.zeros((scores.shape[0], 2))
    if cohort_test is None and kind == "z":
        cohort_test = np.zeros((2, scores.shape[1]))
    if enroll_cohort is None or cohort_test is None:
        raise ValueError(f"`{kind}` lacks a side's cohort scores\n  help: give both matrices")
    test_cohort = matrix(np.transpose(cohort_test), "cohort_test")
    settings = to_json({"kind": kind, "top": top})
    return native.normalize(scores, matrix(enroll_cohort, "enroll_cohort"), test_cohort, settings)


class ScoreNormalization(BaseEstimator):
    """Any back end, with its scores normalised against at most `cohort` of the training vectors.

    `kind` and `top` are those of `normalize_scores`.

    Attributes:
        backend_: A fitted copy of `backend`.
        cohort_: The cohort's vectors. K × d.
    """

    backend_: Scorer
    cohort_: Floats

    def __init__(
        self, backend: Scorer, *, kind: str = "adaptive-s", cohort: int = 1000, top: int = 200, random_state: int = 1
    ) -> None:
        self.backend = backend
        self.kind = kind
        self.cohort = cohort
        self.top = top
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> ScoreNormalization:
        """Train the back end, and draw the cohort."""
        if self.cohort < 2:
            raise ValueError(f"`cohort` is {self.cohort}\n  help: give at least 2")
        vectors = matrix_for(self, X, fitting=True)
        backend = copy.deepcopy(self.backend)
        backend.fit(vectors, y)
        rows = np.random.default_rng(seed_of(self.random_state)).permutation(len(vectors))
        self.backend_ = backend
        self.cohort_ = vectors[rows[: self.cohort]]
        return self

    def llr(self, enroll: ArrayLike, test: ArrayLike, *, speakers: ArrayLike | None = None) -> Doubles:
        """Normalised scores, laid out as the back end's. They need calibration to be likelihood ratios."""
        check_is_fitted(self, "backend_")
        options = {} if speakers is None else {"speakers": speakers}
        scores = llr(self.backend_, enroll, test, **options)
        enroll_cohort = llr(self.backend_, enroll, self.cohort_, **options)
        cohort_test = llr(self.backend_, self.cohort_, test)
        return normalize_scores(scores, enroll_cohort, cohort_test, kind=self.kind, top=self.top)
