//! Recipes: from TOML files and `--set` options to the checked settings of every variant of a study.

mod builtin;
mod expect;
mod keys;
mod layers;
mod schema;
mod study;
mod validate;

pub use builtin::{Builtin, builtins};
pub(crate) use expect::Expect;
pub(crate) use layers::parse_file;
pub(crate) use schema::*;
pub use study::Study;
pub(crate) use study::Variant;
pub(crate) use validate::{AtKey, Invalid};
