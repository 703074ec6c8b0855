//! A recipe with its sweeps, ablations and seeds expanded into variants.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use ivlab_audio::ReadOptions;
use ivlab_eval::results::BASE;
use toml::{Table, Value};

use super::layers::{Layers, deserialize};
use super::{AtKey, Expect, Invalid, Recipe, System, keys};

const MOST_VARIANTS: usize = 1000;
/// Keys that describe the study itself, and so cannot vary within it.
const STUDY_KEYS: [&str; 6] = ["extends", "seeds", "sweep", "ablations", "expect", "expect_corpus"];

/// Dotted keys, each with its new value.
type Changes = Vec<(String, Value)>;

/// A loaded recipe: the base, and every variant that it asks for.
#[derive(Clone, Debug)]
pub struct Study {
    pub(crate) name: String,
    /// The base comes first.
    pub(crate) variants: Vec<Variant>,
    pub(crate) expect: Vec<Expect>,
    layers: Layers,
    /// The keys that the user set for the whole study.
    chosen: Vec<Vec<String>>,
}

/// A key that the user set.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ChosenKey {
    pub path: Vec<String>,
    origin: Origin,
}

#[derive(Clone, Debug)]
pub(crate) struct Variant {
    pub name: String,
    pub changes: Changes,
    pub repeat_of: Option<String>,
    pub recipe: Recipe,
    origin: Origin,
}

/// The part of the recipe that asks for a variant. A repeat with another seed has the origin of what it repeats.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Origin {
    Base,
    Sweep,
    Ablation(String),
}

impl Origin {
    /// The path of the table that holds the variant's changes.
    fn table_path(&self) -> Vec<String> {
        match self {
            Self::Base => Vec::new(),
            Self::Sweep => vec!["sweep".to_owned()],
            Self::Ablation(name) => vec!["ablations".to_owned(), name.clone()],
        }
    }
}

/// A variant whose changes have not been applied yet.
struct VariantSpec {
    name: String,
    origin: Origin,
    changes: Changes,
}

/// One key of a sweep, and the values that it takes.
struct Axis {
    key: String,
    values: Vec<Value>,
}

impl Variant {
    pub(crate) fn is_swept(&self) -> bool {
        self.origin == Origin::Sweep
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
        let name = Path::new(recipe).file_stem().map_or(recipe.into(), |stem| stem.to_string_lossy().into_owned());
        Self::of_layers(name, Layers::load(recipe, overrides)?)
    }

    /// As [`Study::load`] for a recipe's TOML. A file that it extends is sought from the current folder.
    pub fn from_toml(name: &str, text: &str, overrides: &[String]) -> Result<Self> {
        Self::of_layers(name.to_owned(), Layers::of_text(name, text, overrides)?)
    }

    fn of_layers(name: String, layers: Layers) -> Result<Self> {
        let table = layers.merged();
        let explain = |invalid| layers.explain(invalid, &[]);
        let base = parse(table.clone()).map_err(explain)?;
        base.validate().map_err(explain)?;
        let expect = Expect::parse_all(&base).map_err(explain)?;

        let mut variants = Vec::new();
        for VariantSpec { name, origin, changes } in list_variants(&base).map_err(explain)? {
            let recipe = apply(&table, &changes).map_err(|invalid| layers.explain(invalid, &origin.table_path()))?;
            variants.push(Variant { name, changes, repeat_of: None, recipe, origin });
        }
        variants.extend(repeat_with_seeds(&variants, &base.seeds));
        check_names_differ(&variants)?;

        let chosen = layers.chosen_keys(&Table::try_from(with_default_values(&base))?);
        Ok(Self { name, variants, expect, layers, chosen })
    }

    /// The recipe as TOML, with every value resolved. Loading it gives the same study.
    pub fn resolved(&self) -> Result<String> {
        Ok(toml::to_string(self.base())?)
    }

    /// The recipe's file, and the files that it extends.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.layers.files()
    }

    /// The settings of the recipe's own front end.
    pub fn features(&self) -> &ivlab_features::Settings {
        &self.base().features
    }

    /// How the base variant reads audio: its `data.channel` and `data.decoder`.
    pub fn read_options(&self) -> ReadOptions {
        let data = &self.base().data;
        ReadOptions::new(data.channel, data.decoder)
    }

    /// The base variant's `data.root`.
    pub fn data_root(&self) -> Option<&Path> {
        self.base().data.root.as_deref()
    }

    /// The seed of the base variant.
    pub fn seed(&self) -> u64 {
        self.base().seed
    }

    pub(crate) fn base(&self) -> &Recipe {
        &self.variants[0].recipe
    }

    /// The keys that the user set for the whole study, and those that the variant changes.
    pub(crate) fn chosen_keys(&self, variant: &Variant) -> Vec<ChosenKey> {
        let mut chosen: Vec<_> =
            self.chosen.iter().map(|path| ChosenKey { path: path.clone(), origin: Origin::Base }).collect();
        for (key, value) in &variant.changes {
            let change = keys::nest(&keys::split(key).unwrap_or_default(), value.clone());
            let paths = keys::paths_in(&change).into_iter();
            chosen.extend(paths.map(|path| ChosenKey { path, origin: variant.origin.clone() }));
        }
        chosen
    }

    /// The file and line that set a key.
    pub(crate) fn place_of(&self, key: &ChosenKey) -> String {
        self.layers.place_of(&key.path, &key.origin.table_path())
    }

    /// Adds the file and line to a complaint about one of a variant's values.
    pub(crate) fn explain(&self, variant: &Variant, invalid: Invalid) -> anyhow::Error {
        self.layers.explain(invalid, &variant.origin.table_path())
    }
}

/// A recipe with the systems of `recipe`, and with the default value of every key.
fn with_default_values(recipe: &Recipe) -> Recipe {
    let system = System { normalization: Some(Default::default()), ..System::default() };
    Recipe { systems: recipe.systems.keys().map(|name| (name.clone(), system.clone())).collect(), ..Recipe::default() }
}

/// Reads a recipe, and fills in its front ends and its primary system.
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

/// The recipe that results from making `changes` to the `base` table.
fn apply(base: &Table, changes: &Changes) -> Result<Recipe, Invalid> {
    let mut table = base.clone();
    // A back end's kind resets its other keys, so it changes first.
    let (kinds, others): (Vec<_>, Vec<_>) = changes.iter().partition(|(key, _)| key.ends_with("backend.kind"));
    for (key, value) in kinds.into_iter().chain(others) {
        let path = keys::split(key).at(&[key])?;
        let top_key = path[0].as_str();
        if STUDY_KEYS.contains(&top_key) {
            let message = "this key describes the whole study, and cannot vary within it\n  help: set it at the top of the recipe";
            return Err(Invalid::new(&[top_key], message));
        }
        keys::merge(&mut table, keys::nest(&path, value.clone()));
    }
    let recipe = parse(table)?;
    check_system_names(&recipe)?;
    check_front_end_names(&recipe, base)?;
    Ok(recipe)
}

/// A change to a mistyped system parses as a new system without a back end.
fn check_system_names(recipe: &Recipe) -> Result<(), Invalid> {
    for (name, system) in recipe.enabled_systems() {
        if system.backend.is_none() {
            let others: Vec<&String> = recipe.systems.keys().filter(|other| *other != name).collect();
            let help = keys::suggest(name, &others);
            return Err(Invalid::new(&["systems", name], format!("there is no such system\n  help: {help}")));
        }
    }
    Ok(())
}

/// A change to a mistyped front end parses as a new front end that no system uses.
fn check_front_end_names(recipe: &Recipe, base: &Table) -> Result<(), Invalid> {
    for name in recipe.front_ends.keys() {
        let is_used = recipe.systems.values().any(|system| system.front_end.as_ref() == Some(name));
        let is_in_base = base.get("front_ends").is_some_and(|front_ends| front_ends.get(name).is_some());
        if !is_used && !is_in_base {
            let message = "there is no such front end\n  help: check its name, or give it to a system as `front_end`";
            return Err(Invalid::new(&["front_ends", name], message));
        }
    }
    Ok(())
}

/// The base, each point of the sweep's grid, and each ablation.
fn list_variants(base: &Recipe) -> Result<Vec<VariantSpec>, Invalid> {
    let axes = sweep_axes(&base.sweep)?;
    let axis_lengths = axes.iter().map(|axis| axis.values.len());
    let grid_len = axis_lengths.reduce(usize::saturating_mul).unwrap_or(0);
    check_study_size(base, grid_len)?;

    let mut variants = vec![VariantSpec { name: BASE.to_owned(), origin: Origin::Base, changes: Changes::new() }];
    for point in 0..grid_len {
        variants.push(grid_point(&axes, grid_len, point));
    }
    for (name, table) in &base.ablations {
        variants.push(ablation(name, table)?);
    }
    Ok(variants)
}

fn sweep_axes(sweep: &Table) -> Result<Vec<Axis>, Invalid> {
    let mut axes = Vec::new();
    for (key, value) in keys::flatten(sweep, &|_| false) {
        match value {
            Value::Array(values) if !values.is_empty() => axes.push(Axis { key, values }),
            _ => {
                let mut path = vec!["sweep"];
                path.extend(key.split('.'));
                let message =
                    "a sweep needs a list of at least one value\n  help: write it like `\"ivector.dim\" = [100, 200]`";
                return Err(Invalid::new(&path, message));
            }
        }
    }
    Ok(axes)
}

fn check_study_size(base: &Recipe, grid_len: usize) -> Result<(), Invalid> {
    let variants_per_seed = grid_len.saturating_add(1 + base.ablations.len());
    let other_seeds = base.seeds.iter().filter(|&&seed| seed != base.seed).count();
    let total = variants_per_seed.saturating_mul(1 + other_seeds);
    let key = if grid_len > 0 { "sweep" } else { "seeds" };
    let message = format!(
        "the study has {total} variants, and the limit is {MOST_VARIANTS}\n  help: sweep fewer values, or split it into recipes, which share one cache"
    );
    Invalid::unless(total <= MOST_VARIANTS, &[key], message)
}

/// The variant at `point` of a grid with `grid_len` points. The last axis varies fastest.
fn grid_point(axes: &[Axis], grid_len: usize, point: usize) -> VariantSpec {
    let mut changes = Changes::new();
    let mut stride = grid_len;
    for Axis { key, values } in axes {
        stride /= values.len();
        let index = point / stride % values.len();
        changes.push((key.clone(), values[index].clone()));
    }
    let labels: Vec<String> = changes.iter().map(|(key, value)| format!("{key}={}", label(value))).collect();
    VariantSpec { name: labels.join(","), origin: Origin::Sweep, changes }
}

fn ablation(name: &str, table: &Table) -> Result<VariantSpec, Invalid> {
    let changes = keys::flatten(table, &Table::is_empty);
    if name.is_empty() || changes.is_empty() {
        let message =
            "an ablation needs a name and at least one change\n  help: give it a line such as `\"ivector.dim\" = 100`";
        return Err(Invalid::new(&["ablations", name], message));
    }
    Ok(VariantSpec { name: name.to_owned(), origin: Origin::Ablation(name.to_owned()), changes })
}

/// A value as it is written in a variant's name, without quotes or spaces.
fn label(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => {
            let labels: Vec<String> = items.iter().map(label).collect();
            format!("[{}]", labels.join(","))
        }
        Value::Table(table) => {
            let labels: Vec<String> = table.iter().map(|(key, value)| format!("{key}={}", label(value))).collect();
            format!("{{{}}}", labels.join(","))
        }
        other => other.to_string(),
    }
}

/// A copy of each variant for each of `seeds` other than its own.
fn repeat_with_seeds(variants: &[Variant], seeds: &[u64]) -> Vec<Variant> {
    let mut repeats = Vec::new();
    for variant in variants {
        for &seed in seeds.iter().filter(|&&seed| seed != variant.recipe.seed) {
            let mut repeat = variant.clone();
            repeat.name = format!("{}@seed={seed}", variant.name);
            repeat.repeat_of = Some(variant.name.clone());
            repeat.recipe.seed = seed;
            repeats.push(repeat);
        }
    }
    repeats
}

fn check_names_differ(variants: &[Variant]) -> Result<()> {
    let mut names = HashSet::new();
    for variant in variants {
        // Variants name folders, and some file systems ignore case.
        let is_new = names.insert(variant.name.to_lowercase());
        ensure!(
            is_new,
            "two variants are called `{}`\n  help: rename the ablation, or remove the repeated value or seed",
            variant.name
        );
    }
    Ok(())
}
