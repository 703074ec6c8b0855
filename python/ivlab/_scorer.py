"""Any back end: ours, the user's own, or a pipeline that ends in one."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from ivlab._convert import Doubles


class Scorer(Protocol):
    """All that a back end of your own needs."""

    def fit(self, X: Any, y: Any, /) -> Any:
        """Learn from the rows of `X`, whose speakers are `y`."""

    def llr(self, enroll: Any, test: Any, /) -> ArrayLike:
        """Scores, with a row for each row of `enroll` and a column for each row of `test`. Targets score higher."""


def llr(backend: Scorer | Pipeline, enroll: Any, test: Any, **options: Any) -> Doubles:
    """The scores of a fitted back end, or of a `Pipeline` whose last step is one. `options` go to that back end."""
    if not isinstance(backend, Pipeline):
        return np.asarray(backend.llr(enroll, test, **options), dtype=np.float64)
    for _, step in backend.steps[:-1]:
        if step not in (None, "passthrough"):
            enroll = step.transform(enroll)
            test = step.transform(test)
    return llr(backend[-1], enroll, test, **options)
