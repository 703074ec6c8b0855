//! The settings of a recalibration. Where a recipe has the same key, it has the same meaning.

use indexmap::IndexMap;
use ivlab_audio::simulation::Simulation;
use ivlab_corpus::Input;
use ivlab_eval::results::ReportSettings;
use ivlab_system::{Adaptation, AdaptationKind, Measure};
use serde::{Deserialize, Serialize};

use crate::recipe::{AtKey, Invalid, Recipe};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    pub seed: u64,
    pub simulations: IndexMap<String, Simulation>,
    pub adaptation: Adaptation,
    pub calibration: Calibration,
    pub metrics: ivlab_eval::Settings,
    pub report: ReportSettings,
}

impl Default for Settings {
    fn default() -> Self {
        let Recipe { seed, simulations, metrics, report, .. } = Recipe::default();
        Self {
            seed,
            simulations,
            adaptation: Adaptation::default(),
            calibration: Calibration::default(),
            metrics,
            report,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Calibration {
    pub prior: f64,
    /// The number of groups into which cross-validation divides the speakers.
    pub folds: usize,
    pub same_gender: bool,
    pub conditions: Vec<String>,
    /// Without it, cross-validation decides whether the weights follow any.
    pub measures: Option<Vec<Measure>>,
    pub enroll_recordings: Vec<usize>,
    pub bound: bool,
}

impl Default for Calibration {
    fn default() -> Self {
        let crate::recipe::Calibration { prior, same_gender, conditions, enroll_recordings, bound, .. } =
            Default::default();
        Self { prior, folds: 8, same_gender, conditions, measures: None, enroll_recordings, bound }
    }
}

impl Settings {
    /// The recipe that draws and simulates the same trials, for a model that takes `input`.
    pub(super) fn as_recipe(&self, input: Input) -> Recipe {
        let mut recipe = Recipe { seed: self.seed, simulations: self.simulations.clone(), ..Recipe::default() };
        recipe.data.input = input;
        recipe.calibration.prior = self.calibration.prior;
        recipe.calibration.same_gender = self.calibration.same_gender;
        recipe.calibration.conditions = self.calibration.conditions.clone();
        recipe.calibration.enroll_recordings = self.calibration.enroll_recordings.clone();
        recipe
    }

    pub(super) fn validate(&self, input: Input) -> Result<(), Invalid> {
        let recipe = self.as_recipe(input);
        recipe.validate_calibration()?;
        recipe.validate_simulations()?;
        let folds = "the value is out of range\n  help: make it from 4 to 100";
        Invalid::unless((4..=100).contains(&self.calibration.folds), &["calibration", "folds"], folds)?;
        // Left unused, it would make a validation seem to hold for a case that it does not resemble.
        let used: Vec<&str> =
            self.calibration.conditions.iter().flat_map(|names| names.split('/')).map(str::trim).collect();
        for name in self.simulations.keys() {
            let unused =
                format!("no trial is made under it\n  help: add `conditions = [\"{name}\"]` to `[calibration]`");
            Invalid::unless(used.contains(&name.as_str()), &["simulations", name], unused)?;
        }
        self.adaptation.validate().at(&["adaptation"])?;
        let Adaptation { kind, between, within, .. } = self.adaptation;
        let no_rule = "`between` and `within` are shares of a rule\n  help: name one as `kind`, such as \"kaldi\"";
        Invalid::unless(kind != AdaptationKind::None || between.or(within).is_none(), &["adaptation"], no_rule)?;
        self.metrics.validate().at(&["metrics"])?;
        let no_partitions = "a validation has no partitions\n  help: remove the key";
        Invalid::unless(self.metrics.partitions.is_empty(), &["metrics", "partitions"], no_partitions)?;
        self.report.validate().at(&["report"])
    }

    /// Refuses the keys that need recordings.
    pub(super) fn validate_for_scores(&self) -> Result<(), Invalid> {
        let calibration = &self.calibration;
        let needs_recordings = "score files have no recordings to apply it to\n  help: remove it";
        Invalid::unless(self.adaptation.is_none(), &["adaptation"], needs_recordings)?;
        Invalid::unless(calibration.conditions.is_empty(), &["calibration", "conditions"], needs_recordings)?;
        Invalid::unless(
            calibration.measures.as_ref().is_none_or(Vec::is_empty),
            &["calibration", "measures"],
            needs_recordings,
        )?;
        Invalid::unless(calibration.enroll_recordings == [1], &["calibration", "enroll_recordings"], needs_recordings)?;
        self.validate(Input::Embeddings)
    }
}
