//! Fitting a calibration outside a recipe: to a trained model on a user's population, or to plain score files.
//!
//! Both are validated across speakers, so a small population need not be divided.

mod folds;
mod model;
mod population;
mod scores;
mod settings;

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ivlab_corpus::Error;
use ivlab_eval::Evaluator;
use ivlab_eval::results::{BASE, Results, SystemResult};
use ivlab_math::Matrix;
use ivlab_scoring::{Calibration, empirical_bounds};
use ivlab_system::Validation;

use self::folds::speakers_with_targets;
pub use self::model::Recalibrated;
pub use self::scores::FusedScores;
use self::settings::Settings;
use crate::experiment::FEW_CALIBRATION_SPEAKERS;
use crate::progress::{Event, Observer};
use crate::recipe::Layers;

/// With fewer speakers, leaving two out leaves next to nothing.
const FEWEST_SPEAKERS: usize = 6;
/// What the results call the new scores.
const CALIBRATED: &str = "calibrated";

/// The settings of `ivlab calibrate`, which `docs/calibrating.md` describes.
pub struct Recalibration<'a> {
    settings: Settings,
    layers: Layers,
    observer: Observer<'a>,
}

impl<'a> Recalibration<'a> {
    /// Loads the settings from a TOML file, if there is one, and applies `overrides` of the form `KEY=VALUE`.
    /// `observer` is told of progress and warnings.
    pub fn load(file: Option<&Path>, overrides: &[String], observer: Observer<'a>) -> Result<Self> {
        let layers = Layers::of_settings(file, overrides)?;
        Ok(Self { settings: layers.parse()?, layers, observer })
    }

    /// The calibration that is fitted on all trials. If it is to be bounded, `validated` are bounded too.
    fn fit(
        &self,
        scores: &Matrix<f64>,
        quality: &Matrix<f64>,
        targets: &[bool],
        validated: &mut [f64],
    ) -> Result<Calibration> {
        let calibration = Calibration::fit_with_quality(scores, quality, targets, self.settings.calibration.prior)
            .context("cannot fit the calibration")?;
        if !self.settings.calibration.bound {
            return Ok(calibration);
        }
        let [lower, upper] = empirical_bounds(validated, targets);
        for llr in validated {
            *llr = llr.clamp(lower, upper);
        }
        Ok(calibration.with_bounds([lower, upper]))
    }

    /// The figures of the new scores, and then of each named list of earlier ones.
    fn results(
        &self,
        evaluator: &Evaluator,
        llrs: &[f64],
        earlier: &[(&str, &[f64])],
        remarks: Remarks<'_>,
    ) -> Result<Results> {
        let mut results = Results::default();
        let calibrated = evaluator.measure(llrs)?;
        results.systems.push(calibrated.result(BASE, CALIBRATED));
        results.systems[0].calibrated = true;
        for (name, scores) in earlier {
            let measurement = evaluator.measure(scores)?;
            let mut result = measurement.result(BASE, name);
            result.difference = measurement.difference_from(&calibrated);
            results.systems.push(result);
        }
        for result in &mut results.systems {
            result.trials = "trials".into();
        }
        results.primary = CALIBRATED.into();
        results.report = self.settings.report.clone();
        results.recipe = toml::to_string(&self.settings)?;
        results.warnings = remarks.warnings;
        Ok(results)
    }
}

/// Passes warnings on at once, and keeps them for the report.
struct Remarks<'a> {
    observer: Observer<'a>,
    warnings: Vec<String>,
}

impl<'a> Remarks<'a> {
    fn new(observer: Observer<'a>) -> Self {
        Self { observer, warnings: Vec::new() }
    }

    fn warn(&mut self, warning: String) {
        (self.observer)(Event::Warning(&warning));
        self.warnings.push(warning);
    }

    fn warn_all(&mut self, warnings: Vec<String>) {
        for warning in warnings {
            self.warn(warning);
        }
    }

    /// Warns of the faults, if there are any, as "3 of `total` `what`".
    fn count(&mut self, faults: impl IntoIterator<Item = impl Display>, total: usize, what: &str, help: &str) {
        if let Some(warning) = Error::counting(faults, total, what, Error::example) {
            self.warn(warning.help(help).to_string());
        }
    }

    fn check_size(&mut self, speakers: &[[u32; 2]], targets: &[bool]) -> Result<()> {
        let count = require_speakers(speakers, targets)?;
        if count < FEW_CALIBRATION_SPEAKERS {
            self.warn(format!(
                "only {count} speakers have target trials, so the likelihood ratios may be far off for others\n  \
                 help: add speakers, to reach at least {FEW_CALIBRATION_SPEAKERS}"
            ));
        }
        Ok(())
    }
}

/// The number of speakers who have target trials, if they are enough.
fn require_speakers(speakers: &[[u32; 2]], targets: &[bool]) -> Result<usize> {
    let count = speakers_with_targets(speakers, targets).len();
    ensure!(
        count >= FEWEST_SPEAKERS,
        "the population is too small: {count} speakers have target trials, and cross-validation needs {FEWEST_SPEAKERS}\n  \
         help: use {FEW_CALIBRATION_SPEAKERS} or more, each with recordings from two occasions"
    );
    Ok(count)
}

/// What a model keeps of the figures of its likelihood ratios.
pub(crate) fn validation_of(result: &SystemResult, speakers: usize, method: String) -> Validation {
    let points = result.curves.tradeoff.iter().filter(|point| point.threshold.is_finite());
    let mut validation = Validation::default();
    validation.method = method;
    validation.speakers = speakers;
    validation.targets = result.targets;
    validation.nontargets = result.nontargets;
    validation.eer = result.eer;
    validation.cllr = result.cllr;
    validation.min_cllr = result.min_cllr;
    validation.tippett = points.map(|point| [point.threshold, point.p_miss, point.p_fa]).collect();
    validation
}
