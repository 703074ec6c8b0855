//! `enroll`, `verify` and `identify`

use std::process::Stdio;

use serde_json::json;

use crate::lab::{Lab, Printed, assert_close, wav};

const WITH: &str = "--model out/model.h5 --speakers team.h5";

fn trained() -> Lab {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    lab
}

#[test]
fn a_speaker_can_be_added_to_and_scores_as_the_files_do() {
    let lab = trained();
    let [first, second, test] = ["test000-s0-r0", "test000-s0-r1", "test000-s1-r0"].map(wav);
    lab.ok(&format!("enroll {WITH} --speaker zoë {first}"));
    let printed = lab.ok(&format!("enroll {WITH} --speaker zoë --json {first} {second}")).says(&["already has"]);
    assert_eq!(printed.json(), json!({ "added": 1, "speakers": 1, "recordings": { "zoë": 2 } }));
    let llr = lab.verify(&format!("{first} {second} {test}"));
    assert_close(lab.verify(&format!("--speakers team.h5 --speaker zoë {test}")), llr);
    lab.fails(&format!("verify {WITH} --speaker zoe {test}")).says(&["no speaker `zoe`", "zoë"]);
    lab.fails(&format!("verify --model out/model.h5 {test}")).says(&["give two files"]);

    let before = lab.bytes("team.h5");
    lab.fails(&format!("enroll {WITH} --speaker other {test} tiny.toml")).says(&["tiny.toml"]);
    assert_eq!(lab.bytes("team.h5"), before);
}

#[test]
fn a_decision_follows_the_prior_and_says_whether_it_is_calibrated() {
    let lab = trained();
    let verify = format!("verify --model out/model.h5 {} {}", wav("test000-s0-r0"), wav("test000-s1-r0"));
    lab.ok(&verify).says(&["llr ", "NOT calibrated"]);
    let llr = lab.scores("plda")[0].score;
    for (margin, decision) in [(-0.1, "same"), (0.1, "different")] {
        let answer = lab.ok(&format!("{verify} --json --prior {}", 1.0 / (1.0 + (llr + margin).exp()))).json();
        assert!(answer["decision"] == decision && answer["calibrated"] == false, "{answer}");
    }
    lab.eval("tiny.toml --set systems.plda.calibrate=true");
    lab.ok(&verify).says(&["Scores are calibrated"]);
}

#[test]
fn identify_ranks_the_speakers_and_nobody_by_bayes_rule() {
    let (lab, test) = (trained(), wav("test003-s0-r0"));
    lab.ok(&format!("enroll {WITH} --data corpus/test")).says(&["added: 32", "team.h5: 8"]);
    let answer = lab.ok(&format!("identify {WITH} {test} --json --top 8 --prior 0.8")).json();
    let ranking = answer["ranking"].as_array().unwrap();
    let weight = |one: &serde_json::Value| match one["speaker"].as_str() {
        Some(name) => 0.1 * lab.verify(&format!("--speakers team.h5 --speaker {name} {test}")).exp(),
        None => 0.2,
    };
    let weights: Vec<f64> = ranking.iter().map(weight).collect();
    assert!(weights.len() == 9 && weights.is_sorted_by(|a, b| a >= b) && answer["speaker"] == ranking[0]["speaker"]);
    for (one, weight) in ranking.iter().zip(&weights) {
        assert_close(one["probability"].as_f64().unwrap(), weight / weights.iter().sum::<f64>());
    }
    let doubtful = lab.ok(&format!("identify {WITH} {test} --top 2 --prior 1e-30")).out;
    assert!(doubtful.lines().nth(1).unwrap().starts_with("(nobody)") && doubtful.matches("test00").count() == 2);
}

#[test]
fn a_speaker_file_refuses_another_model() {
    let (lab, file) = (trained(), wav("test000-s0-r0"));
    lab.ok(&format!("enroll {WITH} --speaker a {file}"));
    lab.eval("tiny.toml --set features.preemphasis=0.9");
    for command in ["enroll --speaker b", "verify --speaker a", "identify"] {
        lab.fails(&format!("{command} {WITH} {file}")).says(&["team.h5", "different model"]);
    }
    lab.eval("tiny.toml");
    lab.ok(&format!("identify {WITH} {file}"));
}

#[test]
fn enrolments_at_the_same_time_lose_nothing() {
    let lab = trained();
    let start = |speaker: usize| {
        let mut command =
            lab.command(&format!("enroll {WITH} --speaker s{speaker} {}", wav(&format!("test00{speaker}-s0-r0"))));
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    for child in (0..8).map(start).collect::<Vec<_>>() {
        Printed::success(&child.wait_with_output().unwrap());
    }
    let answer = lab.ok(&format!("identify {WITH} --top 99 --json {}", wav("test000-s1-r0"))).json();
    assert_eq!(answer["ranking"].as_array().unwrap().len(), 9);
}
