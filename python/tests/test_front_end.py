"""From audio to i-vectors, against the formulas written in NumPy and against the command."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import ivlab


@pytest.fixture
def utterances(random):
    centers = 4 * random.normal(size=(4, 3))
    shifts = random.normal(size=(40, 3)) / 2
    return [centers[random.integers(4, size=80)] + random.normal(size=(80, 3)) + shift for shift in shifts]


def log_densities(ubm, frames):
    parts = zip(ubm.weights_, ubm.means_, ubm.covariances_, strict=True)
    return np.column_stack(
        [np.log(weight) + multivariate_normal(mean, cov).logpdf(frames) for weight, mean, cov in parts]
    )


def posteriors(ubm, frames):
    logs = log_densities(ubm, frames)
    return np.exp(logs - logsumexp(logs, axis=1, keepdims=True))


def test_audio_and_features_are_those_of_the_command(files, tiny, command):
    path = next(iter(files.values()))
    rate, pcm = wavfile.read(path)
    samples, found_rate = ivlab.read_audio(path)
    assert found_rate == rate
    assert_array_equal(samples, pcm / 32768)
    assert len(ivlab.read_audio(path, rate=rate // 2)[0]) == len(pcm) // 2

    command("export", "features", "--model", tiny.folder / "model.h5", path, "--out", "frames.npz")
    expected = np.load("frames.npz")[path.stem]
    forms = [path, str(path), (samples, rate), (pcm, rate), (samples.astype(float).tolist(), float(rate))]
    for frames in ivlab.Features(cepstra=12, mel_bins=20, deltas=1).transform(forms):
        assert_array_equal(frames, expected)


def test_the_defaults_are_those_of_a_recipe(cache):
    recipe = {"data": {"synthetic": {"train_speakers": 24, "test_speakers": 8, "sessions": 2, "recordings": 2}}}
    kinds = {"two-cov": ivlab.TwoCovPLDA, "gplda": ivlab.GPLDA, "ht-plda": ivlab.HeavyTailedPLDA, "psda": ivlab.PSDA}
    recipe["systems"] = {kind: {"backend": {"kind": kind}} for kind in kinds}
    sizes = {"ubm.components": 4, "ivector.dim": 6}
    resolved = ivlab.run(recipe, cache=cache, set=sizes, quiet=True).recipe
    pairs = [(ivlab.Features(), resolved["features"]), (ivlab.UBM(4), resolved["ubm"])]
    pairs += [(ivlab.TotalVariability(6), resolved["ivector"])]
    pairs += [(backend(), resolved["systems"][kind]["backend"]) for kind, backend in kinds.items()]
    for estimator, table in pairs:
        parameters = estimator.get_params()
        assert set(table) - set(parameters) <= {"kind", "update_residual"}
        for key in set(table) & set(parameters) - {"vad"}:
            assert parameters[key] == table[key], key


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_the_ubm_follows_the_formulas(utterances, covariance):
    ubm = ivlab.UBM(4, covariance=covariance, min_posterior=0).fit(utterances)
    assert np.all(np.diff(ubm.objectives_) > -1e-5)
    assert ubm.covariances_.shape == ((4, 3, 3) if covariance == "full" else (4, 3))
    frames = np.vstack(utterances)
    assert_allclose(ubm.predict_proba(frames), posteriors(ubm, frames), atol=1e-10)
    assert_allclose(ubm.score_samples(frames), logsumexp(log_densities(ubm, frames), axis=1))
    assert_allclose(ubm.score(frames), ubm.score_samples(frames).mean(), rtol=1e-5)

    frames = utterances[7]
    counts = posteriors(ubm, frames).sum(axis=0)
    first_order = posteriors(ubm, frames).T @ frames - counts[:, None] * ubm.means_
    statistics = ubm.transform(utterances)[7]
    assert_allclose(statistics.counts[0], counts, atol=1e-3)
    assert_allclose(statistics.first_order[0], first_order, atol=1e-2)
    shift = first_order / (counts + 10)[:, None]
    assert_allclose(ubm.adapt(frames, relevance=10).means_, ubm.means_ + shift, atol=1e-3)
    variances = np.array([np.diag(cov) if covariance == "full" else cov for cov in ubm.covariances_])
    scaled = shift * np.sqrt(ubm.weights_[:, None] / variances)
    assert_allclose(statistics.supervectors(10)[0], scaled.ravel(), atol=1e-3)


def test_the_ubm_recovers_its_gaussians(random):
    centers = np.array([[-6.0, 0], [0, 6], [6, 0], [0, -6]])
    frames = centers[random.integers(4, size=40_000)] + random.normal(size=(40_000, 2))
    ubm = ivlab.UBM(4, growth_iterations=30).fit(frames)
    distances = np.linalg.norm(centers[:, None] - ubm.means_, axis=2)
    assert distances.min(axis=1).max() < 0.1


def test_gmm_ubm_scores_are_mean_log_likelihood_ratios(utterances):
    ubm = ivlab.UBM(4, min_posterior=0).fit(utterances)
    expected = [[ubm.adapt(known).score(test) - ubm.score(test) for test in utterances[:3]] for known in utterances[:2]]
    assert_allclose(ubm.llr(utterances[:2], utterances[:3], top=4), expected, atol=1e-3)


def test_an_ivector_is_the_posterior_of_the_formula(utterances):
    ubm = ivlab.UBM(4).fit(utterances)
    statistics = ubm.transform(utterances)
    extractor = ivlab.TotalVariability(2, iterations=8).fit(statistics)
    assert np.all(np.diff(extractor.objectives_) > -1e-6)
    ivectors, covariances = extractor.posterior(statistics)
    assert_allclose(extractor.transform(statistics), ivectors, atol=1e-4)
    weighted = extractor.T_.T / ubm.covariances_.ravel()
    for utterance in (0, 39):
        counts = np.repeat(statistics.counts[utterance], 3)
        covariance = np.linalg.inv(np.eye(2) + weighted * counts @ extractor.T_)
        assert_allclose(covariances[utterance], covariance, atol=1e-5)
        assert_allclose(
            ivectors[utterance], covariance @ weighted @ statistics.first_order[utterance].ravel(), atol=1e-3
        )

    # Statistics keep their own mixture, and are refused by an extractor of another.
    with pytest.raises(ValueError, match="another UBM"):
        extractor.transform(ubm.fit(utterances[:20]).transform(utterances))
    assert_allclose(extractor.transform(statistics), ivectors, atol=1e-4)


def test_frames_and_statistics_split_into_folds(utterances):
    assert np.all(cross_val_score(ivlab.UBM(4), utterances, cv=2) > cross_val_score(ivlab.UBM(1), utterances, cv=2))
    pipeline = make_pipeline(ivlab.TotalVariability(2), ivlab.Cosine())
    statistics = ivlab.UBM(4).fit_transform([half for frames in utterances for half in np.split(frames, 2)])
    assert np.all(cross_val_score(pipeline, statistics, np.repeat(np.arange(40), 2), cv=2) > 0.7)


def test_a_pipeline_from_files_clones_and_pickles(files):
    paths = list(files.values())
    speakers = [path.parent.name for path in paths]
    steps = ivlab.Features(cepstra=12), ivlab.UBM(4), ivlab.TotalVariability(5), ivlab.Center(), ivlab.TwoCovPLDA()
    pipeline = make_pipeline(*steps).fit(paths, speakers)
    scores = ivlab.llr(pipeline, paths[:2], paths)
    assert scores.shape == (2, len(paths))
    assert_array_equal(ivlab.llr(pickle.loads(pickle.dumps(pipeline)), paths[:2], paths), scores)
    assert_array_equal(ivlab.llr(clone(pipeline).fit(paths, speakers), paths[:2], paths), scores)
