//! The contents of `results.json`. Rates are fractions, and intervals are 95% intervals.
//!
//! Every struct may gain fields, so start from its `Default` and set what you know.

mod system;

use serde::{Deserialize, Serialize};

pub use self::system::{
    ConditionResult, Dcf, Difference, Differences, FIGURES, HeldOut, SeedSpread, Spread, SubsetResult, SystemResult,
};
pub use crate::curves::{BayesError, Curves, Histograms, Tradeoff};
pub use crate::identification::IdentificationFigures;

/// The name of the variant that the recipe describes before any sweep, ablation or repeat.
pub const BASE: &str = "base";

/// The version of this layout. It rises when a field changes its meaning or goes, not when one is added.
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
            variants: Vec::new(),
            stages: Vec::new(),
            skipped: Vec::new(),
            warnings: Vec::new(),
            expectations: Vec::new(),
            recipe: String::new(),
        }
    }
}

impl Results {
    /// The variant that `variant` repeats with another seed, if it is a repeat.
    pub fn repeat_of(&self, variant: &str) -> Option<&str> {
        self.variants.iter().find(|known| known.name == variant)?.repeat_of.as_deref()
    }

    /// Sets [`SystemResult::seed_spread`] for each system whose variant was repeated with other seeds. The spread
    /// is over that variant and its repeats; the repeats' own entries get none.
    pub fn summarize_seeds(&mut self) {
        let originals: Vec<&str> =
            self.systems.iter().map(|system| self.repeat_of(&system.variant).unwrap_or(&system.variant)).collect();
        let spread_of = |system: &SystemResult| {
            let same_but_for_seed = |(run, original): &(&SystemResult, &&str)| {
                **original == system.variant && run.name == system.name && run.trials == system.trials
            };
            let runs: Vec<_> =
                self.systems.iter().zip(&originals).filter(same_but_for_seed).map(|pair| pair.0).collect();
            SeedSpread::over(&runs)
        };
        let spreads: Vec<_> = self.systems.iter().map(spread_of).collect();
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
