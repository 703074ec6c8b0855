//! What people read in place of the recipe's names. File names and CSV files keep the recipe's own.

use ivlab_eval::results::{Results, VariantResult};
use serde_json::Value;

use crate::text::{printable, setting};

#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    results: &'a Results,
}

impl<'a> Names<'a> {
    pub(crate) fn new(results: &'a Results) -> Self {
        Self { results }
    }

    /// Whether the recipe gives `name` a display name.
    pub(crate) fn is_given(self, name: &str) -> bool {
        self.results.report.names.contains_key(name)
    }

    /// The display name of a variant, a system, a trial list, a condition or a swept key.
    pub(crate) fn show(self, name: &str) -> String {
        let settings = &self.results.report;
        if !settings.names.is_empty()
            && !self.is_given(name)
            && let Some(variant) = self.results.variants.iter().find(|variant| variant.name == name)
            && let Some(derived) = self.derive(variant)
        {
            return derived;
        }
        printable(settings.display_name(name))
    }

    /// A swept value.
    pub(crate) fn value(self, value: &Value) -> String {
        match value {
            Value::String(text) => printable(self.results.report.display_name(text)),
            other => setting(other),
        }
    }

    /// `key = value`, for each of some swept keys.
    pub(crate) fn changes<'c>(self, changes: impl IntoIterator<Item = (&'c String, &'c Value)>) -> String {
        let mut parts = Vec::new();
        for (key, value) in changes {
            let key = printable(self.results.report.display_name(key));
            parts.push(format!("{key} = {}", self.value(value)));
        }
        parts.join(", ")
    }

    /// A repeat is named after its original, and a point of a sweep after its keys and values.
    fn derive(self, variant: &VariantResult) -> Option<String> {
        let Some(original) = &variant.repeat_of else { return self.of_swept(variant) };
        let shown = if self.is_given(original) {
            printable(self.results.report.display_name(original))
        } else {
            self.of_swept(self.results.variants.iter().find(|known| known.name == *original)?)?
        };
        Some(format!("{shown}, seed {}", variant.seed))
    }

    fn of_swept(self, variant: &VariantResult) -> Option<String> {
        let has_named_key = variant.changes.keys().any(|key| self.is_given(key));
        let has_named_value = variant.changes.values().filter_map(Value::as_str).any(|text| self.is_given(text));
        (variant.swept && (has_named_key || has_named_value)).then(|| self.changes(&variant.changes))
    }
}
