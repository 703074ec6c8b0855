//! Telling the user that an input lies outside what the model has seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use anyhow::Result;
use ivlab_system::{Model, Voiceprint};

use super::Out;
use crate::progress::warn;

/// The warnings about all inputs of one answer.
pub(super) struct Reliability<'a> {
    model: &'a Model,
    warnings: Vec<String>,
}

impl<'a> Reliability<'a> {
    pub(super) fn new(model: &'a Model) -> Self {
        Self { model, warnings: Vec::new() }
    }

    pub(super) fn check_recording(&mut self, name: impl Display, voiceprint: &Voiceprint) -> Result<()> {
        for warning in self.model.warnings(voiceprint)? {
            self.warnings.push(format!("{name}: {warning}"));
        }
        Ok(())
    }

    pub(super) fn check_count(&mut self, name: impl Display, enrollment: &[Voiceprint]) {
        if let Some(warning) = self.model.enrollment_warning(enrollment) {
            self.warnings.push(format!("{name}: {warning}"));
        }
    }

    /// It adds nothing to a warning about either side.
    pub(super) fn check_pair(&mut self, enrollment: &[Voiceprint], test: &Voiceprint) {
        if self.warnings.is_empty() {
            self.warnings.extend(self.model.pair_warning(enrollment, test).map(|warning| warning.to_string()));
        }
    }

    /// Checks a speaker of a speaker file.
    pub(super) fn check_speaker(&mut self, name: &str, enrollment: &[Voiceprint]) -> Result<()> {
        for (voiceprint, number) in enrollment.iter().zip(1..) {
            self.check_recording(format!("recording {number} of `{name}`"), voiceprint)?;
        }
        self.check_count(format!("`{name}`"), enrollment);
        Ok(())
    }

    /// `None` if the model cannot tell.
    pub(super) fn is_reliable(&self) -> Option<bool> {
        self.model.knows_its_limits().then_some(self.warnings.is_empty())
    }

    pub(super) fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The warnings go with the answer, and not to the error stream, so that a saved answer has them.
    pub(super) fn print_warnings(&self, out: Out<'_>) -> Result<()> {
        if !self.warnings.is_empty() {
            writeln!(
                out,
                "NOT RELIABLE: the input is outside what the model has seen, so its scores are not evidence."
            )?;
        }
        for warning in &self.warnings {
            writeln!(out, "  {warning}")?;
        }
        Ok(())
    }

    /// Says how far the scores can be trusted.
    pub(super) fn print_verdict(&self, out: Out<'_>) -> Result<()> {
        self.print_warnings(out)?;
        let note = match self.is_reliable() {
            _ if !self.model.is_calibrated() => {
                "Scores are NOT calibrated: they rank trials, but their size and the decision are not evidence. \
                 Train with `calibrate = true` for that."
            }
            Some(true) => {
                "Scores are calibrated, and the recordings' measures are within the range of the calibration."
            }
            Some(false) => return Ok(()),
            None => {
                "Scores are calibrated, for recordings like those that the model was trained on. \
                 This model cannot tell whether these are; one that is trained again can."
            }
        };
        Ok(writeln!(out, "{note}")?)
    }
}

/// Which of many recordings are outside what the model has seen.
#[derive(Default)]
pub(super) struct Tally {
    is_outside: Vec<bool>,
    ids_by_reason: BTreeMap<&'static str, Vec<String>>,
}

impl Tally {
    /// Adds the next recording. It has no voiceprint if no speech was found in it.
    pub(super) fn add(&mut self, model: &Model, id: &str, voiceprint: Option<&Voiceprint>) -> Result<()> {
        let reasons = match voiceprint {
            Some(voiceprint) => model.warnings(voiceprint)?.iter().map(|warning| warning.kind().describe()).collect(),
            None => BTreeSet::from(["no speech above the noise, so its trials have the score 0"]),
        };
        self.push(id, reasons);
        Ok(())
    }

    /// Adds an enrolled speaker, who counts as one recording.
    pub(super) fn add_speaker(&mut self, model: &Model, name: &str, recordings: &[Voiceprint]) -> Result<()> {
        let mut warnings = Vec::from_iter(model.enrollment_warning(recordings));
        for voiceprint in recordings {
            warnings.extend(model.warnings(voiceprint)?);
        }
        self.push(name, warnings.iter().map(|warning| warning.kind().describe()).collect());
        Ok(())
    }

    fn push(&mut self, id: &str, reasons: BTreeSet<&'static str>) {
        self.is_outside.push(!reasons.is_empty());
        for reason in reasons {
            self.ids_by_reason.entry(reason).or_default().push(id.to_owned());
        }
    }

    /// Counts the trials, which are pairs of places among the recordings, that have such a side.
    pub(super) fn warn(&self, trials: impl ExactSizeIterator<Item = [u32; 2]>) {
        let total = trials.len();
        let unreliable = trials.filter(|pair| pair.iter().any(|&side| self.is_outside[side as usize])).count();
        if unreliable == 0 {
            return;
        }
        let mut message = format!(
            "{unreliable} of {total} trials are not reliable, because a recording is outside what the model has seen"
        );
        for (reason, ids) in &self.ids_by_reason {
            message +=
                &format!("\n  {reason}: {} of {} recordings, such as {}", ids.len(), self.is_outside.len(), ids[0]);
        }
        let help = "`ivlab verify` gives the details of one trial; the recipe `robust` trains for more conditions";
        warn(&format!("{message}\n  help: {help}"));
    }
}
