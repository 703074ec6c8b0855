"""Recipes and models, against the command."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import TINY
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import ivlab


def as_in_the_recipe():
    return make_pipeline(ivlab.Center(), ivlab.LengthNorm(), ivlab.TwoCovPLDA())


def test_the_command_gives_the_same_scores_and_shares_the_cache(tiny, cache, command):
    command("eval", tiny.folder / "recipe.toml", "--out", "cold")
    assert_array_equal(np.loadtxt("cold/scores/plda.txt", usecols=2), tiny.scores())
    again = ivlab.run(tiny.folder / "recipe.toml", quiet=True)
    assert all(stage["cached"] for stage in again.json["stages"])
    assert again.json == json.loads(Path("ivlab-out/results.json").read_text())


def test_the_package_holds_the_command():
    script = "import sys; from _ivlab.command import main; sys.exit(main())"
    listed = subprocess.run([sys.executable, "-c", script, "recipes"], capture_output=True, text=True, check=True)
    assert "robust" in listed.stdout
    failed = subprocess.run(
        [sys.executable, "-c", script, "eval", "robst"], capture_output=True, text=True, check=False
    )
    assert failed.returncode == 1
    assert "robust" in failed.stderr


def test_results_give_their_arrays(tiny, files):
    trials = tiny.trials()
    test = tiny.embeddings("test")
    assert set(test.ids) == set(files)
    assert_allclose(tiny.model().embed([files[name] for name in test.ids]), test.vectors, atol=1e-4)
    unit = dict(zip(test.ids, test.vectors / np.linalg.norm(test.vectors, axis=1, keepdims=True), strict=True))
    cosines = [unit[enroll] @ unit[name] for enroll, name in zip(trials.enroll_ids, trials.test_ids, strict=True)]
    assert_allclose(tiny.scores("cosine"), cosines, atol=1e-5)
    assert ivlab.metrics(tiny.scores(), trials.targets).eer == tiny.metrics().eer
    with pytest.raises(ValueError, match="train, test"):
        tiny.embeddings("dev")


def test_a_study_becomes_a_table(tiny, cache):
    study = ivlab.run(TINY | {"sweep": {"ivector.dim": np.array([4, 6])}}, cache=cache, quiet=True)
    table = study.to_dataframe().set_index(["variant", "system"])
    assert table.loc[("base", "plda"), "eer"] == tiny.metrics().eer
    assert sorted(table["ivector.dim"].dropna()) == [4, 4, 6, 6]

    ivlab.run(TINY, cache=cache, quiet=True)
    with pytest.raises(RuntimeError, match="a later run"):
        study.scores()


def test_a_failed_expectation_raises_with_the_results(tiny, cache):
    with pytest.raises(ivlab.RunError, match="plda.eer") as caught:
        ivlab.run(TINY | {"expect": {"plda.eer": {"min": 0.9}}}, cache=cache, quiet=True)
    assert caught.value.results.metrics().eer == tiny.metrics().eer


def test_a_python_back_end_is_treated_as_a_built_in_one(cache):
    recipe = TINY | {"augment": {"speeds": [0.9]}, "sweep": {"ivector.dim": [4]}}
    results = ivlab.run(recipe, cache=cache, quiet=True)
    assert len(set(results.embeddings("train").speakers)) == 2 * 24
    comparison = results.compare({"my plda": as_in_the_recipe(), "my-cosine": ivlab.Cosine()})
    assert_allclose(comparison.scores("my plda"), results.scores("plda"), atol=1e-8)
    assert comparison.metrics("my-cosine").difference.eer == results.metrics("cosine").difference.eer
    assert comparison.metrics("my-cosine").difference.eer.interval is not None
    assert "my-cosine" in comparison.report.read_text()
    assert {stage["name"] for stage in comparison.json["stages"] if not stage["cached"]} == {"given-scores"}


@pytest.mark.parametrize(
    ("scores", "message"), [(lambda e, t: np.zeros(3), "shape"), (lambda e, t: e @ t.T * np.nan, "NaN")]
)
def test_a_faulty_back_end_is_named(tiny, scores, message):
    backend = ivlab.Cosine()
    backend.llr = scores
    with pytest.raises(ValueError, match=message):
        tiny.compare({"faulty": backend}, out="faulty")


@pytest.fixture
def enrolled(labeled):
    """A run on embeddings, in which ten speakers enrol with three recordings each."""
    X, y = labeled
    rows = np.arange(len(y))
    folders = {"train": y >= 10, "enroll": (y < 10) & (rows % 8 < 3), "test": (y < 10) & (rows % 8 >= 3)}
    for name, chosen in folders.items():
        folder = Path("corpus", name)
        folder.mkdir(parents=True)
        np.savez(folder / "embeddings.npz", **{f"u{row:03}": X[row] for row in rows[chosen]})
        (folder / "utt2spk").write_text("".join(f"u{row:03} s{y[row]}\n" for row in rows[chosen]))
    pairs = [(speaker, row) for speaker in range(10) for row in rows[folders["test"]]]
    lines = [f"s{speaker} u{row:03} {int(y[row] == speaker)}\n" for speaker, row in pairs]
    Path("corpus/test/trials").write_text("".join(lines))
    return ivlab.run({"data": {"input": "embeddings"}, "systems": TINY["systems"]}, data="corpus", quiet=True)


def test_several_enrolment_recordings_count_as_in_the_recipe(enrolled):
    class Distance:
        def fit(self, X, y):
            pass

        def llr(self, enroll, test):
            return np.linalg.norm(enroll[:, None] - test, axis=2)

    with pytest.warns(UserWarning, match="speaker's mean"), pytest.warns(UserWarning, match="score lower"):
        comparison = pickle.loads(pickle.dumps(enrolled)).compare({"mine": as_in_the_recipe(), "distance": Distance()})
    assert_allclose(comparison.scores("mine"), enrolled.scores("plda"), atol=1e-8)


def test_a_model_of_embeddings_takes_rows_and_lists(enrolled):
    known = enrolled.embeddings("enroll").vectors[:3]
    questioned = enrolled.embeddings("test").vectors[0]
    for form in (known, list(known), known.tolist()):
        assert enrolled.model().verify(form, questioned.tolist()).llr == pytest.approx(enrolled.scores()[0])
    assert_array_equal(enrolled.model().embed(known[0].tolist()), known[:1])


def test_a_model_answers_as_the_command_does(tiny, files, command):
    path = tiny.folder / "model.h5"
    model = ivlab.Model.open(path)
    first, second, third, *_, other = files.values()
    expected = json.loads(command("verify", "--model", path, "--json", first, second, third))
    answer = model.verify([first, ivlab.read_audio(second)], ivlab.read_audio(third))
    assert (answer.llr, answer.reliable, answer.calibrated) == (expected["llr"], expected["reliable"], False)
    assert pickle.loads(pickle.dumps(model)).verify([first, second], third) == answer

    assert model.enroll("team.h5", "first", [first, second, first]).added == 2
    command("enroll", "--model", path, "--speakers", "team.h5", "--speaker", "other", other)
    expected = json.loads(command("identify", "--model", path, "--speakers", "team.h5", "--json", third))
    assert [vars(candidate) for candidate in model.identify("team.h5", third).ranking] == expected["ranking"]


def test_a_model_says_when_it_cannot_be_trusted(tiny, files, random):
    first = next(iter(files.values()))
    answer = tiny.model().verify(first, (random.normal(size=48_000) / 10, 16_000))
    assert answer.reliable is False
    assert "questioned recording" in answer.warnings[0]
    with pytest.warns(UserWarning, match="both sides"):
        tiny.model().verify(first, first)


def test_it_lives_beside_h5py(tiny):
    with h5py.File(tiny.folder / "model.h5") as file:
        assert ivlab.Model.open(tiny.folder / "model.h5").name == "plda"
        assert len(file.keys()) > 0


def test_a_pickle_of_format_1_gives_its_scores(repository):
    fixtures = repository / "tests/fixtures"
    steps, calibration, expected = pickle.loads((fixtures / "pickle-1/estimators.pickle").read_bytes())
    scores = ivlab.llr(make_pipeline(*steps), fixtures / "format-1/known.wav", fixtures / "format-1/questioned.wav")
    assert_allclose(calibration.decision_function(scores.ravel()), expected, atol=1e-2)
