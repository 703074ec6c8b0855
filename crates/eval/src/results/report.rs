//! The recipe's `[report]` table. It changes how figures are shown, and never a figure or a file's name.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::Error;

/// The rates at which an axis of a DET plot may end.
const DET_RATES: RangeInclusive<f64> = 1e-6..=0.99;

/// How the report names and draws things.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReportSettings {
    /// The least and the greatest error rate on both axes of the DET plots. Without it, they follow the results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub det_limits: Option<[f64; 2]>,
    /// What tables and plots call a variant, a system, a trial list, a condition, or a swept key or value.
    pub names: BTreeMap<String, String>,
}

impl ReportSettings {
    /// The display name of `name`, or else `name` itself.
    pub fn display_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.names.get(name).map_or(name, String::as_str)
    }

    /// Checks every value's range.
    pub fn validate(&self) -> Result<(), Error> {
        if let Some([low, high]) = self.det_limits
            && !(DET_RATES.contains(&low) && DET_RATES.contains(&high) && low < high)
        {
            return Err(Error::Setting {
                key: "det_limits",
                problem: format!("is [{low}, {high}]"),
                remedy: "give two rates from 0.000001 to 0.99, the lower first; [0.001, 0.5] is 0.1% to 50%",
            });
        }
        if let Some((name, _)) = self.names.iter().find(|(_, shown)| shown.trim().is_empty()) {
            return Err(Error::Setting {
                key: "names",
                problem: format!("gives {name:?} an empty name"),
                remedy: "write the name that tables and plots should show, or remove the entry",
            });
        }
        Ok(())
    }
}
