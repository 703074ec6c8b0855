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
