"""Calibration and fusion."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import type_of_target

from _ivlab import native
from ivlab._convert import Doubles, Floats, distinct, matrix, matrix_for
from ivlab._estimator import Estimator
from ivlab._labels import is_target_last


def _columns(values: Any) -> Any:
    """A list of scores is one system's, and so one column."""
    is_list = np.ndim(values) == 1 if isinstance(values, list | tuple) else getattr(values, "ndim", 2) == 1
    return np.reshape(np.asarray(values), (-1, 1)) if is_list else values


def _quality(quality: ArrayLike | None, trials: int) -> Floats:
    return np.zeros((trials, 0)) if quality is None else matrix(_columns(quality), "quality")


class Calibration(ClassifierMixin, Estimator):
    """Turns scores into log-likelihood ratios by logistic regression. With several systems' scores, it is a fusion.

    Args:
        prior: The target prior at which it is fitted, whatever the share of targets among the trials.
        bound: Whether to keep the results within what the trials support.

    Attributes:
        weights_: One for each system, in a trial of average quality.
        offset_: The constant term in such a trial.
        bounds_: The least and the greatest result, or `None`.
        classes_: The label of the non-targets, and then that of the targets.
    """

    weights_: Doubles
    offset_: float
    bounds_: tuple[float, float] | None
    classes_: NDArray[Any]

    def __init__(self, prior: float = 0.5, *, bound: bool = False) -> None:
        self.prior = prior
        self.bound = bound

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, quality: ArrayLike | None = None) -> Calibration:
        """Fit it to a score for each trial, or to trials × systems. Flatten a matrix from `llr` first.

        `y` has two labels, and the greater marks a target: `True`, 1, or `"target"` beside `"nontarget"`. With
        `quality` (trials × measures), the weights and the offset follow those measures.
        """
        scores = matrix_for(self, _columns(X), fitting=True)
        classes, places = distinct(y, "y")
        type_of_target(classes, input_name="y", raise_unknown=True)
        if len(classes) != 2:
            found = f"`y` has {len(classes)} class labels of the kind {type_of_target(classes)}"
            raise ValueError(f"{found}. Only binary classification is supported.\n  help: give targets and non-targets")
        if not is_target_last(classes):
            message = f"the label `{classes[1]}` is taken for the targets\n  help: give True for targets to be sure"
            warnings.warn(message, stacklevel=2)
        model = native.Calibration.fit(scores, _quality(quality, len(scores)), places == 1, self.prior, self.bound)
        self._keep(model, model.parameters() | {"classes": classes})
        return self

    def decision_function(self, X: ArrayLike, quality: ArrayLike | None = None) -> Doubles:
        """The natural-log likelihood ratio of each trial."""
        model = self._fitted()
        scores = matrix_for(self, _columns(X), fitting=False)
        return model.apply(scores, _quality(quality, len(scores)))

    def predict(self, X: ArrayLike, quality: ArrayLike | None = None) -> NDArray[Any]:
        """The label under which each trial's scores are the likelier."""
        is_target = self.decision_function(X, quality) > 0
        return self.classes_[is_target.astype(np.intp)]
