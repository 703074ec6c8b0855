//! A PLDA's `uncertainty`, from a recipe and from its `model.h5`.

use ivlab_artifact::Reader;
use ivlab_math::{Matrix, packed};
use ivlab_system::{Model, Voiceprint};

use crate::lab::{Lab, assert_close, assert_same_scores, computed, lines, trials, wav};

/// The options that name the model and the speaker file.
const FILES: &str = "--model out/model.h5 --speakers team.h5";

#[test]
fn every_plda_scores_alike_in_eval_and_from_its_model() {
    let lab = Lab::new();
    let systems = [
        ("kind = 'two-cov'", "calibrate = true"),
        ("kind = 'two-cov', rescale = true", "transforms = ['center', 'whiten', { lda = 5 }, 'wccn', 'unit-norm']"),
        ("kind = 'gplda', rank = 4", "normalization = { kind = 'adaptive-s', top = 10 }"),
        ("kind = 'full-plda', rank = 4, channel_rank = 2", "transforms = [{ pca = 6 }]"),
    ];
    for (backend, keys) in systems {
        let mut seen = Vec::new();
        for uncertainty in ["none", "diagonal", "exact"] {
            lab.recipe(&format!("[systems.plda]\nbackend = {{ {backend}, uncertainty = '{uncertainty}' }}\n{keys}"));
            lab.eval("recipe.toml");
            let expected = lab.scores("plda");
            let scored = lab.ok("score --model out/model.h5 --trials corpus/test/trials --data corpus/test").out;
            assert_same_scores(&trials(&scored), &expected);
            assert!(!seen.contains(&expected[0].score), "{backend}, {uncertainty}");
            seen.push(expected[0].score);
        }
    }
}

#[test]
fn several_enrolment_recordings_score_alike_in_eval_verify_and_identify() {
    let lab = Lab::new();
    for table in ["wav.scp", "utt2spk", "utt2session"] {
        let test = format!("corpus/test/{table}");
        lab.filter(&test, &format!("corpus/enroll/{table}"), |line| line.contains("-s0-"));
        lab.filter(&test, &test, |line| line.contains("-s1-"));
    }
    lab.write("corpus/test/trials", lines(["test000 test000-s1-r0 tgt", "test001 test000-s1-r0 imp"]));
    let known = ["test000-s0-r0", "test000-s0-r1"].map(wav).join(" ");
    let questioned = wav("test000-s1-r0");

    for (uncertainty, enrollment) in [("diagonal", "exact"), ("exact", "exact"), ("exact", "average")] {
        lab.recipe(&format!(
            "[systems.plda]\nbackend.uncertainty = '{uncertainty}'\nenrollment = '{enrollment}'\nnormalization.kind = 's'"
        ));
        lab.eval("recipe.toml");
        let expected = lab.scores("plda");
        assert_close(lab.verify(&format!("{known} {questioned}")), expected[0].score);

        lab.ok(&format!("enroll {FILES} --data corpus/enroll"));
        assert_close(lab.verify(&format!("--speakers team.h5 --speaker test000 {questioned}")), expected[0].score);
        let answer = lab.ok(&format!("identify {FILES} {questioned} --json --top 9")).json();
        for trial in expected {
            let mut ranking = answer["ranking"].as_array().unwrap().iter();
            let candidate = ranking.find(|candidate| candidate["speaker"] == trial.enroll.as_str()).unwrap();
            assert_close(candidate["llr"].as_f64().unwrap(), trial.score);
        }
        lab.remove("team.h5");
    }
}

#[test]
fn a_models_score_is_the_plain_formula_of_its_embeddings() {
    let lab = Lab::new();
    lab.eval("tiny.toml --set systems.plda.backend.uncertainty=exact");
    let path = lab.path("out/model.h5");
    let model = Model::open(&path).unwrap();
    let encode = |id: &str| model.encode_file(&lab.path(&wav(id)), None).unwrap();
    let voiceprints: [Voiceprint; 3] = ["test000-s0-r0", "test000-s0-r1", "test000-s1-r0"].map(encode);

    let system = Reader::open_plain(&path).unwrap().group("systems/0").unwrap();
    let center: Vec<f64> = system.read_vector("transforms/0/subtract").unwrap();
    let plda: ivlab_plda_two_cov::Model = system.load("model").unwrap();
    let mut vectors = Matrix::zeros(0, 8);
    let mut uncertainties = Vec::new();
    for voiceprint in &voiceprints {
        let embedding = &voiceprint.embeddings()[0];
        let centered = embedding.values.cast::<f64>().centered(&center);
        let squared_scale = 8.0 / centered.dot_transposed(&centered)[(0, 0)];
        vectors.append(&centered.scaled(squared_scale.sqrt()));
        uncertainties.push(embedding.uncertainty.as_ref().unwrap().to_covariance().scaled(squared_scale));
    }
    let exact = ivlab_plda_two_cov::Propagation::Exact;
    let expected =
        ivlab_plda_two_cov::plain::score_uncertain(&plda.covariances().unwrap(), exact, &vectors, &uncertainties);
    assert!((model.verify(&voiceprints[..2], &voiceprints[2]).unwrap() - expected.unwrap()).abs() < 1e-8);
}

#[test]
fn covariances_are_stored_only_for_the_trials_of_a_system_that_uses_them() {
    let lab = Lab::new();
    let stored_rows = || {
        let mut rows = 0;
        for path in lab.files("cache").iter().filter(|path| path.extension().is_some_and(|name| name == "h5")) {
            let file = Reader::open_plain(path).unwrap();
            if file.contains("uncertainties") {
                let triangles = file.read_matrix::<f32>("uncertainties").unwrap();
                assert_eq!(triangles.cols(), packed::len(8));
                rows += triangles.rows();
            }
        }
        rows
    };
    lab.eval("tiny.toml");
    assert_eq!(stored_rows(), 0);
    let results = lab.eval("tiny.toml --set systems.plda.backend.uncertainty=diagonal");
    assert_eq!(computed(&results), ["backend", "extract", "scores"]);
    assert_eq!(stored_rows(), lab.read("corpus/test/wav.scp").lines().count());
    let results = lab.eval("tiny.toml --set systems.plda.backend.uncertainty=exact");
    assert_eq!(computed(&results), ["backend", "scores"]);
}

#[test]
fn embeddings_without_an_uncertainty_are_refused() {
    let lab = Lab::new();
    let recipe = "tiny.toml --set systems.plda.backend.uncertainty=exact";
    let key = "systems.plda.backend.uncertainty";
    lab.refuses(&format!("{recipe} --set systems.plda.embedding=supervector")).says(&[key, "has no uncertainty"]);
    lab.refuses(&format!("{recipe} --set data.input=embeddings")).says(&[key, "imported embeddings"]);
    lab.refuses("tiny.toml --set systems.plda.backend.uncertainty=full").says(&["`diagonal`", "`exact`"]);
}
