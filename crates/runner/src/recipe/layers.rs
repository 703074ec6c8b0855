//! The texts that make up a recipe, and where in them a key was written.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::{Builtin, Invalid, keys};

const LARGEST_FILE: u64 = 1 << 20;
const LONGEST_CHAIN: usize = 32;

/// One file, built-in or `--set` option.
#[derive(Clone, Debug)]
struct Layer {
    origin: String,
    /// Empty for an option, whose origin says it all.
    text: String,
    table: Table,
    builtin: bool,
}

/// A recipe's layers, with the most basic first.
#[derive(Clone, Debug, Default)]
pub(super) struct Layers(Vec<Layer>);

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
    let layers = Layers(vec![Layer::parse(path.display().to_string(), read_text(path)?, false)?]);
    deserialize(layers.0[0].table.clone(), &[]).map_err(|invalid| layers.explain(invalid, &[]))
}

/// Reads settings out of the table at `at`, turning serde's complaint into one that suggests the nearest valid word.
pub(super) fn deserialize<T: DeserializeOwned>(table: Table, at: &[&str]) -> Result<T, Invalid> {
    serde_path_to_error::deserialize(Value::Table(table)).map_err(|error| {
        let mut path: Vec<String> = at.iter().map(|&name| name.to_owned()).collect();
        path.extend(error.path().iter().map_while(|segment| match segment {
            serde_path_to_error::Segment::Map { key } => Some(key.clone()),
            _ => None,
        }));
        let message = error.inner().message();
        let words: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        let message = match words.split_first() {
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
    })
}

impl Layer {
    fn parse(origin: String, text: String, builtin: bool) -> Result<Self> {
        let table = text.parse::<Table>().map_err(|error| {
            let place = quote(&origin, &text, error.span().map_or(0, |span| span.start));
            let help = "write `key = value` with text in straight double quotes (single quotes for Windows paths), a point in decimals, and `#` before remarks";
            let help = match error.span().and_then(|span| text.get(span.start..)?.lines().next()) {
                Some(rest) if rest.contains('\u{a0}') => "this line has a no-break space; type a plain one in its place",
                Some(rest) if rest.contains('\r') => "save the file with Unix or Windows line endings",
                _ => help,
            };
            anyhow!("{origin} is not valid TOML: {}\n  {place}\n  help: {help}", error.message())
        })?;
        Ok(Self { origin, text, table, builtin })
    }

    /// How many parts of `path` this layer spells out, and where the last of them is.
    fn find(&self, path: &[String]) -> (usize, String) {
        let text = if self.text.is_empty() { self.table.to_string() } else { self.text.clone() };
        let (depth, offset) = DeTable::parse(&text).map_or((0, 0), |table| find_in(table.get_ref(), path));
        (depth, if self.text.is_empty() { self.origin.clone() } else { quote(&self.origin, &self.text, offset) })
    }
}

fn find_in(table: &DeTable<'_>, path: &[String]) -> (usize, usize) {
    let matches = table.iter().map(|(key, value)| {
        // A study's keys are dotted inside their quotes.
        let dotted =
            keys::split(key.get_ref()).ok().filter(|_| path.first().is_some_and(|first| first != key.get_ref()));
        let parts = dotted.unwrap_or_else(|| vec![key.get_ref().to_string()]);
        let depth = parts.iter().zip(path).take_while(|(written, wanted)| written == wanted).count();
        match value.get_ref() {
            DeValue::Table(inner) if depth == parts.len() => match find_in(inner, &path[depth..]) {
                (0, _) => (depth, key.span().start),
                (deeper, offset) => (depth + deeper, offset),
            },
            _ => (depth, key.span().start),
        }
    });
    matches.max_by_key(|&(depth, _)| depth).unwrap_or((0, 0))
}

fn quote(origin: &str, text: &str, offset: usize) -> String {
    let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
    let words: String = text.lines().nth(line).unwrap_or_default().trim().chars().take(200).collect();
    format!("{origin}:{}  {words}", line + 1)
}

impl Layers {
    /// Loads a recipe file or built-in, what it extends, and `KEY=VALUE` overrides.
    pub(super) fn load(recipe: &str, overrides: &[String]) -> Result<Self> {
        let mut layers = Vec::new();
        let mut next = Some((recipe.to_owned(), PathBuf::new()));
        while let Some((name, folder)) = next.take() {
            let path = folder.join(&name);
            let mut layer = if path.is_file() || name.ends_with(".toml") {
                Layer::parse(path.display().to_string(), read_text(&path)?, false)?
            } else {
                let builtin = match Builtin::named(name.strip_prefix("builtin:").unwrap_or(&name)) {
                    Err(_) if path.is_dir() => {
                        bail!("{name} is a folder, not a recipe\n  help: name a corpus with `--data {name}`")
                    }
                    found => found?,
                };
                Layer::parse(format!("builtin:{}", builtin.name), builtin.text.to_owned(), true)?
            };
            let place = layer.find(&["extends".into()]).1;
            match layer.table.remove("extends") {
                Some(_) if layers.len() == LONGEST_CHAIN => {
                    bail!("recipes extend one another in a circle\n  {place}\n  help: remove one `extends`")
                }
                Some(Value::String(parent)) => next = Some((parent, path.parent().unwrap_or(&folder).to_owned())),
                Some(_) => bail!(
                    "`extends` names one recipe\n  {place}\n  help: write `extends = \"builtin:kaldi-baseline\"`, or a file's path"
                ),
                None => {}
            }
            layers.insert(0, layer);
        }
        for option in overrides {
            layers.push(parse_override(option)?);
        }
        Ok(Self(layers))
    }

    /// All layers as one table. A built-in's expected figures hold for it unchanged, so no later layer inherits them.
    pub(super) fn merged(&self) -> Table {
        let mut merged = Table::new();
        for (index, layer) in self.0.iter().enumerate() {
            let mut table = layer.table.clone();
            if layer.builtin && index + 1 < self.0.len() {
                table.retain(|key, _| key != "expect" && key != "expect_corpus");
            }
            keys::merge(&mut merged, table);
        }
        merged
    }

    /// Adds to a complaint the line that caused it. `study_keys` are the tables, such as `sweep`, whose changes
    /// were applied, and so are the first suspects.
    pub(super) fn explain(&self, invalid: Invalid, study_keys: &[String]) -> anyhow::Error {
        let Invalid { path, message } = invalid;
        let (what, help) = message
            .split_once('\n')
            .map_or((message.as_str(), String::new()), |(what, rest)| (what, format!("\n{rest}")));
        // A stage's own message names the key at fault within its table.
        let named = what.split('`').nth(1).into_iter().flat_map(|key| key.split('.')).map(str::to_owned);
        let sought: Vec<String> = path.iter().cloned().chain(named).collect();
        let places = [&[][..], study_keys].into_iter().flat_map(|prefix| {
            let whole = [prefix, &sought].concat();
            self.0
                .iter()
                .map(move |layer| layer.find(&whole))
                .map(|(depth, place)| (depth.saturating_sub(prefix.len()), place))
        });
        let place = places.filter(|&(depth, _)| depth > 0).max_by_key(|&(depth, _)| depth);
        let place = place
            .map(|(_, place)| place)
            .or_else(|| self.0.last().map(|layer| layer.origin.clone()))
            .unwrap_or_default();
        anyhow!("`{}`: {what}\n  {place}{help}", path.join("."))
    }
}

/// A value that is not TOML is taken as text, so that `--set data.missing_trials=skip` needs no quotes.
fn parse_override(option: &str) -> Result<Layer> {
    let origin = format!("--set {option}");
    let (key, text) =
        option.split_once('=').with_context(|| format!("`{origin}` has no value\n  help: write `--set KEY=VALUE`"))?;
    let (path, text) = (keys::split(key.trim())?, text.trim());
    ensure!(
        path != ["extends"],
        "`{origin}` cannot change what a recipe extends\n  help: name that recipe in place of this one"
    );
    let value = match text.parse::<Value>() {
        Err(error) if text.starts_with(['[', '{']) => {
            bail!(
                "`{origin}` is not valid TOML: {}\n  help: put the whole option in single quotes, and text inside it in double quotes",
                error.message()
            )
        }
        parsed => parsed.unwrap_or_else(|_| Value::String(text.to_owned())),
    };
    Ok(Layer { origin, text: String::new(), table: keys::nest(&path, value), builtin: false })
}
