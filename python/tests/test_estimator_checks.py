"""scikit-learn's own checks.

They cannot apply to `Features` and `TotalVariability`, which take no matrix, or to `Recenter` and `CORAL`, which hold
vectors of one fixed length and treat training vectors differently from later ones.
"""

from sklearn.utils.estimator_checks import parametrize_with_checks

import ivlab

ESTIMATORS = [
    ivlab.UBM(components=1),
    ivlab.Center(),
    ivlab.Whiten(),
    ivlab.LengthNorm(),
    ivlab.UnitNorm(),
    ivlab.PCA(1),
    ivlab.LDA(),
    ivlab.WCCN(),
    ivlab.Cosine(),
    ivlab.TwoCovPLDA(),
    ivlab.GPLDA(),
    ivlab.FullPLDA(),
    ivlab.HeavyTailedPLDA(),
    ivlab.PSDA(),
    ivlab.ScoreNormalization(ivlab.Cosine()),
    ivlab.Calibration(),
]


def cannot_apply(estimator):
    if isinstance(estimator, ivlab.UBM):
        checks = ["transformer_general", "transformer_data_not_an_array"]
        checks += ["methods_sample_order_invariance", "methods_subset_invariance"]
        return {f"check_{name}": "`transform` sums all frames into one utterance's statistics" for name in checks}
    if isinstance(estimator, ivlab.Calibration):
        return dict.fromkeys(["check_fit1d", "check_fit2d_predict1d"], "a list is taken for one system's scores")
    return {}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=cannot_apply)
def test_estimator(estimator, check):
    check(estimator)
