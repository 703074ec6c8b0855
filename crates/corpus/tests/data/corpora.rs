//! Data folders, and the checks on a whole corpus.

use ivlab_corpus::archive::{ArchiveWriter, MatrixReader};
use ivlab_corpus::audio::Channel;
use ivlab_corpus::{Corpus, DataFolder, Input, Options, Severity, Source, Utterance};

use crate::{Scratch, assert_refused, assert_says};

/// Writes a data folder whose speakers are the first letters of the ids.
fn write_folder(scratch: &Scratch, name: &str, ids: &[&str]) {
    let lines = |line: &dyn Fn(&str) -> String| ids.iter().map(|id| line(id)).collect::<String>();
    scratch.write(&format!("{name}/wav.scp"), lines(&|id| format!("{id} my audio/{id}.wav\n")));
    scratch.write(&format!("{name}/utt2spk"), lines(&|id| format!("{id} {}\n", &id[..1])));
    for id in ids {
        scratch.write(&format!("my audio/{id}.wav"), "");
    }
}

fn sound_corpus() -> Scratch {
    let scratch = Scratch::new();
    write_folder(&scratch, "train", &["x1", "x2", "y1"]);
    write_folder(&scratch, "test", &["b1", "a2", "a1"]);
    scratch.write("test/trials", "a1 a2 target\na1 b1 nontarget\n");
    scratch
}

fn load(scratch: &Scratch, change: impl FnOnce(&mut Options)) -> Corpus {
    let mut options = Options::new(Input::Audio);
    options.needs_training = true;
    change(&mut options);
    Corpus::load(scratch.root(), &options)
}

/// Asserts exactly these problems, in order.
#[track_caller]
fn assert_problems(corpus: &Corpus, expected: &[(Severity, &[&str])]) {
    assert_eq!(corpus.problems.len(), expected.len(), "{:#?}", corpus.problems);
    for (problem, (severity, parts)) in corpus.problems.iter().zip(expected) {
        assert_says(&problem.message, parts);
        assert_says(&problem.message, &["\n  help: "]);
        assert_eq!(problem.severity, *severity, "{}", problem.message);
    }
}

#[test]
fn nists_sides_find_kaldis_utterances() {
    let scratch = sound_corpus();
    write_folder(&scratch, "test", &["a1", "a2_A", "a2_B", "b1_B"]);
    scratch.write("test/trials", "modelid segmentid side targettype\na1 a2.sph a target\na1 b1.sph b nontarget\n");
    let corpus = load(&scratch, |_| {});
    assert_problems(&corpus, &[]);
    assert_eq!(*corpus.trials[0].pairs, [[0, 1], [0, 3]]);
}

#[test]
fn a_sound_corpus_loads_without_problems() {
    let scratch = sound_corpus();
    let corpus = load(&scratch, |_| {});
    assert_problems(&corpus, &[]);
    let first = &corpus.test.as_ref().unwrap().utterances[0];
    assert_eq!(first.id, "a1");
    assert_eq!(first.speaker, "a");
    assert_eq!(first.source, Source::Audio { path: scratch.path("my audio/a1.wav"), segment: None });
    assert_eq!(&serde_json::from_str::<Utterance>(&serde_json::to_string(first).unwrap()).unwrap(), first);
    let trials = &corpus.trials[0];
    assert_eq!(trials.name, "trials");
    assert_eq!(trials.pairs[..], [[0, 1], [0, 2]]);
    assert_eq!(trials.models[0].speaker, "a");
    assert_eq!(trials.models[0].utterances[..], [0]);
}

#[test]
fn tables_from_a_spreadsheet_read_like_kaldis() {
    let scratch = sound_corpus();
    let read = || DataFolder::read(scratch.path("test"), scratch.root(), Input::Audio);
    let expected = read().unwrap();
    scratch.write(
        "test/wav.scp",
        "\u{feff}ID;Path\r\na1;my audio/a1.wav;\r\n;;\r\na2;\"my audio/a2.wav\"\r\nb1;my audio/b1.wav",
    );
    scratch.write("test/utt2spk", "speaker,utterance\na,a1\na,a2\nb,b1\n");
    assert_eq!(read().as_ref(), Ok(&expected));

    scratch.write("test/spk2gender", "a Female\nz m\n");
    scratch.write("test/utt2room", "b1 main hall\n");
    assert_eq!(expected.attribute("spk2gender"), Ok(Some(vec![Some("f".into()), Some("f".into()), None])));
    assert_eq!(expected.attribute("utt2room"), Ok(Some(vec![None, None, Some("main hall".into())])));
    assert_eq!(expected.attribute("utt2age"), Ok(None));
    assert_refused(expected.attribute("gender"), &["spk2gender"]);
    scratch.write("test/spk2gender", "f a\nm b\n");
    assert_refused(expected.attribute("spk2gender"), &["put the id first"]);
}

#[test]
fn segments_cut_files_and_commands() {
    let scratch = Scratch::new();
    scratch.write("call.sph", "");
    scratch.write("wav.scp", "r2 call.sph\nr1 sph2pipe -c 1 \"a, b.sph\" |\n");
    scratch.write("segments", "a r2 0 1.5\nc r1 2,5 -1\nb r2 1.5 3\n");
    scratch.write("utt2session", "a one\nb one\nc two\n");
    let read = || DataFolder::read(scratch.root(), scratch.root(), Input::Audio);
    let folder = read().unwrap();
    let [c, a, b] = &folder.utterances[..] else { panic!("{folder:?}") };
    assert!(!folder.labeled);
    assert_eq!(a.speaker, "a");
    assert_eq!(a.recording, "r2");
    assert_eq!(c.session.as_deref(), Some("two"));
    assert_eq!(b.source, Source::Audio { path: scratch.path("call.sph"), segment: Some([1.5, 3.0]) });
    let command = "sph2pipe -c 1 \"a, b.sph\"".into();
    assert_eq!(c.source, Source::Command { command, directory: scratch.root().into(), segment: Some([2.5, -1.0]) });

    scratch.write("segments", "a r2 0 1\nb r2 3 2\nc r2 nan 1\n");
    assert_refused(read(), &["2 of 3 segments are malformed", "segments:2"]);
    scratch.write("segments", "a r2 0 1\nb r9 0 1\n");
    assert_refused(read(), &["not in wav.scp", "segments:2"]);
}

#[test]
fn a_fifth_column_of_segments_is_the_channel() {
    let scratch = Scratch::new();
    scratch.write("call.wav", "");
    scratch.write("wav.scp", "r call.wav\n");
    let read = || DataFolder::read(scratch.root(), scratch.root(), Input::Audio);
    for text in ["a r 0 1 1\nb r 0,5 1,5 0\nc r 2 3 1\n", "a;r;0;1;1\nb;r;0,5;1,5;0\nc;r;2;3;1\n"] {
        scratch.write("segments", text);
        let utterances = read().unwrap().utterances;
        let channels: Vec<_> = utterances.iter().map(|one| (one.id.as_str(), one.channel.unwrap())).collect();
        assert_eq!(channels, [("b", Channel::Index(0)), ("a", Channel::Index(1)), ("c", Channel::Index(1))]);
        assert_eq!(utterances[0].source.segment(), Some([0.5, 1.5]));
        let sent = serde_json::to_string(&utterances[0]).unwrap();
        assert_eq!(serde_json::from_str::<Utterance>(&sent).unwrap(), utterances[0]);
    }
    scratch.write("segments", "a r 0 1 left\nb r 0 1 -1\nc r 0 1 0 0\n");
    assert_refused(read(), &["3 of 3 segments are malformed", "counted from 0"]);
}

#[test]
fn audio_may_lie_in_an_archive() {
    let scratch = Scratch::new();
    let entry = b"one RIFF\x04\0\0\0WAVE";
    let single = scratch.write("single.ark", entry);
    let double = scratch.write("double.ark", entry.repeat(2));
    let sources = |table: &str| {
        scratch.write("wav.scp", table);
        let folder = DataFolder::read(scratch.root(), scratch.root(), Input::Audio);
        folder.map(|folder| folder.utterances.into_iter().map(|utterance| utterance.source).collect::<Vec<_>>())
    };
    let expected = [
        Source::ArchivedAudio { path: double.clone(), offset: 20, segment: None },
        Source::ArchivedAudio { path: single, offset: 4, segment: None },
    ];
    assert_eq!(sources("a double.ark:20\nb single.ark\n").unwrap(), expected);
    assert_refused(sources("a double.ark\n"), &["exactly one WAV", "wav.scp:1", "FILE:OFFSET"]);
    assert_refused(sources("a gone.ark:4\n"), &["do not exist", "gone.ark:4"]);
    #[cfg(unix)]
    {
        let path = scratch.write("call at 10:30", "");
        assert_eq!(sources("a call at 10:30\n").unwrap(), [Source::Audio { path, segment: None }]);
    }
    scratch.write("segments", "u a 1 2\n");
    let part = Source::ArchivedAudio { path: double, offset: 20, segment: Some([1.0, 2.0]) };
    assert_eq!(sources("a double.ark:20\n").unwrap(), [part]);
}

#[test]
fn vad_decisions_follow_the_order_of_the_utterances() {
    let scratch = sound_corpus();
    let folder = DataFolder::read(scratch.path("test"), scratch.root(), Input::Audio).unwrap();
    assert_eq!(folder.vad_locations(), Ok(None));
    scratch.write("vad.ark", "b1 [ 0 0 ]\na2 [ 0 1 ]\na1 [ 1 1 ]\n");
    scratch.write("test/vad.scp", "b1 vad.ark:3\nother gone.ark:1\na2 vad.ark:14\na1 vad.ark:25\n");
    let locations = folder.vad_locations().unwrap().unwrap();
    let read = |location| MatrixReader::default().read(location).unwrap().into_vec();
    assert_eq!(locations.iter().map(read).collect::<Vec<_>>(), [[1.0, 1.0], [0.0, 1.0], [0.0, 0.0]]);

    scratch.write("test/vad.scp", "a2 vad.ark:14\n");
    assert_refused(folder.vad_locations(), &["2 of 3 utterances", "vad.scp\n  a1\n  b1"]);
    scratch.write("test/vad.scp", "a1 vad.ark:25\na2 vad.ark:14\nb1 gone.ark:3\n");
    assert_refused(folder.vad_locations(), &["do not exist", "vad.scp:3"]);
}

#[test]
fn each_file_in_a_folder_of_trials_is_a_list() {
    let scratch = sound_corpus();
    let sound = scratch.read("test/trials");
    let names = |corpus: &Corpus| corpus.trials.iter().map(|list| list.name.clone()).collect::<Vec<_>>();
    std::fs::remove_file(scratch.path("test/trials")).unwrap();
    scratch.write("test/trials/.DS_Store", "\0");
    assert_problems(&load(&scratch, |_| {}), &[(Severity::Error, &["has no files"])]);

    scratch.write("test/trials/core-core.lst", &sound);
    scratch.write("test/trials/blind.lst", "b1 a1\n");
    scratch.write("test/trials/aux/gender.lst", &sound);
    let corpus = load(&scratch, |_| {});
    assert_problems(&corpus, &[(Severity::Warning, &["1 of 3 entries", "aux"])]);
    assert_eq!(names(&corpus), ["blind", "core-core"]);
    assert_eq!(corpus.trials[1].pairs[..], [[0, 1], [0, 2]]);
    scratch.write("test/trials/Blind.txt", "b1 a2\n");
    assert_eq!(names(&load(&scratch, |_| {})), ["Blind.txt", "blind.lst", "core-core.lst"]);
    let named = |options: &mut Options| options.trials.extend([("all".into(), "test/trials".into())]);
    assert_problems(&load(&scratch, named), &[(Severity::Error, &["is a folder", "data.trials"])]);
}

#[test]
fn calibration_takes_every_list_in_a_folder() {
    let scratch = sound_corpus();
    write_folder(&scratch, "dev", &["d1", "d2", "e1"]);
    scratch.write("dev/trials/core.lst", "d1 d2 target\nd2 e1 nontarget\n");
    assert_eq!(*load(&scratch, |_| {}).dev_trials.unwrap().pairs, [[0, 1], [1, 2]]);
    scratch.write("dev/trials/other.lst", "d1 d2 target\nd1 e1 nontarget\n");
    let corpus = load(&scratch, |_| {});
    assert_problems(&corpus, &[]);
    assert_eq!(corpus.all_dev_trials().map(|list| list.name.as_str()).collect::<Vec<_>>(), ["core", "other"]);
}

#[test]
fn embeddings_come_from_any_of_their_files() {
    for name in ["xvector.ark", "ivector.ark", "embeddings.ark", "embeddings.npz"] {
        let scratch = Scratch::new();
        let mut writer = ArchiveWriter::create(scratch.path(name)).unwrap();
        writer.write_vector("b", &[2.0]).and_then(|()| writer.write_vector("a", &[1.0])).unwrap();
        writer.finish().unwrap();
        let folder = DataFolder::read(scratch.root(), ".", Input::Embeddings).unwrap();
        let Source::Matrix(location) = &folder.utterances[0].source else { panic!("{folder:?}") };
        assert_eq!(MatrixReader::default().read(location).unwrap().as_slice(), [1.0]);
        assert_refused(DataFolder::read(scratch.root(), ".", Input::Audio), &["no wav.scp", "data.input=embeddings"]);
    }
}

#[test]
fn all_problems_are_listed_at_once() {
    let scratch = sound_corpus();
    scratch.write("train/wav.scp", scratch.read("train/wav.scp") + "x1 my audio/x2.wav\nz1 gone.wav\nz2 cat z.wav |\n");
    scratch.write("train/utt2spk", "x1 x\nx2 x\ny1 b\nz1 z\nw1 w\n");
    scratch
        .write("test/trials", "a1 a2 target\na1 b1 nontarget\na1 a2 target\na1 a1 target\na2 b1 target\n\na1 c1 0\n");
    let corpus = load(&scratch, |_| {});
    assert!(corpus.has_errors());
    assert_problems(
        &corpus,
        &[
            (Severity::Error, &["1 of 6 lines have a duplicate id", "wav.scp:4"]),
            (Severity::Error, &["shell commands", "wav.scp:6", "--allow-commands"]),
            (Severity::Error, &["do not exist", "wav.scp:5  z1 gone.wav", "data.root"]),
            (Severity::Error, &["1 of 5 utterances", "are not in", "utt2spk\n  z2"]),
            (Severity::Error, &["utt2spk:5  w1 w"]),
            (Severity::Error, &["1 of 6 trials name utterances", "trials:7  c1", "--set data.missing_trials=skip"]),
            (Severity::Warning, &["contradicts utt2spk", "trials:5  a2 b1"]),
            (Severity::Warning, &["repeat", "trials:3"]),
            (Severity::Warning, &["with itself", "trials:4"]),
            (Severity::Warning, &["1 of 2 speakers", "\n  b\n"]),
        ],
    );
}

#[test]
fn a_capitalised_speaker_is_pointed_out() {
    let scratch = sound_corpus();
    scratch.write("train/utt2spk", "x1 xavier\nx2 Xavier\ny1 y\n");
    assert_problems(&load(&scratch, |_| {}), &[(Severity::Warning, &["letter case", "Xavier"])]);
}

#[test]
fn missing_parts_are_errors_only_when_needed() {
    let scratch = Scratch::new();
    assert_problems(&Corpus::load(scratch.path("none"), &Options::default()), &[(Severity::Error, &["not exist"])]);
    write_folder(&scratch, "test", &["a1"]);
    assert_problems(&load(&scratch, |_| {}), &[(Severity::Error, &["train"]), (Severity::Error, &["trial list"])]);
    let test_alone = load(&scratch, |options| {
        options.needs_training = false;
        options.trials_optional = true;
    });
    assert_problems(&test_alone, &[]);
    assert_problems(&Corpus::load(scratch.path("test"), &Options::default()), &[(Severity::Error, &["not a corpus"])]);
}

#[test]
fn a_trial_that_differs_by_an_extension_is_kept() {
    let scratch = sound_corpus();
    write_folder(&scratch, "test", &["a-v-1", "a-w-1", "b-v-1"]);
    scratch.write("test/trials", "1 a/v/1.wav a/w/1.wav\n0 a-v-1 b-v-1.flac\n0 a-w-1 b-v-1.flac\n");
    let corpus = load(&scratch, |options| options.skip_missing_trials = true);
    assert_problems(&corpus, &[(Severity::Warning, &["3 of 3 trials", "file extensions"])]);
    let trials = &corpus.trials[0];
    assert_eq!(trials.pairs[..], [[0, 1], [0, 2], [1, 2]]);
    assert_eq!(trials.skipped, 0);
    assert_eq!(trials.models[0].id, "a/v/1.wav");
    assert_eq!(trials.written_test_ids, ["a-v-1", "a/w/1.wav", "b-v-1.flac"]);
}

#[test]
fn skipped_trials_are_counted_and_may_leave_no_targets() {
    let scratch = sound_corpus();
    scratch.write("test/trials", "a1 a9 target\na1 b1 nontarget\na2 a1 target\n");
    let corpus = load(&scratch, |options| options.skip_missing_trials = true);
    assert_problems(&corpus, &[(Severity::Warning, &["1 of 3 trials", "skipped"])]);
    assert_eq!(corpus.trials[0].skipped, 1);
    assert_eq!(corpus.trials[0].targets.clone(), Some(vec![false, true]));
    scratch.write("test/trials", "a1 a9 target\na1 b1 nontarget\n");
    let corpus = load(&scratch, |options| options.skip_missing_trials = true);
    assert_problems(&corpus, &[(Severity::Warning, &["skipped"]), (Severity::Error, &["no target trials"])]);
    scratch.write("test/trials", "p q target\n");
    assert_problems(
        &load(&scratch, |o| o.skip_missing_trials = true),
        &[(Severity::Error, &["belongs to this corpus"])],
    );
}

#[test]
fn enrolled_speakers_own_all_their_utterances() {
    let scratch = sound_corpus();
    scratch.write("test/trials", "a a1 target\na b1 nontarget\nc7 a1 nontarget\n");
    assert_problems(&load(&scratch, |_| {}), &[(Severity::Error, &["enroll/"])]);
    write_folder(&scratch, "enroll", &["a8", "c7", "a9"]);
    let corpus = load(&scratch, |_| {});
    assert_problems(&corpus, &[]);
    let models: Vec<_> = corpus.trials[0].models.iter().map(|model| (&*model.speaker, &model.utterances[..])).collect();
    assert_eq!(models, [("a", &[0, 1][..]), ("c", &[2])]);
}

#[test]
fn swapped_columns_and_inverted_labels_are_named() {
    let cases = [
        ("test/utt2spk", "a a1\na a2\nb b1\n", "swapped"),
        ("train/wav.scp", "x1.wav x1\n", "swapped"),
        ("test/trials", "a1 a target\nb1 a nontarget\n", "swapped"),
        ("test/trials", "0 a a2\n1 a b1\n", "inverted"),
        ("test/trials", "1 a a2\n0 a b1\n0 a a2\n", "the other label"),
    ];
    for (name, text, expected) in cases {
        let scratch = sound_corpus();
        write_folder(&scratch, "enroll", &["a9"]);
        scratch.write("x1.wav", "");
        scratch.write(name, text);
        let mut errors = load(&scratch, |_| {}).problems.into_iter().filter(|found| found.severity == Severity::Error);
        assert_says(errors.next().unwrap().message, &[expected, name]);
    }
}

#[test]
fn named_lists_dev_trials_and_adaptation_load_together() {
    let scratch = sound_corpus();
    write_folder(&scratch, "dev", &["d1", "d2", "e1"]);
    write_folder(&scratch, "field", &["f1"]);
    std::fs::remove_file(scratch.path("field/utt2spk")).unwrap();
    scratch.write("dev/trials", "d1 d2 target\nd2 e1 nontarget\n");
    scratch.write("lists/blind.txt", "b1 a1\n");
    let corpus = load(&scratch, |options| {
        options.trials.extend([("O".into(), "test/trials".into()), ("blind".into(), "lists/blind.txt".into())]);
        options.adaptation = Some("field".into());
    });
    assert_problems(&corpus, &[]);
    assert_eq!(corpus.trials[1].name, "blind");
    assert_eq!(corpus.trials[1].targets, None);
    assert_eq!(*corpus.dev_trials.unwrap().pairs, [[0, 1], [1, 2]]);
    assert!(!corpus.adaptation.unwrap().labeled);
    let cheating = load(&scratch, |options| options.adaptation = Some("dev/../test/".into()));
    assert_problems(&cheating, &[(Severity::Error, &["adaptation folder is test/"])]);
}
