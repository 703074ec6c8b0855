//! A model says when an input lies outside what it has seen.

use std::f32::consts::TAU;

use ivlab_corpus::audio::{self, Audio};
use ivlab_math::random;
use serde_json::Value;

use crate::lab::{Lab, assert_close, trials, wav};

const KNOWN: &str = "test000-s0-r0";
const QUESTIONED: &str = "test000-s1-r0";

fn calibrated() -> Lab {
    let lab = Lab::empty();
    lab.voices("corpus", 40, 1);
    lab.eval("tiny.toml --set systems.plda.calibrate=true");
    lab
}

fn verify(lab: &Lab, files: &str) -> Value {
    lab.ok(&format!("verify --model out/model.h5 --json {files}")).json()
}

#[track_caller]
fn assert_warns(answer: &Value, phrases: &[&str]) {
    let warnings = answer["warnings"].as_array().unwrap();
    let has_all = |warning: &Value| phrases.iter().all(|phrase| warning.as_str().unwrap().contains(phrase));
    assert!(answer["reliable"] == false && warnings.iter().any(has_all), "no {phrases:?} in {answer}");
}

/// Writes inputs that are unlike the corpus, and returns each file's name with what is wrong with it.
fn write_odd_inputs(lab: &Lab) -> [(&'static str, &'static str); 6] {
    let speech = lab.audio(QUESTIONED);
    let rate = speech.rate;
    let peak = speech.samples.iter().copied().fold(0.0, f32::max);
    let loudest = speech.samples.iter().position(|&sample| sample == peak).unwrap().clamp(1600, 14_000);
    let noise: Vec<f32> =
        random::normal_matrix(&mut random::stream(1, "noise"), 1, 32_000).scaled(0.05).cast().into_vec();
    let swelling =
        noise.iter().zip(0..).map(|(sample, index)| sample * (index as f32 / 3000.0).sin().powi(2)).collect();
    let hum = (0..32_000).map(|index| 0.2 * (TAU * 120.0 * index as f32 / rate as f32).sin()).collect();
    let clipped = speech.samples.iter().map(|sample| sample.clamp(-0.1 * peak, 0.1 * peak)).collect();
    let inputs = [
        ("noise.wav", "not speech", Audio::new(noise, rate)),
        ("swelling.wav", "not speech", Audio::new(swelling, rate)),
        ("hum.wav", "not speech", Audio::new(hum, rate)),
        ("narrow.wav", "another bandwidth", speech.resampled(4000).unwrap().resample(44_100).unwrap()),
        ("clipped.wav", "clipped", Audio::new(clipped, rate)),
        ("short.wav", "too short", Audio::new(speech.samples[loudest - 1600..loudest + 1600].to_vec(), rate)),
    ];
    inputs.map(|(name, fault, sound)| {
        audio::write_wav(lab.path(name), &sound).unwrap();
        (name, fault)
    })
}

#[test]
fn verify_names_the_file_and_what_is_outside_the_range() {
    let lab = calibrated();
    let known = wav(KNOWN);
    let ordinary = verify(&lab, &format!("{known} {}", wav(QUESTIONED)));
    assert!(ordinary["reliable"] == true && ordinary["warnings"] == Value::Array(Vec::new()), "{ordinary}");
    for (name, fault) in write_odd_inputs(&lab) {
        assert_warns(&verify(&lab, &format!("{known} {name}")), &[name, fault]);
        assert_warns(&verify(&lab, &format!("{name} {known}")), &[name, fault]);
    }
    let text = lab.ok("verify --model out/model.h5 noise.wav hum.wav").out;
    assert!(text.contains("NOT RELIABLE") && !text.contains("Scores are calibrated"), "{text}");

    lab.write("trials", format!("{KNOWN} {QUESTIONED}\n{KNOWN} noise\nclipped {KNOWN}\n"));
    let files = format!("{known} {} noise.wav clipped.wav", wav(QUESTIONED));
    let printed = lab.ok(&format!("score --model out/model.h5 --trials trials {files}"));
    assert_eq!(printed.says(&["2 of 3 trials are not reliable", "not speech: 1 of 4"]).out.lines().count(), 3);
}

#[test]
fn a_speaker_file_keeps_the_measures_and_so_the_warnings() {
    let lab = calibrated();
    write_odd_inputs(&lab);
    let stored = "--model out/model.h5 --speakers team.h5 --json";
    assert_eq!(lab.ok(&format!("enroll {stored} --speaker good {}", wav(KNOWN))).json()["reliable"], true);
    assert_warns(&lab.ok(&format!("enroll {stored} --speaker bad clipped.wav")).json(), &["clipped"]);

    let questioned = wav(QUESTIONED);
    let from_file = verify(&lab, &format!("--speakers team.h5 --speaker bad {questioned}"));
    assert_warns(&from_file, &["recording 1 of `bad`", "clipped"]);
    assert_eq!(
        from_file["enrollment_measures"],
        verify(&lab, &format!("clipped.wav {questioned}"))["enrollment_measures"]
    );
    assert!(from_file["enrollment_measures"][0].as_object().unwrap().values().all(Value::is_f64));
    assert_warns(&lab.ok(&format!("identify {stored} noise.wav")).json(), &["noise.wav", "not speech"]);
}

#[test]
fn a_repeated_file_counts_once_and_many_recordings_need_a_calibration_for_them() {
    let lab = calibrated();
    let known = wav(KNOWN);
    let questioned = wav(QUESTIONED);
    lab.write("copy.wav", lab.bytes(&known));
    let once = verify(&lab, &format!("{known} {questioned}"));
    let repeated = lab.ok(&format!("verify --model out/model.h5 --json {known} copy.wav {known} {questioned}"));
    assert_eq!(repeated.says(&["copy.wav repeats"]).json(), once);

    let enroll = format!("enroll --model out/model.h5 --speakers team.h5 --json --speaker a {known} {known} copy.wav");
    assert_eq!(lab.ok(&enroll).says(&["counts once", "not added again"]).json()["added"], 1);

    let several = format!("{known} {} {} {questioned}", wav("test000-s0-r1"), wav("test000-s1-r1"));
    assert_warns(&verify(&lab, &several), &["too many enrolment recordings"]);
    lab.eval("tiny.toml --set systems.plda.calibrate=true --set calibration.enroll_recordings=[1,2]");
    assert!(!verify(&lab, &several)["warnings"].to_string().contains("too many"));
}

#[test]
fn an_embedding_far_from_the_training_ones_is_named() {
    let lab = Lab::with_embeddings("embeddings.ark", |id, vector| {
        if id == "test03-1" {
            vector.iter_mut().for_each(|value| *value += 4.0);
        }
    });
    lab.eval("tiny.toml --set data.input=embeddings");
    let printed = lab.ok("score --model out/model.h5 --trials corpus/test/trials --data corpus/test");
    printed
        .says(&["20 of 2380 trials", "an embedding unlike the training ones: 1 of 120 recordings, such as test03-1"]);
}

#[test]
fn the_adaptive_vad_finds_no_speech_in_noise_and_a_list_goes_on_without_it() {
    let lab = Lab::new();
    lab.eval("tiny.toml --set features.vad.kind=adaptive");
    write_odd_inputs(&lab);
    let known = wav(KNOWN);
    let questioned = wav(QUESTIONED);
    lab.fails(&format!("verify --model out/model.h5 {known} noise.wav")).says(&["noise.wav is not speech"]);

    lab.write("trials", format!("noise {KNOWN}\n{KNOWN} {QUESTIONED}\n{KNOWN} noise\n"));
    let printed = lab.ok(&format!("score --model out/model.h5 --trials trials noise.wav {known} {questioned}"));
    let scores = trials(&printed.says(&["of 3 trials are not reliable", "the score 0: 1 of 3"]).out);
    assert_eq!([scores[0].score, scores[2].score], [0.0, 0.0]);
    assert_close(scores[1].score, lab.verify(&format!("{known} {questioned}")));
}
