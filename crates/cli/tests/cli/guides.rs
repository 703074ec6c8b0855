//! The commands of the short guides work, and their numbers are as their text says.
#![cfg(unix)]

use ivlab_eval::results::Results;
use serde_json::Value;

use crate::guide_runner::Guide;
use crate::lab::in_repository;

fn follow(name: &str) -> Guide {
    Guide::follow(&std::fs::read_to_string(in_repository(name)).unwrap())
}

#[test]
fn the_forensic_guide_ends_in_a_validated_record() {
    let guide = follow("docs/forensic.md");
    let record: Value = serde_json::from_str(&guide.lab.read("case.json")).unwrap();
    let number = |value: &Value| value.as_f64().unwrap();
    let validation = &record["validation"];
    assert!(number(&validation["cllr"]) < number(&validation["min_cllr"]) + 0.1 && number(&validation["cllr"]) < 0.9);
    assert!(record["reliable"] == true && number(&record["log10_lr"]) > 0.0, "{}", record["warnings"]);
    assert_eq!(validation["speakers"], 30);
}

#[test]
fn the_guide_to_embeddings_chooses_calibrates_and_fuses() {
    let guide = follow("docs/embeddings.md");
    let results =
        |folder: &str| -> Results { serde_json::from_str(&guide.lab.read(&format!("{folder}/results.json"))).unwrap() };
    let chosen = &results("back-ends").systems[0];
    assert!(chosen.chosen.is_some() && chosen.cllr < chosen.min_cllr + 0.1, "{chosen:?}");
    let fusion = results("fusion");
    let [ivector, neural, fused] = &fusion.systems[..] else { panic!("there must be three systems") };
    assert!(fused.eer < ivector.eer.max(neural.eer) && fusion.warnings.is_empty(), "{:?}", fusion.warnings);
}

#[test]
fn the_guide_to_diarization_finds_and_names_two_voices() {
    let guide = follow("docs/diarization.md");
    let figures = guide.lab.ok("der --json --reference reference.rttm --hypothesis call.rttm --collar 0.25").json();
    assert!(figures["confusion"].as_f64().unwrap() < 0.1 && figures["hypothesis_speakers"] == 2, "{figures}");
    let mixture =
        guide.lab.ok("verify --json --model trained/model.h5 corpus/audio/test001/test001-s1-r0.wav call.wav");
    assert!(mixture.json()["reliable"] == false && mixture.json()["warnings"].to_string().contains("2 voices"));
    let warnings = &guide.printed_by("--spans").out;
    assert_eq!(warnings.matches("call.wav seems to have 2 voices").count(), 1, "{warnings}");
    assert!(guide.lab.read("named.rttm").contains(" anna ") && guide.lab.read("named.rttm").contains(" speaker2 "));
}
