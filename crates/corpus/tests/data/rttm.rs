//! RTTM and UEM files as people save them.

use ivlab_corpus::lists::rttm;

use crate::{Scratch, assert_refused};

const CLEAN: &str = "\
SPEAKER call 1 0.500 2.250 <NA> <NA> A <NA> <NA>
SPEAKER call 1 2.750 1.000 <NA> <NA> B <NA> <NA>
SPEAKER talk 1 1.000 4.000 <NA> <NA> A <NA> <NA>
";

#[test]
fn every_usual_form_gives_the_turns_of_the_clean_file() {
    let scratch = Scratch::new();
    let forms = [
        CLEAN.to_owned(),
        CLEAN.replace(' ', "\t").replace('\n', "\r\n"),
        CLEAN.replace(' ', ","),
        CLEAN.replace(' ', ";").replace('.', ","),
        CLEAN.replace(" <NA>\n", "\n").replace("SPEAKER", "speaker"),
        CLEAN.replacen("<NA>\n", "<NA> ;; checked\n", 1),
        CLEAN.replacen(" <NA> <NA>\n", " # checked\n", 1),
        CLEAN.replacen("A <NA>", "A 1", 1).replace("B <NA> <NA>", "B 0.85"),
        CLEAN.replace(' ', "\t").replace("<NA>", ""),
        CLEAN.lines().rev().map(|line| format!("  {line}\n\n")).collect(),
        format!("\u{feff};; a comment\n# another\n{CLEAN};; the end"),
        format!("Turns of the meeting\ntype file channel start duration\n{CLEAN}"),
        format!("SPKR-INFO call 1 <NA> <NA> <NA> unknown A <NA>\n{CLEAN}LEXEME call 1 0.5 0.2 hello lex A <NA>\n"),
        format!("{CLEAN}SPEAKER call 1 9.000 0.000 <NA> <NA> C <NA> <NA>\n"),
    ];
    for form in forms {
        let turns = rttm::read(&scratch.write("given.rttm", &form)).unwrap();
        rttm::write(&scratch.path("written.rttm"), &turns).unwrap();
        assert_eq!(scratch.read("written.rttm"), CLEAN, "{form}");
    }
}

#[test]
fn a_name_may_have_several_words() {
    let scratch = Scratch::new();
    for name in ["Speaker 2", "Speaker #1", "Anna Maria Smith"] {
        for (before, after) in [("<NA> <NA>", "<NA> <NA>"), ("<NA> <NA>", "<NA>"), ("<NA> <NA>", ""), ("\t\t", "\t\t")]
        {
            let line = format!("SPEAKER call 1 0 5 {before} {name} {after}\n");
            assert_eq!(rttm::read(&scratch.write("given.rttm", &line)).unwrap()["call"][0].speaker, name, "{line}");
        }
    }
}

#[test]
fn regions_of_speech_are_read_or_refused() {
    let scratch = Scratch::new();
    for form in ["start,end\n0.5,10.2\n", "0 0.5 sil\n0.5 10.2 speech\n10.2 12 Non-speech\n"] {
        assert_eq!(rttm::read_speech(&scratch.write("call.lab", form)).unwrap()["call"], [[0.5, 10.2]], "{form}");
    }
    assert_refused(rttm::read_speech(&scratch.write("segments", "first call 0 10\n")), &["segments:1"]);
    let mistyped = CLEAN.replace("SPEAKER talk", "SPEAKR talk");
    assert_refused(rttm::read_speech(&scratch.write("bad.rttm", mistyped)), &["bad.rttm:3"]);
}

#[test]
#[cfg(unix)]
fn regions_of_speech_may_come_through_a_pipe() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(CLEAN.as_bytes()).unwrap();
    drop(writer);
    let speech = rttm::read_speech(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref()).unwrap();
    assert_eq!(speech["talk"], [[1.0, 5.0]]);
}

#[test]
fn a_line_that_is_no_turn_is_shown() {
    let scratch = Scratch::new();
    let faults = [("2.750", "soon"), ("2.750", "NaN"), ("2.750 1.000", "2.750 -1.000"), ("2.750", "1e300")];
    for (good, bad) in faults {
        assert_refused(rttm::read(&scratch.write("bad.rttm", CLEAN.replace(good, bad))), &["bad.rttm:2", bad]);
    }
    assert_refused(rttm::read(&scratch.write("bad.rttm", CLEAN.replacen("SPEAKER", "SPAEKER", 1))), &["bad.rttm:1"]);
    assert_refused(rttm::read(&scratch.write("bad.rttm", CLEAN.replace("talk", "talk 1"))), &["bad.rttm:3"]);
    assert_refused(rttm::read(&scratch.write("labels.txt", "0.5\t2.75\tA\n")), &["labels.txt:1"]);
}

#[test]
fn a_folder_is_read_whole_and_labels_belong_to_their_files_name() {
    let scratch = Scratch::new();
    scratch.write("speech/one.rttm", CLEAN);
    scratch.write("speech/._one.rttm", "Mac OS X");
    scratch.write("speech/my call.lab", "0.0 1.5 sp\n2.0 3.0 sp\n");
    assert_eq!(rttm::read(&scratch.path("speech")).unwrap().len(), 2);
    let speech = rttm::read_speech(&scratch.path("speech")).unwrap();
    assert_eq!(speech["call"], [[0.5, 2.75], [2.75, 3.75]]);
    assert_eq!(speech["my_call"], [[0.0, 1.5], [2.0, 3.0]]);
    assert_refused(rttm::read_uem(&scratch.path("speech")), &["no .uem file"]);
}

#[test]
fn a_uem_has_the_spans_of_each_recording() {
    let scratch = Scratch::new();
    let spans = rttm::read_uem(&scratch.write("all.uem", ";; scored\r\ncall\t1\t0\t10.5\r\ncall 1 20 30\r\n")).unwrap();
    assert_eq!(spans["call"], [[0.0, 10.5], [20.0, 30.0]]);
    assert_refused(rttm::read_uem(&scratch.write("bad.uem", "call 1 0 5\ncall 1 9 8\n")), &["bad.uem:2"]);
}
