//! Files of earlier releases still open, and files that are damaged or not ours are refused.

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use ivlab_artifact::{Kind, Writer};
use ivlab_corpus::audio::{self, Audio};
use ivlab_eval::results::Results;
use ivlab_system::{Model, Speakers};
use serde_json::Value;

use crate::lab::{Lab, Printed, in_repository};
use crate::skip;

/// With a copy of `tests/fixtures/format-1`.
fn with_fixtures() -> Lab {
    let lab = Lab::empty();
    copy_fixtures(&lab, "format-1");
    lab
}

/// The same, with a model and a speaker file that have checksums.
fn with_checksums() -> Lab {
    let lab = with_fixtures();
    copy_fixtures(&lab, "format-1-checksums");
    lab
}

fn copy_fixtures(lab: &Lab, folder: &str) {
    for entry in std::fs::read_dir(in_repository("tests/fixtures").join(folder)).unwrap() {
        let entry = entry.unwrap();
        lab.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
}

fn assert_recorded_score(lab: &Lab) {
    let recorded: Value = serde_json::from_str(&lab.read("verify.json")).unwrap();
    for enrollment in ["known.wav", "--speakers speakers.h5 --speaker known"] {
        let answer = lab.ok(&format!("verify --model model.h5 --json {enrollment} questioned.wav")).json();
        let found = answer["llr"].as_f64().unwrap();
        let expected = recorded["llr"].as_f64().unwrap();
        assert!((found - expected).abs() < 2e-3 && answer["calibrated"] == true, "{found} against {expected}");
    }
}

#[test]
fn files_of_format_1_open_and_give_their_recorded_scores() {
    assert_recorded_score(&with_checksums());
    let lab = with_fixtures();
    assert_recorded_score(&lab);
    let written: Value = serde_json::from_str(&lab.read("results.json")).unwrap();
    let results: Results = serde_json::from_value(written.clone()).unwrap();
    assert_eq!(results.format_version, 1);
    assert_eq!(results.systems.len(), 7);
    assert_holds(&serde_json::to_value(&results).unwrap(), &written);
    lab.write("recorded.toml", results.recipe);
    lab.ok("recipes recorded.toml --resolved").says(&["kind = \"fusion\""]);
}

#[test]
fn a_recording_that_an_earlier_release_enrolled_is_not_added_again() {
    let enroll = "enroll --model model.h5 --speakers speakers.h5 --speaker known --json known.wav";
    assert_eq!(with_fixtures().ok(enroll).json()["added"], 0);
}

#[test]
fn a_model_of_format_1_does_not_claim_to_be_reliable() {
    let answer = with_fixtures().ok("verify --model model.h5 --json known.wav questioned.wav").json();
    assert_eq!(answer["reliable"], Value::Null);
}

#[test]
fn a_model_of_format_2_opens_and_gives_its_recorded_score_and_warnings() {
    let lab = with_fixtures();
    copy_fixtures(&lab, "format-2");
    assert_recorded_score(&lab);
    assert_eq!(lab.ok("verify --model model.h5 --json known.wav questioned.wav").json()["reliable"], true);
    let sound = audio::read(lab.path("questioned.wav"), None).unwrap();
    let limit = 0.2 * sound.samples.iter().copied().fold(0.0, f32::max);
    let clipped = sound.samples.iter().map(|sample| sample.clamp(-limit, limit)).collect();
    audio::write_wav(lab.path("clipped.wav"), &Audio::new(clipped, sound.rate)).unwrap();
    lab.ok("verify --model model.h5 known.wav clipped.wav").says(&["NOT RELIABLE", "clipped.wav: clipped"]);
}

/// Fields may be added to a format, and never lost.
fn assert_holds(now: &Value, then: &Value) {
    match then {
        Value::Object(fields) => {
            for (name, field) in fields {
                assert_holds(&now[name], field);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                assert_holds(&now[index], item);
            }
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
#[cfg(target_os = "linux")]
fn truncated_foreign_and_newer_files_are_refused_in_a_gigabyte() {
    let lab = with_fixtures();
    let model = lab.bytes("model.h5");
    lab.write("empty.h5", "");
    lab.write("start.h5", &model[..100]);
    lab.write("most.h5", &model[..model.len() - 100]);
    lab.write("foreign.h5", include_bytes!("../../../../tests/fixtures/msr-toolbox.h5"));
    for (name, version) in [("hollow.h5", 1), ("newer.h5", 3)] {
        Writer::create(&lab.path(name), Kind::new("model", version)).unwrap().finish().unwrap();
    }
    let cases = [
        ("absent.h5", "No such file"),
        ("empty.h5", "truncated or not HDF5"),
        ("start.h5", "truncated or not HDF5"),
        ("most.h5", "truncated or not HDF5"),
        ("known.wav", "truncated or not HDF5"),
        ("foreign.h5", "not from ivlab"),
        ("speakers.h5", "`speakers`, not `model`"),
        ("hollow.h5", "missing or damaged"),
        ("newer.h5", "upgrade ivlab"),
    ];
    let verify = |model: &str| {
        let script = format!("ulimit -v 1000000; exec \"$IVLAB\" verify --model {model} known.wav questioned.wav");
        lab.program("sh").args(["-c", &script]).output().unwrap()
    };
    Printed::success(&verify("model.h5"));
    for (name, phrase) in cases {
        Printed::refusal(&verify(name)).says(&[name, phrase]);
    }
}

/// Flips one bit of every byte in turn, and every bit near the ends, where a file says how to read it.
fn assert_every_flip_is_refused(path: &Path, open: impl Fn() -> anyhow::Result<()>) {
    let sound = std::fs::read(path).unwrap();
    let mut file = std::fs::File::options().write(true).open(path).unwrap();
    let mut overwrite = |place: usize, byte: u8| {
        file.seek(SeekFrom::Start(place as u64)).unwrap();
        file.write_all(&[byte]).unwrap();
    };
    for (place, &byte) in sound.iter().enumerate() {
        let is_near_an_end = place < 100 || place + 100 > sound.len();
        for bit in (0..8).filter(|bit| is_near_an_end || *bit == place % 8) {
            overwrite(place, byte ^ (1 << bit));
            assert!(open().is_err_and(|error| error.to_string().contains("damaged")), "bit {bit} of byte {place}");
        }
        overwrite(place, byte);
    }
    open().unwrap();
}

#[test]
fn every_flipped_bit_in_a_model_or_a_speaker_file_is_refused() {
    let lab = with_fixtures();
    let path = lab.path("new-model.h5");
    let model = Model::open(&lab.path("model.h5")).unwrap();
    model.save(&path).unwrap();
    assert_every_flip_is_refused(&path, || Model::open(&path).map(drop));

    lab.ok("enroll --model new-model.h5 --speakers new-speakers.h5 --speaker known known.wav");
    let path = lab.path("new-speakers.h5");
    assert_every_flip_is_refused(&path, || Speakers::open(&path, &model).map(drop));
}

#[test]
fn commands_name_a_damaged_file_and_do_not_write_over_it() {
    let lab = with_checksums();
    let damage = |name: &str| {
        let mut bytes = lab.bytes(name);
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        lab.write(name, &bytes);
        bytes
    };
    let speakers = damage("speakers.h5");
    lab.fails("identify --model model.h5 --speakers speakers.h5 known.wav").says(&["speakers.h5: it is damaged"]);
    lab.fails("enroll --model model.h5 --speakers speakers.h5 --speaker new questioned.wav").says(&["it is damaged"]);
    assert!(lab.bytes("speakers.h5") == speakers);
    damage("model.h5");
    lab.fails("verify --model model.h5 known.wav questioned.wav").says(&["model.h5: it is damaged"]);
    lab.fails("inspect model.h5").says(&["model.h5: it is damaged"]);
}

#[test]
fn a_model_that_was_edited_with_h5py_opens_and_inspect_says_that_it_is_unchecked() {
    let lab = with_checksums();
    let python = |script: &str| lab.program("python3").args(["-c", &format!("import h5py\n{script}")]).output();
    if !python("").is_ok_and(|output| output.status.success()) {
        return skip::because("python3 has no h5py");
    }
    Printed::success(&python("assert h5py.File('model.h5').attrs['kind'] == 'model'").unwrap());
    assert!(!lab.ok("inspect model.h5").err.contains("no checksums"));
    Printed::success(&python("with h5py.File('model.h5', 'r+') as model: model.attrs['name'] = 'mine'").unwrap());
    lab.ok("inspect model.h5").says(&["mine", "no checksums"]);
    assert_recorded_score(&lab);
}

#[test]
fn inspect_shows_attributes_and_shapes() {
    let lab = with_fixtures();
    lab.ok("inspect model.h5").says(&["/@format_version", "/systems/0/@name", "float64 ["]);
    let entries = lab.ok("inspect speakers.h5 --json").json();
    assert!(entries.as_array().unwrap().contains(&serde_json::json!({ "name": "/@kind", "summary": "speakers" })));
    lab.fails("inspect known.wav").says(&["not HDF5"]);
}
