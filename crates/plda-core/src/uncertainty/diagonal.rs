//! Scores from the diagonal of each `VᵀUV`. Every `P` is then diagonal, and each direction adds its own term.

use ivlab_math::Matrix;
use ivlab_math::linalg::LinalgError;
use rayon::prelude::*;

use super::side::{Side, SpeakerSpace, dot};

/// A logarithm is slow, so one is taken of the product of this many values of `P`. They are too few to overflow.
const VALUES_PER_LOGARITHM: usize = 8;

/// What a set of recordings says of its speaker.
struct Sums {
    /// `a`. Length r.
    linear: Vec<f64>,
    /// The diagonal of `P − I`. Length r.
    precision: Vec<f64>,
    /// `E` of this set alone.
    evidence: f64,
}

pub(super) fn score(
    space: &SpeakerSpace<'_>,
    enrolled: &Side<'_>,
    tests: &Side<'_>,
    pairs: &[[u32; 2]],
) -> Result<Vec<f64>, LinalgError> {
    let transform = space.transform.select_rows(space.directions.iter().copied());
    let sums_of = |side: &Side<'_>| -> Result<Vec<Sums>, LinalgError> {
        (0..side.set_count()).into_par_iter().map(|set| Sums::new(space, &transform, side, set)).collect()
    };
    let enrolled = sums_of(enrolled)?;
    let tests = sums_of(tests)?;
    let score_pair = |&[speaker, test]: &[u32; 2]| {
        let speaker = &enrolled[speaker as usize];
        let test = &tests[test as usize];
        joint_evidence(speaker, test) - speaker.evidence - test.evidence
    };
    Ok(pairs.par_iter().map(score_pair).collect())
}

impl Sums {
    /// Those of no recordings.
    fn empty(rank: usize) -> Self {
        Self { linear: vec![0.0; rank], precision: vec![0.0; rank], evidence: 0.0 }
    }

    /// `transform` holds the rows of `Vᵀ` in which speakers differ. r × d.
    fn new(
        space: &SpeakerSpace<'_>,
        transform: &Matrix<f64>,
        side: &Side<'_>,
        set: usize,
    ) -> Result<Self, LinalgError> {
        let mut sums = Self::empty(space.rank());
        for recording in side.recordings(set) {
            let variances = noise_variances(transform, recording.covariance.as_ref())?;
            for (index, &direction) in space.directions.iter().enumerate() {
                let deviation = space.deviations[index];
                sums.linear[index] += deviation * recording.coordinates[direction] / variances[index];
                sums.precision[index] += deviation * deviation / variances[index];
            }
        }
        sums.evidence = joint_evidence(&sums, &Self::empty(space.rank()));
        Ok(sums)
    }
}

/// The diagonal of `I + VᵀUV`.
fn noise_variances(transform: &Matrix<f64>, covariance: Option<&Matrix<f64>>) -> Result<Vec<f64>, LinalgError> {
    let mut variances = vec![1.0; transform.rows()];
    let Some(covariance) = covariance else { return Ok(variances) };
    let product = transform.dot(covariance);
    for (index, variance) in variances.iter_mut().enumerate() {
        *variance += dot(product.row(index), transform.row(index));
        if !variance.is_finite() {
            return Err(LinalgError::NotFinite);
        }
        if *variance <= 0.0 {
            return Err(LinalgError::NotPositiveDefinite);
        }
    }
    Ok(variances)
}

/// `E` of two sets together.
fn joint_evidence(first: &Sums, second: &Sums) -> f64 {
    let rank = first.linear.len();
    let mut quadratic = 0.0;
    let mut log_determinant = 0.0;
    for start in (0..rank).step_by(VALUES_PER_LOGARITHM) {
        let mut product = 1.0;
        for index in start..rank.min(start + VALUES_PER_LOGARITHM) {
            let linear = first.linear[index] + second.linear[index];
            let precision = 1.0 + first.precision[index] + second.precision[index];
            quadratic += linear * linear / precision;
            product *= precision;
        }
        log_determinant += f64::ln(product);
    }
    0.5 * (quadratic - log_determinant)
}
