//! The contents of `results.json`. Rates are fractions, and intervals are 95% intervals.
//!
//! Every struct may gain fields, so build it with its `new` or its `Default`, and then set the other fields that
//! you know.

mod curves;
mod diarization;
mod failures;
mod report;
mod system;
mod warnings;

use serde::{Deserialize, Serialize};

pub use self::curves::{BayesError, Curves, Histograms, Tradeoff};
pub use self::diarization::{DIARIZATION_FIGURES, DiarizationFigures, DiarizationResult, RecordingResult};
pub use self::report::ReportSettings;
pub use self::system::{
    ConditionResult, Dcf, Difference, Differences, Equalized, FIGURES, HeldOut, HeldOutCondition, Partition,
    SeedSpread, Spread, SubsetResult, SystemResult, Weighting,
};
pub use self::warnings::CLLR_OF_NO_ANSWER;
pub use crate::identification::IdentificationFigures;

/// The name of the variant that the recipe describes before any sweep, ablation or repeat.
pub const BASE: &str = "base";

/// The version of this layout. It rises when a field changes its meaning or is removed, but not when one is added.
pub const FORMAT_VERSION: u32 = 1;

/// Everything that one run found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Results {
    /// [`FORMAT_VERSION`] when written.
    pub format_version: u32,
    /// The version of ivlab that ran.
    pub ivlab_version: String,
    /// The heading of the report, such as the recipe's and the corpus's names.
    pub title: String,
    /// The name of the system that matters most.
    pub primary: String,
    /// Whether the voices were generated rather than recorded.
    pub synthetic: bool,
    /// Verification figures: one entry for each variant, system and labelled trial list.
    pub systems: Vec<SystemResult>,
    /// Identification figures: one entry for each variant and system.
    pub identification: Vec<IdentificationResult>,
    /// Diarization figures: one entry for each variant and system.
    pub diarization: Vec<DiarizationResult>,
    /// The variants of a study, failed ones included.
    pub variants: Vec<VariantResult>,
    /// Each distinct stage, once.
    pub stages: Vec<StageResult>,
    /// What was left out.
    pub skipped: Vec<Skipped>,
    /// What the run warned of.
    pub warnings: Vec<String>,
    /// The recipe's `[expect]` table, checked.
    pub expectations: Vec<Expectation>,
    /// The recipe as TOML, with every value resolved.
    pub recipe: String,
    /// The recipe's `[report]` table.
    pub report: ReportSettings,
}

impl Default for Results {
    fn default() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            ivlab_version: env!("CARGO_PKG_VERSION").into(),
            title: String::new(),
            primary: String::new(),
            synthetic: false,
            systems: Vec::new(),
            identification: Vec::new(),
            diarization: Vec::new(),
            variants: Vec::new(),
            stages: Vec::new(),
            skipped: Vec::new(),
            warnings: Vec::new(),
            expectations: Vec::new(),
            recipe: String::new(),
            report: ReportSettings::default(),
        }
    }
}

impl Results {
    /// Results that have a title and no figures yet.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// The variant that `variant` repeats with another seed, if it is a repeat.
    pub fn repeat_of(&self, variant: &str) -> Option<&str> {
        self.variants.iter().find(|known| known.name == variant)?.repeat_of.as_deref()
    }

    /// Sets [`SystemResult::seed_spread`] for each system whose variant was repeated with other seeds. The spread
    /// is over that variant and its repeats; the repeats' own entries get none.
    pub fn summarize_seeds(&mut self) {
        let originals: Vec<&str> =
            self.systems.iter().map(|system| self.repeat_of(&system.variant).unwrap_or(&system.variant)).collect();
        let mut spreads = Vec::new();
        for system in &self.systems {
            let mut runs = Vec::new();
            for (run, &original) in self.systems.iter().zip(&originals) {
                if original == system.variant && run.name == system.name && run.trials == system.trials {
                    runs.push(run);
                }
            }
            spreads.push(SeedSpread::over(&runs));
        }
        for (system, spread) in self.systems.iter_mut().zip(spreads) {
            system.seed_spread = spread;
        }
    }
}

/// One system's identification figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct IdentificationResult {
    /// The variant.
    pub variant: String,
    /// The system.
    pub name: String,
    /// Its figures, which sit beside `name` in the file.
    #[serde(flatten)]
    pub figures: IdentificationFigures,
}

impl IdentificationResult {
    /// The figures of the system `name` in `variant`.
    pub fn new(variant: impl Into<String>, name: impl Into<String>, figures: IdentificationFigures) -> Self {
        Self { variant: variant.into(), name: name.into(), figures }
    }
}

/// One variant of a study.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct VariantResult {
    /// Its name; [`BASE`] for the recipe itself.
    pub name: String,
    /// The recipe keys that it sets, with their values.
    pub changes: serde_json::Map<String, serde_json::Value>,
    /// Whether it is a point of `[sweep]`, not one of `[ablations]`.
    pub swept: bool,
    /// The seed that it ran with.
    pub seed: u64,
    /// The variant that this one repeats with another seed.
    pub repeat_of: Option<String>,
    /// Why it failed, if it did.
    pub error: Option<String>,
}

impl VariantResult {
    /// A variant that changes no key, repeats no other variant and has not failed.
    pub fn new(name: impl Into<String>, seed: u64) -> Self {
        Self { name: name.into(), seed, ..Self::default() }
    }
}

/// One stage of the graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct StageResult {
    /// The kind of stage, such as `ubm`.
    pub name: String,
    /// What it worked on: a data folder or a system. May be empty.
    pub label: String,
    /// The first variant that needed it.
    pub variant: String,
    /// Its cache key.
    pub key: String,
    /// Wall time in this run.
    pub seconds: f64,
    /// Whether it came from the cache.
    pub cached: bool,
    /// The EM iterations taken over from an interrupted run.
    pub resumed_from: Option<usize>,
    /// The EM objective at each iteration; empty for other stages.
    pub objectives: Vec<f64>,
}

impl StageResult {
    /// A stage with its names. The other fields say how it ran, and start at zero, false or empty.
    pub fn new(
        name: impl Into<String>,
        label: impl Into<String>,
        variant: impl Into<String>,
        key: impl Into<String>,
    ) -> Self {
        Self { name: name.into(), label: label.into(), variant: variant.into(), key: key.into(), ..Self::default() }
    }
}

/// Things of one kind that were left out for one reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Skipped {
    /// What they are, such as "training utterances".
    pub what: String,
    /// How many.
    pub count: usize,
    /// Why.
    pub reason: String,
    /// The ids of some of them.
    pub examples: Vec<String>,
}

impl Skipped {
    /// Says that `count` of `what` were left out for `reason`. `examples` are the ids of some of them.
    pub fn new(what: impl Into<String>, count: usize, reason: impl Into<String>, examples: Vec<String>) -> Self {
        Self { what: what.into(), count, reason: reason.into(), examples }
    }
}

/// One line of the recipe's `[expect]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Expectation {
    /// The key, such as `plda.eer`.
    pub figure: String,
    /// The figure, if the run produced it.
    pub value: Option<f64>,
    /// The least value allowed.
    pub min: Option<f64>,
    /// The greatest value allowed.
    pub max: Option<f64>,
    /// Whether the figure is in its range.
    pub met: bool,
}

impl Expectation {
    /// Checks that `value` lies from `min` to `max`, with both ends included. Without a value it is not met.
    pub fn new(figure: impl Into<String>, value: Option<f64>, min: Option<f64>, max: Option<f64>) -> Self {
        let is_in_range = |value: f64| min.is_none_or(|min| value >= min) && max.is_none_or(|max| value <= max);
        Self { figure: figure.into(), value, min, max, met: value.is_some_and(is_in_range) }
    }
}
