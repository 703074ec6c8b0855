"""Which trials are targets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ivlab._convert import distinct

_TARGET = {"true", "1", "1.0", "target"}
_NONTARGET = {"false", "0", "0.0", "-1", "-1.0", "nontarget", "non-target"}


def _words(labels: NDArray[Any]) -> list[str]:
    return [str(label).strip().lower() for label in labels]


def is_target_last(classes: NDArray[Any]) -> bool:
    """Whether the second of two ascending labels is known to mark the targets."""
    first, second = _words(classes)
    return classes.dtype.kind in "biuf" or (first in _NONTARGET and second in _TARGET)


def targets_of(labels: ArrayLike) -> NDArray[np.bool_]:
    """One truth value for each label, in row-major order."""
    flat = np.ravel(labels)
    if flat.dtype == np.bool_:
        return flat
    values, places = distinct(flat, "labels")
    words = _words(values)
    for word in words:
        if word not in _TARGET | _NONTARGET:
            raise ValueError(f"`{word}` is not a label\n  help: give True or False, 1 or 0, or target or nontarget")
    return np.array([word in _TARGET for word in words], dtype=np.bool_)[places]
