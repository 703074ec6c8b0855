//! The error for a simulation's settings.

use std::fmt;

use crate::Error;

/// A setting that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InvalidSimulation {
    /// The setting, such as `noise.snr`.
    pub key: String,
    /// What is wrong, as the rest of a sentence that starts with the key, such as `is 400`.
    pub problem: String,
    /// How to go on.
    pub remedy: String,
}

impl InvalidSimulation {
    pub(super) fn new(key: &str, problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { key: key.to_owned(), problem: problem.into(), remedy: remedy.into() }
    }

    /// Puts the name of the effect before the key.
    pub(super) fn within(self, effect: &str) -> Self {
        Self { key: format!("{effect}.{}", self.key), ..self }
    }
}

impl fmt::Display for InvalidSimulation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}` {}; {}", self.key, self.problem, self.remedy)
    }
}

impl std::error::Error for InvalidSimulation {}

impl From<InvalidSimulation> for Error {
    fn from(fault: InvalidSimulation) -> Self {
        Self::new(format!("the simulation's `{}` {}", fault.key, fault.problem)).help(fault.remedy)
    }
}
