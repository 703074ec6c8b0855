"""A recipe's embeddings and trials, and another back end's scores of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ivlab._convert import Doubles, Singles
from ivlab._scorer import Scorer, llr

# A back end is asked for about this many scores at once.
_SCORES_PER_CALL = 1 << 22


@dataclass(frozen=True, eq=False)
class Embeddings:
    """The recordings of a data folder: N `ids`, their `speakers`, and N × d `vectors` before any transform."""

    ids: NDArray[np.str_]
    speakers: NDArray[np.str_]
    vectors: Singles

    def _of(self, ids: list[str]) -> Doubles:
        """The vectors of these ids, with NaN for a recording that has none."""
        row_of = {name: row for row, name in enumerate(self.ids)}
        padded = np.vstack([self.vectors, np.full(self.vectors.shape[1], np.nan)])
        return padded[[row_of.get(name, -1) for name in ids]]


@dataclass(frozen=True, eq=False)
class Trials:
    """A trial list. Each array has an entry for each trial, and `targets` is `None` if the list has no labels."""

    name: str
    enroll_ids: NDArray[np.object_]
    test_ids: NDArray[np.object_]
    targets: NDArray[np.bool_] | None
    _listing: dict[str, Any] = field(repr=False)


def trials_from(listing: dict[str, Any]) -> Trials:
    models, tests = listing["pairs"].T
    enroll_ids = np.array([name for name, _, _ in listing["models"]], dtype=object)[models]
    test_ids = np.array(listing["written_test_ids"], dtype=object)[tests]
    return Trials(listing["name"], enroll_ids, test_ids, listing["targets"], listing)


def _blocks(models: NDArray[Any], tests: int) -> Iterator[NDArray[np.intp]]:
    """The places of the trials, for some enrolled speakers at a time."""
    block_of_trial = models // max(1, _SCORES_PER_CALL // tests)
    order = np.argsort(block_of_trial, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(block_of_trial[order])) + 1)


def score_trials(backend: Scorer, trials: Trials, enroll: Embeddings, test: Embeddings) -> Doubles:
    """A fitted back end's score of each trial."""
    listing = trials._listing
    enroll_vectors = enroll._of(listing["enroll_ids"])
    rows_of_models = [rows for _, _, rows in listing["models"]]
    test_vectors = test._of(listing["test_ids"])
    models, tests = listing["pairs"].T
    scores = np.empty(len(models))
    for places in _blocks(models, len(test_vectors)):
        used_models, rows = np.unique(models[places], return_inverse=True)
        used_tests, columns = np.unique(tests[places], return_inverse=True)
        groups = [rows_of_models[model] for model in used_models]
        speakers = np.repeat(used_models, [len(group) for group in groups])
        block = llr(backend, enroll_vectors[np.concatenate(groups)], test_vectors[used_tests], speakers=speakers)
        if block.shape != (len(used_models), len(used_tests)):
            raise ValueError(
                f"`llr` gave the shape {block.shape} for {len(used_models)} enrolment and {len(used_tests)} test vectors"
                "\n  help: return a row for each enrolment vector, and a column for each test vector"
            )
        scores[places] = block[rows, columns]
    if not np.isfinite(scores).all():
        raise ValueError("`llr` gave NaN or inf\n  help: look for a division by zero, or a singular matrix")
    return scores
