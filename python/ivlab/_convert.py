"""Users' values in the forms that the compiled module takes."""

import json
import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

Floats: TypeAlias = NDArray[np.floating[Any]]
Singles: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
FilePath: TypeAlias = str | os.PathLike[str]
Shrinkage: TypeAlias = float | str | Mapping[str, float]

# The compiled module looks for NaN itself, while it reads the values.
_CHECKS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


def in_order(array: NDArray[Any], dtype: Any = None) -> NDArray[Any]:
    """The array in row-major order, which is the array itself if it is so already."""
    return np.require(array, dtype=dtype, requirements=["C_CONTIGUOUS", "ALIGNED"])


def matrix(values: ArrayLike, name: str) -> Floats:
    """A matrix of either precision, with at least one value."""
    return in_order(check_array(values, input_name=name, **_CHECKS))


def matrix_for(estimator: Any, values: ArrayLike, *, fitting: bool) -> Floats:
    """As `matrix`. Fitting notes the number of columns, and later calls must have as many."""
    rows, columns = getattr(estimator, "_least_shape", (1, 1)) if fitting else (1, 1)
    least = {"ensure_min_samples": rows, "ensure_min_features": columns}
    return in_order(validate_data(estimator, values, reset=fitting, **least, **_CHECKS))


def flat_covariances(covariances: ArrayLike, name: str) -> Floats:
    """N × d × d values as N rows."""
    stack = np.asarray(covariances)
    if stack.ndim != 3 or stack.shape[1] != stack.shape[2]:
        raise ValueError(f"`{name}` has the shape {stack.shape}\n  help: give one square matrix for each vector")
    return matrix(stack.reshape(len(stack), stack.shape[1] ** 2), name)


def distinct(labels: ArrayLike, name: str) -> tuple[NDArray[Any], NDArray[np.uintp]]:
    """The distinct labels in ascending order, and each label's place among them."""
    column = column_or_1d(labels, warn=True)
    try:
        # Only NaN differs from itself.
        if np.any(column != column):  # noqa: PLR0124
            raise ValueError(f"`{name}` holds NaN\n  help: give every row a label")
        values, places = np.unique(column, return_inverse=True)
    except TypeError as error:
        raise ValueError(f"`{name}` mixes kinds of label, or lacks some\n  help: give all as text") from error
    return values, places.astype(np.uintp)


def speaker_numbers(estimator: Any, y: ArrayLike | None, rows: int) -> NDArray[np.uintp]:
    """A number for the speaker of each training row."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None\n  help: give each row's speaker")
    _, numbers = distinct(y, "y")
    if len(numbers) != rows:
        raise ValueError(f"there are {rows} rows, and {len(numbers)} labels\n  help: give each row's speaker")
    return numbers


def existing(path: FilePath) -> FilePath:
    """The same path. A missing file raises Python's usual error."""
    os.stat(path)
    return path


def seed_of(random_state: Any) -> int:
    """The seed of an estimator. There is always one, so a fit can be repeated."""
    if not isinstance(random_state, int | np.integer) or not 0 <= int(random_state) < 2**64:
        raise ValueError(f"`random_state` is {random_state!r}\n  help: give a whole number of 0 or more")
    return int(random_state)


def to_json(settings: Any) -> str:
    """Settings as JSON. A key whose value is `None` is left out, and so has its default."""
    try:
        return json.dumps(_plain(settings), allow_nan=False)
    except ValueError as error:
        raise ValueError(f"a parameter is NaN or infinite in {settings}\n  help: give a finite number") from error


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return os.fspath(value) if isinstance(value, os.PathLike) else value
