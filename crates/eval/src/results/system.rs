//! One system's verification figures.

use serde::{Deserialize, Serialize};

use super::curves::Curves;

/// The names that [`SystemResult::figure`] knows.
pub const FIGURES: &[&str] = &["eer", "cllr", "min_cllr", "calibration_loss", "min_dcf", "act_dcf"];

/// The figures of one system, in one variant, on one trial list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SystemResult {
    /// The variant.
    pub variant: String,
    /// The system.
    pub name: String,
    /// The trial list's name.
    pub trials: String,
    /// The number of target trials.
    pub targets: usize,
    /// The number of non-target trials.
    pub nontargets: usize,
    /// The number of speakers in the trials, when they are known.
    pub speakers: Option<usize>,
    /// The number of resamples behind the intervals; 0 when there are none.
    pub resamples: usize,
    /// Equal error rate, on the ROC convex hull.
    pub eer: f64,
    /// The interval of `eer`.
    pub eer_interval: Option<[f64; 2]>,
    /// The cost, in bits, of reading the scores as natural-log likelihood ratios.
    pub cllr: f64,
    /// The interval of `cllr`.
    pub cllr_interval: Option<[f64; 2]>,
    /// Cllr after the best monotonic calibration.
    pub min_cllr: f64,
    /// The cost at the best threshold, for each operating point.
    pub min_dcf: Vec<Dcf>,
    /// The cost at the Bayes threshold, for each operating point.
    pub act_dcf: Vec<Dcf>,
    /// Whether the scores went through calibration. Without it, `cllr` and `act_dcf` say little.
    pub calibrated: bool,
    /// For a system that chooses among others, the one that it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen: Option<String>,
    /// The figures on subsets of the trials.
    pub conditions: Vec<ConditionResult>,
    /// The figures with the same weight for each partition, if partitions were given. All other figures are pooled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub equalized: Option<Equalized>,
    /// This system minus its reference, which is the system of the same name in the base variant. If this is the base
    /// variant, or the base has no such system, the reference is the base's primary system, or else its first.
    pub difference: Option<Differences>,
    /// How the figures vary when only the seed changes.
    pub seed_spread: Option<SeedSpread>,
    /// The figures on `dev/` or on held-out training speakers, by which settings may be chosen.
    pub held_out: Option<HeldOut>,
    /// What the report plots. Not part of the file.
    #[serde(skip)]
    pub curves: Curves,
}

impl SystemResult {
    /// One of [`FIGURES`]. `min_dcf` and `act_dcf` are at the first operating point, and `calibration_loss` is
    /// `cllr − min_cllr`.
    pub fn figure(&self, name: &str) -> Option<f64> {
        match name {
            "eer" => Some(self.eer),
            "cllr" => Some(self.cllr),
            "min_cllr" => Some(self.min_cllr),
            "calibration_loss" => Some(self.cllr - self.min_cllr),
            "min_dcf" => self.min_dcf.first().map(|cost| cost.value),
            "act_dcf" => self.act_dcf.first().map(|cost| cost.value),
            _ => None,
        }
    }
}

/// A detection cost, normalised so that the better of always accepting and always rejecting costs 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Dcf {
    /// `P`, the prior probability of a target.
    pub p_target: f64,
    /// `C_miss`, the cost of rejecting a target.
    pub c_miss: f64,
    /// `C_fa`, the cost of accepting a non-target.
    pub c_fa: f64,
    /// The cost.
    pub value: f64,
    /// The interval of `value`, for minDCF.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    /// The evaluation that uses this point, such as `sre08`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The second of `priors`, if there are exactly two, as for SRE16.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub averaged_with: Option<f64>,
    /// If `value` is the mean of the costs at several priors, all of them. `p_target` is then the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub priors: Vec<f64>,
    /// How much each trial counts. Only an equalised cost and a mean over priors state it; any other cost is pooled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weighting: Option<Weighting>,
}

/// How much each trial counts in a figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Weighting {
    /// Every trial counts the same.
    Pooled,
    /// Every partition counts the same.
    Equalized,
}

/// Figures in which each partition of the trials has the same weight, as in NIST's SRE16 and SRE18.
///
/// Each error rate is the mean of that rate over the partitions that have trials of its class, at one threshold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Equalized {
    /// Equal error rate, on the ROC convex hull.
    pub eer: f64,
    /// The cost at the best threshold, for each operating point.
    pub min_dcf: Vec<Dcf>,
    /// The cost at the Bayes threshold, for each operating point.
    pub act_dcf: Vec<Dcf>,
    /// What divides the trials, such as `gender`.
    pub factors: Vec<String>,
    /// The partitions that have trials, in order of their labels.
    pub partitions: Vec<Partition>,
}

/// The size of one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Partition {
    /// Its value of each factor, such as `female, tgl`.
    pub label: String,
    /// The number of target trials.
    pub targets: usize,
    /// The number of non-target trials.
    pub nontargets: usize,
}

/// The figures on each subset of one way to divide the trials.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ConditionResult {
    /// What divides the trials, such as `gender`.
    pub name: String,
    /// One entry for each label.
    pub subsets: Vec<SubsetResult>,
}

/// The figures on the trials with one label. Without both targets and non-targets there are only counts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SubsetResult {
    /// The label, such as `f`.
    pub label: String,
    /// The number of target trials.
    pub targets: usize,
    /// The number of non-target trials.
    pub nontargets: usize,
    /// Equal error rate.
    pub eer: Option<f64>,
    /// The interval of `eer`.
    pub eer_interval: Option<[f64; 2]>,
    /// The cost at the subset's own best threshold, for each operating point.
    pub min_dcf: Vec<Dcf>,
    /// Cllr.
    pub cllr: Option<f64>,
    /// minCllr.
    pub min_cllr: Option<f64>,
}

/// One system's figures minus another's, on the same trials. Below zero is better.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Differences {
    /// Of EER.
    pub eer: Difference,
    /// Of minDCF, for each operating point.
    pub min_dcf: Vec<Difference>,
    /// Of Cllr.
    pub cllr: Difference,
}

/// The difference in one figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Difference {
    /// This system's figure minus the other's.
    pub value: f64,
    /// Its interval, with both systems measured on the same resamples.
    pub interval: Option<[f64; 2]>,
    /// Whether the difference is significant. See [`Difference::is_significant`].
    pub real: bool,
}

impl Difference {
    /// Whether there is an interval and it excludes zero. `results.json` has this in the field `real`.
    pub fn is_significant(&self) -> bool {
        self.real
    }
}

/// The figures of runs that differ only in their seed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SeedSpread {
    /// The number of runs; at least 2.
    pub seeds: usize,
    /// Of EER.
    pub eer: Spread,
    /// Of minDCF at the first operating point.
    pub min_dcf: Spread,
    /// Of Cllr.
    pub cllr: Spread,
}

impl SeedSpread {
    pub(super) fn over(runs: &[&SystemResult]) -> Option<Self> {
        let spread = |figure| {
            let values: Vec<f64> = runs.iter().filter_map(|run| run.figure(figure)).collect();
            Spread::of(&values)
        };
        Some(Self {
            seeds: runs.len(),
            eer: spread("eer")?,
            min_dcf: spread("min_dcf").unwrap_or_default(),
            cllr: spread("cllr")?,
        })
    }
}

/// How one figure varies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spread {
    /// The mean.
    pub mean: f64,
    /// The sample standard deviation.
    pub sd: f64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
}

impl Spread {
    fn of(values: &[f64]) -> Option<Self> {
        use statrs::statistics::Statistics;
        if values.len() < 2 {
            return None;
        }
        Some(Self { mean: values.mean(), sd: values.std_dev(), min: values.min(), max: values.max() })
    }
}

/// Figures on speakers that neither trained the system nor test it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HeldOut {
    /// Equal error rate.
    pub eer: f64,
    /// minDCF at the first operating point.
    pub min_dcf: f64,
    /// Cllr. It is optimistic if the calibration was fitted on these trials.
    pub cllr: Option<f64>,
    /// Cllr after the best monotonic calibration.
    pub min_cllr: Option<f64>,
    /// The number of target trials.
    pub targets: usize,
    /// The number of non-target trials.
    pub nontargets: usize,
    /// The figures under each condition of the calibration trials. The fields above pool all of them.
    pub conditions: Vec<HeldOutCondition>,
}

impl From<&SystemResult> for HeldOut {
    fn from(result: &SystemResult) -> Self {
        Self {
            eer: result.eer,
            min_dcf: result.figure("min_dcf").unwrap_or_default(),
            cllr: Some(result.cllr),
            min_cllr: Some(result.min_cllr),
            targets: result.targets,
            nontargets: result.nontargets,
            conditions: Vec::new(),
        }
    }
}

/// Figures on held-out speakers under one condition, such as telephone speech.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct HeldOutCondition {
    /// The condition's name.
    pub name: String,
    /// Equal error rate.
    pub eer: f64,
    /// minDCF at the first operating point.
    pub min_dcf: f64,
    /// Cllr. It is optimistic if the calibration was fitted on these trials.
    pub cllr: f64,
    /// Cllr after the best monotonic calibration.
    pub min_cllr: f64,
    /// The number of target trials.
    pub targets: usize,
    /// The number of non-target trials.
    pub nontargets: usize,
}

impl HeldOutCondition {
    /// The figures of `result`, which was measured on the held-out trials of the condition `name`.
    pub fn new(name: &str, result: &SystemResult) -> Self {
        Self {
            name: name.into(),
            eer: result.eer,
            min_dcf: result.figure("min_dcf").unwrap_or_default(),
            cllr: result.cllr,
            min_cllr: result.min_cllr,
            targets: result.targets,
            nontargets: result.nontargets,
        }
    }
}
