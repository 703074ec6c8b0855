//! The site file: where and with what resources a recipe runs. Nothing in it changes a result.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::Deserialize;

use crate::stages::Task;

/// Options of `sbatch` that ivlab sets itself, or with which it could not follow its jobs.
const RESERVED_OPTIONS: [&str; 16] = [
    "--array",
    "-a",
    "--job-name",
    "-J",
    "--output",
    "-o",
    "--error",
    "-e",
    "--wait",
    "-W",
    "--clusters",
    "-M",
    "--wrap",
    "--test-only",
    "--requeue",
    "--quiet",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ExecutorKind {
    #[default]
    Local,
    Slurm,
}

/// A machine or a cluster. The default is this machine, with no memory budget.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    executor: ExecutorKind,
    threads: Option<usize>,
    cache: Option<PathBuf>,
    /// The most tasks in one step's array.
    pub(super) jobs: usize,
    /// How often a task that Slurm ended is submitted again.
    pub(super) retries: usize,
    /// How long the shared file system may take to show a file that another machine wrote.
    pub(super) settle_seconds: u64,
    partition: Option<String>,
    account: Option<String>,
    cpus: Option<usize>,
    memory: Option<Amount>,
    time: Option<Amount>,
    sbatch_options: Vec<String>,
    stages: IndexMap<String, Resources>,
    #[serde(skip)]
    budget: Option<u64>,
}

/// Slurm takes memory and time as a bare number or as text.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a number, or text such as \"8G\" or \"2:00:00\"")]
enum Amount {
    Number(u64),
    Text(String),
}

impl Amount {
    /// As Slurm reads a size: in powers of 1024, and in megabytes if it has no unit.
    fn slurm_bytes(&self) -> Option<u64> {
        let text = self.to_string().to_ascii_uppercase();
        let (number, unit) = text.split_at(text.find(|digit: char| !digit.is_ascii_digit()).unwrap_or(text.len()));
        let power = if unit.is_empty() {
            1
        } else {
            ["K", "M", "G", "T"].iter().position(|u| *u == unit.trim_end_matches('B'))?
        };
        number.parse::<u64>().ok()?.checked_mul(1024 << (10 * power))
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
        }
    }
}

/// One stage's changes to the site's resources.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Resources {
    partition: Option<String>,
    account: Option<String>,
    cpus: Option<usize>,
    memory: Option<Amount>,
    time: Option<Amount>,
    sbatch_options: Vec<String>,
}

impl Default for Site {
    fn default() -> Self {
        Self {
            executor: ExecutorKind::Local,
            threads: None,
            cache: None,
            jobs: 8,
            retries: 3,
            settle_seconds: 60,
            partition: None,
            account: None,
            cpus: None,
            memory: None,
            time: None,
            sbatch_options: Vec::new(),
            stages: IndexMap::new(),
            budget: None,
        }
    }
}

impl Site {
    /// Reads a site file. A relative `cache` in it starts at the file's folder.
    pub fn read(path: &Path) -> Result<Self> {
        let mut site: Self = crate::recipe::parse_file(path)?;
        let name = path.display();
        ensure!(site.jobs >= 1, "`jobs` in {name} is 0\n  help: make it at least 1");
        ensure!(
            site.retries <= 100 && site.settle_seconds <= 86_400,
            "`retries` or `settle_seconds` in {name} is too large\n  help: keep them to 100 and 86400"
        );
        if let Some(stage) = site.stages.keys().find(|stage| !Task::NAMES.contains(&stage.as_str())) {
            return Err(anyhow!(
                "`[stages.{stage}]` in {name} names no stage\n  help: the stages are {}",
                Task::NAMES.join(", ")
            ));
        }
        for option in site.sbatch_options.iter().chain(site.stages.values().flat_map(|stage| &stage.sbatch_options)) {
            let key = if option.starts_with("--") { option.split('=').next() } else { option.get(..2) }.unwrap_or("");
            ensure!(
                key.starts_with('-') && !key.contains(' '),
                "`{option}` in {name} is not an option of sbatch\n  help: write each as one word, such as \"--qos=short\""
            );
            ensure!(
                !RESERVED_OPTIONS.contains(&key),
                "`{option}` in {name} would keep ivlab from following its jobs\n  help: remove it; logs are in the cache's jobs/ folder"
            );
        }
        ensure!(
            site.cpus != Some(0) && site.stages.values().all(|stage| stage.cpus != Some(0)),
            "`cpus` in {name} is 0\n  help: make it at least 1"
        );
        let mut memories = site.stages.values().filter_map(|stage| stage.memory.as_ref()).chain(&site.memory);
        if let Some(memory) = memories.find(|memory| site.uses_slurm() && memory.slurm_bytes().is_none()) {
            return Err(anyhow!(
                "`memory = \"{memory}\"` in {name} is not a size that Slurm takes\n  help: write a whole number and a unit, like \"8G\" or \"1500M\""
            ));
        }
        if let (Some(memory), false) = (&site.memory, site.uses_slurm()) {
            let text =
                if let Amount::Number(megabytes) = memory { format!("{megabytes}M") } else { memory.to_string() };
            let size: bytesize::ByteSize =
                text.parse().map_err(|_| anyhow!("`memory` in {name} is not a size\n  help: write it like \"8G\""))?;
            site.budget = Some(size.as_u64());
        }
        site.cache = site.cache.map(|cache| path.parent().unwrap_or(path).join(cache));
        Ok(site)
    }

    /// Whether stages run as Slurm jobs.
    pub fn uses_slurm(&self) -> bool {
        self.executor == ExecutorKind::Slurm
    }

    /// The number of threads that the file asks for on this machine.
    pub fn threads(&self) -> Option<usize> {
        self.threads
    }

    /// The cache folder that the file names.
    pub fn cache(&self) -> Option<&Path> {
        self.cache.as_deref()
    }

    /// The memory budget of each stage, in bytes.
    pub fn memory(&self) -> Option<u64> {
        self.budget
    }

    /// Sets the memory budget of each stage, in bytes. It decides how many blocks are resident, and no result.
    pub fn set_memory(&mut self, bytes: u64) {
        self.budget = Some(bytes);
    }

    /// The bytes that one of a stage's jobs may use: what it asks of Slurm, or the budget if that is less.
    pub(super) fn job_memory(&self, stage: &str) -> Option<u64> {
        let asked = self.stages.get(stage).and_then(|own| own.memory.as_ref()).or(self.memory.as_ref());
        // To Slurm, 0 means all of a node's memory.
        asked.and_then(Amount::slurm_bytes).filter(|&bytes| bytes > 0).into_iter().chain(self.budget).min()
    }

    /// The stages that have a table of their own, with their options.
    pub(super) fn stage_options(&self) -> impl Iterator<Item = (&str, Vec<String>)> {
        self.stages.keys().map(|stage| (stage.as_str(), self.sbatch_options(stage)))
    }

    /// The options of `sbatch` for one stage.
    pub(super) fn sbatch_options(&self, stage: &str) -> Vec<String> {
        let own = self.stages.get(stage).cloned().unwrap_or_default();
        let named = [
            ("partition", own.partition.or(self.partition.clone())),
            ("account", own.account.or(self.account.clone())),
            ("cpus-per-task", own.cpus.or(self.cpus).map(|cpus| cpus.to_string())),
            ("mem", own.memory.or(self.memory.clone()).map(|amount| amount.to_string())),
            ("time", own.time.or(self.time.clone()).map(|amount| amount.to_string())),
        ];
        let named = named.into_iter().filter_map(|(option, value)| Some(format!("--{option}={}", value?)));
        named.chain(self.sbatch_options.iter().cloned()).chain(own.sbatch_options).collect()
    }
}
