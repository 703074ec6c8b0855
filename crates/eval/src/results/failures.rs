//! Why a run does not count as a success.

use super::{Expectation, Results};

impl Results {
    /// A message for each variant that failed, and for each expectation that was not met.
    pub fn failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        for variant in &self.variants {
            if let Some(error) = &variant.error {
                failures.push(format!("variant `{}` failed: {error}", variant.name));
            }
        }
        for expectation in &self.expectations {
            if !expectation.met {
                failures.push(describe_unmet(expectation));
            }
        }
        failures
    }
}

fn describe_unmet(expectation: &Expectation) -> String {
    let finding = match expectation.value {
        Some(value) => format!("is {value:.4}"),
        None => "was not measured".to_owned(),
    };
    let mut limits = Vec::new();
    if let Some(min) = expectation.min {
        limits.push(format!("at least {min}"));
    }
    if let Some(max) = expectation.max {
        limits.push(format!("at most {max}"));
    }
    format!(
        "`{}` {finding}, and the recipe expects {}\n  help: if that is intended, change the recipe's [expect]",
        expectation.figure,
        limits.join(" and ")
    )
}
