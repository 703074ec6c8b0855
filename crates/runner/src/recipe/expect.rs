//! The recipe's `[expect]` table.

use ivlab_eval::identification;
use ivlab_eval::results::{self, BASE, Expectation, Results};
use serde::Deserialize;

use super::{Invalid, Recipe, keys, layers};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Range {
    min: Option<f64>,
    max: Option<f64>,
}

/// The allowed range of one figure of the base variant: `SYSTEM.FIGURE`, or `SYSTEM.LIST.FIGURE`.
#[derive(Clone, Debug)]
pub(crate) struct Expect {
    key: String,
    system: String,
    list: Option<String>,
    figure: String,
    range: Range,
}

impl Expect {
    pub(super) fn parse_all(recipe: &Recipe) -> Result<Vec<Self>, Invalid> {
        let is_range = |table: &toml::Table| !table.values().any(toml::Value::is_table);
        keys::flatten(&recipe.expect, &is_range)
            .into_iter()
            .map(|(key, range)| Self::parse(recipe, key, range))
            .collect()
    }

    fn parse(recipe: &Recipe, key: String, range: toml::Value) -> Result<Self, Invalid> {
        let path: Vec<&str> = std::iter::once("expect").chain(key.split('.')).collect();
        let form = || {
            Invalid::new(
                &path,
                "this is not a range for a figure\n  help: write it like `\"plda.eer\" = { max = 0.16 }`",
            )
        };
        let toml::Value::Table(range) = range else { return Err(form()) };
        let range: Range = layers::deserialize(range, &path)?;
        let (subject, figure) = key.rsplit_once('.').filter(|_| range.min.or(range.max).is_some()).ok_or_else(form)?;
        let figures = [results::FIGURES, identification::FIGURES].concat();
        Invalid::unless(
            figures.contains(&figure),
            &path,
            format!("there is no such figure\n  help: {}", keys::suggest(figure, &figures)),
        )?;
        let (system, list) = match subject.rsplit_once('.') {
            Some((system, list)) if recipe.data.trials.contains_key(list) => (system, Some(list.to_owned())),
            _ => (subject, None),
        };
        let systems: Vec<&str> = recipe.enabled_systems().map(|(name, _)| name.as_str()).collect();
        Invalid::unless(
            systems.contains(&system),
            &path,
            format!("there is no such system\n  help: {}", keys::suggest(system, &systems)),
        )?;
        Ok(Self { system: system.to_owned(), list, figure: figure.to_owned(), range, key })
    }

    /// A figure that the run did not produce does not meet its range.
    pub(crate) fn check(&self, results: &Results) -> Expectation {
        let is_ours = |variant: &str, name: &str| variant == BASE && name == self.system;
        let verification = results.systems.iter().find(|system| {
            is_ours(&system.variant, &system.name) && self.list.as_ref().is_none_or(|list| *list == system.trials)
        });
        let identification = results.identification.iter().find(|system| is_ours(&system.variant, &system.name));
        let Range { min, max } = self.range;
        let mut outcome = Expectation::default();
        outcome.value = verification
            .and_then(|system| system.figure(&self.figure))
            .or_else(|| identification?.figures.figure(&self.figure));
        outcome.met =
            outcome.value.is_some_and(|value| min.is_none_or(|min| value >= min) && max.is_none_or(|max| value <= max));
        (outcome.figure, outcome.min, outcome.max) = (self.key.clone(), min, max);
        outcome
    }
}
