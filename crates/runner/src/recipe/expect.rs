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

impl Range {
    fn has_limit(&self) -> bool {
        self.min.is_some() || self.max.is_some()
    }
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
        let entries = keys::flatten(&recipe.expect, &is_range);
        entries.into_iter().map(|(key, range)| Self::parse(recipe, key, range)).collect()
    }

    fn parse(recipe: &Recipe, key: String, range: toml::Value) -> Result<Self, Invalid> {
        let mut path = vec!["expect"];
        path.extend(key.split('.'));
        let not_a_range = || {
            let message = "this is not a range for a figure\n  help: write it like `\"plda.eer\" = { max = 0.16 }`";
            Invalid::new(&path, message)
        };
        let toml::Value::Table(range) = range else { return Err(not_a_range()) };
        let range: Range = layers::deserialize(range, &path)?;
        if !range.has_limit() {
            return Err(not_a_range());
        }

        let (subject, figure) = key.rsplit_once('.').ok_or_else(not_a_range)?;
        let figures = [results::FIGURES, identification::FIGURES, results::DIARIZATION_FIGURES].concat();
        if !figures.contains(&figure) {
            let help = keys::suggest(figure, &figures);
            return Err(Invalid::new(&path, format!("there is no such figure\n  help: {help}")));
        }

        let systems: Vec<&str> = recipe.enabled_systems().map(|(name, _)| name.as_str()).collect();
        // The lists of a folder `test/trials/` are known only with the corpus.
        let may_name_corpus_list =
            (recipe.data.trials.is_empty() || !recipe.data.test_conditions.is_empty()) && !systems.contains(&subject);
        let mut system = subject;
        let mut list = None;
        if let Some((before, last)) = subject.rsplit_once('.')
            && (recipe.data.trials.contains_key(last) || may_name_corpus_list)
        {
            system = before;
            list = Some(last.to_owned());
        }
        if !systems.contains(&system) {
            let help = keys::suggest(system, &systems);
            return Err(Invalid::new(&path, format!("there is no such system\n  help: {help}")));
        }
        Ok(Self { system: system.to_owned(), list, figure: figure.to_owned(), range, key })
    }

    /// A figure that the run did not produce does not meet its range.
    pub(crate) fn check(&self, results: &Results) -> Expectation {
        let value = self.verification_value(results).or_else(|| self.identification_value(results));
        let value = value.or_else(|| self.diarization_value(results));
        Expectation::new(&self.key, value, self.range.min, self.range.max)
    }

    fn verification_value(&self, results: &Results) -> Option<f64> {
        let system = results.systems.iter().find(|system| {
            let is_on_list = self.list.as_ref().is_none_or(|list| *list == system.trials);
            system.variant == BASE && system.name == self.system && is_on_list
        })?;
        system.figure(&self.figure)
    }

    fn diarization_value(&self, results: &Results) -> Option<f64> {
        results
            .diarization
            .iter()
            .find(|system| system.variant == BASE && system.name == self.system)?
            .figure(&self.figure)
    }

    fn identification_value(&self, results: &Results) -> Option<f64> {
        let system =
            results.identification.iter().find(|system| system.variant == BASE && system.name == self.system)?;
        system.figures.figure(&self.figure)
    }
}
