//! What `write` leaves on disk, and what `text_table` says.

use std::collections::{HashMap, HashSet};
use std::fs;

use ivlab_eval::results::Results;

use crate::reading::{number, read_all, records, written};
use crate::studies::{self, HOSTILE};

#[test]
fn a_study_has_every_table_and_plot_with_its_exact_figures() {
    let results = studies::ablation();
    let files = written(&results);
    for table in [
        "results",
        "differences",
        "costs",
        "seeds",
        "every-run",
        "by-gender",
        "variants-by-gender",
        "variants",
        "stages",
        "failures",
        "held-out",
        "skipped",
    ] {
        assert!(
            ["csv", "md", "tex"].iter().all(|format| files.contains_key(&format!("tables/{table}.{format}"))),
            "{table}"
        );
    }
    for plot in [
        "det",
        "det-plda-variants",
        "differences-plda",
        "scores-cosine",
        "tippett-plda",
        "ape-gplda",
        "sweep-ivector-dim-eer-plda",
        "sweep-features-norm-min-dcf-cosine",
        "em-ubm",
        "stage-times",
    ] {
        assert!(files[&format!("plots/{plot}.svg")].starts_with("<svg "), "{plot}");
        assert!(files.contains_key(&format!("plots/{plot}.pdf")), "{plot}");
        assert!(!records(&files[&format!("plots/{plot}.csv")]).is_empty(), "{plot}");
    }
    assert_eq!(records(&files["tables/results.csv"]).len(), 22 * 3);
    let rows = records(&files["tables/every-run.csv"]);
    assert_eq!(rows.len(), results.systems.len());
    for (row, system) in rows.iter().zip(&results.systems) {
        let number = |key: &str| row[key].parse::<f64>().ok();
        assert_eq!(row["system"], system.name);
        assert_eq!(row["variant"], system.variant);
        assert_eq!(number("eer"), Some(system.eer));
        assert_eq!(number("eer_high"), system.eer_interval.map(|[_, high]| high));
        assert_eq!(number("min_dcf_0.001"), Some(system.min_dcf[1].value));
        let difference = system.difference.as_ref().map(|difference| difference.eer);
        assert_eq!(number("delta_eer"), difference.map(|difference| difference.value));
        let is_significant = difference.is_some_and(|difference| difference.is_significant());
        let is_lower = difference.is_some_and(|difference| difference.value < 0.0);
        assert_eq!(row["delta_eer_real"] == "true", is_significant);
        assert_eq!(row["verdict"].starts_with("yes"), is_significant);
        assert_eq!(row["verdict"].contains("better"), is_significant && is_lower);
    }
    assert_eq!(files["tables/results.tex"].matches("\\begin{table*}").count(), 2);
    assert!(files["tables/results.tex"].contains("\\label{tab:results}\n"));
    assert!(files["tables/results.tex"].contains("\\label{tab:results:2}\n"));
}

#[test]
fn the_plots_of_scores_and_of_training_come_with_their_numbers() {
    let results = studies::one_system();
    let files = written(&results);
    let column = |plot: &str, key: &str| {
        records(&files[&format!("plots/{plot}.csv")]).iter().map(|record| number(record, key)).collect::<Vec<_>>()
    };
    assert_eq!(column("em-tv", "iteration"), [1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_eq!(column("em-tv", "objective"), results.stages[3].objectives);
    assert_eq!(column("stage-times", "seconds"), [0.0, 6.2, 1.1, 5.4, 0.2]);
    assert_eq!(column("scores-plda", "from")[1..], *column("scores-plda", "to").split_last().unwrap().1);
    assert_eq!(column("scores-plda", "targets"), results.systems[0].curves.histograms.targets);
    assert!((column("scores-plda", "nontargets").iter().sum::<f64>() - 1.0).abs() < 0.003);
    for (log_odds, error) in column("ape-plda", "prior_log_odds").iter().zip(column("ape-plda", "prior_only")) {
        assert!((error - 1.0 / (1.0 + log_odds.abs().exp())).abs() < 1e-12);
    }
}

#[test]
fn every_latex_float_has_a_label_of_its_own() {
    let mut results = studies::several_lists();
    // No letter of these names can be in a file's name.
    for run in &mut results.systems {
        run.trials = if run.trials == "easy" { "тихо" } else { "шум}" }.into();
    }
    let mut labels = HashSet::new();
    for (name, text) in written(&results).iter().filter(|(name, _)| name.ends_with(".tex")) {
        let stem = name.trim_start_matches("tables/").trim_end_matches(".tex");
        let [_, after] = text.split("\\label{").collect::<Vec<_>>()[..] else { panic!("{name} needs one label") };
        let (label, _) = after.split_once('}').unwrap();
        assert_eq!(label, format!("tab:{stem}"));
        assert!(labels.insert(label.to_owned()));
    }
    assert!(labels.contains("tab:results") && labels.contains("tab:results-2"));
}

#[test]
fn the_main_table_keeps_its_released_csv_header() {
    let files = written(&studies::score_files_with_speakers());
    let header = "trials,system,variant,targets,nontargets,eer,eer_low,eer_high,\
        delta_eer,delta_eer_low,delta_eer_high,delta_eer_real,verdict,eer_seed_sd,\
        min_dcf_0.01,min_dcf_0.01_low,min_dcf_0.01_high,min_dcf_0.001,min_dcf_0.001_low,min_dcf_0.001_high,\
        cllr,cllr_low,cllr_high,min_cllr";
    assert_eq!(files["tables/results.csv"].lines().next(), Some(header));
}

#[test]
fn every_shape_of_results_is_written_without_nonsense() {
    for (shape, results) in studies::every_shape() {
        let read_back: Results = serde_json::from_value(serde_json::to_value(&results).unwrap()).unwrap();
        let terminal = ("terminal".to_owned(), ivlab_report::text_table(&results));
        for (name, text) in written(&results).into_iter().chain(written(&read_back)).chain([terminal]) {
            let mut words = text.split(|letter: char| !letter.is_alphabetic());
            assert!(!text.is_empty() || name.starts_with('.'), "{shape}: {name}");
            assert!(!words.any(|word| ["NaN", "inf"].contains(&word)), "{shape}: {name}");
        }
    }
}

#[test]
fn the_page_and_the_terminal_give_the_same_cautions() {
    let says = |results: &Results, words: &str| {
        let on_page = written(results)["report.html"].contains(words);
        assert_eq!(ivlab_report::text_table(results).contains(words), on_page, "{words}");
        on_page
    };
    let demo = studies::one_system();
    assert!(says(&demo, "voices are synthetic"));
    assert!(!says(&demo, "not calibrated"));

    let study = studies::ablation();
    assert!(!says(&study, "synthetic"));
    assert!(says(&study, "scores of gplda, cosine were not calibrated"));
    assert!(says(&study, "Variant wide-lda failed: `lda` is 900"));
    assert!(says(&study, "Significant"));
    assert!(says(&study, "A difference is significant when"));

    let files = studies::score_files_without_speakers();
    assert!(says(&files, "difference from kaldi.scores"));
    assert!(says(&files, "speakers are not known"));
    assert!(!says(&files, "Significant"));

    assert!(says(&studies::unlabeled(), "no labelled trials"));
    assert!(says(&studies::several_lists(), "DIR at 1% FA"));
    assert!(written(&demo)["plots/det.svg"].contains("synthetic voices"));
}

#[test]
fn names_stay_text_in_every_format() {
    let results = studies::hostile();
    let parent = tempfile::tempdir().unwrap();
    ivlab_report::write(&results, &parent.path().join("a/b/out")).unwrap();
    let files = read_all(parent.path());
    for (path, text) in &files {
        let name = path.strip_prefix("a/b/out/").expect("nothing is written outside the folder");
        assert!(name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-./".contains(letter)), "{name}");
        if name.ends_with(".csv") {
            let is_formula = |field: &String| field.starts_with(['=', '+', '-', '@']) && field.parse::<f64>().is_err();
            assert!(!records(text).iter().flat_map(HashMap::values).any(is_formula), "{name}");
        } else {
            assert!(!text.contains("<script") && !text.contains("<img"), "{name}");
        }
        assert!(name == "report.html" || !text.contains('\u{1b}'), "{name}");
    }
    let table = |format: &str| &files[&format!("a/b/out/tables/variants.{format}")];
    assert!(records(table("csv")).iter().any(|row| row["variant"] == format!("'{}", HOSTILE[1])));
    assert!(table("tex").contains(r"../../up\_50\%"));
    assert!(
        table("tex")
            .contains(r"{[}a\textbar{}b{]} \& \textbackslash{}input\{x\} \$y\textasciicircum{}2\$ \#\textasciitilde{}")
    );
    assert!(table("md").contains(r"\[a\|b\] &amp; \\input{x} \$y^2\$"));
    assert!(!ivlab_report::text_table(&results).contains('\u{1b}'));
}

#[test]
fn a_second_report_replaces_the_first_and_leaves_other_files() {
    let out = tempfile::tempdir().unwrap();
    ivlab_report::write(&studies::several_lists(), out.path()).unwrap();
    let own = ["plots/mine.svg", "plots/mine.csv", "tables/notes.md", "notes.md"];
    for name in own {
        fs::write(out.path().join(name), "mine").unwrap();
    }
    let manifest = out.path().join(".report-files");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap() + "notes.md\ntables/../notes.md\nplots/gone.svg\n")
        .unwrap();

    ivlab_report::write(&studies::one_system(), out.path()).unwrap();
    let mut expected = written(&studies::one_system());
    expected.extend(own.map(|name| (name.to_owned(), "mine".to_owned())));
    assert!(read_all(out.path()) == expected);
}

#[test]
fn a_users_pdf_or_csv_beside_a_plot_is_never_replaced() {
    let results = studies::one_system();
    let out = tempfile::tempdir().unwrap();
    ivlab_report::write(&results, out.path()).unwrap();
    for name in ["plots/det.pdf", "plots/ape-plda.csv"] {
        let path = out.path().join(name);
        fs::write(&path, "mine").unwrap();
        let error = ivlab_report::write(&results, out.path()).unwrap_err().to_string();
        assert!(error.contains(&format!("{} was changed", path.display())), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), "mine");
        fs::remove_file(path).unwrap();
    }

    // The first release wrote only SVG. A PDF that was made from one is found before any work.
    let older = tempfile::tempdir().unwrap();
    fs::create_dir(older.path().join("plots")).unwrap();
    fs::write(older.path().join(".report-files"), "plots/ape-plda.svg\n").unwrap();
    fs::write(older.path().join("plots/ape-plda.pdf"), "mine").unwrap();
    let error = ivlab_report::check_folder(older.path(), &Default::default()).unwrap_err().to_string();
    assert!(error.contains("ape-plda.pdf was not written by this command"), "{error}");
}

#[test]
fn a_system_that_a_variant_leaves_unchanged_is_listed_but_not_drawn() {
    let mut results = studies::ablation();
    let row = results.systems.iter_mut().find(|row| row.name == "cosine" && row.variant == "wccn").unwrap();
    let difference = row.difference.as_mut().unwrap();
    difference.eer.value = 0.0;
    difference.cllr.value = 0.0;
    let files = written(&results);
    assert_eq!(files["tables/results.md"].matches("unchanged").count(), 1);
    assert!(files["plots/differences-plda.svg"].contains("wccn"));
    assert!(!files["plots/differences-cosine.svg"].contains("wccn"));
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let out = tempfile::tempdir().unwrap();
    fs::write(out.path().join("plots"), "in the way").unwrap();
    let error = ivlab_report::write(&studies::one_system(), out.path()).unwrap_err().to_string();
    assert!(error.starts_with(&format!("cannot write {}", out.path().join("plots").display())), "{error}");
}
