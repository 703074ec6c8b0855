//! `calibrate`

use serde_json::Value;

use crate::lab::{Lab, assert_close, lines, trials, wav};

const CALIBRATE: &str = "calibrate --model out/model.h5 --out new.h5";

fn figure(answer: &Value, system: usize, name: &str) -> f64 {
    answer["systems"][system][name].as_f64().unwrap()
}

/// An uncalibrated model of embeddings. The test speakers are displaced, and noisier than the training speakers.
fn with_other_population() -> Lab {
    let lab = Lab::with_embeddings("embeddings.ark", |id, vector| {
        let noise = ivlab_math::random::normal_matrix(&mut ivlab_math::random::stream(1, id), 1, 24).into_vec();
        if id.starts_with("test") {
            vector.iter_mut().zip(noise).for_each(|(value, noise)| *value += 4.0 + 0.7 * noise as f32);
        }
    });
    lab.eval("tiny.toml --set data.input=embeddings");
    lab
}

#[test]
fn the_new_model_is_calibrated_says_where_it_came_from_and_leaves_the_old_one() {
    let lab = with_other_population();
    let old = lab.bytes("out/model.h5");
    let answer = lab.ok(&format!("{CALIBRATE} --data corpus/test --json")).json();
    assert!(figure(&answer, 0, "cllr") < 0.7 * figure(&answer, 1, "cllr"), "{answer}");
    // The folder's own trials were used, so the old model's figures are those of its run.
    assert_close(figure(&answer, 1, "cllr"), lab.results().systems[0].cllr);
    assert_eq!(lab.bytes("out/model.h5"), old);
    assert!(lab.path("new-validation/plots/tippett-calibrated.svg").is_file());

    lab.write("new.txt", lab.ok("score --model new.h5 --data corpus/test --trials corpus/test/trials").out);
    let fitted = lab.ok("metrics --scores new.txt --trials corpus/test/trials --json").json()["cllr"].as_f64().unwrap();
    let validated = figure(&answer, 0, "cllr");
    assert!(fitted < validated && validated < fitted + 0.1, "{fitted} against {validated}");

    let origin = &ivlab_system::Model::open(&lab.path("new.h5")).unwrap().provenance().recalibrations.clone()[0];
    assert_eq!((&*origin.model, &*origin.population, origin.speakers), ("out/model.h5", "corpus/test", 20));
    let first = lab.bytes("new.h5");
    lab.ok(&format!("{CALIBRATE} --data corpus/test --threads 1"));
    assert_eq!(lab.bytes("new.h5"), first);
}

#[test]
fn adaptation_helps_and_is_validated_without_the_trials_speakers() {
    let lab = with_other_population();
    let eer =
        |settings: &str| figure(&lab.ok(&format!("{CALIBRATE} --data corpus/test --json {settings}")).json(), 0, "eer");
    let plain = eer("");
    assert!(eer("--set adaptation.recenter=true") < 0.8 * plain);
    let validated = eer("--set adaptation.recenter=true --set adaptation.kind=interpolate");
    assert!(validated < 0.8 * plain);

    // The new model has learnt these speakers, so its own scores of them are too good.
    lab.write("new.txt", lab.ok("score --model new.h5 --data corpus/test --trials corpus/test/trials").out);
    let on_itself =
        lab.ok("metrics --scores new.txt --trials corpus/test/trials --json").json()["eer"].as_f64().unwrap();
    assert!(on_itself < 0.8 * validated, "{on_itself} against {validated}");
    lab.ok("calibrate --model new.h5 --data corpus/test --out newer.h5").says(&["20 of 20 speakers of the population"]);
}

/// A fit to more speakers has another offset. If targets had such a fit and non-targets had not, that would show.
#[test]
fn a_population_without_speaker_information_validates_as_useless() {
    let lab = Lab::with_embeddings("embeddings.ark", |id, vector| {
        let len = if id.starts_with("test") { 64 } else { 40 };
        let noise = ivlab_math::random::normal_matrix(&mut ivlab_math::random::stream(1, id), 1, len);
        vector.truncate(64 - len);
        vector.extend(noise.cast::<f32>().into_vec());
    });
    lab.eval("tiny.toml --set data.input=embeddings");
    lab.remove("corpus/test/trials");
    let settings = "--set adaptation={kind='interpolate',between=0.95,within=0.95}";
    let answer = lab.ok(&format!("{CALIBRATE} --data corpus/test --json {settings}")).json();
    assert!(figure(&answer, 0, "eer") > 0.45 && figure(&answer, 0, "cllr") > 0.99, "{answer}");
}

#[test]
fn a_stated_condition_becomes_the_models_range_and_enrolled_speakers_stay_valid() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    lab.ok(&format!("enroll --model out/model.h5 --speakers team.h5 --speaker test000 {}", wav("test000-s1-r0")));
    lab.write(
        "case.toml",
        "simulations.call.band = { low = 300, high = 3400 }\ncalibration.conditions = ['call/call']",
    );
    let verify = format!("verify --model new.h5 --speakers team.h5 --speaker test000 --json {}", wav("test000-s0-r0"));
    lab.ok(&format!("{CALIBRATE} --data corpus/test")).says(&["only 8 speakers", "calibrated", "Cllr"]);
    let answer = lab.ok(&verify).json();
    assert!(answer["calibrated"] == true && answer["reliable"] == true, "{answer}");
    lab.ok(&format!("{CALIBRATE} --data corpus/test --settings case.toml"));
    lab.ok(&verify).says(&["another bandwidth"]);
    lab.ok(&format!("{CALIBRATE} --data corpus/test --settings case.toml --set calibration.conditions=['call']"));
    lab.ok(&format!("{verify} --record case.json")).says(&["another pair of conditions"]);
    assert!(lab.read("case.json").contains("in the calibration, only 8 speakers"));
    lab.fails(&format!("{CALIBRATE} --data corpus/test --settings case.toml --set calibration.conditions=[]"))
        .says(&["case.toml:1", "no trial is made under it"]);
}

#[test]
fn a_population_that_cannot_serve_is_named() {
    let lab = with_other_population();
    lab.ok(&format!("{CALIBRATE} --data corpus/train")).says(&["20 of 20 speakers", "trained the model"]);
    let good = lab.bytes("new.h5");
    lab.fails("calibrate --model out/model.h5 --data corpus/test --out tiny.toml").says(&["is not a model"]);
    lab.fails("calibrate --model out/model.h5 --data corpus/test --out out/../out/model.h5").says(&["is an input"]);
    lab.fails(&format!("{CALIBRATE} --data corpus/test --set calibration.measures=['snr']")).says(&["have no snr"]);
    lab.fails(&format!("{CALIBRATE} --data corpus/test --set calibration.fold=5")).says(&["did you mean `folds`"]);
    lab.filter("corpus/test/trials", "corpus/test/trials", |line| line.contains(" test00") || line.starts_with('0'));
    lab.fails(&format!("{CALIBRATE} --data corpus/test")).says(&["too small: 1 speakers"]);
    lab.remove("corpus/test/trials");
    lab.remove("corpus/test/utt2spk");
    lab.fails(&format!("{CALIBRATE} --data corpus/test")).says(&["no utt2spk"]);
    assert_eq!(lab.bytes("new.h5"), good);
}

/// Two systems with independent Gaussian errors, whose best fusion is known: the sum of their own ratios.
#[test]
fn score_files_are_fused_with_the_weights_that_theory_gives() {
    let lab = Lab::empty();
    let pairs: Vec<(usize, usize)> = (0..40_000)
        .map(|trial| (trial % 40, if trial % 3 == 0 { trial % 40 } else { (trial + 1 + trial / 40 % 39) % 40 }))
        .collect();
    let ids = |trial: usize| format!("e{} t{trial}", pairs[trial].0);
    let sign = |trial: usize| if pairs[trial].0 == pairs[trial].1 { 1.0 } else { -1.0 };
    let noise = ivlab_math::random::normal_matrix(&mut ivlab_math::random::stream(1, "scores"), pairs.len(), 2);
    let all = || 0..pairs.len();
    lab.write(
        "key",
        lines(all().map(|trial| format!("{} {}", ids(trial), if sign(trial) > 0.0 { "target" } else { "nontarget" }))),
    );
    lab.write("a.txt", lines(all().map(|trial| format!("{} {}", ids(trial), sign(trial) + noise[(trial, 0)]))));
    lab.write(
        "b.txt",
        lines(all().rev().map(|trial| format!("{} {}", ids(trial), 10.0 + sign(trial) + 2.0 * noise[(trial, 1)]))),
    );
    lab.write("utt2spk", lines(all().map(|trial| format!("t{trial} e{}", pairs[trial].1))));
    lab.write("a-new.txt", "x y 1.5\nx z -0.5\n");
    lab.write("b-new.csv", "enroll,test,score\nx,z,8.5\nx,y,12.5\n");

    let command = "calibrate --scores a.txt b.txt --trials key --out fused.txt";
    let answer = lab.ok(&format!("{command} --utt2spk utt2spk --apply a-new.txt b-new.csv --json")).json();
    for (found, expected) in [(&answer["weights"][0], 2.0), (&answer["weights"][1], 0.5), (&answer["offset"], -5.0)] {
        assert!((found.as_f64().unwrap() / expected - 1.0).abs() < 0.06, "{found} against {expected}");
    }
    let applied = trials(&lab.read("fused.txt"));
    assert!(
        applied.len() == 2 && (applied[0].score - 4.25).abs() < 0.15 && (applied[1].score + 1.75).abs() < 0.1,
        "{applied:?}"
    );

    lab.ok(command).says(&["so they are too good"]);
    assert_eq!(trials(&lab.read("fused.txt")).len(), pairs.len());
    lab.ok(&format!("{command} --apply b-new.csv a-new.txt")).says(&["in the order of --scores"]);
    lab.fails(&format!("{command} --apply a-new.txt")).says(&["--apply 1"]);
    lab.fails(&format!("{command} --set adaptation.kind=kaldi")).says(&["no recordings"]);
    lab.fails("calibrate --scores a.txt --trials key --out a.txt").says(&["is an input"]);
}
