//! Recordings as they come: damaged, silent, at other rates, in stereo, in segments and from commands.

use crate::lab::{Lab, assert_close, assert_same_scores, lines, wav};

/// A WAV file of 32-bit floats at 16 kHz. One that is `streamed` has no lengths, like one written to a pipe.
fn float_wav(interleaved: &[f32], channels: u16, streamed: bool) -> Vec<u8> {
    let data: Vec<u8> = interleaved.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    let length = |bytes: usize| if streamed { u32::MAX } else { bytes as u32 }.to_le_bytes();
    let shorts = |values: [u16; 2]| values.map(u16::to_le_bytes).concat();
    let rates = [16_000, 64_000 * u32::from(channels)].map(u32::to_le_bytes).concat();
    let format = [shorts([3, channels]), rates, shorts([4 * channels, 32])].concat();
    [b"RIFF", &length(36 + data.len())[..], b"WAVEfmt \x10\0\0\0", &format, b"data", &length(data.len()), &data]
        .concat()
}

fn unusable() -> [(&'static str, Vec<u8>); 3] {
    let tone = |samples: usize| (0..samples).map(|at| (at as f32).sin() / 4.0).collect::<Vec<_>>();
    let mut poisoned = tone(16_000);
    poisoned[8000] = f32::NAN;
    [("silent", vec![0.0; 16_000]), ("too short", tone(800)), ("not finite", poisoned)]
        .map(|(reason, samples)| (reason, float_wav(&samples, 1, false)))
}

#[test]
fn missing_and_undecodable_files_are_refused_before_training_until_mended() {
    let lab = Lab::new();
    let (path, sound) = (wav("test002-s1-r1"), lab.bytes(&wav("test002-s1-r1")));
    lab.remove(&path);
    lab.refuses("tiny.toml").says(&["wav.scp:12", "test002-s1-r1.wav"]);
    lab.write(&path, &sound[..30]);
    lab.refuses("tiny.toml").says(&["1 of 32 recordings of test cannot be read", "test002-s1-r1.wav"]);
    lab.write(&path, sound);
    assert_eq!(lab.eval("tiny.toml --cache untrained").systems[0].targets, 32);
}

#[test]
fn unusable_audio_is_left_out_of_training_and_is_an_error_in_a_trial() {
    let lab = Lab::new();
    for (speaker, (_, bytes)) in unusable().iter().enumerate() {
        lab.write(&wav(&format!("train00{speaker}-s0-r0")), bytes);
    }
    let results = lab.eval("tiny.toml --set systems.plda.calibrate=true --set augment.speeds=[1.1]");
    assert!(results.systems[0].cllr.is_finite());
    lab.refuses("tiny.toml --set data.unusable_training=error").says(&["train000-s0-r0", "silent"]);
    for (speaker, (reason, bytes)) in unusable().iter().enumerate() {
        let skipped = results.skipped.iter().find(|skipped| skipped.reason.contains(reason)).expect(reason);
        assert_eq!(skipped.examples[0], format!("train00{speaker}-s0-r0"));

        let path = wav("test000-s0-r0");
        lab.write(&path, bytes);
        lab.refuses("tiny.toml").says(&[reason, "trials need them", "test000-s0-r0"]);
        lab.fails(&format!("verify --model out/model.h5 {} {path}", wav("test001-s0-r0"))).says(&[reason, &path]);
    }
}

#[test]
fn another_rate_is_resampled_and_the_run_says_so() {
    let lab = Lab::new();
    let (known, id) = (wav("test000-s0-r0"), "test000-s1-r0");
    ivlab_corpus::audio::write_wav(lab.path(&wav(id)), &lab.audio(id).resample(8000).unwrap()).unwrap();
    let results = lab.eval("tiny.toml");
    assert!(results.warnings[0].contains("8000 Hz, and are resampled to 16000 Hz") && results.warnings[0].contains(id));
    let printed = lab.ok(&format!("verify --model out/model.h5 --json {known} {}", wav(id))).says(&["8000 Hz"]);
    assert_close(printed.json()["llr"].as_f64().unwrap(), lab.scores("plda")[0].score);
    assert!(printed.json()["test_speech_seconds"].as_f64().unwrap() > 0.6);

    // A model carries its own front end, so wide audio is narrowed for it.
    lab.eval("tiny.toml --set features.sample_rate=8000");
    assert_close(lab.verify(&format!("{known} {}", wav(id))), lab.scores("plda")[0].score);
}

#[test]
fn stereo_needs_a_channel_and_a_streamed_header_is_read_to_the_end() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let (expected, known, id) = (lab.scores("plda"), wav("test000-s0-r0"), "test000-s1-r0");
    let samples = lab.audio(id).samples;
    lab.write("streamed.wav", float_wav(&samples, 1, true));
    assert_close(lab.verify(&format!("{known} streamed.wav")), expected[0].score);

    lab.write(&wav(id), float_wav(&samples.iter().flat_map(|&left| [left, 0.0]).collect::<Vec<_>>(), 2, false));
    lab.refuses("tiny.toml").says(&["2 channels", id]);
    lab.eval("tiny.toml --set data.channel=0");
    assert_same_scores(&lab.scores("plda"), &expected);
    lab.fails(&format!("verify --model out/model.h5 {known} {}", wav(id))).says(&["--channel"]);
    assert_close(lab.verify(&format!("--channel 0 {known} {}", wav(id))), expected[0].score);
}

#[test]
fn segments_of_one_recording_score_like_their_own_files() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let (expected, table) = (lab.scores("plda"), lab.read("corpus/test/utt2spk"));
    let ids = || table.lines().map(|line| line.split(' ').next().unwrap());
    lab.write("corpus/long.wav", float_wav(&ids().flat_map(|id| lab.audio(id).samples).collect::<Vec<_>>(), 1, false));
    lab.write("corpus/test/wav.scp", "long long.wav\n");
    lab.write("corpus/test/segments", lines(ids().zip(0..).map(|(id, at)| format!("{id} long {at} {}", at + 1))));
    lab.eval("tiny.toml");
    assert_same_scores(&lab.scores("plda"), &expected);
    let scored = lab.ok("score --model out/model.h5 --trials corpus/test/trials --data corpus/test").out;
    assert_same_scores(&crate::lab::trials(&scored), &expected);
}

#[test]
#[cfg(unix)]
fn commands_run_only_when_allowed() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let expected = lab.scores("plda");
    lab.edit("corpus/test/wav.scp", |table| table.replace(' ', " touch ran; cat ").replace('\n', " |\n"));
    lab.refuses("tiny.toml").says(&["--allow-commands"]);
    lab.fails("check tiny.toml --data corpus").says(&["--allow-commands"]);
    lab.fails("extract --model out/model.h5 --data corpus/test").says(&["--allow-commands"]);
    assert!(!lab.path("corpus/ran").exists());
    lab.eval("tiny.toml --allow-commands");
    assert!(lab.path("corpus/ran").exists());
    assert_same_scores(&lab.scores("plda"), &expected);

    let plan = "tiny.toml --data corpus --allow-commands";
    assert!(lab.misses(plan).is_empty());
    lab.write(&wav("test000-s0-r0"), lab.bytes(&wav("test001-s0-r0")));
    assert!(lab.misses(plan).contains("features"));
}

#[test]
fn a_folder_is_exported_without_its_unusable_recordings_and_says_so() {
    let lab = Lab::new();
    lab.eval("tiny.toml");
    let silent = wav("train000-s0-r0");
    lab.write(&silent, &unusable()[0].1);
    for what in ["ivectors", "features"] {
        let export = format!("export {what} --model out/model.h5 --out {what}.ark");
        lab.ok(&format!("{export} --data corpus/train")).says(&["train000-s0-r0 is silent", "1 of 64 recordings"]);
        assert_eq!(lab.read(&format!("{what}.scp")).lines().count(), 63);
        lab.fails(&format!("{export} {silent}")).says(&["silent"]);
    }
}

#[test]
fn a_silent_recording_in_a_trial_of_dev_is_an_error() {
    let lab = Lab::new();
    lab.voices("corpus/other", 3, 2);
    for table in ["wav.scp", "utt2spk", "trials"] {
        let text = lab.read(&format!("corpus/other/test/{table}"));
        lab.write(&format!("corpus/dev/{table}"), text.replace(" audio/", " other/audio/"));
    }
    lab.write("corpus/other/audio/test000/test000-s0-r0.wav", &unusable()[0].1);
    lab.refuses("tiny.toml --set systems.plda.calibrate=true").says(&["of dev are silent, and trials need them"]);
}
