//! Calibration and fusion of plain score files, as the BOSARIS toolkit does them.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ivlab_corpus::TrialList;
use ivlab_eval::Evaluator;
use ivlab_eval::results::Results;
use ivlab_math::Matrix;
use ivlab_scoring::Calibration;

use super::folds::Folds;
use super::{CALIBRATED, Recalibration, Remarks};
use crate::files::write_whole;

/// A calibration or fusion of some systems' scores, and its validation.
#[non_exhaustive]
pub struct FusedScores {
    /// It is fitted on all the trials.
    pub calibration: Calibration,
    /// The log-likelihood ratio of each of those trials. They are cross-validated if the speakers were given.
    pub llrs: Vec<f64>,
    /// The figures of `llrs`, as `calibrated`, and then those of each system.
    pub results: Results,
}

impl Recalibration<'_> {
    /// Fits one calibration to the scores that some named systems gave to labelled trials.
    ///
    /// `speakers` has the numbers of each trial's two speakers. Without it, nothing is cross-validated.
    pub fn of_scores(
        &self,
        systems: &[(&str, &[f64])],
        targets: &[bool],
        speakers: Option<Vec<[u32; 2]>>,
    ) -> Result<FusedScores> {
        let settings = &self.settings;
        settings.validate_for_scores().map_err(|invalid| self.layers.explain(invalid, &[]))?;
        ensure!(
            systems.iter().all(|(name, _)| *name != CALIBRATED),
            "a system is called `{CALIBRATED}`, as the result is\n  help: rename its file"
        );
        let scores = by_trial(systems.iter().map(|&(_, scores)| scores), targets.len())?;
        let no_quality = Matrix::zeros(targets.len(), 0);
        let mut remarks = Remarks::new(self.observer);
        let mut evaluator = Evaluator::new(targets.to_vec(), &settings.metrics)?;

        let mut llrs = if let Some(speakers) = speakers {
            ensure!(speakers.len() == targets.len(), "each trial needs its two speakers");
            remarks.check_size(&speakers, targets)?;
            let folds = Folds::new(&speakers, targets, settings.calibration.folds, settings.seed);
            evaluator = evaluator.with_speakers(speakers);
            folds.llrs(&scores, &no_quality, targets, settings.calibration.prior)?
        } else {
            remarks.warn(
                "the figures are those of the trials that the calibration is fitted on, so they are too good\n  \
                 help: give the speakers with `--utt2spk`, to cross-validate over them"
                    .into(),
            );
            let calibration =
                Calibration::fit(&scores, targets, settings.calibration.prior).context("cannot fit the calibration")?;
            scores.iter_rows().map(|scores| calibration.apply(scores)).collect()
        };
        let calibration = self.fit(&scores, &no_quality, targets, &mut llrs)?;
        let mut results = self.results(&evaluator, &llrs, systems, remarks)?;
        results.title = "Calibration of score files".into();
        Ok(FusedScores { calibration, llrs, results })
    }
}

impl FusedScores {
    /// The log-likelihood ratios of other trials. `systems` has each system's scores, in the order of the fit.
    pub fn apply(&self, systems: &[Vec<f64>]) -> Result<Vec<f64>> {
        let fitted = self.calibration.weights().len();
        ensure!(systems.len() == fitted, "the calibration is of {fitted} systems, not {}", systems.len());
        let scores = by_trial(systems.iter().map(Vec::as_slice), systems[0].len())?;
        let llrs: Vec<f64> = scores.iter_rows().map(|scores| self.calibration.apply(scores)).collect();
        ensure!(
            llrs.iter().all(|llr| llr.is_finite()),
            "a calibrated score is not finite\n  help: check the files for enormous scores"
        );
        Ok(llrs)
    }

    /// Writes a line `ENROLL TEST LLR` for each trial. An id that the list lacks is left out.
    pub fn write(path: &Path, trials: &TrialList, llrs: &[f64]) -> Result<()> {
        write_whole(path, |out| {
            for (&[enroll, test], llr) in trials.pairs.iter().zip(llrs) {
                let ids = [&trials.enroll_ids[enroll as usize], &trials.test_ids[test as usize]];
                for id in ids.into_iter().filter(|id| !id.is_empty()) {
                    let quote = if id.contains(char::is_whitespace) { "\"" } else { "" };
                    write!(out, "{quote}{id}{quote} ")?;
                }
                writeln!(out, "{llr}")?;
            }
            Ok(())
        })
    }
}

/// Trials × systems.
fn by_trial<'s>(systems: impl ExactSizeIterator<Item = &'s [f64]> + Clone, trials: usize) -> Result<Matrix<f64>> {
    ensure!(
        systems.len() > 0 && systems.clone().all(|scores| scores.len() == trials),
        "each system needs one score for each trial"
    );
    Ok(Matrix::from_rows(trials, systems).transpose())
}
