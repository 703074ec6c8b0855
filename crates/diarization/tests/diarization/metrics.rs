//! The DER against a count over every second and every map of the speakers.

use std::collections::BTreeSet;

use ivlab_diarization::metrics::{Rules, compare, compare_all};
use ivlab_diarization::{Error, Turn, TurnsByRecording};
use ivlab_math::random;
use rand::RngExt;

use crate::assert_close;

const SECONDS: u32 = 60;
const SPEAKERS: [&str; 3] = ["a", "b", "c"];
const MAPS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/// They start and end at whole seconds, and may overlap.
fn random_turns(seed: u64, name: &str) -> Vec<Turn> {
    let mut stream = random::stream(seed, name);
    let turn = |_| {
        let start = stream.random_range(0..SECONDS - 12);
        let end = start + stream.random_range(1..12);
        Turn::new(start.into(), end.into(), SPEAKERS[stream.random_range(0..3u32) as usize])
    };
    (0..seed % 9).map(turn).collect()
}

fn talking(turns: &[Turn], time: f64) -> BTreeSet<usize> {
    let talks = |s: usize| turns.iter().any(|turn| turn.speaker == SPEAKERS[s] && turn.start < time && time < turn.end);
    (0..3).filter(|&s| talks(s)).collect()
}

#[test]
fn the_der_is_that_of_the_best_map() {
    for seed in 0..300 {
        let reference = random_turns(seed, "reference");
        let hypothesis = random_turns(seed / 2, "hypothesis");
        let rules = Rules::new((seed % 2) as f64, seed % 4 < 2).unwrap();
        let scored = [[5.0, 20.0], [15.0, 25.0], [30.0, 50.0]];

        let [mut speech, mut missed, mut false_alarm] = [0; 3];
        let mut confused = [0; 6];
        for time in (0..SECONDS).map(|second| f64::from(second) + 0.5) {
            let expected = talking(&reference, time);
            let found = talking(&hypothesis, time);
            let is_in_collar = reference.iter().flat_map(Turn::span).any(|edge| (edge - time).abs() < rules.collar);
            let is_scored = scored.iter().any(|&[start, end]| start < time && time < end);
            if is_in_collar || !is_scored || (rules.skip_overlap && expected.len() > 1) {
                continue;
            }
            speech += expected.len();
            missed += expected.len().saturating_sub(found.len());
            false_alarm += found.len().saturating_sub(expected.len());
            for (map, confused) in MAPS.iter().zip(&mut confused) {
                let right = expected.iter().filter(|&&speaker| found.contains(&map[speaker])).count();
                *confused += expected.len().min(found.len()) - right;
            }
        }

        let errors = compare("call", &reference, &hypothesis, Some(&scored), &rules).unwrap();
        let expected = [speech, missed, false_alarm, confused.into_iter().min().unwrap()];
        let found = [errors.speech, errors.missed, errors.false_alarm, errors.confused];
        assert_eq!(found, expected.map(|seconds| seconds as f64), "{seed}");
    }
}

#[test]
fn the_jer_weighs_every_speaker_alike() {
    let reference = [Turn::new(0.0, 99.0, "a"), Turn::new(99.0, 100.0, "b")];
    let errors = compare("call", &reference, &[Turn::new(0.0, 100.0, "x")], None, &Rules::default()).unwrap();
    assert_close(errors.der(), 0.01);
    assert_close(errors.jer(), (0.01 + 1.0) / 2.0);
}

#[test]
fn a_recording_that_only_one_side_has_counts_and_is_named() {
    let side = |ids: [&str; 2], seconds: f64| -> TurnsByRecording {
        ids.into_iter().map(|id| (id.to_owned(), vec![Turn::new(0.0, seconds, "a")])).collect()
    };
    let reference = side(["both", "lost"], 10.0);
    let comparison = compare_all(&reference, &side(["both", "extra"], 8.0), None, &Rules::default()).unwrap();
    let total = comparison.total().unwrap();
    assert_eq!([total.speech, total.missed, total.false_alarm], [20.0, 12.0, 8.0]);
    assert!(comparison.warnings[0].ends_with("`lost`") && comparison.warnings[1].ends_with("`extra`"));

    let elsewhere = [("other".to_owned(), vec![[0.0, 10.0]])].into();
    let comparison = compare_all(&reference, &reference, Some(&elsewhere), &Rules::default()).unwrap();
    assert_eq!(comparison.total(), Err(Error::NothingScored));
}
