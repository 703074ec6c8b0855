"""Back ends on embeddings. Their parameters are the keys of a recipe's `backend`, as in docs/back-ends.md."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from _ivlab import native
from ivlab._convert import (
    Doubles,
    Shrinkage,
    distinct,
    flat_covariances,
    matrix_for,
    seed_of,
    speaker_numbers,
    to_json,
)
from ivlab._estimator import Estimator
from ivlab._metrics import metrics

if TYPE_CHECKING:
    from typing_extensions import Self

_MOST_SCORED_ROWS = 3000


class Backend(Estimator):
    """What turns the two sides of a trial into a score."""

    _kind: ClassVar[str]
    _needs_speakers = True
    objectives_: Doubles

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Train on the rows of `X`, whose speakers are `y`. `objectives_` then has EM's objective at each iteration."""
        vectors = matrix_for(self, X, fitting=True)
        speakers = self._speakers(y, len(vectors))
        seed = seed_of(getattr(self, "random_state", 1))
        model, objectives = native.Backend.train(self._settings(kind=self._kind), vectors, speakers, seed)
        self._keep(model, model.parameters() | {"objectives": np.array(objectives)})
        return self

    def llr(
        self,
        enroll: ArrayLike,
        test: ArrayLike,
        *,
        speakers: ArrayLike | None = None,
        enroll_covariances: ArrayLike | None = None,
        test_covariances: ArrayLike | None = None,
    ) -> Doubles:
        """Scores, with a row for each row of `enroll` and a column for each row of `test`.

        `speakers` labels the rows of `enroll`. There is then one row for each speaker, in the order of
        `numpy.unique(speakers)`, and it counts the evidence of all that speaker's vectors. A Gaussian PLDA with
        `uncertainty` also takes each vector's own covariance, N × d × d.
        """
        model = self._fitted()
        enroll = matrix_for(self, enroll, fitting=False)
        test = matrix_for(self, test, fitting=False)
        if enroll_covariances is not None:
            enroll_covariances = flat_covariances(enroll_covariances, "enroll_covariances")
        if test_covariances is not None:
            test_covariances = flat_covariances(test_covariances, "test_covariances")
        if speakers is None:
            return model.llr(enroll, [1] * len(enroll), test, enroll_covariances, test_covariances)

        _, numbers = distinct(speakers, "speakers")
        if len(numbers) != len(enroll) or (enroll_covariances is not None and len(enroll_covariances) != len(enroll)):
            raise ValueError(f"`enroll` has {len(enroll)} rows\n  help: give as many speakers, and covariances if any")
        order = np.argsort(numbers, kind="stable")
        if enroll_covariances is not None:
            enroll_covariances = enroll_covariances[order]
        counts = np.bincount(numbers.astype(np.intp)).tolist()
        return model.llr(enroll[order], counts, test, enroll_covariances, test_covariances)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """One minus the EER of all pairs of rows, or of 3,000 of the rows. `GridSearchCV` chooses by it.

        These speakers must be new to the back end, as they are with `GroupKFold`.
        """
        model = self._fitted()
        vectors = matrix_for(self, X, fitting=False)
        speakers = speaker_numbers(self, y, len(vectors))
        rows = np.random.default_rng(0).permutation(len(vectors))[:_MOST_SCORED_ROWS]
        scores = model.llr(vectors[rows], [1] * len(rows), vectors[rows], None, None)
        targets = speakers[rows, None] == speakers[rows]
        pairs = np.triu_indices(len(rows), 1)
        return 1 - metrics(scores[pairs], targets[pairs]).eer


class Cosine(Backend):
    """The cosine of two embeddings. It learns nothing, and its scores are not likelihood ratios."""

    _kind = "cosine"
    _needs_speakers = False
    _least_shape = (1, 1)


class GaussianPLDA(Backend):
    """A model `x = m + y + ε`, with one `y ~ N(0, B)` for each speaker and one `ε ~ N(0, W)` for each vector."""

    mean_: Doubles
    B_: Doubles
    W_: Doubles
    uncertainty: str

    def adapt(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        kind: str = "kaldi",
        between: float | None = None,
        within: float | None = None,
    ) -> TwoCovPLDA:
        """A new PLDA, adapted to vectors of another domain.

        `kind` is `"kaldi"`, `"coral-plus"` or `"interpolate"`, which needs the speakers `y`. `between` and `within`
        are the shares of the change, from 0 to 1.
        """
        original = self._fitted()
        vectors = matrix_for(self, X, fitting=False)
        speakers = np.zeros(len(vectors), np.uintp)
        if kind == "interpolate":
            speakers = speaker_numbers(self, y, len(vectors))
        model = original.adapt(to_json({"kind": kind, "between": between, "within": within}), vectors, speakers)
        adapted = TwoCovPLDA(rescale=getattr(self, "rescale", False), uncertainty=self.uncertainty)
        adapted._keep(model, model.parameters() | {"objectives": np.array([])})
        matrix_for(adapted, X, fitting=True)
        return adapted


class TwoCovPLDA(GaussianPLDA):
    """Two-covariance PLDA (Ioffe, 2006), as in Kaldi.

    Args:
        shrinkage: How far B and W move toward multiples of I: a number from 0 to 1,
            `{"between": …, "within": …}`, or `"auto"`.
        iterations: EM iterations.
        rescale: Whether each vector is scaled to the length that the model expects, as Kaldi does by default.
        between, within: The forms of B and W: `"full"`, `"diagonal"` or `"spherical"`.
        uncertainty: How much of each vector's own covariance counts: `"none"`, `"diagonal"` or `"exact"`.
        random_state: Chooses the speakers that automatic shrinkage holds out.

    Attributes:
        mean_: m. Length d.
        B_: The between-speaker covariance. d × d.
        W_: The within-speaker covariance. d × d.
        psi_: The between-speaker variances in coordinates where W is I, the largest first. Length d.
    """

    _kind = "two-cov"
    psi_: Doubles

    def __init__(
        self,
        shrinkage: Shrinkage = 0.0,
        *,
        iterations: int = 10,
        rescale: bool = False,
        between: str = "full",
        within: str = "full",
        uncertainty: str = "none",
        random_state: int = 1,
    ) -> None:
        self.shrinkage = shrinkage
        self.iterations = iterations
        self.rescale = rescale
        self.between = between
        self.within = within
        self.uncertainty = uncertainty
        self.random_state = random_state


class GPLDA(GaussianPLDA):
    """Simplified PLDA, `x = m + Φh + ε`, as in the MSR Identity Toolbox.

    `rank` is the length of `h`, by default the most possible. The other parameters are those of `TwoCovPLDA`.

    Attributes:
        mean_: m. Length d.
        Phi_: Φ. d × `rank`.
        B_, W_: ΦΦᵀ and the covariance of ε, after any shrinkage. d × d.
    """

    _kind = "gplda"
    Phi_: Doubles

    def __init__(
        self,
        rank: int | None = None,
        *,
        iterations: int = 10,
        shrinkage: Shrinkage = 0.0,
        uncertainty: str = "none",
        random_state: int = 1,
    ) -> None:
        self.rank = rank
        self.iterations = iterations
        self.shrinkage = shrinkage
        self.uncertainty = uncertainty
        self.random_state = random_state


class FullPLDA(GaussianPLDA):
    """PLDA with a channel subspace, `x = m + Fh + Gw + ε` (Prince and Elder, 2007).

    `rank` and `channel_rank` are the lengths of `h` and `w`. The other parameters are those of `TwoCovPLDA`.

    Attributes:
        mean_: m. Length d.
        F_: d × `rank`.
        G_: d × `channel_rank`.
        noise_: The variances of ε. Length d.
        B_, W_: FFᵀ, and GGᵀ with the noise, after any shrinkage. d × d.
    """

    _kind = "full-plda"
    F_: Doubles
    G_: Doubles
    noise_: Doubles

    def __init__(
        self,
        rank: int | None = None,
        *,
        channel_rank: int | None = None,
        iterations: int = 10,
        shrinkage: Shrinkage = 0.0,
        uncertainty: str = "none",
        random_state: int = 1,
    ) -> None:
        self.rank = rank
        self.channel_rank = channel_rank
        self.iterations = iterations
        self.shrinkage = shrinkage
        self.uncertainty = uncertainty
        self.random_state = random_state


class HeavyTailedPLDA(Backend):
    """`x = m + Φh + ε`, where ε has Student's distribution with `nu` degrees of freedom.

    `rank` is the length of `h`, and is less than d. `shrinkage` is that of Σ, from 0 to 1.

    Attributes:
        mean_: m. Length d.
        Phi_: Φ. d × `rank`.
        Sigma_: Σ, the scale matrix of ε. d × d.
    """

    _kind = "ht-plda"
    _least_shape = (2, 2)
    mean_: Doubles
    Phi_: Doubles
    Sigma_: Doubles

    def __init__(
        self, rank: int | None = None, *, nu: float = 2.0, iterations: int = 10, shrinkage: float = 0.0
    ) -> None:
        self.rank = rank
        self.nu = nu
        self.iterations = iterations
        self.shrinkage = shrinkage


class PSDA(Backend):
    """Probabilistic spherical discriminant analysis (Brümmer and others, 2022). It scales every vector to length 1.

    Attributes:
        direction_: μ, the mean direction of the speakers. Length d.
        between_: b, the concentration of the speakers about μ.
        within_: w, the concentration of a speaker's vectors.
    """

    _kind = "psda"
    _least_shape = (2, 2)
    direction_: Doubles
    between_: float
    within_: float

    def __init__(self, iterations: int = 20) -> None:
        self.iterations = iterations
