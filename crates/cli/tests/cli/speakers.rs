//! `enroll`, `verify` and `identify`

use std::process::Stdio;

use serde_json::json;

use crate::lab::{Lab, Printed, assert_close, wav};

/// The options that name the model and the speaker file.
const FILES: &str = "--model out/model.h5 --speakers team.h5";

fn trained() -> Lab {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    lab
}

#[test]
fn a_speaker_can_be_added_to_and_scores_as_the_files_do() {
    let lab = trained();
    let first = wav("test000-s0-r0");
    let second = wav("test000-s0-r1");
    let test = wav("test000-s1-r0");
    lab.ok(&format!("enroll {FILES} --speaker zoë {first}"));
    let printed = lab.ok(&format!("enroll {FILES} --speaker zoë --json {first} {second}")).says(&["already has"]);
    let answer = printed.json();
    assert_eq!(json!([answer["added"], answer["speakers"], answer["recordings"]]), json!([1, 1, { "zoë": 2 }]));
    let llr = lab.verify(&format!("{first} {second} {test}"));
    assert_close(lab.verify(&format!("--speakers team.h5 --speaker zoë {test}")), llr);
    lab.fails(&format!("verify {FILES} --speaker zoe {test}")).says(&["no speaker `zoe`", "zoë"]);
    lab.fails(&format!("verify --model out/model.h5 {test}")).says(&["give two files"]);

    let before = lab.bytes("team.h5");
    lab.fails(&format!("enroll {FILES} --speaker other {test} tiny.toml")).says(&["tiny.toml"]);
    assert_eq!(lab.bytes("team.h5"), before);
}

#[test]
fn a_decision_follows_the_prior_and_says_whether_it_is_calibrated() {
    let lab = trained();
    let verify = format!("verify --model out/model.h5 {} {}", wav("test000-s0-r0"), wav("test000-s1-r0"));
    lab.ok(&verify).says(&["llr ", "NOT calibrated"]);
    let llr = lab.scores("plda")[0].score;
    for (margin, decision) in [(-0.1, "same"), (0.1, "different")] {
        let threshold = llr + margin;
        let prior = 1.0 / (1.0 + threshold.exp());
        let answer = lab.ok(&format!("{verify} --json --prior {prior}")).json();
        assert!(answer["decision"] == decision && answer["calibrated"] == false, "{answer}");
    }
    lab.eval("tiny.toml --set systems.plda.calibrate=true");
    lab.ok(&verify).says(&["Scores are calibrated"]);
}

#[test]
fn identify_ranks_the_speakers_and_nobody_by_bayes_rule() {
    let lab = trained();
    let test = wav("test003-s0-r0");
    lab.ok(&format!("enroll {FILES} --data corpus/test")).says(&["added: 32", "team.h5: 8"]);
    let answer = lab.ok(&format!("identify {FILES} {test} --json --top 8 --prior 0.8")).json();
    let ranking = answer["ranking"].as_array().unwrap();
    // Each of 8 speakers has the prior 0.1, and nobody has 0.2.
    let weight = |candidate: &serde_json::Value| match candidate["speaker"].as_str() {
        Some(name) => 0.1 * lab.verify(&format!("--speakers team.h5 --speaker {name} {test}")).exp(),
        None => 0.2,
    };
    let weights: Vec<f64> = ranking.iter().map(weight).collect();
    assert_eq!(weights.len(), 9);
    assert!(weights.is_sorted_by(|a, b| a >= b));
    assert_eq!(answer["speaker"], ranking[0]["speaker"]);
    for (candidate, weight) in ranking.iter().zip(&weights) {
        assert_close(candidate["probability"].as_f64().unwrap(), weight / weights.iter().sum::<f64>());
    }
    let doubtful = lab.ok(&format!("identify {FILES} {test} --top 2 --prior 1e-30")).out;
    assert!(doubtful.lines().nth(1).unwrap().starts_with("(nobody)") && doubtful.matches("test00").count() == 2);
}

#[test]
fn a_speaker_file_refuses_another_model() {
    let lab = trained();
    let file = wav("test000-s0-r0");
    lab.ok(&format!("enroll {FILES} --speaker a {file}"));
    lab.eval("tiny.toml --set features.preemphasis=0.9");
    for command in ["enroll --speaker b", "verify --speaker a", "identify"] {
        lab.fails(&format!("{command} {FILES} {file}")).says(&["team.h5", "different model"]);
    }
    lab.eval("tiny.toml");
    lab.ok(&format!("identify {FILES} {file}"));
}

#[test]
fn enrolments_at_the_same_time_lose_nothing() {
    let lab = trained();
    let start = |speaker: usize| {
        let file = wav(&format!("test00{speaker}-s0-r0"));
        let mut command = lab.command(&format!("enroll {FILES} --speaker s{speaker} {file}"));
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let children: Vec<_> = (0..8).map(start).collect();
    for child in children {
        Printed::success(&child.wait_with_output().unwrap());
    }
    let answer = lab.ok(&format!("identify {FILES} --top 99 --json {}", wav("test000-s1-r0"))).json();
    assert_eq!(answer["ranking"].as_array().unwrap().len(), 9);
}

#[test]
fn speakers_are_listed_renamed_and_erased() {
    let lab = trained();
    lab.ok(&format!("enroll {FILES} --data corpus/test"));
    let test = wav("test000-s0-r0");
    let before = lab.verify(&format!("--speakers team.h5 --speaker test002 {test}"));
    let vector =
        lab.ok(&format!("extract --model out/model.h5 --json {}", wav("test001-s0-r0"))).json()[0]["vector"].clone();
    let vector: Vec<u8> =
        serde_json::from_value::<Vec<f32>>(vector).unwrap().iter().flat_map(|value| value.to_le_bytes()).collect();
    let holds = |part: &[u8]| lab.bytes("team.h5").windows(part.len()).any(|window| window == part);
    assert!(holds(&vector) && holds(b"test001"));

    lab.fails("speakers remove --speakers team.h5 test001 nobody").says(&["no speaker `nobody`"]);
    lab.fails("speakers rename --speakers team.h5 test002 test003").says(&["already a speaker"]);
    lab.ok("speakers rename --speakers team.h5 test002 zoë");
    lab.ok("speakers remove --speakers team.h5 test001").says(&["recordings: 4"]);
    assert!(!holds(&vector) && !holds(b"test001"));
    assert_eq!(lab.verify(&format!("--speakers team.h5 --speaker zoë {test}")), before);
    let listed = lab.ok("speakers list --speakers team.h5 --json").json();
    assert_eq!(
        json!([listed.as_array().unwrap().len(), listed[1]["speaker"], listed[1]["recordings"]]),
        json!([7, "zoë", 4])
    );

    lab.ok("speakers remove --speakers team.h5 test000 zoë test003 test004 test005 test006 test007");
    lab.ok(&format!("identify {FILES} {test}")).says(&["(nobody)"]);
    lab.ok(&format!("enroll {FILES} --speaker new {test}")).says(&["team.h5: 1"]);
}

#[test]
fn identify_names_each_of_many_recordings_and_score_takes_enrolled_speakers() {
    let lab = trained();
    lab.ok(&format!("enroll {FILES} --data corpus/test"));
    let test = wav("test003-s1-r1");
    let alone = lab.ok(&format!("identify {FILES} --json {test}")).json();
    let silence = ivlab_corpus::audio::Audio::new(vec![0.0; 16_000], 16_000);
    ivlab_corpus::audio::write_wav(lab.path("corpus/audio/test003/a-silence.wav"), &silence).unwrap();
    lab.write("corpus/audio/test003/damaged.wav", "RIFF");
    for (inputs, count) in [("corpus/audio/test003", 6), ("--data corpus/test", 32)] {
        let answers = lab.ok(&format!("identify {FILES} --json {inputs}")).json();
        let answers = answers.as_array().unwrap();
        let same = answers.iter().find(|answer| answer["id"] == "test003-s1-r1").unwrap();
        assert!(answers.len() == count && same["speaker"] == alone["speaker"]);
        assert_close(same["ranking"][0]["llr"].as_f64().unwrap(), alone["ranking"][0]["llr"].as_f64().unwrap());
    }
    lab.ok(&format!("identify {FILES} corpus/audio/test003"))
        .says(&["== a-silence\nNo answer", "== test003-s0-r0\nspeaker"]);

    lab.write("trials", "test005 test003-s1-r1\ntest003 test003-s1-r1\n");
    let scores = crate::lab::trials(&lab.ok(&format!("score {FILES} --data corpus/test --trials trials")).out);
    assert_eq!(scores.len(), 2);
    for trial in scores {
        assert_close(trial.score, lab.verify(&format!("--speakers team.h5 --speaker {} {test}", trial.enroll)));
    }
    lab.fails(&format!("score {FILES} --data corpus/test --trials corpus/test/trials"))
        .says(&["not in the speaker file"]);
}

#[test]
fn the_identification_task_writes_predictions_that_give_its_figures() {
    let lab = Lab::new();
    let figures = lab.eval("tiny.toml --set tasks=['identification']").identification.remove(0).figures;
    let rows = |name: &str| -> Vec<Vec<String>> {
        let text = lab.read(&format!("out/identification/plda.{name}.csv"));
        text.lines().skip(1).map(|line| line.split(',').map(str::to_owned).collect()).collect()
    };
    let predictions = rows("predictions");
    assert_eq!(predictions.len(), figures.enrolled_probes + figures.unenrolled_probes);
    assert!(predictions.iter().all(|row| row[0].starts_with(&row[1]) && (row[1] == row[2]) == (row[4] == "1")));
    let right: usize =
        rows("confusion").iter().filter(|row| row[0] == row[2]).map(|row| row[3].parse::<usize>().unwrap()).sum();
    assert_close(right as f64 / figures.enrolled_probes as f64, figures.top1);
}
