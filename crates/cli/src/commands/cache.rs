//! `cache`

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::{ArgGroup, Args, Subcommand};
use indexmap::IndexMap;
use ivlab_runner::{Cache, CacheEntry, Prune};

use super::{Out, print_json, print_table, size};

const SECONDS_PER_DAY: u64 = 86_400;

#[derive(Args)]
pub(crate) struct CacheOption {
    /// Where finished stages are kept; runs may share it [default: .ivlab-cache]
    #[arg(long, value_name = "DIR", env = "IVLAB_CACHE", global = true)]
    cache: Option<PathBuf>,
}

impl CacheOption {
    pub(super) fn open(&self, from_site: Option<&Path>) -> Result<Cache> {
        Cache::new(self.cache.as_deref().or(from_site).unwrap_or(Path::new(Cache::DEFAULT_FOLDER)))
    }
}

/// List the cache's sizes, or free its space
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab cache
  ivlab cache prune --older-than 30
  ivlab cache prune --max-size 50GB --cache /scratch/ivlab")]
pub(crate) struct CacheCommand {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    cache: CacheOption,
    /// Print each entry as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Show each stage's entries and size (the default)
    List,
    /// Remove entries; they are computed again when needed
    #[command(group = ArgGroup::new("rule").required(true).multiple(true))]
    Prune {
        /// Remove what no run has used for this many days
        #[arg(long, value_name = "DAYS", group = "rule")]
        older_than: Option<u32>,
        /// Remove the least recently used until the rest fits in this size
        #[arg(long, value_name = "SIZE", group = "rule")]
        max_size: Option<ByteSize>,
        /// Remove everything
        #[arg(long, group = "rule")]
        all: bool,
    },
}

impl CacheCommand {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let cache = self.cache.open(None)?;
        match self.action {
            None | Some(Action::List) => self.print(out, &cache.entries(), "in", &cache),
            Some(Action::Prune { older_than, max_size, all }) => {
                let mut rules = Prune::default();
                if let Some(days) = older_than {
                    rules = rules.with_older_than(Duration::from_secs(u64::from(days) * SECONDS_PER_DAY));
                }
                if all {
                    rules = rules.with_max_bytes(0);
                } else if let Some(size) = max_size {
                    rules = rules.with_max_bytes(size.as_u64());
                }
                self.print(out, &cache.prune(rules)?, "removed from", &cache)
            }
        }
    }

    /// `relation` stands between the total size and the cache's folder, as in `2 GB in FOLDER`.
    fn print(&self, out: Out<'_>, entries: &[CacheEntry], relation: &str, cache: &Cache) -> Result<()> {
        if self.json {
            return print_json(out, &entries);
        }
        let mut rows = vec![["stage", "entries", "size"].map(String::from)];
        for (stage, usage) in usage_by_stage(entries) {
            rows.push([stage.to_owned(), usage.entries.to_string(), size(usage.bytes)]);
        }
        print_table(out, rows)?;
        let total_bytes = entries.iter().map(|entry| entry.bytes).sum();
        writeln!(out, "{} {relation} {}", size(total_bytes), cache.root().display())?;
        Ok(())
    }
}

#[derive(Default)]
struct Usage {
    entries: usize,
    bytes: u64,
}

/// The stage with the most bytes comes first.
fn usage_by_stage(entries: &[CacheEntry]) -> IndexMap<&str, Usage> {
    let mut stages: IndexMap<&str, Usage> = IndexMap::new();
    for entry in entries {
        let usage = stages.entry(&entry.stage).or_default();
        usage.entries += 1;
        usage.bytes += entry.bytes;
    }
    stages.sort_by_key(|_, usage| Reverse(usage.bytes));
    stages
}
