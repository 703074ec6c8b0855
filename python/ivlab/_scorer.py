"""Any back end: ours, the user's own, or a pipeline that ends in one."""

import inspect
import warnings
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline

from ivlab._convert import Doubles, distinct


class Scorer(Protocol):
    """All that a back end of your own needs."""

    def fit(self, X: Any, y: Any, /) -> Any:
        """Learn from the rows of `X`, whose speakers are `y`."""

    def llr(self, enroll: Any, test: Any, /) -> ArrayLike:
        """Scores, with a row for each row of `enroll` and a column for each row of `test`. Targets score higher."""


def llr(backend: Scorer | Pipeline, enroll: Any, test: Any, **options: Any) -> Doubles:
    """The scores of a fitted back end, or of a `Pipeline` whose last step is one.

    `options` are those of `TwoCovPLDA.llr`. Covariances go through the pipeline's transforms with their vectors. A
    back end that takes no `speakers` is given the mean of each speaker's vectors.
    """
    if isinstance(backend, Pipeline):
        for _, step in backend.steps[:-1]:
            if step not in (None, "passthrough"):
                enroll = _transform(step, enroll, options, "enroll_covariances")
                test = _transform(step, test, options, "test_covariances")
        return llr(backend[-1], enroll, test, **options)
    if "speakers" in options and "speakers" not in inspect.signature(backend.llr).parameters:
        enroll = _means(np.asarray(enroll), options.pop("speakers"))
    return np.asarray(backend.llr(enroll, test, **options), dtype=np.float64)


def _transform(step: Any, vectors: Any, options: dict[str, Any], key: str) -> Any:
    """Returns the transformed vectors, and replaces their covariances in `options`."""
    if options.get(key) is not None:
        if not hasattr(step, "transform_covariances"):
            raise ValueError(f"{step} cannot transform covariances\n  help: use ivlab's transforms")
        options[key] = step.transform_covariances(vectors, options[key])
    return step.transform(vectors)


def _means(vectors: NDArray[Any], speakers: ArrayLike) -> Doubles:
    names, numbers = distinct(speakers, "speakers")
    sums = np.zeros((len(names), vectors.shape[1]))
    np.add.at(sums, numbers, vectors)
    if len(names) < len(vectors):
        warnings.warn(
            "this back end is given each enrolled speaker's mean, and the built-in ones count every recording\n"
            "  help: give its `llr` the parameter `speakers`, as `TwoCovPLDA.llr` has",
            stacklevel=3,
        )
    return sums / np.bincount(numbers.astype(np.intp))[:, None]
