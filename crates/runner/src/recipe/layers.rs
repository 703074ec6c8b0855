//! The texts that make up a recipe, and where in them a key was written.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::{Builtin, Invalid, keys};

const LARGEST_FILE: u64 = 1 << 20;
const LONGEST_CHAIN: usize = 32;
/// The most characters of a line that a message shows.
const LONGEST_QUOTE: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LayerKind {
    File,
    Builtin,
    /// A recipe that a program has written.
    Text,
    /// A `--set` option.
    Override,
}

/// One file, built-in or `--set` option.
#[derive(Clone, Debug)]
struct Layer {
    kind: LayerKind,
    /// What messages call it: a path, `builtin:NAME` or `--set KEY=VALUE`.
    name: String,
    /// Its TOML.
    text: String,
    table: Table,
}

/// Where a text spells out the first parts of a key's path.
#[derive(Clone, Copy, Default)]
struct KeyMatch {
    /// How many parts it spells out.
    depth: usize,
    /// The byte at which the last of them is written.
    offset: usize,
}

/// A recipe's layers, with the most basic first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layers(Vec<Layer>);

/// Reads a small text file, in UTF-8 or in the UTF-16 of Windows editors.
fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let file = std::fs::File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
    let mut decoded = encoding_rs_io::DecodeReaderBytes::new(file.take(LARGEST_FILE + 1));
    decoded.read_to_string(&mut text).with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?;
    ensure!(
        text.len() as u64 <= LARGEST_FILE,
        "{} is over 1 MiB, too large for settings\n  help: check the path",
        path.display()
    );
    Ok(text)
}

/// Reads any TOML file of settings, with the same messages as a recipe gets.
pub(crate) fn parse_file<T: DeserializeOwned>(path: &Path) -> Result<T> {
    Layers::of_settings(Some(path), &[])?.parse()
}

/// Reads settings out of the table whose path is `at`.
pub(super) fn deserialize<T: DeserializeOwned>(table: Table, at: &[&str]) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(Value::Table(table)).map_err(|error| {
        let mut path: Vec<String> = at.iter().map(|&name| name.to_owned()).collect();
        for segment in error.path() {
            let Segment::Map { key } = segment else { break };
            path.push(key.clone());
        }
        reword(error.inner().message(), path)
    })
}

/// Turns serde's message into one with help, which suggests the nearest valid word if there is a choice of words.
fn reword(message: &str, mut path: Vec<String>) -> Invalid {
    // Serde puts the unknown word in backticks, and then each valid one.
    let quoted_words: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let message = match quoted_words.split_first() {
        Some((typed, valid)) if message.starts_with("unknown field") => {
            if path.last().is_none_or(|last| last != typed) {
                path.push((*typed).to_owned());
            }
            format!("there is no such key\n  help: {}", keys::suggest(typed, valid))
        }
        Some((typed, valid)) if message.starts_with("unknown variant") => {
            format!("`{typed}` is not a valid value\n  help: {}", keys::suggest(typed, valid))
        }
        _ if message.contains("help:") => message.to_owned(),
        _ => format!(
            "{message}\n  help: docs/recipes.md gives each key's values; numbers, `true` and `false` take no quotes"
        ),
    };
    Invalid { path, message }
}

impl Layer {
    /// Loads the file at `path` if there is one, and otherwise the built-in called `name`.
    fn load(name: &str, path: &Path) -> Result<Self> {
        if path.is_file() || name.ends_with(".toml") {
            return Self::read_file(path);
        }
        match Builtin::named(name.strip_prefix("builtin:").unwrap_or(name)) {
            Ok(builtin) => Self::parse(LayerKind::Builtin, format!("builtin:{}", builtin.name), builtin.text.into()),
            Err(_) if path.is_dir() => {
                bail!("{name} is a folder, not a recipe\n  help: name a corpus with `--data {name}`")
            }
            Err(error) => Err(error),
        }
    }

    fn read_file(path: &Path) -> Result<Self> {
        Self::parse(LayerKind::File, path.display().to_string(), read_text(path)?)
    }

    fn parse(kind: LayerKind, name: String, text: String) -> Result<Self> {
        let table = text.parse().map_err(|error| syntax_error(&name, &text, &error))?;
        Ok(Self { kind, name, text, table })
    }

    /// A value that is not TOML is taken as text, so that `--set data.missing_trials=skip` needs no quotes.
    fn parse_override(option: &str) -> Result<Self> {
        let name = format!("--set {option}");
        let no_value = || format!("`{name}` has no value\n  help: write `--set KEY=VALUE`");
        let (key, value_text) = option.split_once('=').with_context(no_value)?;
        let path = keys::split(key.trim())?;
        ensure!(
            path != ["extends"],
            "`{name}` cannot change what a recipe extends\n  help: name that recipe in place of this one"
        );
        let value_text = value_text.trim();
        let value = match value_text.parse::<Value>() {
            Ok(value) => value,
            Err(error) if value_text.starts_with(['[', '{']) => bail!(
                "`{name}` is not valid TOML: {}\n  help: put the whole option in single quotes, and text inside it in double quotes",
                error.message()
            ),
            Err(_) => Value::String(value_text.to_owned()),
        };
        let table = keys::nest(&path, value);
        Ok(Self { kind: LayerKind::Override, name, text: table.to_string(), table })
    }

    /// The longest beginning of `path` that this layer spells out.
    fn find(&self, path: &[String]) -> KeyMatch {
        let Ok(table) = DeTable::parse(&self.text) else { return KeyMatch::default() };
        find_in(table.get_ref(), path)
    }

    /// The place of a match, for a message.
    fn place(&self, found: KeyMatch) -> String {
        match self.kind {
            LayerKind::File | LayerKind::Builtin | LayerKind::Text => quote_line(&self.name, &self.text, found.offset),
            LayerKind::Override => self.name.clone(),
        }
    }
}

fn syntax_error(name: &str, text: &str, error: &toml::de::Error) -> anyhow::Error {
    let offset = error.span().map(|span| span.start);
    let place = quote_line(name, text, offset.unwrap_or(0));
    let rest_of_line = offset.and_then(|offset| text.get(offset..)?.lines().next()).unwrap_or_default();
    let help = if rest_of_line.contains('\u{a0}') {
        "this line has a no-break space; type a plain one in its place"
    } else if rest_of_line.contains('\r') {
        "save the file with Unix or Windows line endings"
    } else {
        "write `key = value` with text in straight double quotes (single quotes for Windows paths), a point in decimals, and `#` before remarks"
    };
    anyhow!("{name} is not valid TOML: {}\n  {place}\n  help: {help}", error.message())
}

/// The deepest match of `path` in `table`. Of equally deep matches, it gives the last.
fn find_in(table: &DeTable<'_>, path: &[String]) -> KeyMatch {
    let mut best = KeyMatch::default();
    for (key, value) in table {
        let parts = parts_of_key(key.get_ref(), path);
        let depth = parts.iter().zip(path).take_while(|(written, wanted)| written == wanted).count();
        let mut found = KeyMatch { depth, offset: key.span().start };
        if let DeValue::Table(inner) = value.get_ref()
            && depth == parts.len()
        {
            let inside = find_in(inner, &path[depth..]);
            if inside.depth > 0 {
                found = KeyMatch { depth: depth + inside.depth, offset: inside.offset };
            }
        }
        if found.depth >= best.depth {
            best = found;
        }
    }
    best
}

/// A study's keys have dots inside their quotes. So a key is split, unless `path` begins with the whole of it.
fn parts_of_key(key: &str, path: &[String]) -> Vec<String> {
    match keys::split(key) {
        Ok(parts) if path.first().is_some_and(|first| first != key) => parts,
        _ => vec![key.to_owned()],
    }
}

/// `NAME:LINE  TEXT`, for the line that holds the byte at `offset`.
fn quote_line(name: &str, text: &str, offset: usize) -> String {
    let lines_before = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let line = text.lines().nth(lines_before).unwrap_or_default();
    let shown: String = line.trim().chars().take(LONGEST_QUOTE).collect();
    format!("{name}:{}  {shown}", lines_before + 1)
}

impl Layers {
    /// Loads a recipe file or built-in, what it extends, and `KEY=VALUE` overrides.
    pub(super) fn load(recipe: &str, overrides: &[String]) -> Result<Self> {
        let path = Path::new(recipe);
        Self::on_top_of(Layer::load(recipe, path)?, path, overrides)
    }

    /// The same for a recipe's TOML, which messages call `name`.
    pub(super) fn of_text(name: &str, text: &str, overrides: &[String]) -> Result<Self> {
        Self::on_top_of(Layer::parse(LayerKind::Text, name.to_owned(), text.to_owned())?, Path::new(""), overrides)
    }

    fn on_top_of(recipe: Layer, path: &Path, overrides: &[String]) -> Result<Self> {
        let mut layers = load_chain(recipe, path.to_owned())?;
        for option in overrides {
            layers.push(Layer::parse_override(option)?);
        }
        Ok(Self(layers))
    }

    /// Loads settings that are not a recipe: perhaps a file, and `KEY=VALUE` overrides.
    pub(crate) fn of_settings(file: Option<&Path>, overrides: &[String]) -> Result<Self> {
        let mut layers = Vec::from_iter(file.map(Layer::read_file).transpose()?);
        for option in overrides {
            layers.push(Layer::parse_override(option)?);
        }
        Ok(Self(layers))
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        deserialize(self.merged(), &[]).map_err(|invalid| self.explain(invalid, &[]))
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|layer| layer.kind == LayerKind::File).map(|layer| Path::new(&layer.name))
    }

    /// All layers as one table. A built-in's expected figures are valid only if nothing changes it, so no later layer
    /// inherits them.
    pub(super) fn merged(&self) -> Table {
        let mut merged = Table::new();
        for (index, layer) in self.0.iter().enumerate() {
            let mut table = layer.table.clone();
            let is_last = index + 1 == self.0.len();
            if layer.kind == LayerKind::Builtin && !is_last {
                table.retain(|key, _| key != "expect" && key != "expect_corpus");
            }
            keys::merge(&mut merged, table);
        }
        merged
    }

    /// The keys that the user's own layers set. A file's key that only repeats its value in `defaults` is left out,
    /// because a resolved recipe has every key.
    pub(super) fn chosen_keys(&self, defaults: &Table) -> Vec<Vec<String>> {
        let mut chosen = Vec::new();
        for layer in self.0.iter().filter(|layer| layer.kind != LayerKind::Builtin) {
            for path in keys::paths_in(&layer.table) {
                let is_default = keys::value_at(&layer.table, &path) == keys::value_at(defaults, &path);
                if layer.kind == LayerKind::Override || !is_default {
                    chosen.push(path);
                }
            }
        }
        chosen
    }

    /// Adds to a complaint the line that caused it. `variant_table` is the path of the table, such as `sweep`, whose
    /// changes were applied. It is empty if there is none.
    pub(crate) fn explain(&self, invalid: Invalid, variant_table: &[String]) -> anyhow::Error {
        let Invalid { path, message } = invalid;
        let (first_line, other_lines) = message.split_at(message.find('\n').unwrap_or(message.len()));
        // A stage's own message names the faulty key within its table, in backticks.
        let mut key_path = path.clone();
        if let Some(key) = first_line.split('`').nth(1) {
            key_path.extend(key.split('.').map(str::to_owned));
        }
        let place = self.place_of(&key_path, variant_table);
        anyhow!("`{}`: {first_line}\n  {place}{other_lines}", path.join("."))
    }

    /// The line that spells out most of `path`, or the last layer's name if no line does.
    /// Of equally good lines, one in `variant_table` is preferred, and then one in a later layer.
    pub(super) fn place_of(&self, path: &[String], variant_table: &[String]) -> String {
        let mut best_depth = 0;
        let mut place = self.0.last().map(|layer| layer.name.clone()).unwrap_or_default();
        for prefix in [&[], variant_table] {
            let whole_path = [prefix, path].concat();
            for layer in &self.0 {
                let found = layer.find(&whole_path);
                let depth = found.depth.saturating_sub(prefix.len());
                if depth > 0 && depth >= best_depth {
                    best_depth = depth;
                    place = layer.place(found);
                }
            }
        }
        place
    }
}

/// The recipe at `path` and all that it extends, with the most basic first.
fn load_chain(mut layer: Layer, mut path: PathBuf) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    loop {
        let place = layer.place(layer.find(&["extends".into()]));
        let extends = layer.table.remove("extends");
        layers.insert(0, layer);
        let name = match extends {
            None => return Ok(layers),
            Some(_) if layers.len() > LONGEST_CHAIN => {
                bail!("recipes extend one another in a circle\n  {place}\n  help: remove one `extends`")
            }
            Some(Value::String(parent)) => parent,
            Some(_) => bail!(
                "`extends` names one recipe\n  {place}\n  help: write `extends = \"builtin:kaldi-baseline\"`, or a file's path"
            ),
        };
        path = path.parent().unwrap_or(Path::new("")).join(&name);
        layer = Layer::load(&name, &path)?;
    }
}
