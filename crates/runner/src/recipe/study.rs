//! A recipe with its sweeps, ablations and seeds expanded into variants.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use ivlab_eval::results::BASE;
use toml::{Table, Value};

use super::layers::{Layers, deserialize};
use super::{AtKey, Expect, Invalid, Recipe, keys};

const MOST_VARIANTS: usize = 1000;
/// Keys that describe the study itself, and so cannot vary within it.
const STUDY_KEYS: [&str; 6] = ["extends", "seeds", "sweep", "ablations", "expect", "expect_corpus"];

type Changes = Vec<(String, Value)>;

/// A loaded recipe: the base, and every variant that it asks for.
#[derive(Clone, Debug)]
pub struct Study {
    pub(crate) name: String,
    /// The base comes first.
    pub(crate) variants: Vec<Variant>,
    pub(crate) expect: Vec<Expect>,
    layers: Layers,
}

#[derive(Clone, Debug)]
pub(crate) struct Variant {
    pub name: String,
    pub changes: Changes,
    pub repeat_of: Option<String>,
    pub recipe: Recipe,
    /// The table that made it: `sweep`, `ablations.NAME`, or none.
    origin: Vec<String>,
}

impl Variant {
    pub(crate) fn is_swept(&self) -> bool {
        self.origin == ["sweep"]
    }

    /// Checks the values. A variant that fails here does not stop the others.
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        self.recipe.validate()
    }
}

impl Study {
    /// Loads a recipe file or a built-in, and applies `overrides` of the form `KEY=VALUE`.
    /// An unknown key or a value of the wrong type, in any variant, is an error.
    pub fn load(recipe: &str, overrides: &[String]) -> Result<Self> {
        let layers = Layers::load(recipe, overrides)?;
        let table = layers.merged();
        let explain = |invalid| layers.explain(invalid, &[]);
        let base = parse(table.clone()).map_err(explain)?;
        base.validate().map_err(explain)?;
        let expect = Expect::parse_all(&base).map_err(explain)?;

        let mut variants = Vec::new();
        for (name, origin, changes) in outline(&base).map_err(explain)? {
            let recipe = apply(&table, &changes).map_err(|invalid| layers.explain(invalid, &origin))?;
            variants.push(Variant { name, changes, repeat_of: None, recipe, origin });
        }
        let repeats: Vec<Variant> = variants.iter().flat_map(|variant| repeats(variant, &base.seeds)).collect();
        variants.extend(repeats);
        let mut names = HashSet::new();
        for variant in &variants {
            // Variants name folders, and some file systems ignore case.
            let is_new = names.insert(variant.name.to_lowercase());
            ensure!(
                is_new,
                "two variants are called `{}`\n  help: rename the ablation, or remove the repeated value or seed",
                variant.name
            );
        }
        let name = Path::new(recipe).file_stem().map_or(recipe.into(), |stem| stem.to_string_lossy().into_owned());
        Ok(Self { name, variants, expect, layers })
    }

    /// The recipe as TOML, with every value resolved. Loading it gives the same study.
    pub fn resolved(&self) -> Result<String> {
        Ok(toml::to_string(self.base())?)
    }

    /// The settings of the recipe's own front end.
    pub fn features(&self) -> &ivlab_features::Settings {
        &self.base().features
    }

    /// The seed of the base variant.
    pub fn seed(&self) -> u64 {
        self.base().seed
    }

    pub(crate) fn base(&self) -> &Recipe {
        &self.variants[0].recipe
    }

    /// Adds the file and line to a complaint about one of a variant's values.
    pub(crate) fn explain(&self, variant: &Variant, invalid: Invalid) -> anyhow::Error {
        self.layers.explain(invalid, &variant.origin)
    }
}

fn parse(table: Table) -> Result<Recipe, Invalid> {
    let mut recipe: Recipe = deserialize(table, &[])?;
    let shared = Table::try_from(recipe.front_end(None)).at(&["front_ends"])?;
    for (name, changes) in &recipe.front_ends {
        let mut table = shared.clone();
        keys::merge(&mut table, changes.clone());
        recipe.resolved_front_ends.insert(name.clone(), deserialize(table, &["front_ends", name])?);
    }
    if recipe.primary.is_empty() {
        let first = recipe.enabled_systems().next().map(|(name, _)| name.clone());
        recipe.primary = first.unwrap_or_default();
    }
    Ok(recipe)
}

fn apply(base: &Table, changes: &Changes) -> Result<Recipe, Invalid> {
    let mut table = base.clone();
    // A back end's kind resets its other keys, so it changes first.
    let (kinds, others): (Vec<_>, Vec<_>) = changes.iter().partition(|(key, _)| key.ends_with("backend.kind"));
    for (key, value) in kinds.into_iter().chain(others) {
        let path = keys::split(key).at(&[key])?;
        let fixed =
            "this key describes the whole study, and cannot vary within it\n  help: set it at the top of the recipe";
        Invalid::unless(!STUDY_KEYS.contains(&path[0].as_str()), &[&path[0]], fixed)?;
        keys::merge(&mut table, keys::nest(&path, value.clone()));
    }
    let recipe = parse(table)?;
    // A mistyped system is an unknown key too, though it parses as a new system without a back end.
    if let Some((name, _)) = recipe.enabled_systems().find(|(_, system)| system.backend.is_none()) {
        let known: Vec<_> = recipe.systems.keys().filter(|known| *known != name).collect();
        return Err(Invalid::new(
            &["systems", name],
            format!("there is no such system\n  help: {}", keys::suggest(name, &known)),
        ));
    }
    let is_used = |name: &str| recipe.systems.values().any(|system| system.front_end.as_deref() == Some(name));
    let is_old = |name: &str| base.get("front_ends").is_some_and(|known| known.get(name).is_some());
    if let Some(name) = recipe.front_ends.keys().find(|name| !is_used(name) && !is_old(name)) {
        return Err(Invalid::new(
            &["front_ends", name],
            "there is no such front end\n  help: check its name, or give it to a system as `front_end`",
        ));
    }
    Ok(recipe)
}

/// Each variant's name, origin and changes, before repetition over seeds.
fn outline(base: &Recipe) -> Result<Vec<(String, Vec<String>, Changes)>, Invalid> {
    let mut axes = Vec::new();
    for (key, values) in keys::flatten(&base.sweep, &|_| false) {
        let Some(values) = values.as_array().filter(|values| !values.is_empty()) else {
            let path: Vec<&str> = std::iter::once("sweep").chain(key.split('.')).collect();
            return Err(Invalid::new(
                &path,
                "a sweep needs a list of at least one value\n  help: write it like `\"ivector.dim\" = [100, 200]`",
            ));
        };
        axes.push((key, values.clone()));
    }
    let grid_len = axes.iter().map(|(_, values)| values.len()).reduce(usize::saturating_mul).unwrap_or(0);
    let repeats = base.seeds.iter().filter(|&&seed| seed != base.seed).count();
    let total = grid_len.saturating_add(1 + base.ablations.len()).saturating_mul(1 + repeats);
    let too_many = format!(
        "the study has {total} variants, and the limit is {MOST_VARIANTS}\n  help: sweep fewer values, or split it into recipes, which share one cache"
    );
    Invalid::unless(total <= MOST_VARIANTS, &[if grid_len > 0 { "sweep" } else { "seeds" }], too_many)?;

    let mut variants = vec![(BASE.to_owned(), Vec::new(), Changes::new())];
    for point in 0..grid_len {
        let mut stride = grid_len;
        let pick = |(key, values): &(String, Vec<Value>)| {
            stride /= values.len();
            (key.clone(), values[point / stride % values.len()].clone())
        };
        let changes: Changes = axes.iter().map(pick).collect();
        let labels: Vec<String> = changes.iter().map(|(key, value)| format!("{key}={}", label(value))).collect();
        variants.push((labels.join(","), vec!["sweep".to_owned()], changes));
    }
    for (name, changes) in &base.ablations {
        let changes = keys::flatten(changes, &Table::is_empty);
        let empty =
            "an ablation needs a name and at least one change\n  help: give it a line such as `\"ivector.dim\" = 100`";
        Invalid::unless(!changes.is_empty() && !name.is_empty(), &["ablations", name], empty)?;
        variants.push((name.clone(), vec!["ablations".to_owned(), name.clone()], changes));
    }
    Ok(variants)
}

fn label(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(label).collect::<Vec<_>>().join(",")),
        Value::Table(table) => {
            format!(
                "{{{}}}",
                table.iter().map(|(key, value)| format!("{key}={}", label(value))).collect::<Vec<_>>().join(",")
            )
        }
        other => other.to_string(),
    }
}

fn repeats<'a>(variant: &'a Variant, seeds: &'a [u64]) -> impl Iterator<Item = Variant> + 'a {
    seeds.iter().filter(|&&seed| seed != variant.recipe.seed).map(|&seed| {
        let mut repeat = variant.clone();
        repeat.name = format!("{}@seed={seed}", variant.name);
        repeat.repeat_of = Some(variant.name.clone());
        repeat.recipe.seed = seed;
        repeat
    })
}
