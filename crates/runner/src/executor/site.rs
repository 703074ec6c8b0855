//! The site file: where and with what resources a recipe runs. Nothing in it changes a result.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::stages::Task;

/// Options of `sbatch` that ivlab sets itself, or with which it could not follow its jobs.
const RESERVED_OPTIONS: [&str; 21] = [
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
    "--wrap",
    "--test-only",
    "--requeue",
    "--quiet",
    "-Q",
    "--uid",
    "--help",
    "-h",
    "--usage",
    "--version",
    "-V",
];
/// These are reserved too. The cluster must be known before anything is submitted, to find an earlier run's jobs.
const CLUSTER_OPTIONS: [&str; 2] = ["--clusters", "-M"];
/// The short options that are allowed and take no value. Another option may follow them in the same word.
const SHORT_FLAGS: [char; 4] = ['H', 'O', 's', 'v'];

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
    /// The most that a run leaves in the cache of the large results that are cheap to make again.
    keep: ByteSize,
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
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let (number, unit) = text.split_at(digits);
        let unit = if unit.is_empty() { "M" } else { unit.trim_end_matches('B') };
        let unit_bytes = match unit {
            "K" => 1 << 10,
            "M" => 1 << 20,
            "G" => 1 << 30,
            "T" => 1 << 40,
            _ => return None,
        };
        number.parse::<u64>().ok()?.checked_mul(unit_bytes)
    }

    /// As `--memory` reads a size, except that a bare number is in megabytes.
    fn local_bytes(&self) -> Option<u64> {
        let text = match self {
            Self::Number(megabytes) => format!("{megabytes}M"),
            Self::Text(text) => text.clone(),
        };
        let size: ByteSize = text.parse().ok()?;
        Some(size.as_u64())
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

/// What a stage's jobs ask of Slurm. In a `[stages.NAME]` table, a missing key has the site's value.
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
            keep: ByteSize::mb(500),
            budget: None,
        }
    }
}

impl Site {
    /// Reads a site file. A relative `cache` in it starts at the file's folder.
    pub fn read(path: &Path) -> Result<Self> {
        let mut site: Self = crate::recipe::parse_file(path)?;
        let file = path.display().to_string();
        site.check_limits(&file)?;
        site.check_stage_names(&file)?;
        site.check_sbatch_options(&file)?;
        site.check_cpus(&file)?;
        if site.uses_slurm() {
            site.check_slurm_memory(&file)?;
        } else if let Some(memory) = &site.memory {
            let not_a_size = || anyhow!("`memory` in {file} is not a size\n  help: write it like \"8G\"");
            site.budget = Some(memory.local_bytes().ok_or_else(not_a_size)?);
        }
        let folder = path.parent().unwrap_or(path);
        site.cache = site.cache.map(|cache| folder.join(cache));
        Ok(site)
    }

    /// Sets how many bytes a run leaves in the cache of the large results that are cheap to make again.
    pub fn set_keep(&mut self, bytes: u64) {
        self.keep = ByteSize(bytes);
    }

    pub(crate) fn keep(&self) -> u64 {
        self.keep.as_u64()
    }

    fn check_limits(&self, file: &str) -> Result<()> {
        ensure!(self.jobs >= 1, "`jobs` in {file} is 0\n  help: make it at least 1");
        ensure!(
            self.retries <= 100 && self.settle_seconds <= 86_400,
            "`retries` or `settle_seconds` in {file} is too large\n  help: keep them to 100 and 86400"
        );
        Ok(())
    }

    fn check_stage_names(&self, file: &str) -> Result<()> {
        for stage in self.stages_with_own_resources() {
            ensure!(
                Task::NAMES.contains(&stage),
                "`[stages.{stage}]` in {file} names no stage\n  help: the stages are {}",
                Task::NAMES.join(", ")
            );
        }
        Ok(())
    }

    fn check_sbatch_options(&self, file: &str) -> Result<()> {
        let of_stages = self.stages.values().flat_map(|stage| &stage.sbatch_options);
        for option in self.sbatch_options.iter().chain(of_stages) {
            let Some(name) = option_name(option) else {
                bail!(
                    "`{option}` in {file} is not an option of sbatch\n  help: write each as one word, such as \"--qos=short\""
                );
            };
            // `sbatch` takes any unambiguous start of a long option, such as `--out` for `--output`.
            let is_among = |options: &[&str]| options.iter().any(|full_name| full_name.starts_with(&name));
            let problem = format!("`{option}` in {file} would keep ivlab from following its jobs");
            ensure!(!is_among(&RESERVED_OPTIONS), "{problem}\n  help: remove it; logs are in the cache's jobs/ folder");
            ensure!(
                !is_among(&CLUSTER_OPTIONS),
                "{problem}\n  help: remove it, and name the cluster in the environment variable SLURM_CLUSTERS"
            );
        }
        Ok(())
    }

    fn check_cpus(&self, file: &str) -> Result<()> {
        ensure!(
            self.cpus != Some(0) && self.stages.values().all(|stage| stage.cpus != Some(0)),
            "`cpus` in {file} is 0\n  help: make it at least 1"
        );
        Ok(())
    }

    fn check_slurm_memory(&self, file: &str) -> Result<()> {
        let of_stages = self.stages.values().filter_map(|stage| stage.memory.as_ref());
        for memory in of_stages.chain(&self.memory) {
            if memory.slurm_bytes().is_none() {
                bail!(
                    "`memory = \"{memory}\"` in {file} is not a size that Slurm takes\n  help: write a whole number and a unit, like \"8G\" or \"1500M\""
                );
            }
        }
        Ok(())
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
        let memory = self.resources(stage).memory;
        // To Slurm, 0 means all of a node's memory.
        let requested = memory.and_then(|memory| memory.slurm_bytes()).filter(|&bytes| bytes > 0);
        match (requested, self.budget) {
            (Some(requested), Some(budget)) => Some(requested.min(budget)),
            _ => requested.or(self.budget),
        }
    }

    /// The stages that have a `[stages.NAME]` table.
    pub(super) fn stages_with_own_resources(&self) -> impl Iterator<Item = &str> {
        self.stages.keys().map(String::as_str)
    }

    /// The options of `sbatch` for one stage.
    pub(super) fn sbatch_options(&self, stage: &str) -> Vec<String> {
        let resources = self.resources(stage);
        let mut options = Vec::new();
        if let Some(partition) = resources.partition {
            options.push(format!("--partition={partition}"));
        }
        if let Some(account) = resources.account {
            options.push(format!("--account={account}"));
        }
        if let Some(cpus) = resources.cpus {
            options.push(format!("--cpus-per-task={cpus}"));
        }
        if let Some(memory) = resources.memory {
            options.push(format!("--mem={memory}"));
        }
        if let Some(time) = resources.time {
            options.push(format!("--time={time}"));
        }
        options.extend(resources.sbatch_options);
        options
    }

    /// The site's resources, with one stage's changes applied.
    fn resources(&self, stage: &str) -> Resources {
        let own = self.stages.get(stage).cloned().unwrap_or_default();
        Resources {
            partition: own.partition.or(self.partition.clone()),
            account: own.account.or(self.account.clone()),
            cpus: own.cpus.or(self.cpus),
            memory: own.memory.or(self.memory.clone()),
            time: own.time.or(self.time.clone()),
            sbatch_options: [self.sbatch_options.clone(), own.sbatch_options].concat(),
        }
    }
}

/// The `--qos` of `--qos=short`, or the `-p` of `-pcpu` and of `-vpcpu`.
fn option_name(option: &str) -> Option<String> {
    let name = if option.starts_with("--") {
        option.split('=').next()?.to_owned()
    } else {
        let letters = option.strip_prefix('-')?;
        let letter = letters.chars().find(|letter| !SHORT_FLAGS.contains(letter)).or(letters.chars().next())?;
        format!("-{letter}")
    };
    (!name.contains(' ')).then_some(name)
}
