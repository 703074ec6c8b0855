//! Scores from the whole of each `U`.
//!
//! A recording's `I + VᵀUV` is inverted for its set's sums, which then serve many trials. What is left for a trial is one
//! Cholesky factor of order r. Sets without any covariance, such as those of a cohort, share even that.
//!
//! A set's sums hold an r × r matrix, so not all are kept. Those of one side are held, a round at a time. Each set of the
//! other side is then prepared, scored against its partners in the round, and dropped.

use ivlab_math::Matrix;
use ivlab_math::linalg::{Cholesky, LinalgError, inverse};
use rayon::prelude::*;

use super::side::{Side, SpeakerSpace, dot};

/// The bytes of the matrices that exact scoring holds at once.
pub const EXACT_BYTES_PER_ROUND: usize = 128 << 20;

/// What a set of recordings says of its speaker. Its precision is `P = I + certain_count·Ψ + uncertain_precision`.
struct Sums {
    /// `a`. Length r.
    linear: Vec<f64>,
    /// The number of its recordings that have no covariance.
    certain_count: usize,
    /// The part of `P` from its other recordings, if it has any. r × r.
    uncertain_precision: Option<Matrix<f64>>,
    /// `E` of this set alone.
    evidence: f64,
}

/// The two sets of a trial. The score does not depend on which of them is the enrolment.
struct Trial {
    /// Its place among the pairs.
    number: usize,
    held: usize,
    passing: usize,
}

pub(super) fn score(
    space: &SpeakerSpace<'_>,
    enrolled: &Side<'_>,
    tests: &Side<'_>,
    pairs: &[[u32; 2]],
    bytes_per_round: usize,
) -> Result<Vec<f64>, LinalgError> {
    let holds_tests = tests.uncertain_set_count() <= enrolled.uncertain_set_count();
    let (held, passing) = if holds_tests { (tests, enrolled) } else { (enrolled, tests) };
    let mut trials = Vec::with_capacity(pairs.len());
    for (number, &[speaker, test]) in pairs.iter().enumerate() {
        let (held, passing) = if holds_tests { (test, speaker) } else { (speaker, test) };
        trials.push(Trial { number, held: held as usize, passing: passing as usize });
    }

    let values_per_set = if held.uncertain_set_count() > 0 { space.rank().pow(2) } else { space.rank() };
    let sets_per_round = bytes_per_round.div_ceil(values_per_set * size_of::<f64>());
    let round_of = |trial: &Trial| trial.held / sets_per_round;
    trials.sort_by_key(|trial| (round_of(trial), trial.passing));

    let mut scores = vec![0.0; pairs.len()];
    for round in trials.chunk_by(|a, b| round_of(a) == round_of(b)) {
        let first = round_of(&round[0]) * sets_per_round;
        let sets = first..held.set_count().min(first + sets_per_round);
        let held_sums: Vec<Sums> =
            sets.into_par_iter().map(|set| Sums::new(space, held, set)).collect::<Result<_, _>>()?;
        let score_one_set = |trials: &[Trial]| {
            let partners: Vec<&Sums> = trials.iter().map(|trial| &held_sums[trial.held - first]).collect();
            Sums::new(space, passing, trials[0].passing)?.score_against(space, &partners)
        };
        let by_set = round.par_chunk_by(|a, b| a.passing == b.passing);
        let round_scores: Vec<Vec<f64>> = by_set.map(score_one_set).collect::<Result<_, _>>()?;
        for (trial, score) in round.iter().zip(round_scores.into_iter().flatten()) {
            scores[trial.number] = score;
        }
    }
    Ok(scores)
}

impl Sums {
    fn new(space: &SpeakerSpace<'_>, side: &Side<'_>, set: usize) -> Result<Self, LinalgError> {
        let SpeakerSpace { transform, directions, deviations } = space;
        let rank = space.rank();
        let mut sums = Self { linear: vec![0.0; rank], certain_count: 0, uncertain_precision: None, evidence: 0.0 };
        for recording in side.recordings(set) {
            let Some(covariance) = recording.covariance else {
                sums.certain_count += 1;
                for row in 0..rank {
                    sums.linear[row] += deviations[row] * recording.coordinates[directions[row]];
                }
                continue;
            };
            let mut noise = transform.dot(&covariance).dot_transposed(transform);
            for index in 0..noise.rows() {
                noise[(index, index)] += 1.0;
            }
            let noise_precision = inverse(&noise)?;
            let precision = sums.uncertain_precision.get_or_insert_with(|| Matrix::zeros(rank, rank));
            for row in 0..rank {
                let weights = noise_precision.row(directions[row]);
                sums.linear[row] += deviations[row] * dot(weights, &recording.coordinates);
                for (col, sum) in precision.row_mut(row).iter_mut().enumerate() {
                    *sum += deviations[row] * weights[directions[col]] * deviations[col];
                }
            }
        }
        let linear = Matrix::from_rows(rank, [&sums.linear]);
        sums.evidence = evidence_of_rows(space, &[&sums], &linear)?[0];
        Ok(sums)
    }

    /// The score of this set against each of `partners`.
    fn score_against(&self, space: &SpeakerSpace<'_>, partners: &[&Self]) -> Result<Vec<f64>, LinalgError> {
        let mut scores = Vec::with_capacity(partners.len());
        for alike in partners.chunk_by(|a, b| a.shares_precision_with(b)) {
            let linear =
                Matrix::from_fn(alike.len(), space.rank(), |row, col| self.linear[col] + alike[row].linear[col]);
            let joint = evidence_of_rows(space, &[self, alike[0]], &linear)?;
            for (partner, joint) in alike.iter().zip(joint) {
                scores.push(joint - self.evidence - partner.evidence);
            }
        }
        Ok(scores)
    }

    fn shares_precision_with(&self, other: &Self) -> bool {
        let both_are_certain = self.uncertain_precision.is_none() && other.uncertain_precision.is_none();
        both_are_certain && self.certain_count == other.certain_count
    }
}

/// `E` for each row `a` of `linear`, with the `P` of all of `sets` together.
fn evidence_of_rows(space: &SpeakerSpace<'_>, sets: &[&Sums], linear: &Matrix<f64>) -> Result<Vec<f64>, LinalgError> {
    let certain_count = sets.iter().map(|set| set.certain_count).sum::<usize>() as f64;
    let diagonal: Vec<f64> = space.deviations.iter().map(|deviation| 1.0 + certain_count * deviation.powi(2)).collect();
    let mut matrices = sets.iter().filter_map(|set| set.uncertain_precision.as_ref());

    // `solved` holds each P⁻¹a.
    let (solved, log_determinant) = if let Some(first) = matrices.next() {
        let mut precision = first.clone();
        for matrix in matrices {
            precision.add_scaled(1.0, matrix);
        }
        for (index, value) in diagonal.iter().enumerate() {
            precision[(index, index)] += value;
        }
        let factor = Cholesky::new(&precision)?;
        (factor.solve_rows(linear), factor.log_determinant())
    } else {
        let solved = Matrix::from_fn(linear.rows(), linear.cols(), |row, col| linear[(row, col)] / diagonal[col]);
        (solved, diagonal.iter().map(|value| value.ln()).sum())
    };
    Ok((0..linear.rows()).map(|row| 0.5 * (dot(linear.row(row), solved.row(row)) - log_determinant)).collect())
}

#[cfg(test)]
mod tests {
    use ivlab_math::random;

    use super::*;
    use crate::{DiagonalForm, Propagation, UncertainVectors};

    #[test]
    fn the_size_of_a_round_changes_no_score() {
        let mut stream = random::stream(1, "test");
        let form = DiagonalForm::new(vec![0.0; 3], random::normal_matrix(&mut stream, 3, 3), vec![2.0, 0.0, 0.5]);
        let vectors = random::normal_matrix(&mut stream, 7, 3);
        let factors = (0..7).map(|_| random::normal_matrix(&mut stream, 3, 3));
        let covariances: Vec<_> = factors.map(|factor| Some(factor.dot_transposed(&factor))).collect();
        let given = UncertainVectors::new(&vectors, &covariances);
        let side = Side::new(&form, &given, Propagation::Exact, &|_, _| 1.0);
        let space = SpeakerSpace::new(&form);
        let pairs: Vec<[u32; 2]> = (0..30).map(|number| [number % 7, number * number % 7]).collect();

        let expected = score(&space, &side, &side, &pairs, EXACT_BYTES_PER_ROUND).unwrap();
        for bytes in [1, 64, 96] {
            assert_eq!(score(&space, &side, &side, &pairs, bytes).unwrap(), expected);
        }
    }
}
