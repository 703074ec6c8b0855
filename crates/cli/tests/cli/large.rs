//! What makes large experiments cheap: training on a part, PPCA, and dropping intermediate results.

use std::path::PathBuf;

use ivlab_artifact::Reader;
use ivlab_corpus::audio::{self, Audio};

use crate::lab::{Lab, assert_close, assert_same_scores, computed, wav};

fn parts(lab: &Lab, stage: &str) -> Vec<PathBuf> {
    let is_part = |path: &PathBuf| path.file_name().unwrap().to_string_lossy().starts_with("part-");
    lab.files(&format!("cache/{stage}")).into_iter().filter(is_part).collect()
}

#[test]
fn only_the_longest_recordings_have_statistics_and_all_have_ivectors() {
    let lab = Lab::new();
    lab.eval("tiny.toml --set ivector.longest=20");
    let rows = |stage: &str| -> Vec<u32> {
        let read = |part: &PathBuf| Reader::open_plain(part).unwrap().read_vector::<u32>("rows").unwrap();
        parts(&lab, stage).iter().flat_map(read).collect()
    };
    let stored = rows("stats");
    assert_eq!(stored.len(), 20);
    assert_eq!(rows("extract").len(), 64 + 32);

    lab.ok("export features --recipe tiny.toml --data corpus/train --out feats.ark");
    let frames: Vec<usize> = ivlab_corpus::archive::read_all(lab.path("feats.ark"))
        .unwrap()
        .iter()
        .map(|(_, frames)| frames.rows())
        .collect();
    let shortest = stored.iter().map(|&row| frames[row as usize]).min().unwrap();
    assert!(frames.iter().filter(|&&count| count > shortest).count() < 20);
}

#[test]
fn ppca_is_about_as_good_as_ivectors_and_its_model_gives_the_runs_scores() {
    let lab = Lab::new();
    let results = lab.eval("tiny.toml --set systems.plda.embedding=ppca");
    assert!(computed(&results).contains(&"ppca") && !computed(&results).contains(&"tv"));
    let trial = &lab.scores("plda")[0];
    assert_close(lab.verify(&format!("{} {}", wav(&trial.enroll), wav(&trial.test))), trial.score);
    assert!(results.systems[0].eer < lab.eval("tiny.toml").systems[0].eer + 0.1);
}

#[test]
fn dropped_results_are_made_again_only_when_a_stage_needs_them() {
    let lab = Lab::new();
    lab.recipe("augment.speeds = [1.1]");
    let run = |options: &str| lab.eval(&format!("recipe.toml {options}"));
    lab.ok("eval recipe.toml --data corpus --out out --keep 0").says(&["dropped"]);
    let first = lab.results();
    assert!(parts(&lab, "stats").is_empty());

    let warm = run("--keep 0");
    assert!(computed(&warm).is_empty() && lab.misses("recipe.toml --data corpus").is_empty());
    assert_eq!((&warm.systems, &warm.warnings), (&first.systems, &first.warnings));
    assert_eq!(computed(&run("--keep 0 --set systems.plda.backend.iterations=2")), ["backend", "scores"]);

    let smaller = run("--set ivector.dim=6");
    assert_eq!(computed(&smaller)[..3], ["features", "stats", "tv"]);
    assert!(!parts(&lab, "stats").is_empty());
    let scores = lab.scores("plda");
    run("--set ivector.dim=6 --cache fresh");
    assert_same_scores(&lab.scores("plda"), &scores);
}

#[test]
fn features_that_were_made_again_count_and_not_their_old_summary() {
    let summary =
        |lab: &Lab| lab.files("cache/features").into_iter().find(|path| path.ends_with("summary.h5")).unwrap();
    let sound = Lab::new();
    let faulty = Lab::new();
    audio::write_wav(faulty.path("silence.wav"), &Audio::new(vec![0.0; 16_000], 16_000)).unwrap();
    faulty.edit("corpus/train/wav.scp", |text| {
        let path = text.split_whitespace().nth(1).unwrap();
        text.replace(path, &faulty.path("silence.wav").to_string_lossy())
    });
    for lab in [&sound, &faulty] {
        lab.recipe("augment.speeds = [1.1]");
        lab.eval("recipe.toml --keep 0");
    }
    // As if the recording had been sound when the features were first made.
    std::fs::copy(summary(&sound), summary(&faulty)).unwrap();
    assert!(!faulty.eval("recipe.toml --set ivector.dim=6").skipped.is_empty());
}

#[test]
fn a_model_that_is_too_large_for_its_data_is_warned_of() {
    let lab = Lab::new();
    let is_warned = |options: &str| {
        lab.eval(&format!("tiny.toml {options}"))
            .warnings
            .iter()
            .any(|warning| warning.contains("too large for its data"))
    };
    assert!(!is_warned("--set ubm.components=32"));
    assert!(is_warned("--set ubm.components=32 --set ubm.covariance=full"));
    assert!(is_warned("--set ubm.components=32 --set ivector.dim=50"));
    assert!(is_warned("--set ubm.components=32 --set ubm.subsample=20"));
    assert!(is_warned("--set ubm.components=32 --set ivector.longest=4"));
}
