//! One system's figures, with the resamples that let it be compared with another.

use crate::bootstrap::Resampled;
use crate::interval::TailProbability;
use crate::results::{Dcf, Difference, Differences, SystemResult};

/// Equivalent systems, such as PLDA with and without a lossless LDA, differ by less than this. Such a difference has
/// the same sign in every resample, so it would otherwise be called significant.
const ROUNDING: f64 = 1e-9;

fn beyond_rounding(difference: f64) -> f64 {
    if difference.abs() < ROUNDING { 0.0 } else { difference }
}

/// What [`Evaluator::measure`](crate::Evaluator::measure) found. It holds no scores, so many can be kept.
#[derive(Clone, Debug)]
pub struct Measurement {
    pub(crate) figures: SystemResult,
    pub(crate) resampled: Option<Resampled>,
    pub(crate) resampled_cllr: Vec<f64>,
    pub(crate) is_inverted: bool,
    pub(crate) labels_fingerprint: u64,
    pub(crate) resamples_fingerprint: Option<u64>,
}

impl Measurement {
    /// The figures, under these names. The caller sets what scores cannot tell: `trials`, `calibrated`,
    /// `difference` and `held_out`.
    pub fn result(&self, variant: &str, name: &str) -> SystemResult {
        SystemResult { variant: variant.into(), name: name.into(), ..self.figures.clone() }
    }

    /// Whether the median target scores below the median non-target. The scores may then be distances, which must be
    /// negated, or the labels may be the wrong way round.
    pub fn is_inverted(&self) -> bool {
        self.is_inverted
    }

    /// These figures minus those of `base`; `None` if the trials' labels or the operating points differ.
    ///
    /// Differences have intervals when both systems were measured on the same resamples: the same speakers,
    /// `resamples` and `seed`. Both then have the same sampling noise, and most of it cancels.
    pub fn difference_from(&self, base: &Self) -> Option<Differences> {
        if self.labels_fingerprint != base.labels_fingerprint || !self.has_operating_points_of(base) {
            return None;
        }
        let ours = &self.figures;
        let theirs = &base.figures;
        let mut eer = unpaired(ours.eer - theirs.eer);
        let mut cllr = unpaired(ours.cllr - theirs.cllr);
        let mut min_dcf = Vec::new();
        for (our_cost, their_cost) in ours.min_dcf.iter().zip(&theirs.min_dcf) {
            min_dcf.push(unpaired(our_cost.value - their_cost.value));
        }

        if self.resamples_fingerprint == base.resamples_fingerprint
            && let Some(ours) = &self.resampled
            && let Some(theirs) = &base.resampled
        {
            eer = paired(eer.value, ours.tail, &ours.eer, &theirs.eer);
            cllr = paired(cllr.value, ours.tail, &self.resampled_cllr, &base.resampled_cllr);
            for (point, cost) in min_dcf.iter_mut().enumerate() {
                *cost = paired(cost.value, ours.tail, &ours.min_dcf[point], &theirs.min_dcf[point]);
            }
        }
        Some(Differences { eer, min_dcf, cllr })
    }

    fn has_operating_points_of(&self, other: &Self) -> bool {
        let point = |cost: &Dcf| (cost.p_target, cost.c_miss, cost.c_fa, cost.priors.clone());
        self.figures.min_dcf.iter().map(point).eq(other.figures.min_dcf.iter().map(point))
    }
}

/// A difference without an interval.
pub(crate) fn unpaired(value: f64) -> Difference {
    Difference { value: beyond_rounding(value), interval: None, real: false }
}

/// A difference with its interval, from the two systems' figures in the same resamples.
pub(crate) fn paired(value: f64, tail: TailProbability, ours: &[f64], theirs: &[f64]) -> Difference {
    let resampled = ours.iter().zip(theirs).map(|(ours, theirs)| beyond_rounding(ours - theirs));
    let interval = tail.interval(value, resampled);
    let is_significant = interval.is_some_and(|[low, high]| low > 0.0 || high < 0.0);
    Difference { value, interval, real: is_significant }
}
