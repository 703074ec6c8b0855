//! One system's figures, with the resamples that let it be compared with another.

use crate::bootstrap::Resampled;
use crate::results::{Dcf, Difference, Differences, SystemResult};

/// Equivalent systems, such as PLDA with and without a lossless LDA, differ by less than this, and in a steady direction.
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
    pub(crate) labels_fingerprint: u64,
    pub(crate) resamples_fingerprint: Option<u64>,
}

impl Measurement {
    /// The figures, under these names. The caller sets what scores cannot tell: `trials`, `calibrated`,
    /// `difference` and `held_out`.
    pub fn result(&self, variant: &str, name: &str) -> SystemResult {
        SystemResult { variant: variant.into(), name: name.into(), ..self.figures.clone() }
    }

    /// These figures less those of `base`; `None` if the trials' labels or the operating points differ.
    ///
    /// Differences have intervals when both systems were measured on the same resamples: the same speakers,
    /// `resamples` and `seed`. The luck of the draw is then common to both, and mostly cancels.
    pub fn difference_from(&self, base: &Self) -> Option<Differences> {
        let point = |cost: &Dcf| (cost.p_target, cost.c_miss, cost.c_fa, cost.averaged_with);
        let (ours, theirs) = (&self.figures, &base.figures);
        if self.labels_fingerprint != base.labels_fingerprint
            || !ours.min_dcf.iter().map(point).eq(theirs.min_dcf.iter().map(point))
        {
            return None;
        }
        let same_resamples = self.resamples_fingerprint == base.resamples_fingerprint;
        let paired = self.resampled.as_ref().zip(base.resampled.as_ref()).filter(|_| same_resamples);
        let difference = |value: f64, series: Option<(&Vec<f64>, &Vec<f64>)>| {
            let value = beyond_rounding(value);
            let interval = paired.zip(series).and_then(|((ranks, _), (ours, theirs))| {
                ranks.tail.interval(value, ours.iter().zip(theirs).map(|(ours, theirs)| beyond_rounding(ours - theirs)))
            });
            Difference { value, interval, real: interval.is_some_and(|[low, high]| low > 0.0 || high < 0.0) }
        };
        let cost_difference = |index: usize| {
            let value = ours.min_dcf[index].value - theirs.min_dcf[index].value;
            difference(value, paired.map(|(ours, theirs)| (&ours.min_dcf[index], &theirs.min_dcf[index])))
        };
        Some(Differences {
            eer: difference(ours.eer - theirs.eer, paired.map(|(ours, theirs)| (&ours.eer, &theirs.eer))),
            min_dcf: (0..ours.min_dcf.len()).map(cost_difference).collect(),
            cllr: difference(ours.cllr - theirs.cllr, Some((&self.resampled_cllr, &base.resampled_cllr))),
        })
    }
}
