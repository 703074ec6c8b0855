//! `verify` with spans, and its case record.

use ivlab_corpus::audio::{self, Audio};
use serde_json::{Value, json};

use crate::lab::{Lab, Printed, wav};

/// In `call.wav`, one speaker has the first and the third second, and another has the second. `own.wav` has only the first's.
fn with_call() -> Lab {
    let lab = Lab::new();
    lab.eval("tiny.toml --set systems.plda.calibrate=true");
    let join = |name: &str, ids: &[&str]| {
        let samples = ids.iter().flat_map(|id| lab.audio(id).samples[..16_000].to_vec()).collect();
        audio::write_wav(lab.path(name), &Audio::new(samples, 16_000)).unwrap();
    };
    join("call.wav", &["test000-s1-r0", "test001-s0-r0", "test000-s1-r1"]);
    join("own.wav", &["test000-s1-r0", "test000-s1-r1"]);
    lab.write("known.wav", lab.bytes(&wav("test000-s0-r0")));
    let turn = |recording: &str, start: u32, label: &str| {
        format!("SPEAKER {recording} 1 {start}.000 1.000 <NA> <NA> {label} <NA> <NA>\n")
    };
    lab.write(
        "call.rttm",
        [turn("call", 2, "A"), turn("other", 1, "A"), turn("call", 1, "B"), turn("call", 0, "A")].concat(),
    );
    lab
}

#[test]
fn spans_in_any_form_give_the_score_of_the_cut_recording() {
    let lab = with_call();
    let expected = lab.verify("known.wav own.wav");
    assert_ne!(lab.verify("known.wav call.wav"), expected);
    lab.write(
        "labels.txt",
        "0.000000\t1.000000\tA\r\n\\\t100\t3000\r\n1.0\t2.0\tthe caller\r\n1.5\t1.5\tcough\r\n2,0\t3,0\tA\r\n",
    );
    lab.write("only.csv", "start,end\n\n0,1,\n2,3,\n".replace(",\n", ",A\n"));
    for spans in ["0-1,2-3", "0:02-0:03,0-0.6,0.4-1", "call.rttm:A", "labels.txt:A", "only.csv"] {
        assert_eq!(lab.verify(&format!("--spans {spans} known.wav call.wav")), expected, "{spans}");
    }
    assert_eq!(
        lab.verify("--known-spans all --known-spans 0-1,2-3 known.wav call.wav call.wav"),
        lab.verify("known.wav own.wav call.wav")
    );

    lab.ok("verify --model out/model.h5 --known-spans 0-2 --spans 1-3 call.wav call.wav").says(&["on both sides"]);
    assert!(
        !lab.ok("verify --model out/model.h5 --known-spans 0-1 --spans 2-3 call.wav call.wav").err.contains("both")
    );

    let refused = |spans: &str| lab.fails(&format!("verify --model out/model.h5 --spans {spans} known.wav call.wav"));
    refused("2-9").says(&["call.wav", "does not fit in its recording of 3.00 s"]);
    refused("2-1").says(&["does not end after it starts"]);
    refused("call.rttm").says(&["several labels", "`A`, `B`"]);
    refused("call.rttm:C").says(&["no span has the label `C`"]);
    refused("absent.rttm").says(&["neither a list of times nor a file"]);
    lab.edit("call.rttm", |text| text.replace("2.000", "two"));
    refused("call.rttm:A").says(&["call.rttm:1"]);
    lab.fails("verify --model out/model.h5 --known-spans 0-1 known.wav own.wav call.wav").says(&["once for each"]);
}

#[cfg(unix)]
#[test]
fn a_record_identifies_every_file_repeats_its_result_and_holds_no_decision() {
    let lab = with_call();
    std::fs::rename(lab.path("known.wav"), lab.path("<b>it's$HOME.wav")).unwrap();
    let verify = "verify --model out/model.h5 --spans call.rttm:A --channel 0 <b>it's$HOME.wav call.wav";
    lab.ok(&format!("{verify} --record case.json --record case.html")).says(&["log10 LR "]);
    let record: Value = serde_json::from_str(&lab.read("case.json")).unwrap();
    for entry in [&record["model"], &record["known"][0], &record["questioned"], &record["questioned"]["spans_from"]] {
        let sum = Printed::success(&lab.program("sha256sum").arg(entry["file"].as_str().unwrap()).output().unwrap());
        assert_eq!(entry["sha256"], sum.out[..64]);
    }
    assert_eq!(record["questioned"]["spans"], json!([[0.0, 1.0], [2.0, 3.0]]));
    assert_eq!(record["validation"]["cllr"], lab.results().systems[0].held_out.as_ref().unwrap().cllr.unwrap());

    let command = record["command"].as_str().unwrap().replacen("ivlab verify", "\"$IVLAB\" verify --json", 1);
    let again = Printed::success(&lab.program("sh").args(["-c", &command]).output().unwrap()).json();
    assert_eq!(again["log10_lr"], record["log10_lr"]);
    assert_eq!(json!([again["enrollment_files"], again["test_file"]]), json!([["<b>it's$HOME.wav"], "call.wav"]));

    let page = lab.read("case.html");
    assert!(
        page.contains("<svg") && page.contains("this case") && page.contains("&lt;b&gt;it") && !page.contains("<b>it")
    );
    assert!(!page.contains("decision") && !lab.read("case.json").contains("decision"));
    lab.fails(&format!("{verify} --record case.html")).says(&["never replaces"]);
    lab.fails(&format!("{verify} --record case.pdf")).says(&["`.html` or `.json`"]);
    lab.eval("tiny.toml");
    lab.fails(&format!("{verify} --record other.html")).says(&["not calibrated"]);
}
