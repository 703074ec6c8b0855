//! Identification rates against sorting and trying every threshold.

use ivlab_eval::Error;
use ivlab_eval::identification::{FIGURES, Settings, Tally};
use proptest::prelude::*;

use crate::seeded;

fn at_rate(false_alarm_rate: f64) -> Settings {
    let mut settings = Settings::default();
    settings.false_alarm_rate = false_alarm_rate;
    settings
}

fn probe() -> impl Strategy<Value = (Vec<f64>, Option<usize>)> {
    (prop::collection::vec((0..12).prop_map(f64::from), 7), prop::option::of(0..7usize))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn rates_equal_the_oracle(probes in prop::collection::vec(probe(), 0..40), rate in 0.0..0.99) {
        let probes = [probes, vec![(vec![1.0; 7], Some(0))]].concat();
        let mut tally = Tally::default();
        probes.iter().for_each(|(scores, truth)| tally.add(scores, *truth));
        let figures = tally.finish(&at_rate(rate)).unwrap();

        let (enrolled, others): (Vec<_>, Vec<_>) = probes.iter().partition(|probe| probe.1.is_some());
        let found = |within: usize, threshold: f64| {
            let is_found = |(scores, truth): &(Vec<f64>, Option<usize>)| {
                let mut order: Vec<usize> = (0..7).collect();
                order.sort_by_key(|&speaker| (-scores[speaker] as i32, Some(speaker) == *truth));
                order[..within].contains(&truth.unwrap()) && scores[truth.unwrap()] >= threshold
            };
            enrolled.iter().filter(|probe| is_found(probe)).count() as f64 / enrolled.len() as f64
        };
        let false_alarms = |threshold| others.iter().filter(|probe| probe.0.iter().any(|&score| score >= threshold)).count();
        let allowed = (0..=12).map(f64::from).filter(|&threshold| false_alarms(threshold) as f64 / others.len() as f64 <= rate);
        let dir = allowed.map(|threshold| found(1, threshold)).reduce(f64::max);
        let ours: Vec<_> = FIGURES.iter().map(|name| figures.figure(name)).collect();
        prop_assert_eq!(ours, [Some(found(1, 0.0)), Some(found(5, 0.0)), dir]);
    }
}

#[test]
fn a_rate_of_29_in_100_allows_29_false_alarms() {
    let mut tally = Tally::default();
    (0..100).for_each(|score| tally.add(&[f64::from(score)], None));
    tally.add(&[70.5], Some(0));
    assert_eq!([0.28, 0.29].map(|rate| tally.finish(&at_rate(rate)).unwrap().dir), [Some(0.0), Some(1.0)]);
}

#[test]
fn unusable_probes_and_rates_are_refused() {
    let finish = |scores: &[f64], truth, rate| {
        let mut tally = Tally::default();
        tally.add(scores, truth);
        tally.finish(&at_rate(rate)).unwrap_err()
    };
    assert_eq!(finish(&[1.0], None, 0.01), Error::NoEnrolledProbes { probes: 1 });
    assert_eq!(finish(&[1.0, f64::NAN], Some(0), 0.01), Error::UnscoredProbe { probe: 0 });
    assert_eq!(finish(&[1.0], Some(1), 0.01), Error::UnscoredProbe { probe: 0 });
    assert!(finish(&[1.0], Some(0), 1.0).to_string().starts_with("`false_alarm_rate` is 1"));
}
