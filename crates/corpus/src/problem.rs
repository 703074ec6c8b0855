//! Faults that are collected, so that the user sees them all at once.

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Whether a run can go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// The data cannot be used as it is.
    Error,
    /// The data can be used, but the results may not mean what they seem to.
    Warning,
}

/// One kind of fault in a corpus.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// Whether a run can go on.
    pub severity: Severity,
    /// What is wrong and how often, the first few examples, and the remedy.
    pub message: String,
}

impl Problem {
    /// A problem that another check has found.
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        Self { severity, message: message.into() }
    }
}

/// Collects what checks find. Most checks yield an `Option<Error>`, which is passed here with its remedy.
#[derive(Default)]
pub(crate) struct Findings {
    found: Vec<(Severity, Error)>,
}

impl Findings {
    pub(crate) fn add(&mut self, severity: Severity, finding: impl Into<Option<Error>>) {
        if let Some(error) = finding.into() {
            self.found.push((severity, error));
        }
    }

    pub(crate) fn error(&mut self, finding: impl Into<Option<Error>>, remedy: &str) {
        self.add(Severity::Error, finding.into().map(|error| error.help(remedy)));
    }

    pub(crate) fn warn(&mut self, finding: impl Into<Option<Error>>, remedy: &str) {
        self.add(Severity::Warning, finding.into().map(|error| error.help(remedy)));
    }

    /// The value, or else `None` with the error noted.
    pub(crate) fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.add(Severity::Error, error);
                None
            }
        }
    }

    /// The warnings, or else the first error.
    pub(crate) fn into_warnings(self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (severity, finding) in self.found {
            if severity == Severity::Error {
                return Err(finding);
            }
            warnings.push(finding.to_string());
        }
        Ok(warnings)
    }

    pub(crate) fn into_problems(self) -> Vec<Problem> {
        self.found.into_iter().map(|(severity, error)| Problem::new(severity, error.to_string())).collect()
    }
}
