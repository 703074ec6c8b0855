"""Speaker recognition with GMM-UBMs, i-vectors and PLDA.

`run` trains and tests a recipe, and `Model` applies what it has trained. Each stage is also an estimator in
scikit-learn's manner. Rows are observations. C is the number of Gaussians, D the length of a frame, R that of an
i-vector, and d that of any embedding. docs/python.md is the guide.
"""

from _ivlab.native import VERSION as _VERSION
from ivlab._audio import Features, read_audio
from ivlab._backends import GPLDA, PSDA, Cosine, FullPLDA, HeavyTailedPLDA, TwoCovPLDA
from ivlab._calibration import Calibration
from ivlab._corpus import Embeddings, Trials
from ivlab._diarization import DiarizationErrors, Turn, der, draw_timeline, read_rttm, write_rttm
from ivlab._ivector import TotalVariability
from ivlab._metrics import Cost, Curve, Difference, Differences, Metrics, metrics
from ivlab._model import Candidate, Enrollment, Identification, Model, Verification
from ivlab._normalization import ScoreNormalization, normalize_scores
from ivlab._results import Results, RunError, run
from ivlab._scorer import Scorer, llr
from ivlab._transforms import CORAL, LDA, PCA, WCCN, Center, LengthNorm, Recenter, UnitNorm, Whiten
from ivlab._ubm import UBM, Statistics

__version__: str = _VERSION

__all__ = [
    "CORAL",
    "GPLDA",
    "LDA",
    "PCA",
    "PSDA",
    "UBM",
    "WCCN",
    "Calibration",
    "Candidate",
    "Center",
    "Cosine",
    "Cost",
    "Curve",
    "DiarizationErrors",
    "Difference",
    "Differences",
    "Embeddings",
    "Enrollment",
    "Features",
    "FullPLDA",
    "HeavyTailedPLDA",
    "Identification",
    "LengthNorm",
    "Metrics",
    "Model",
    "Recenter",
    "Results",
    "RunError",
    "ScoreNormalization",
    "Scorer",
    "Statistics",
    "TotalVariability",
    "Trials",
    "Turn",
    "TwoCovPLDA",
    "UnitNorm",
    "Verification",
    "Whiten",
    "der",
    "draw_timeline",
    "llr",
    "metrics",
    "normalize_scores",
    "read_audio",
    "read_rttm",
    "run",
    "write_rttm",
]
