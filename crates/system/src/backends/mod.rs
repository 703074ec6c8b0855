//! Back ends: what turns the two sides of a trial into a score.
//!
//! A new one is a module and a line in `registry!` below. It then has its recipe table, its place in `model.h5`,
//! normalisation, calibration and the conformance tests.

mod backend;
#[cfg(test)]
mod conformance;
mod cosine;
mod gmm_ubm;
mod heavy_tailed;
mod plda;
mod psda;
mod vectors;

use std::any::Any;
use std::path::PathBuf;

use anyhow::{Result, bail};
pub(crate) use backend::not_registered;
pub use backend::{Backend, Scorer};
pub(crate) use cosine::Cosine;
pub use cosine::CosineSettings;
pub use gmm_ubm::{ADAPTED_BYTES_PER_ROUND, GmmUbmSettings};
pub use plda::{Plda, gaussian_form};
use serde::{Deserialize, Serialize};
pub(crate) use vectors::VectorScorer;
pub use vectors::{EnrolledVectors, VectorBackend, VectorModel};

macro_rules! registry {
    ($($kind:literal => $variant:ident($settings:ty),)*) => {
        /// A system's `backend` table.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "kind", expecting = "a table such as { kind = \"two-cov\" }")]
        #[non_exhaustive]
        pub enum BackendSettings {
            $(#[doc = concat!("`kind = \"", $kind, "\"`")] #[serde(rename = $kind)] $variant($settings),)*
            /// `kind = "fusion"`
            #[serde(rename = "fusion")]
            Fusion(Fusion),
            /// `kind = "choice"`
            #[serde(rename = "choice")]
            Choice(Choice),
            /// `kind = "scores"`
            #[serde(rename = "scores")]
            Scores(ScoreFiles),
        }

        impl BackendSettings {
            /// Every registered back end, with its default settings.
            #[cfg(test)]
            fn all() -> Vec<Self> {
                vec![$(Self::$variant(Default::default())),*]
            }

            /// The back end that this table describes. A fusion, a choice and score files have none.
            pub fn backend(&self) -> Result<&dyn Backend> {
                match self {
                    $(Self::$variant(settings) => Ok(settings),)*
                    Self::Fusion(_) | Self::Choice(_) | Self::Scores(_) => bail!("this system has no model of its own"),
                }
            }

            /// The table that describes `backend`, if it is a registered one.
            pub(crate) fn describing(backend: &dyn Any) -> Option<Self> {
                $(if let Some(settings) = backend.downcast_ref::<$settings>() {
                    return Some(Self::$variant(settings.clone()));
                })*
                None
            }
        }
    };
}

registry! {
    "cosine" => Cosine(CosineSettings),
    "two-cov" => TwoCov(ivlab_plda_two_cov::Settings),
    "gplda" => Gplda(ivlab_plda_msr::SimplifiedSettings),
    "full-plda" => FullPlda(ivlab_plda_msr::FullSettings),
    "ht-plda" => HtPlda(ivlab_plda_heavy_tailed::Settings),
    "psda" => Psda(ivlab_psda::Settings),
    "gmm-ubm" => GmmUbm(GmmUbmSettings),
}

/// A weighted sum of other systems' scores. The weights are fitted as a calibration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Fusion {
    /// The names of those systems.
    pub systems: Vec<String>,
}

/// The one of some other systems that is best on held-out speakers, calibrated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Choice {
    /// Their names, the simplest first. A later one is taken only if it is significantly better.
    pub systems: Vec<String>,
}

/// Scores that another toolkit has computed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ScoreFiles {
    /// Those of the test trials.
    pub test: PathBuf,
    /// Those of the trials of `dev/`, which calibration and fusion need.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dev: Option<PathBuf>,
}
