//! The warnings at the end of a run.

use ivlab_eval::Settings;
use ivlab_eval::results::{ReportSettings, Results};
use serde_json::{Value, json};

use crate::measure;

fn warnings(results: Value) -> Vec<String> {
    let results: Results = serde_json::from_value(results).unwrap();
    results.closing_warnings().iter().map(|warning| warning.lines().next().unwrap().to_owned()).collect()
}

#[test]
fn calibrated_scores_that_are_worse_than_no_answer_are_warned_of() {
    let warned = |target: f64, nontarget: f64, calibrated: bool| {
        let mut results = Results::default();
        results.systems.push(measure(&[target], &[nontarget], &Settings::default()));
        results.systems[0].calibrated = calibrated;
        results.closing_warnings()
    };
    // The target costs nearly nothing, and the non-target costs log₂(1 + e⁵) = 7.223 bits.
    let [warning] = &warned(20.0, 5.0, true)[..] else { panic!("one warning is due") };
    assert!(warning.starts_with("Cllr is above 1 for `plda` on the test trials: at 3.612,"), "{warning}");
    assert!(warning.contains("\n  help: "));
    assert!(warned(20.0, 5.0, false).is_empty());
    assert!(warned(1.0, -1.0, true).is_empty());
    assert!(warned(0.0, 0.0, true).is_empty(), "this is no answer, and not worse than one");
}

#[test]
fn there_is_one_warning_for_each_system_and_condition() {
    let mut systems = Vec::new();
    let runs = [("base", 0.9, 1.25), ("a", 3.0, 0.5), ("a@2", 3.1, 0.5), ("b", 2.0, 0.5), ("c", 4.0, 0.5)];
    for (variant, on_phone, held_out) in runs {
        for (trials, cllr) in [("clean", 0.4), ("phone", on_phone)] {
            systems.push(json!({
                "variant": variant, "name": "plda", "trials": trials, "cllr": cllr, "calibrated": true,
                "held_out": { "conditions": [{ "name": "noisy", "cllr": held_out }] },
            }));
        }
    }
    let expected = [
        "Cllr is above 1 for `plda` in `base` on held-out speakers under `noisy`: at 1.250, its calibrated scores are \
         worse than giving no answer",
        "Cllr is above 1 for `plda` in `a` on `phone`: at 3.000, its calibrated scores are worse than giving no answer; \
         so are those of 2 other variants",
    ];
    let variants = [json!({ "name": "a@2", "repeat_of": "a" })];
    assert_eq!(warnings(json!({ "systems": systems, "variants": variants })), expected);
}

#[test]
fn a_display_name_that_matches_nothing_is_warned_of() {
    let known = ["base", "norm=none", "norm", "none", "plda", "phone", "noisy", "gender", "f"];
    let names: serde_json::Map<_, _> = known.iter().chain(&["pdla"]).map(|&name| (name.into(), json!("X"))).collect();
    let found = warnings(json!({
        "report": { "names": names },
        "variants": [{ "name": "base" }, { "name": "norm=none", "swept": true, "changes": { "norm": "none" } }],
        "systems": [{
            "variant": "base", "name": "plda", "trials": "phone",
            "conditions": [{ "name": "gender", "subsets": [{ "label": "f" }] }],
            "held_out": { "conditions": [{ "name": "noisy" }] },
        }],
    }));
    assert!(found.len() == 1 && found[0].starts_with("`report.names` has `pdla`"), "{found:?}");
}

#[test]
fn the_reports_settings_are_checked() {
    let check = |settings: Value| serde_json::from_value::<ReportSettings>(settings).unwrap().validate();
    assert!(check(json!({ "det_limits": [0.001, 0.5], "names": { "plda": "PLDA" } })).is_ok());
    for limits in [[0.5, 0.001], [0.1, 0.1], [0.0, 0.5], [0.1, 50.0]] {
        assert!(check(json!({ "det_limits": limits })).unwrap_err().to_string().starts_with("`det_limits`"));
    }
    assert!(check(json!({ "names": { "plda": " " } })).unwrap_err().to_string().contains("\"plda\" an empty name"));
}
