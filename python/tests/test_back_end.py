"""From embeddings to metrics, against brute force and scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline

import ivlab

GAUSSIAN = [ivlab.TwoCovPLDA, ivlab.GPLDA, ivlab.FullPLDA]
BACKENDS = [*GAUSSIAN, ivlab.HeavyTailedPLDA, ivlab.PSDA, ivlab.Cosine]


def stacked_llr(plda, enroll, test, covariances=None):
    """The ratio of joint Gaussian densities. `covariances` has one matrix for each vector, the test's last."""
    vectors = np.vstack([enroll, test])
    covariances = np.zeros((len(vectors), 1, 1)) if covariances is None else covariances

    def log_density(rows):
        noise = block_diag(*[plda.W_ + covariances[row] for row in rows])
        covariance = np.kron(np.ones((len(rows), len(rows))), plda.B_) + noise
        return multivariate_normal(np.tile(plda.mean_, len(rows)), covariance).logpdf(vectors[rows].ravel())

    rows = list(range(len(vectors)))
    return log_density(rows) - log_density(rows[:-1]) - log_density(rows[-1:])


@pytest.mark.parametrize("backend", GAUSSIAN)
def test_scores_are_those_of_stacked_gaussians(backend, labeled):
    X, y = labeled
    plda = backend(shrinkage=0.1).fit(X, y)
    assert np.all(np.diff(plda.objectives_) > -1e-9)
    expected = [[stacked_llr(plda, enroll, test) for test in X[6:10]] for enroll in X[:3]]
    assert_allclose(plda.llr(X[:3], X[6:10]), expected, atol=1e-8)

    expected = [[stacked_llr(plda, X[[8, 9]], X[3])], [stacked_llr(plda, X[[0, 1, 2]], X[3])]]
    assert_allclose(plda.llr(X[[0, 8, 1, 9, 2]], X[3:4], speakers=list("babab")), expected, atol=1e-8)


def test_uncertainty_is_that_of_stacked_gaussians(labeled, random):
    X, y = labeled
    factors = random.normal(size=(3, 6, 6))
    covariances = factors @ factors.transpose(0, 2, 1) / 10
    given = {"speakers": [0, 0], "enroll_covariances": covariances[:2], "test_covariances": covariances[2:]}
    plda = ivlab.TwoCovPLDA(uncertainty="exact").fit(X, y)
    assert_allclose(plda.llr(X[:2], X[2:3], **given), stacked_llr(plda, X[:2], X[2], covariances), atol=1e-4)
    with pytest.raises(ValueError, match="uncertainty"):
        ivlab.TwoCovPLDA().fit(X, y).llr(X[:2], X[2:3], **given)

    # A linear map of full rank changes no likelihood ratio, if the covariances go through it too.
    whitened = make_pipeline(ivlab.Whiten(), ivlab.TwoCovPLDA(uncertainty="exact")).fit(X, y)
    assert_allclose(ivlab.llr(whitened, X[:2], X[2:3], **given), plda.llr(X[:2], X[2:3], **given), atol=1e-4)

    lda = ivlab.LDA(2).fit(X, y)
    assert_allclose(lda.transform_covariances(X[:3], covariances), lda.components_ @ covariances @ lda.components_.T)


def test_learned_values_are_near_the_true_ones(labeled):
    plda = ivlab.TwoCovPLDA().fit(*labeled)
    assert_allclose(plda.W_, np.eye(6), atol=0.25)
    assert_allclose(np.diag(plda.B_), np.arange(1, 7), rtol=0.5)
    gplda = ivlab.GPLDA(3).fit(*labeled)
    assert_allclose(gplda.Phi_ @ gplda.Phi_.T, gplda.B_, atol=1e-9)
    full = ivlab.FullPLDA(3, channel_rank=2).fit(*labeled)
    assert_allclose(full.G_ @ full.G_.T + np.diag(full.noise_), full.W_, atol=1e-9)
    with pytest.raises(ValueError, match="read-only"):
        pickle.loads(pickle.dumps(plda)).B_[0, 0] = 1
    with pytest.raises(AttributeError, match="read-only"):
        plda.B_ = 10 * plda.B_


def test_a_grid_search_finds_that_every_dimension_helps(labeled):
    X, y = labeled
    pipeline = make_pipeline(ivlab.LDA(), ivlab.TwoCovPLDA()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"lda__dim": [1, 6]}, cv=GroupKFold(3), error_score="raise").fit(X, y, groups=y)
    assert search.best_params_ == {"lda__dim": 6}
    assert search.best_score_ > 0.8


def test_adaptation_by_interpolation_mixes_two_models(labeled):
    X, y = labeled
    old = ivlab.TwoCovPLDA().fit(X, y)
    new = ivlab.TwoCovPLDA().fit(2 * X, y)
    adapted = old.adapt(2 * X, y, kind="interpolate", between=0.25, within=0.25)
    assert_allclose(adapted.W_, 0.75 * old.W_ + 0.25 * new.W_, atol=1e-8)
    assert_allclose(adapted.llr(X[:1], X[1:2]), stacked_llr(adapted, X[0], X[1]), atol=1e-8)


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_form_of_input_gives_the_same_scores(backend, labeled):
    X, y = labeled
    X = (X - 3).astype(np.float32).astype(np.float64)
    fitted = backend().fit(X, y)
    expected = fitted.llr(X[::8], X[1::8])
    assert ivlab.metrics(expected, np.eye(60, dtype=bool)).eer < 0.25
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).llr(X[::8], X[1::8]), expected)
    names = [f"speaker {number:02}" for number in y]
    reversed_twice = X[:, ::-1].copy()[:, ::-1]
    for form in (
        X.astype(np.float32),
        np.asfortranarray(X),
        X.tolist(),
        reversed_twice,
        X.astype(">f8"),
        pd.DataFrame(X),
    ):
        assert_array_equal(backend().fit(form, names).llr(form[::8], form[1::8]), expected)


def test_transforms_do_what_they_say(labeled):
    X, y = labeled
    centered = ivlab.Center().fit_transform(X)
    assert_allclose(centered, X - X.mean(axis=0), atol=1e-12)
    assert_allclose(np.cov(ivlab.Whiten().fit_transform(X).T), np.eye(6), atol=0.01)
    assert_allclose(np.linalg.norm(ivlab.LengthNorm().fit_transform(X), axis=1), np.sqrt(6))
    assert_allclose(np.linalg.norm(ivlab.UnitNorm().fit_transform(X), axis=1), 1)
    leading = np.linalg.svd(centered, full_matrices=False)[2][:2]
    assert_allclose(np.abs(ivlab.PCA(2).fit(X).components_ @ leading.T), np.eye(2), atol=1e-8)
    for transform in (ivlab.WCCN(), ivlab.LDA(3)):
        by_speaker = transform.fit_transform(X, y).reshape(60, 8, -1)
        residuals = np.vstack(by_speaker - by_speaker.mean(axis=1, keepdims=True))
        within = residuals.T @ residuals / len(residuals)
        assert_allclose(within / within[0, 0], np.eye(len(within)), atol=1e-8)

    in_domain = 2 * X[::-1, ::-1] + 5
    assert_allclose(np.cov(ivlab.CORAL(in_domain).fit_transform(X).T), np.cov(in_domain.T), atol=1e-6)
    assert_allclose(ivlab.Recenter(in_domain).fit(X).transform(X), X - in_domain.mean(axis=0))


def test_s_norm_is_the_mean_of_two_standard_scores(labeled):
    X, y = labeled
    normalized = ivlab.ScoreNormalization(ivlab.TwoCovPLDA(), cohort=50, top=10).fit(X, y)
    raw = normalized.backend_.llr
    of_enroll = np.sort(raw(X[:3], normalized.cohort_), axis=1)[:, -10:]
    of_test = np.sort(raw(normalized.cohort_, X[3:8]), axis=0)[-10:]
    z = (raw(X[:3], X[3:8]) - of_enroll.mean(axis=1, keepdims=True)) / of_enroll.std(axis=1, keepdims=True)
    t = (raw(X[:3], X[3:8]) - of_test.mean(axis=0)) / of_test.std(axis=0)
    assert_allclose(normalized.llr(X[:3], X[3:8]), (z + t) / 2)


def test_a_fusion_is_a_balanced_logistic_regression(random):
    targets = random.random(20_000) < 0.2
    scores = random.normal(size=(20_000, 2)) * [1, 3] + np.outer(targets, [2, 3]) + 7
    fusion = ivlab.Calibration().fit(scores, np.where(targets, "target", "nontarget"))
    peer = LogisticRegression(C=1e9, class_weight="balanced", tol=1e-8).fit(scores, targets)
    assert_allclose(fusion.decision_function(scores), peer.decision_function(scores), atol=0.05)

    with pytest.warns(UserWarning, match="`impostor` is taken for the targets"):
        ivlab.Calibration().fit(scores, np.where(targets, "genuine", "impostor"))

    # The scale of the scores depends on a measure, which only a calibration with it can undo.
    scale = random.choice([1.0, 4.0], size=20_000)
    scaled = (scores[:, 0] - 7) * scale
    blind = ivlab.Calibration().fit(scaled, targets).decision_function(scaled)
    aware = ivlab.Calibration(bound=True).fit(scaled, targets, quality=scale)
    llrs = aware.decision_function(scaled, quality=scale)
    assert ivlab.metrics(llrs, targets).cllr < ivlab.metrics(blind, targets).cllr - 0.05
    assert llrs.max() == aware.bounds_[1]


def test_metrics_are_those_of_every_threshold(random):
    speakers = np.repeat(np.arange(20), 3)
    labels = speakers[:, None] == speakers
    scores = random.normal(size=labels.shape) + 2 * labels
    figures = ivlab.metrics(scores, labels, speakers=(speakers, speakers), baseline=scores - labels)
    p_miss = np.array([np.mean(scores[labels] < threshold) for threshold in scores.ravel()])
    p_fa = np.array([np.mean(scores[~labels] >= threshold) for threshold in scores.ravel()])
    assert figures.min_dcf == pytest.approx(min(1, np.min(p_miss + 99 * p_fa)))
    assert figures.eer == pytest.approx(np.min(np.maximum(p_miss, p_fa)), abs=0.01)
    costs = np.logaddexp(0, -scores[labels]).mean() + np.logaddexp(0, scores[~labels]).mean()
    assert figures.cllr == pytest.approx(costs / np.log(4))
    assert_allclose(figures.curve.p_fa, [np.mean(scores[~labels] >= point) for point in figures.curve.thresholds])
    assert figures.eer_interval[0] < figures.eer < figures.eer_interval[1]
    assert figures.difference.eer.value < 0
    assert figures.difference.eer.significant

    of_trials = np.repeat(speakers, 60), np.tile(speakers, 60)
    for flat in (labels.ravel().astype(int), np.where(labels, "Target", "nontarget").ravel(), 2.0 * labels.ravel() - 1):
        assert ivlab.metrics(scores.ravel().tolist(), flat, speakers=of_trials).eer_interval == figures.eer_interval
