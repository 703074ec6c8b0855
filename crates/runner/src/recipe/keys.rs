//! Dotted keys and the merging of tables.

use anyhow::{Result, anyhow};
use toml::{Table, Value};

/// Splits a dotted key by TOML's rules, so that a part in quotes may hold dots.
pub(super) fn split(key: &str) -> Result<Vec<String>> {
    let not_a_key =
        || anyhow!("`{key}` is not a recipe key\n  help: write it like `ivector.dim`, with unusual names in quotes");
    let mut value = Value::Table(format!("{key} = 0").parse().map_err(|_| not_a_key())?);
    let mut path = Vec::new();
    while let Value::Table(table) = value {
        let [(name, inner)] = <[_; 1]>::try_from(table.into_iter().collect::<Vec<_>>()).map_err(|_| not_a_key())?;
        path.push(name);
        value = inner;
    }
    Ok(path)
}

/// A table that holds just `value`, at `path`.
pub(super) fn nest(path: &[String], value: Value) -> Table {
    let wrap = |value, name: &String| Value::Table(Table::from_iter([(name.clone(), value)]));
    match path.iter().rev().fold(value, wrap) {
        Value::Table(table) => table,
        _ => Table::new(),
    }
}

/// Tables merge, and everything else replaces. So does a back end of another kind, whose keys are its own.
pub(super) fn merge(base: &mut Table, changes: Table) {
    for (name, value) in changes {
        match (base.get_mut(&name), value) {
            (Some(Value::Table(old)), Value::Table(new)) if !(name == "backend" && changes_kind(old, &new)) => {
                merge(old, new)
            }
            (_, value) => drop(base.insert(name, value)),
        }
    }
}

fn changes_kind(old: &Table, new: &Table) -> bool {
    new.get("kind").is_some_and(|kind| Some(kind) != old.get("kind"))
}

/// The values of a table whose keys may be quoted (`"a.b" = 1`) or not (`a.b = 1`), each with its whole dotted key.
/// A table for which `is_value` holds is not entered.
pub(super) fn flatten(table: &Table, is_value: &impl Fn(&Table) -> bool) -> Vec<(String, Value)> {
    let entry = |(name, value): (&String, &Value)| match value {
        Value::Table(inner) if !is_value(inner) => {
            flatten(inner, is_value).into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
        }
        _ => vec![(name.clone(), value.clone())],
    };
    table.iter().flat_map(entry).collect()
}

/// Names the nearest of the valid words, if any is near, and lists them all.
pub(super) fn suggest<S: AsRef<str>>(typed: &str, valid: &[S]) -> String {
    const NEAR: f64 = 0.9;
    let typed = typed.to_lowercase();
    // The first measure forgives a slip of the fingers, and the second a shortened word.
    let similarity = |word: &str| {
        let word = word.to_lowercase();
        strsim::normalized_damerau_levenshtein(&typed, &word) + strsim::jaro_winkler(&typed, &word)
    };
    let words = || valid.iter().map(AsRef::as_ref);
    let all = words().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ");
    match words().map(|word| (similarity(word), word)).max_by(|a, b| a.0.total_cmp(&b.0)) {
        None => "remove it".into(),
        Some(_) if valid.len() == 1 => format!("did you mean {all}?"),
        Some((similarity, nearest)) if similarity >= NEAR => format!("did you mean `{nearest}`? The choices are {all}"),
        Some(_) => format!("the choices are {all}"),
    }
}

#[cfg(test)]
mod tests {
    use super::suggest;

    #[test]
    fn only_a_near_word_is_suggested() {
        let valid = ["dim", "iterations", "minimum_divergence", "update_residual"];
        for (typed, meant) in [("dmi", 0), ("DIM", 0), ("dimension", 0), ("iters", 1), ("min_divergence", 2)] {
            assert!(suggest(typed, &valid).starts_with(&format!("did you mean `{}`", valid[meant])), "{typed}");
        }
        assert!(suggest("colour", &valid).starts_with("the choices are `dim`, "));
    }
}
