//! Diarization as a task of a recipe.

use ivlab_corpus::audio::{self, Audio};
use ivlab_corpus::lists::rttm;

use crate::diarize::write_meetings;
use crate::lab::{Lab, assert_close, computed, lines};

const TASK: &str = "tasks = ['diarization']\ncalibration.folds = 1\n";

fn der(lab: &Lab, reference: &str, hypothesis: &str) -> f64 {
    lab.ok(&format!("der --json --reference {reference} --hypothesis {hypothesis}")).json()["der"].as_f64().unwrap()
}

#[test]
fn conversations_are_joined_from_an_ordinary_corpus() {
    let lab = Lab::new();
    lab.recipe(&format!(
        "{TASK}conversations.count = 12\ntune.fb = [0.5, 2, 1000]\nsystems.plda.crop_seconds = 0.4
         sweep.'diarization.window' = [0.5, 1.44]\nexpect.'plda.missed'.max = 0.001"
    ));
    lab.ok("eval recipe.toml --data corpus --out out").says(&["DER", "joined"]);
    let results = lab.results();
    let base = &results.diarization[0];
    assert!(base.joined && base.der_interval.is_some() && results.expectations[0].met);
    assert!(base.settings.fb < 1000.0 && base.tuning_der.is_some());
    assert!(results.diarization[1].der_difference.unwrap().interval.is_some());
    assert!(lab.read("out/report.html").contains("Count right"));

    let references = rttm::read(&lab.path("out/diarization/plda.reference.rttm")).unwrap();
    assert!(references.len() == 12 && references.values().flatten().all(|turn| turn.speaker.starts_with("test")));
    let measured = der(&lab, "out/diarization/plda.reference.rttm", "out/diarization/plda.rttm");
    assert!((measured - base.figures.der).abs() < 1e-3, "{measured} against {}", base.figures.der);
    let model = ivlab_system::Model::open(&lab.path("out/model.h5")).unwrap();
    assert_eq!(model.diarization(), Some(&base.settings));

    let turns = lab.read("out/diarization/plda.rttm");
    assert!(computed(&lab.eval("recipe.toml")).is_empty());
    lab.eval("recipe.toml --threads 1 --cache other");
    assert_eq!(lab.read("out/diarization/plda.rttm"), turns);
}

#[test]
fn the_test_speakers_have_no_part_in_the_choice_of_settings() {
    let lab = Lab::new();
    lab.recipe(&format!("{TASK}conversations.count = 8\ntune.fb = [0.5, 2]"));
    lab.eval("recipe.toml");
    for table in ["wav.scp", "utt2spk", "utt2session", "spk2gender", "trials"] {
        let table = format!("corpus/test/{table}");
        lab.filter(&table, &table, |line| !line.contains("test000"));
    }
    assert_eq!(computed(&lab.eval("recipe.toml")), ["features", "windows", "diarization"]);
}

#[test]
fn folders_with_an_rttm_tune_and_test_and_the_model_gives_the_same_turns() {
    let lab = Lab::with_embeddings("embeddings.ark", |_, _| {});
    lab.remove("corpus/test");
    write_meetings(&lab, "corpus/dev");
    write_meetings(&lab, "corpus/test");
    lab.recipe(&format!("{TASK}data.input = 'embeddings'\ntune.fb = [5000, 4]"));
    let result = lab.eval("recipe.toml").diarization.remove(0);
    assert!(!result.joined && result.settings.fb == 4.0 && result.figures.der == 0.0 && result.count_accuracy == 1.0);
    lab.ok("diarize --model out/model.h5 --data corpus/test --out found.rttm");
    assert_eq!(lab.read("found.rttm"), lab.read("out/diarization/plda.rttm"));

    lab.edit("corpus/test/rttm", |text| text + "SPEAKER absent 1 0 31 <NA> <NA> a <NA> <NA>\n");
    let results = lab.eval("recipe.toml");
    assert_close(results.diarization[0].figures.missed, 1.0 / 13.0);
    assert!(results.warnings.iter().any(|warning| warning.contains("`absent`")));
    lab.write("corpus/test/uem", lines((0..6).map(|number| format!("test{number} 1 0 10"))));
    assert_eq!(lab.eval("recipe.toml").diarization[0].figures.speech_seconds, 60.0);
}

#[test]
fn recorded_audio_needs_no_speakers_and_may_use_the_vad() {
    let lab = Lab::new();
    let table = lab.read("corpus/test/wav.scp");
    let ids = table.lines().map(|line| line.split(' ').next().unwrap());
    lab.remove("corpus/test");
    lab.write("corpus/test/wav.scp", &table);
    lab.recipe(TASK);
    lab.refuses("recipe.toml").says(&["no rttm"]);

    lab.write("corpus/test/rttm", lines(ids.map(|id| format!("SPEAKER {id} 1 0.3 0.4 <NA> <NA> a <NA> <NA>"))));
    assert_eq!(lab.eval("recipe.toml").diarization[0].figures.der, 0.0);
    let with_vad = lab.eval("recipe.toml --set conversations.reference_speech=false").diarization[0].figures;
    lab.ok("diarize --model out/model.h5 --data corpus/test --out found.rttm");
    assert!(with_vad.false_alarm > 0.1);
    assert_close(der(&lab, "corpus/test/rttm", "found.rttm"), with_vad.der);

    lab.edit("corpus/test/rttm", |text| lines(text.lines().skip(1)));
    assert!(lab.eval("recipe.toml").diarization[0].figures.false_alarm > 0.0);
}

#[test]
fn a_fusion_gives_each_recording_to_the_member_whose_band_suits_it() {
    let lab = Lab::new();
    let mut table = Vec::new();
    let mut turns = Vec::new();
    for (id, rate) in [("room", 16_000), ("phone", 8000)] {
        let parts = ["test000-s0-r0", "test001-s0-r0", "test002-s0-r0", "test003-s0-r0"];
        let call = Audio::new(parts.iter().flat_map(|part| lab.audio(part).samples).collect(), 16_000);
        audio::write_wav(lab.path(&format!("{id}.wav")), &call.resample(rate).unwrap()).unwrap();
        table.push(format!("{id} {}", lab.path(&format!("{id}.wav")).display()));
        turns.push(format!("SPEAKER {id} 1 0 4 <NA> <NA> a <NA> <NA>"));
    }
    lab.write("corpus/test/rttm", lines(turns));
    for table in ["utt2spk", "utt2session", "spk2gender", "trials"] {
        lab.remove(&format!("corpus/test/{table}"));
    }
    lab.write("corpus/test/wav.scp", lines(table));
    lab.recipe(&format!(
        "{TASK}primary = 'fused'\nconversations.reference_speech = false
         diarization = {{ window = 0.3, shift = 0.1, fb = 0.3, loop_probability = 0.5 }}
         front_ends.narrow.features.high_frequency = 3600
         systems.narrow = {{ front_end = 'narrow', transforms = ['center', 'length-norm'], backend.kind = 'two-cov' }}
         systems.fused.backend = {{ kind = 'fusion', systems = ['plda', 'narrow'] }}"
    ));
    lab.eval("recipe.toml");
    let [wide, narrow, fused] =
        ["plda", "narrow", "fused"].map(|name| rttm::read(&lab.path(&format!("out/diarization/{name}.rttm"))).unwrap());
    assert!(fused["room"] == wide["room"] && fused["room"] != narrow["room"]);
    assert!(fused["phone"] == narrow["phone"] && fused["phone"] != wide["phone"]);
    lab.ok("diarize --model out/model.h5 --out found.rttm phone.wav room.wav");
    assert_eq!(rttm::read(&lab.path("found.rttm")).unwrap(), fused);
}

#[test]
fn what_cannot_diarize_is_refused_before_training() {
    let lab = Lab::new();
    lab.recipe(TASK);
    let cases = [
        ("systems.plda.backend.kind=cosine", "Gaussian PLDA"),
        ("diarization.shift=5", "`shift`"),
        ("tune.fa=[0]", "`fa`"),
        ("conversations.collar=-1", "`collar`"),
        ("data.input=features", "no times"),
    ];
    for (setting, phrase) in cases {
        lab.refuses(&format!("recipe.toml --set {setting}")).says(&[phrase]);
    }
}
