//! `cache`

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::{ArgGroup, Args, Subcommand};
use indexmap::IndexMap;
use ivlab_runner::{Cache, Prune};

use super::{Out, print_json, print_table, size};

#[derive(Args)]
pub(crate) struct CacheOption {
    /// Where finished stages are kept; runs may share it [default: .ivlab-cache]
    #[arg(long, value_name = "DIR", env = "IVLAB_CACHE", global = true)]
    cache: Option<PathBuf>,
}

impl CacheOption {
    pub(super) fn open(&self, from_site: Option<&Path>) -> Result<Cache> {
        Cache::new(self.cache.as_deref().or(from_site).unwrap_or(Path::new(".ivlab-cache")))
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
        let (entries, verb) = match self.action {
            None | Some(Action::List) => (cache.entries(), "in"),
            Some(Action::Prune { older_than, max_size, all }) => {
                let mut rules = Prune::default();
                rules.older_than = older_than.map(|days| Duration::from_secs(u64::from(days) * 86_400));
                rules.max_bytes = if all { Some(0) } else { max_size.map(|size| size.as_u64()) };
                (cache.prune(rules)?, "removed from")
            }
        };
        if self.json {
            return print_json(out, &entries);
        }
        let mut stages: IndexMap<&str, (usize, u64)> = IndexMap::new();
        for entry in &entries {
            let (count, bytes) = stages.entry(&entry.stage).or_default();
            (*count, *bytes) = (*count + 1, *bytes + entry.bytes);
        }
        stages.sort_by_key(|_, &(_, bytes)| std::cmp::Reverse(bytes));
        let rows = stages.iter().map(|(&stage, &(count, bytes))| [stage.into(), count.to_string(), size(bytes)]);
        print_table(out, std::iter::once(["stage", "entries", "size"].map(String::from)).chain(rows))?;
        Ok(writeln!(out, "{} {verb} {}", size(entries.iter().map(|entry| entry.bytes).sum()), cache.root().display())?)
    }
}
