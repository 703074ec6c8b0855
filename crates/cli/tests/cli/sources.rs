//! Models, embeddings, matrices, cohorts and scores from elsewhere, in one recipe.

use crate::lab::{Lab, assert_close, assert_same_scores, computed, lines, trials};

const PLDA: &str = "transforms = ['center', 'length-norm'], backend.kind = 'two-cov'";

/// `first/` is a run of `tiny.toml`, and `vectors/` is a corpus of its i-vectors.
fn with_first_run() -> Lab {
    let lab = Lab::new();
    lab.ok("eval tiny.toml --data corpus --out first --cache first-cache");
    for folder in ["train", "test"] {
        lab.ok(&format!("extract --model first/model.h5 --data corpus/{folder} --out vectors/{folder}/embeddings.npz"));
    }
    lab
}

#[test]
fn a_trained_model_and_its_embeddings_are_front_ends_that_score_as_it_does() {
    let lab = with_first_run();
    let expected = trials(&lab.read("first/scores/plda.txt"));
    for source in ["model = '../first/model.h5'", "embeddings = '../vectors'"] {
        lab.write(
            "recipe.toml",
            format!("front_ends.given = {{ {source} }}\nsystems.plda = {{ front_end = 'given', {PLDA} }}"),
        );
        let results = lab.eval("recipe.toml");
        assert!(!computed(&results).contains(&"ubm") && results.warnings.is_empty(), "{results:?}");
        for (ours, expected) in lab.scores("plda").iter().zip(&expected) {
            assert!((ours.score - expected.score).abs() < 1e-2 * expected.score.abs().max(1.0), "{source}");
        }
        let folder = if source.starts_with("model") { "corpus" } else { "vectors" };
        let applied = lab.ok(&format!("score --model out/model.h5 --data {folder}/test --trials corpus/test/trials"));
        assert_same_scores(&trials(&applied.out), &lab.scores("plda"));
    }
}

#[test]
fn a_given_model_is_checked_and_never_replaced() {
    let lab = with_first_run();
    lab.recipe("front_ends.given.model = '../first/model.h5'\nsystems.plda.front_end = 'given'");
    lab.fails("eval recipe.toml --data corpus --out first").says(&["model.h5 is an input"]);
    lab.refuses("recipe.toml --set front_ends.given.system=other").says(&["no system `other`", "`plda`"]);
    lab.ok("eval recipe.toml --data corpus --set systems.plda.calibrate=true")
        .says(&["16 of 16 speakers of corpus/train have trained"]);
    lab.ok("check recipe.toml --data corpus --set front_ends.given.ubm.components=4")
        .says(&["no effect", "comes from a `model`"]);
}

#[test]
fn imported_embeddings_are_fused_with_ivectors_that_train_on_copies() {
    let lab = with_first_run();
    lab.recipe(&format!(
        "primary = 'fused'\naugment.speeds = [0.9]\nfront_ends.neural.embeddings = '../vectors'
         systems.neural = {{ front_end = 'neural', {PLDA} }}
         systems.fused.backend = {{ kind = 'fusion', systems = ['plda', 'neural'] }}"
    ));
    lab.ok("eval recipe.toml --data corpus --out out").says(&["there is no model.h5"]);
    assert!(!lab.path("out/model.h5").exists() && lab.results().systems[2].calibrated);
    let first = trials(&lab.read("first/scores/plda.txt"));
    assert!(
        lab.scores("neural")
            .iter()
            .zip(first)
            .all(|(ours, first)| (ours.score - first.score).abs() < 0.02 * first.score.abs().max(1.0))
    );

    lab.refuses("recipe.toml --set data.test_seconds=0.5").says(&["`data.test_seconds`", "imported embeddings"]);
    lab.refuses("recipe.toml --set front_ends.neural.embeddings=../vectors/test/embeddings.npz")
        .says(&["64 of 64 utterances of corpus/train have no embedding"]);
    lab.ok("eval tiny.toml --data corpus --out wider --set ivector.dim=9");
    lab.ok("extract --model wider/model.h5 --data corpus/test --out vectors/test/embeddings.npz");
    lab.refuses("recipe.toml").says(&["it has 9 dimensions", "embeddings of 8 dimensions"]);
}

#[test]
fn another_toolkits_scores_are_compared_calibrated_and_fused() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    for table in ["embeddings.ark", "utt2spk", "trials"] {
        lab.write(&format!("corpus/dev/{table}"), lab.bytes(&format!("corpus/train/{table}")));
    }
    lab.recipe("data.input = 'embeddings'\nsystems.plda.calibrate = true");
    lab.eval("recipe.toml");
    let expected = lab.scores("plda");
    // The other toolkit has another scale and another order.
    for folder in ["dev", "test"] {
        let scores = trials(
            &lab.ok(&format!("score --model out/model.h5 --data corpus/{folder} --trials corpus/{folder}/trials")).out,
        );
        lab.write(
            &format!("corpus/{folder}.csv"),
            lines(scores.iter().rev().map(|one| format!("{},{},{}", one.enroll, one.test, 3.0 * one.score + 7.0))),
        );
    }
    lab.recipe(
        "data.input = 'embeddings'
         systems.theirs = { calibrate = true, backend = { kind = 'scores', test = 'test.csv', dev = 'dev.csv' } }
         systems.fused.backend = { kind = 'fusion', systems = ['theirs', 'plda'] }",
    );
    let results = lab.eval("recipe.toml");
    assert_same_scores(&lab.scores("theirs"), &expected);
    assert!(results.systems.iter().all(|system| (system.eer - results.systems[0].eer).abs() < 1e-9));

    lab.filter("corpus/test.csv", "corpus/test.csv", |line| !line.starts_with("test03-0,test04-1"));
    lab.refuses("recipe.toml").says(&["test03-0", "test04-1"]);
    lab.recipe(
        "data.input = 'embeddings'\nsystems.theirs = { calibrate = true, backend = { kind = 'scores', test = 'x' } }",
    );
    lab.refuses("recipe.toml").says(&["dev = "]);
}

#[test]
fn a_given_matrix_is_applied_with_its_offset() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    let row = |column: usize, offset: f64| {
        let values: Vec<String> = (0..24).map(|index| if index == column { "2" } else { "0" }.to_owned()).collect();
        format!("{} {offset}", values.join(" "))
    };
    lab.write("corpus/lda.mat", format!("[ {}\n{} ]\n", row(5, 1.0), row(0, -3.0)));
    lab.recipe("data.input = 'embeddings'\nsystems.plda.transforms = [{ matrix = 'lda.mat' }]");
    assert!(lab.eval("recipe.toml").recipe.contains("lda.mat"));
    let first = |option: &str| {
        lab.ok(&format!("extract --model out/model.h5 --data corpus/test --json {option}")).json()[0]["vector"].clone()
    };
    for (output, (input, offset)) in [(5, 1.0), (0, -3.0)].into_iter().enumerate() {
        assert_close(
            first("--transformed")[output].as_f64().unwrap(),
            2.0 * first("")[input].as_f64().unwrap() + offset,
        );
    }
    lab.edit("corpus/lda.mat", |text| text.replace("-3", "-4"));
    assert!(lab.misses("recipe.toml --data corpus").contains("backend"));
    lab.refuses("recipe.toml --set systems.plda.transforms=[{matrix=[[1,2],[3,4]]}]").says(&["2 × 2", "24 dimensions"]);
}

#[test]
fn a_cohort_and_a_training_set_can_be_other_folders() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    lab.write("corpus/few/embeddings.ark", "a [ 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 ]\nb [ -1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 ]\n");
    lab.write("recipe.toml", "data.input = 'embeddings'\nsystems.plda.backend.kind = 'cosine'");
    lab.eval("recipe.toml");
    let plain = &lab.scores("plda")[0];
    let vectors = lab.ok("extract --model out/model.h5 --data corpus/test --json").json();
    let enrolled: Vec<f64> = serde_json::from_value(vectors[0]["vector"].clone()).unwrap();
    // Its two cohort scores have the mean 0, and their spread is the size of either.
    let spread = enrolled[0].abs() / enrolled.iter().map(|value| value * value).sum::<f64>().sqrt();
    lab.eval("recipe.toml --set data.cohort=few --set systems.plda.normalization.kind=z");
    assert_close(lab.scores("plda")[0].score, plain.score / spread);

    lab.recipe("data.input = 'embeddings'\nablations.leaky.data.train = 'test'");
    let results = lab.eval("recipe.toml");
    assert!(results.systems[1].eer < results.systems[0].eer, "{results:?}");
    assert!(results.warnings.iter().any(|warning| warning.contains("are also in")));
}

#[test]
fn held_out_scores_are_written_and_give_the_reported_figures() {
    let lab = Lab::new();
    lab.recipe("systems.plda.calibrate = true\nsimulations.quiet.level.db = -6\ncalibration = { conditions = ['clean', 'quiet'], enroll_recordings = [1, 2] }");
    let held_out = lab.eval("recipe.toml").systems.remove(0).held_out.unwrap();
    let measured = lab.ok("metrics --scores out/held-out/plda.txt --trials out/held-out/plda.txt --json").json();
    assert_eq!(measured["targets"], held_out.targets);
    assert_close(measured["cllr"].as_f64().unwrap(), held_out.cllr.unwrap());
    for line in lab.read("out/held-out/plda.txt").lines().skip(1) {
        let fields: Vec<&str> = line.split(' ').collect();
        let speaker = |id: &str| id[id.find("train").unwrap()..][..8].to_owned();
        assert_eq!(speaker(fields[0]) == speaker(fields[1]), fields[3] == "target", "{line}");
    }
}
