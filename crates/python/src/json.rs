//! Settings from Python.

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

/// Reads settings, with an error that names the parameter.
pub(crate) fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    // Going through a value keeps line and column numbers, which the user never saw, out of the message.
    let value: serde_json::Value = serde_json::from_str(json)?;
    serde_path_to_error::deserialize(value.clone()).map_err(|error| {
        // Within a back end's table, serde does not know which key is at fault.
        let fault = if error.path().iter().len() == 0 { format!("{error}, in {value}") } else { error.to_string() };
        anyhow!("a parameter is not valid: {fault}\n  help: `help()` on the class or function lists them")
    })
}
