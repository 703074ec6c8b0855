"""What all estimators share."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ivlab._convert import speaker_numbers, to_json


class Estimator(BaseEstimator):
    """An estimator whose parameters are the keys of a recipe's table, and whose model is compiled."""

    _model: Any
    # The fewest rows and columns that it can be fitted to.
    _least_shape: ClassVar[tuple[int, int]] = (2, 1)
    _needs_speakers: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._needs_speakers
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._lock_learned_values()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_learned", ()):
            raise AttributeError(f"`{name}` is a read-only copy\n  help: compute with it in a back end of your own")
        super().__setattr__(name, value)

    def _settings(self, **more: Any) -> str:
        parameters = self.get_params(deep=False)
        parameters.pop("random_state", None)
        return to_json(parameters | more)

    def _speakers(self, y: ArrayLike | None, rows: int) -> NDArray[np.uintp]:
        """A number for the speaker of each training row. If it needs no speakers, `y` is not looked at."""
        return speaker_numbers(self, y, rows) if self._needs_speakers else np.zeros(rows, np.uintp)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self._model

    def _keep(self, model: Any, learned: dict[str, Any]) -> None:
        self._model = model
        attributes = {f"{name}_": value for name, value in learned.items()}
        self._learned = tuple(attributes)
        self.__dict__.update(attributes)
        self._lock_learned_values()

    def _lock_learned_values(self) -> None:
        # They are copies, so a change to one would silently have no effect.
        for name, value in vars(self).items():
            if name.endswith("_") and isinstance(value, np.ndarray):
                value.flags.writeable = False
