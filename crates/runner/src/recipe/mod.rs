//! Recipes: from TOML files and `--set` options to the checked settings of every variant of a study.

mod builtin;
mod condition;
mod diarization;
mod effective;
mod expect;
mod ignored;
mod invalid;
mod keys;
mod layers;
mod schema;
mod simulations;
mod sources;
mod study;
mod validate;

pub use builtin::{Builtin, builtins};
pub(crate) use condition::{CONDITION_NAMES, Condition};
pub(crate) use diarization::{Conversations, Tune};
pub(crate) use expect::Expect;
pub(crate) use ignored::CorpusFacts;
pub(crate) use invalid::{AtKey, Invalid};
pub(crate) use layers::{Layers, parse_file};
pub(crate) use schema::*;
pub(crate) use simulations::{CLEAN, TrialCondition};
pub use study::Study;
pub(crate) use study::Variant;
