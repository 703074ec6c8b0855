//! Whether one answer can be relied on.

use std::fmt::Display;

use anyhow::Result;

use super::{Model, Voiceprint};

/// The warnings about all inputs of one answer.
pub struct Reliability<'a> {
    model: &'a Model,
    warnings: Vec<String>,
}

impl<'a> Reliability<'a> {
    /// None so far.
    pub fn new(model: &'a Model) -> Self {
        Self { model, warnings: Vec::new() }
    }

    /// Checks one recording.
    pub fn check_recording(&mut self, name: impl Display, voiceprint: &Voiceprint) -> Result<()> {
        for warning in self.model.warnings(voiceprint)? {
            self.warnings.push(format!("{name}: {warning}"));
        }
        Ok(())
    }

    /// Adds what [`Model::warning_of_voices`] has said of a recording.
    pub fn add_voices(&mut self, warning: Option<String>) {
        self.warnings.extend(warning);
    }

    /// Checks the number of a speaker's recordings.
    pub fn check_count(&mut self, name: impl Display, enrollment: &[Voiceprint]) {
        if let Some(warning) = self.model.enrollment_warning(enrollment) {
            self.warnings.push(format!("{name}: {warning}"));
        }
    }

    /// It adds nothing to a warning about either side.
    pub fn check_pair(&mut self, enrollment: &[Voiceprint], test: &Voiceprint) {
        if self.warnings.is_empty() {
            self.warnings.extend(self.model.pair_warning(enrollment, test).map(|warning| warning.to_string()));
        }
    }

    /// Checks a speaker of a speaker file.
    pub fn check_speaker(&mut self, name: &str, enrollment: &[Voiceprint]) -> Result<()> {
        for (voiceprint, number) in enrollment.iter().zip(1..) {
            self.check_recording(format!("recording {number} of `{name}`"), voiceprint)?;
        }
        self.check_count(format!("`{name}`"), enrollment);
        Ok(())
    }

    /// `None` if the model cannot tell.
    pub fn is_reliable(&self) -> Option<bool> {
        self.model.knows_its_limits().then_some(self.warnings.is_empty())
    }

    /// Each names its input.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The model whose limits these are.
    pub fn model(&self) -> &Model {
        self.model
    }
}
