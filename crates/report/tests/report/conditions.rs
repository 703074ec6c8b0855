//! The tables and plots that put the conditions together.

use ivlab_eval::results::{BASE, Results, SystemResult};
use ivlab_eval::{Evaluator, Settings};
use serde_json::json;
use statrs::function::erf::erf_inv;

use crate::reading::{number, polylines, records, svg_texts, written};
use crate::studies::{self, CONDITIONS, HELD_OUT_CONDITIONS};

/// The runs of one variant with all its seeds. A repeat's name ends in `@SEED`.
fn seeds_of<'a>(results: &'a Results, system: &str, variant: &str, list: &str) -> Vec<&'a SystemResult> {
    let is_of_variant = |run: &SystemResult| run.variant.split('@').next() == Some(variant);
    results.systems.iter().filter(|run| run.name == system && run.trials == list && is_of_variant(run)).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn standard_deviation(values: &[f64]) -> f64 {
    let squares: f64 = values.iter().map(|value| (value - mean(values)).powi(2)).sum();
    (squares / (values.len() - 1) as f64).sqrt()
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
}

#[test]
fn each_cell_is_the_mean_over_the_seeds_of_its_variant_and_condition() {
    let results = studies::robustness();
    let files = written(&results);
    for (table, figure) in [("eer", "eer"), ("min-dcf", "min_dcf"), ("cllr", "cllr"), ("cllr", "min_cllr")] {
        let rows = records(&files[&format!("tables/conditions-{table}.csv")]);
        assert_eq!(rows.len(), 2 * 4);
        for row in &rows {
            assert_eq!(row["seeds"], "3");
            for list in CONDITIONS {
                let runs = seeds_of(&results, &row["system"], &row["variant"], list);
                let values: Vec<f64> = runs.iter().map(|run| run.figure(figure).unwrap()).collect();
                assert_eq!(values.len(), 3);
                assert_close(number(row, &format!("{figure}_{list}")), mean(&values));
                assert_close(number(row, &format!("{figure}_{list}_sd")), standard_deviation(&values));
            }
        }
    }
}

#[test]
fn held_out_figures_count_once_however_many_lists_repeat_them() {
    let results = studies::robustness();
    let files = written(&results);
    let [eers, costs, cllrs] =
        ["eer", "min-dcf", "cllr"].map(|table| records(&files[&format!("tables/held-out-conditions-{table}.csv")]));
    assert_eq!(eers.len(), 4);
    for (index, row) in eers.iter().enumerate() {
        assert_eq!(row["seeds"], "3");
        let runs = seeds_of(&results, "plda", &row["variant"], CONDITIONS[0]);
        for (at, name) in HELD_OUT_CONDITIONS.iter().enumerate() {
            let seeds: Vec<_> = runs.iter().map(|run| &run.held_out.as_ref().unwrap().conditions[at]).collect();
            let expected = [
                (&eers, "eer", [seeds[0].eer, seeds[1].eer, seeds[2].eer]),
                (&costs, "min_dcf", [seeds[0].min_dcf, seeds[1].min_dcf, seeds[2].min_dcf]),
                (&cllrs, "cllr", [seeds[0].cllr, seeds[1].cllr, seeds[2].cllr]),
                (&cllrs, "min_cllr", [seeds[0].min_cllr, seeds[1].min_cllr, seeds[2].min_cllr]),
            ];
            for (table, figure, values) in expected {
                assert_close(number(&table[index], &format!("{figure}_{name}")), mean(&values));
                assert_close(number(&table[index], &format!("{figure}_{name}_sd")), standard_deviation(&values));
            }
        }
    }

    let pooled = records(&files["tables/held-out.csv"]);
    assert_eq!(pooled.len(), 4);
    assert_eq!(number(&pooled[0], "eer"), results.systems[0].held_out.as_ref().unwrap().eer);
    assert_eq!(pooled[0]["trials"], "");
    assert!(!files.contains_key("tables/held-out-clean.csv"));
}

#[test]
fn held_out_figures_that_differ_by_list_name_their_list() {
    let mut results = studies::several_lists();
    let hard = results.systems.iter_mut().find(|run| run.trials == "hard").unwrap();
    hard.held_out.as_mut().unwrap().eer = 0.375;
    let rows = records(&written(&results)["tables/held-out.csv"]);
    assert_eq!(rows.iter().map(|row| &row["trials"]).collect::<Vec<_>>(), ["easy", "hard"]);
    assert_eq!(number(&rows[1], "eer"), 0.375);
}

/// Two systems on two lists, with figures that can be checked by eye. `b` was not measured on `noisy`.
fn by_hand() -> Results {
    let run = |name, trials, eer, cllr, min_cllr| {
        json!({
            "variant": BASE, "name": name, "trials": trials, "calibrated": true,
            "eer": eer, "cllr": cllr, "min_cllr": min_cllr,
        })
    };
    let systems =
        [run("a", "clean", 0.125, 0.5, 0.4), run("b", "clean", 0.1, 0.6, 0.3), run("a", "noisy", 0.3, 1.75, 0.8)];
    serde_json::from_value(json!({ "systems": systems })).unwrap()
}

#[test]
fn a_run_without_variants_has_a_row_for_each_system() {
    let files = written(&by_hand());
    let rows = |name: &str| files[name].lines().filter(|line| line.starts_with('|')).collect::<Vec<_>>().join("\n");
    let eer = "| System | clean | noisy |\n| :--- | ---: | ---: |\n| a | 12.50 | **30.00** |\n| b | **10.00** |  |";
    assert_eq!(rows("tables/conditions-eer.md"), eer);
    assert!(rows("tables/conditions-cllr.md").contains("| a | **0.500** (0.400) | **1.750** (0.800) † |"));
}

#[test]
fn the_conditions_lead_the_page_only_if_there_are_several() {
    let first_table = |results: &Results| {
        let page = &written(results)["report.html"];
        let link = page.split("href=\"").find(|link| link.starts_with("tables")).unwrap();
        link.split('"').next().unwrap().replace("&#x2f;", "/")
    };
    assert_eq!(first_table(&by_hand()), "tables/conditions-eer.csv");
    assert_eq!(first_table(&studies::one_system()), "tables/results.csv");
    assert!(
        ivlab_report::text_table(&by_hand()).contains("System  clean  noisy\na       12.50  30.00\nb       10.00\n")
    );
    assert!(!ivlab_report::text_table(&studies::one_system()).contains("by condition"));
}

#[test]
fn a_cllr_above_one_is_at_the_top_of_the_page_and_on_the_terminal() {
    let mut results = by_hand();
    let warning = "Cllr is above 1 for a on noisy: at 1.750, its calibrated scores are worse than giving no answer.";
    let page = &written(&results)["report.html"];
    assert!(page.split("</header>").next().unwrap().contains(warning));
    assert!(ivlab_report::text_table(&results).contains(warning));

    results.systems.iter_mut().for_each(|run| run.calibrated = false);
    assert!(!written(&results)["report.html"].contains("no answer"));
}

#[test]
fn a_sweep_has_a_series_of_means_for_each_condition() {
    let results = studies::robustness();
    let files = written(&results);
    for figure in ["eer", "min_dcf", "cllr"] {
        let path = format!("plots/conditions-sweep-data-test-seconds-{}-cosine", figure.replace('_', "-"));
        let points = records(&files[&format!("{path}.csv")]);
        assert_eq!(points.len(), CONDITIONS.len() * 2);
        for point in &points {
            let variant = format!("data.test_seconds={}", number(point, "value"));
            let runs = seeds_of(&results, "cosine", &variant, &point["trials"]);
            let mut values: Vec<f64> = runs.iter().map(|run| run.figure(figure).unwrap()).collect();
            values.sort_by(f64::total_cmp);
            assert_close(number(point, figure), mean(&values));
            assert_eq!(number(point, &format!("{figure}_low")), values[0]);
            assert_eq!(number(point, &format!("{figure}_high")), values[2]);
        }
        let texts = svg_texts(&files[&format!("{path}.svg")]);
        assert!(CONDITIONS.iter().all(|list| texts.iter().any(|text| text == list)));
    }
    assert_eq!(records(&files["plots/held-out-conditions-sweep-data-test-seconds-eer-plda.csv"]).len(), 2 * 2);
}

/// 40 targets and 200 non-targets, whose scores overlap less as `shift` grows.
fn scores(shift: f64) -> (Vec<f64>, Vec<f64>) {
    let targets = (0..40).map(|index| shift + f64::from(index) / 40.0).collect();
    let nontargets = (0..200).map(|index| f64::from(index) / 200.0).collect();
    (targets, nontargets)
}

const SHIFTS: [(&str, f64); 2] = [("clean", 0.7), ("=noisy", 0.3)];

fn two_curves() -> Results {
    let mut results = Results::default();
    for (list, shift) in SHIFTS {
        let (targets, nontargets) = scores(shift);
        let is_target = [vec![true; targets.len()], vec![false; nontargets.len()]].concat();
        let evaluator = Evaluator::new(is_target, &Settings::default()).unwrap();
        let mut run = evaluator.measure(&[targets, nontargets].concat()).unwrap().result(BASE, "plda");
        run.trials = list.into();
        results.systems.push(run);
    }
    results
}

#[test]
fn the_points_of_a_det_curve_are_the_error_rates_at_their_thresholds() {
    let points = records(&written(&two_curves())["plots/conditions-det-plda.csv"]);
    for (field, (_, shift)) in ["clean", "'=noisy"].into_iter().zip(SHIFTS) {
        let (targets, nontargets) = scores(shift);
        let curve: Vec<_> = points.iter().filter(|point| point["trials"] == field).collect();
        assert!(curve.len() > 80);
        for point in curve {
            let threshold = number(point, "threshold");
            let misses = targets.iter().filter(|&&score| score < threshold).count();
            let false_alarms = nontargets.iter().filter(|&&score| score >= threshold).count();
            assert_close(number(point, "p_miss"), misses as f64 / 40.0);
            assert_close(number(point, "p_fa"), false_alarms as f64 / 200.0);
        }
    }
}

#[test]
fn det_limits_are_the_ends_of_both_axes() {
    let mut results = two_curves();
    results.report.det_limits = Some([0.03, 0.5]);
    let files = written(&results);
    for plot in ["det-clean", "conditions-det-plda"] {
        let svg = &files[&format!("plots/{plot}.svg")];
        let ticks: Vec<f64> = svg_texts(svg).iter().filter_map(|text| text.parse().ok()).collect();
        assert_eq!(ticks, [3.0, 5.0, 10.0, 20.0, 40.0, 50.0].repeat(2));
        assert!(!svg.contains("minDCF"), "these are reached with no false alarms, which is outside the limits");

        // The grey diagonal joins two corners of the plot. On `clean`, the two error rates add up to about 0.3.
        let [(left, bottom), (right, top)] = polylines(svg, "#707070")[0][..] else { panic!("no diagonal") };
        let rate = |along: f64| {
            let deviate = (1.0 - along) * erf_inv(2.0 * 0.03 - 1.0);
            0.5 + 0.5 * statrs::function::erf::erf(deviate)
        };
        let curve = &polylines(svg, "#0072B2")[0];
        assert!(curve.len() > 10);
        for (x, y) in curve {
            let sum = rate((x - left) / (right - left)) + rate((y - bottom) / (top - bottom));
            assert!((sum - 0.3).abs() < 0.03, "{sum}");
        }
    }

    results.report.det_limits = Some([0.5, 0.03]);
    let out = tempfile::tempdir().unwrap();
    let error = ivlab_report::write(&results, out.path()).unwrap_err().to_string();
    assert!(error.starts_with("`det_limits` is [0.5, 0.03]"), "{error}");
}

#[test]
fn display_names_are_what_people_read_and_change_no_file_name_or_csv() {
    let mut results = studies::robustness();
    let plain = written(&results);
    results.report = studies::paper_settings();
    results.report.det_limits = None;
    assert!(!results.closing_warnings().iter().any(|warning| warning.contains("report.names")));
    let named = written(&results);

    assert!(plain.keys().eq(named.keys()));
    let terminal = ivlab_report::text_table(&results);
    let mut for_people = vec![("terminal", terminal)];
    for (name, text) in &named {
        match name.rsplit('.').next().unwrap() {
            "csv" => assert!(*text == plain[name], "{name}"),
            // This table gives the recipe keys that each variant sets.
            "md" if name != "tables/variants.md" => for_people.push((name, text.replace('\\', ""))),
            "svg" => for_people.push((name, svg_texts(text).join(" "))),
            _ => {}
        }
    }
    for (name, text) in for_people {
        for id in results.report.names.keys() {
            assert!(!text.contains(id.as_str()), "{name} has {id}");
        }
    }
    assert!(
        named["tables/conditions-eer.md"]
            .starts_with("| System | Variant | Clean | Telephone (GSM) | Noise &amp; echo")
    );
    assert!(named["tables/conditions-eer.tex"].contains("Noise \\& echo"));
    assert!(named["tables/conditions-eer.md"].contains("| PLDA | Test speech (s) = 2 |"));
    assert!(named["tables/every-run-clean.md"].contains("| PLDA | Augmented, seed 3 |"));
    assert!(named["report.html"].contains("Results: Telephone (GSM)</h2>"));
}
