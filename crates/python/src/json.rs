//! Settings from Python.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

/// Reads settings, with an error that names the parameter.
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    // Going through a value keeps line and column numbers, which the user never saw, out of the message.
    let value: serde_json::Value = serde_json::from_str(json)?;
    serde_path_to_error::deserialize(value).map_err(|error| {
        anyhow!("a parameter is not valid: {error}\n  help: `help()` on the class or function lists them")
    })
}
