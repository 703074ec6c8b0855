"""Which trials are targets."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ivlab._convert import distinct

_TARGET = {"true", "1", "1.0", "target"}
_NONTARGET = {"false", "0", "0.0", "-1", "-1.0", "nontarget", "non-target"}


def targets_of(labels: ArrayLike) -> NDArray[np.bool_]:
    """One truth value for each label, in row-major order."""
    flat = np.ravel(labels)
    if flat.dtype == np.bool_:
        return flat
    values, places = distinct(flat, "labels")
    words = [str(value).strip().lower() for value in values]
    for word in words:
        if word not in _TARGET | _NONTARGET:
            raise ValueError(f"`{word}` is not a label\n  help: give True or False, 1 or 0, or target or nontarget")
    return np.array([word in _TARGET for word in words], dtype=np.bool_)[places]
