//! Choosing among systems without being misled by chance.

use crate::{Error, Evaluator, Settings};

/// The place of the first of `candidates` that is not significantly worse than the one with the lowest Cllr.
///
/// Each candidate is a log-likelihood ratio for every trial, and the simplest comes first. `speakers` has each trial's
/// two speakers. With too few of them for intervals, nothing is significant.
///
/// # Panics
/// Unless there is a candidate, and one pair of speakers for each trial.
pub fn simplest_of_the_best(
    candidates: &[Vec<f64>],
    targets: &[bool],
    speakers: Vec<[u32; 2]>,
) -> Result<usize, Error> {
    let evaluator = Evaluator::new(targets.to_vec(), &Settings::default())?.with_speakers(speakers);
    let measurements = candidates.iter().map(|llrs| evaluator.measure(llrs)).collect::<Result<Vec<_>, _>>()?;
    let best =
        measurements.iter().min_by(|a, b| a.figures.cllr.total_cmp(&b.figures.cllr)).expect("there is a candidate");
    let is_worse =
        |place: &usize| measurements[*place].difference_from(best).is_some_and(|by| by.cllr.is_significant());
    Ok((0..measurements.len()).find(|place| !is_worse(place)).expect("the best is not worse than itself"))
}
