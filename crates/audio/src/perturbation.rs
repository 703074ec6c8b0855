//! How a copy of a recording differs from the recording.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A change that is made to a recording as it is read. It stays with the copy, so that later steps can ask what the
/// copy is, and need not know how it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Perturbation {
    speed: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    simulation: Option<Arc<str>>,
}

impl Perturbation {
    /// No change.
    pub const NONE: Self = Self { speed: 1.0, simulation: None };

    /// Playing `factor` times as fast, which also shifts the pitch and the formants.
    pub fn speed(factor: f64) -> Self {
        Self { speed: factor, simulation: None }
    }

    /// The same change, followed by the simulated condition called `name`.
    pub fn with_simulation(self, name: &str) -> Self {
        Self { simulation: Some(name.into()), ..self }
    }

    /// How many times as fast the copy is played.
    pub fn speed_factor(&self) -> f64 {
        self.speed
    }

    /// The name of its simulated condition, if it has one.
    pub fn simulation(&self) -> Option<&str> {
        self.simulation.as_deref()
    }

    /// Whether this is the recording itself.
    pub fn is_original(&self) -> bool {
        *self == Self::NONE
    }

    /// A name for the change of voice, if the copy sounds like another person. All copies of one speaker that have
    /// the same name are one new speaker.
    pub fn new_voice(&self) -> Option<String> {
        (self.speed != 1.0).then(|| format!("sp{}", self.speed))
    }

    /// The id of the copy of the recording `id`, such as `sp0.9-anna-1` or `anna-1-telephone`.
    pub fn copy_id(&self, id: &str) -> String {
        let voice = self.new_voice().map_or(String::new(), |voice| voice + "-");
        let condition = self.simulation().map_or(String::new(), |name| format!("-{name}"));
        format!("{voice}{id}{condition}")
    }
}
