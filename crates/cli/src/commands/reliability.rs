//! Telling the user that an input lies outside what the model has seen.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use ivlab_system::internal::Reliability;
use ivlab_system::{Model, Voiceprint};

use super::Out;
use crate::progress::warn;

/// The warnings go with the answer, and not to the error stream, so that a saved answer has them.
pub(super) fn print_warnings(reliability: &Reliability<'_>, out: Out<'_>) -> Result<()> {
    if !reliability.warnings().is_empty() {
        writeln!(out, "NOT RELIABLE: the input is outside what the model has seen, so its scores are not evidence.")?;
    }
    for warning in reliability.warnings() {
        writeln!(out, "  {warning}")?;
    }
    Ok(())
}

/// Says how far the scores can be trusted.
pub(super) fn print_verdict(reliability: &Reliability<'_>, out: Out<'_>) -> Result<()> {
    print_warnings(reliability, out)?;
    let note = match reliability.is_reliable() {
        _ if !reliability.model().is_calibrated() => {
            "Scores are NOT calibrated: they rank trials, but their size and the decision are not evidence. \
             Train with `calibrate = true` for that."
        }
        Some(true) => "Scores are calibrated, and the recordings' measures are within the range of the calibration.",
        Some(false) => return Ok(()),
        None => {
            "Scores are calibrated, for recordings like those that the model was trained on. \
             This model cannot tell whether these are; one that is trained again can."
        }
    };
    Ok(writeln!(out, "{note}")?)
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
