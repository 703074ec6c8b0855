//! `diarize`, `der`, and the exchange of models with VBx.

use ivlab_corpus::archive::ArchiveWriter;
use ivlab_corpus::audio::{self, Audio};
use ivlab_corpus::lists::rttm;
use ivlab_diarization::{Turn, merged};
use ivlab_math::random;
use serde_json::Value;

use crate::lab::{Lab, assert_close, assert_same_scores, lines, trials};
use crate::skip;

const DIARIZE: &str = "diarize --model out/model.h5 --out found.rttm";
const OF_EMBEDDINGS: &str = "tiny.toml --set data.input=embeddings";

fn found(lab: &Lab, id: &str) -> Vec<Turn> {
    rttm::read(&lab.path("found.rttm")).unwrap().remove(id).unwrap_or_default()
}

fn speakers(turns: &[Turn]) -> Vec<&str> {
    let mut speakers: Vec<&str> = turns.iter().map(|turn| turn.speaker.as_str()).collect();
    speakers.sort_unstable();
    speakers.dedup();
    speakers
}

fn der(lab: &Lab, arguments: &str) -> Value {
    lab.ok(&format!("der --json {arguments}")).json()
}

/// Writes a data folder of six meetings with their `rttm`. Meeting n has n % 3 + 1 speakers, who take two turns each.
pub(crate) fn write_meetings(lab: &Lab, folder: &str) {
    const WINDOWS_PER_TURN: usize = 30;
    let mut segments = Vec::new();
    let mut turns = Vec::new();
    lab.write(&format!("{folder}/segments"), "");
    let mut archive = ArchiveWriter::create(lab.path(&format!("{folder}/embeddings.ark"))).unwrap();
    let mut stream = random::stream(1, folder);
    for number in 0..6 {
        let meeting = format!("{}{number}", folder.rsplit('/').next().unwrap());
        let voices = random::normal_matrix(&mut stream, number % 3 + 1, 24);
        for turn in 0..2 * voices.rows() {
            let speaker = turn % voices.rows();
            let turn_start = 20 * turn;
            turns.push(format!("SPEAKER {meeting} 1 {turn_start} 15.5 <NA> <NA> s{speaker} <NA> <NA>"));
            let noise = random::normal_matrix(&mut stream, WINDOWS_PER_TURN, 24).scaled(0.7);
            for (window, noise) in noise.iter_rows().enumerate() {
                let id = format!("{meeting}-{turn}-{window}");
                let start = turn_start as f64 + 0.5 * window as f64;
                let vector: Vec<f32> = voices.row(speaker).iter().zip(noise).map(|(a, b)| (a + b) as f32).collect();
                archive.write_vector(&id, &vector).unwrap();
                segments.push(format!("{id} {meeting} {start} {}", start + 1.0));
            }
        }
    }
    archive.finish().unwrap();
    segments.reverse();
    lab.write(&format!("{folder}/segments"), lines(segments));
    lab.write(&format!("{folder}/rttm"), lines(turns));
}

/// A model of audio, and `call.wav`, in which two speakers have four seconds each.
fn with_call() -> Lab {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let ids =
        ["test000", "test001"].map(|speaker| ["s0-r0", "s0-r1", "s1-r0", "s1-r1"].map(|id| format!("{speaker}-{id}")));
    let samples = ids.iter().flatten().flat_map(|id| lab.audio(id).samples[..16_000].to_vec()).collect();
    audio::write_wav(lab.path("call.wav"), &Audio::new(samples, 16_000)).unwrap();
    lab
}

#[test]
fn the_meeting_has_the_figures_of_pyannote_and_of_vbx() {
    let Some(shared) = skip::shared("diarization") else { return };
    let shared = shared.display();
    let lab = Lab::empty();
    let rate = |hypothesis: &str, rules: &str| {
        der(&lab, &format!("--reference {shared}/reference.rttm --hypothesis {hypothesis} {rules}"))["der"]
            .as_f64()
            .unwrap()
    };
    for (rules, expected) in [("--collar 0.25 --skip-overlap", 0.07063), ("--collar 0.25", 0.17275), ("", 0.26279)] {
        assert_close(rate(&format!("{shared}/vbx.rttm"), rules), expected);
    }
    lab.ok(&format!("import --vbx {shared} --out vbx.h5"));
    lab.ok(&format!("diarize --model vbx.h5 --out found.rttm --data {shared}"));
    assert!(rate("found.rttm", "--collar 0.25 --skip-overlap") <= 0.073);
}

#[test]
fn der_scores_each_recording_and_names_those_of_one_side() {
    let lab = Lab::empty();
    let turn = |id: &str, times: &str, name: &str| format!("SPEAKER {id} 1 {times} <NA> <NA> {name} <NA> <NA>");
    lab.write("expected.rttm", lines([turn("call", "0 6", "A"), turn("call", "6 4", "B"), turn("lost", "0 10", "A")]));
    lab.write("found.rttm", lines([turn("call", "0 5", "1"), turn("call", "5 4", "2"), turn("extra", "0 2", "1")]));
    let both = "--reference expected.rttm --hypothesis found.rttm";
    lab.ok(&format!("der {both}")).says(&["`lost`", "`extra`", "der 0.700000"]);
    let figures = der(&lab, both);
    assert_eq!([&figures["missed"], &figures["false_alarm"], &figures["confusion"]], [0.55, 0.1, 0.05]);
    assert!(figures["recordings"][0]["id"] == "call" && figures["recordings"][0]["der"] == 0.2);

    lab.write("call.uem", "call 1 0 8\n");
    assert_eq!(der(&lab, &format!("{both} --uem call.uem"))["der"], 0.125);
    assert_eq!(der(&lab, &format!("{both} --uem call.uem --collar 1"))["der"], 0.0);
    lab.fails(&format!("der {both} --collar -1")).says(&["`collar`"]);
    lab.write("expected.rttm", "");
    lab.fails(&format!("der {both}")).says(&["no turns"]);
}

#[test]
fn embeddings_with_segments_are_diarized_and_named() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    lab.eval(&format!("{OF_EMBEDDINGS} --set systems.plda.calibrate=true"));
    write_meetings(&lab, "talks");
    lab.ok(&format!("{DIARIZE} --data talks")).says(&["no settings for diarization"]);
    lab.ok(&format!("{DIARIZE} --data talks --fb 4"));
    assert_eq!(der(&lab, "--reference talks/rttm --hypothesis found.rttm")["der"], 0.0);

    lab.filter("talks/embeddings.scp", "ada.scp", |line| line.starts_with("talks2-1-0 "));
    lab.ok("enroll --model out/model.h5 --speakers team.h5 --speaker ada ada.scp");
    lab.ok(&format!("{DIARIZE} --data talks --fb 4 --speakers team.h5"));
    assert_eq!(speakers(&found(&lab, "talks2")), ["ada", "speaker1", "speaker3"]);

    lab.fails(&format!("{DIARIZE} talks/embeddings.ark")).says(&["`segments`"]);
    lab.edit("talks/segments", |text| lines(text.lines().skip(1)));
    lab.fails(&format!("{DIARIZE} --data talks")).says(&["have no segment", "talks5-5-29"]);
}

#[test]
fn a_back_end_goes_to_vbx_and_back_with_its_scores() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    let export = "export vbx --model out/model.h5 --out vbx";
    for transforms in ["['center','length-norm']", "['center','unit-norm',{lda=12},'center','unit-norm']"] {
        lab.eval(&format!("{OF_EMBEDDINGS} --set systems.plda.transforms={transforms}"));
        lab.ok(&format!("{export} --overwrite"));
        lab.ok("import --vbx vbx --out again.h5 --overwrite");
        let scores = lab.ok("score --model again.h5 --data corpus/test --trials corpus/test/trials").out;
        assert_same_scores(&trials(&scores), &lab.scores("plda"));
    }
    lab.fails(export).says(&["--overwrite"]);
    lab.eval(&format!("{OF_EMBEDDINGS} --set systems.plda.transforms=['center']"));
    lab.fails(&format!("{export} --overwrite")).says(&["cannot hold this model's transforms"]);
    lab.remove("vbx/plda");
    lab.fails("import --vbx vbx --out other.h5").says(&["plda is missing"]);
}

#[test]
fn audio_gets_the_speakers_and_the_regions_that_are_given() {
    let lab = with_call();
    for count in 1..=3 {
        lab.ok(&format!("{DIARIZE} --num-speakers {count} --timeline call.svg call.wav"));
        assert_eq!(speakers(&found(&lab, "call")).len(), count);
        assert!(lab.read("call.svg").contains(&format!("speaker{count}")));
    }
    lab.verify("--spans found.rttm:speaker2 corpus/audio/test002/test002-s0-r0.wav call.wav");

    lab.write("call.lab", "0.5 3 speech\n4.25 7.5 speech\n");
    lab.ok(&format!("{DIARIZE} --speech call.lab call.wav"));
    assert_eq!(merged(found(&lab, "call").iter().map(Turn::span).collect()), [[0.5, 3.0], [4.25, 7.5]]);
    let expected = lab.read("found.rttm");
    lab.write("calls/wav.scp", "call call.wav\n");
    lab.write("calls/segments", "b call 4.25 7.5\na call 0.5 3\n");
    lab.ok(&format!("{DIARIZE} --data calls"));
    assert_eq!(lab.read("found.rttm"), expected);

    lab.write("other.lab", lab.read("call.lab"));
    lab.ok(&format!("{DIARIZE} --speech other.lab call.wav")).says(&["but of `other`"]);
    lab.write("unnamed.wav", lab.bytes("call.wav"));
    lab.ok(&format!("{DIARIZE} --speech call.lab call.wav unnamed.wav")).says(&["unnamed is given no regions"]);

    lab.write("call.lab", "500 3000 speech\n");
    lab.fails(&format!("{DIARIZE} --speech call.lab call.wav")).says(&["in seconds"]);
    assert_eq!(lab.read("found.rttm"), expected);
}

#[test]
fn silence_and_short_audio_have_a_sound_answer() {
    let lab = with_call();
    let short = lab.audio("test000-s0-r0").samples[4000..12_000].to_vec();
    std::fs::create_dir(lab.path("odd")).unwrap();
    for (name, samples) in [("silent", vec![0.0; 48_000]), ("click", vec![0.5; 100]), ("a word", short)] {
        audio::write_wav(lab.path(&format!("odd/{name}.wav")), &Audio::new(samples, 16_000)).unwrap();
    }
    lab.ok(&format!("{DIARIZE} --num-speakers 2 --timeline odd.pdf odd")).says(&[
        "silent has no speech",
        "click has no speech",
        "a word is too short for 2 speakers",
    ]);
    assert_eq!(lab.read("found.rttm").lines().count(), 1);
    assert_eq!(speakers(&found(&lab, "a_word")), ["speaker1"]);
}

#[test]
fn no_input_is_replaced_and_an_unfit_model_is_refused() {
    let lab = with_call();
    lab.ok(&format!("{DIARIZE} call.wav"));
    lab.fails(&format!("{DIARIZE} --speech found.rttm call.wav")).says(&["found.rttm"]);
    lab.write("other.wav", lab.bytes("call.wav"));
    lab.fails("diarize --model out/model.h5 --out other.wav call.wav").says(&["no name for an RTTM file"]);
    assert_eq!(lab.bytes("other.wav"), lab.bytes("call.wav"));
    lab.ok("enroll --model out/model.h5 --speakers team.h5 --speaker ada call.wav");
    lab.fails("diarize --model out/model.h5 --out team.h5 call.wav").says(&["not an RTTM file"]);
    lab.fails(&format!("{DIARIZE} --fa 0 call.wav")).says(&["`fa`"]);
    lab.fails(&format!("{DIARIZE} --min-speakers 3 --max-speakers 2 call.wav")).says(&["number of speakers"]);
    lab.eval("tiny.toml --set systems.plda.backend.kind=cosine");
    lab.fails(&format!("{DIARIZE} call.wav")).says(&["no Gaussian PLDA"]);
}
