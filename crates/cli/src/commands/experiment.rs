//! `eval`, `plan` and `check`, and the worker that a cluster job runs.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::Args;
use ivlab_corpus::Severity;
use ivlab_runner::{Event, Experiment, Site, Study};

use super::cache::CacheOption;
use super::{Out, print_json, print_table, size};
use crate::progress::{Progress, say};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(Args)]
pub(crate) struct RunOptions {
    /// A TOML file, or a built-in that `ivlab recipes` lists
    #[arg(default_value = "demo")]
    recipe: String,
    /// The corpus: a folder with train/ and test/, and perhaps dev/ and enroll/
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Change one recipe key; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Where results, scores, the model and the report go
    #[arg(long, value_name = "DIR", default_value = "ivlab-out")]
    out: PathBuf,
    #[command(flatten)]
    cache: CacheOption,
    /// A file that describes the machine or the Slurm cluster
    #[arg(long, value_name = "FILE")]
    site: Option<PathBuf>,
    /// A memory budget, such as 4GB; it changes no result
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// How much to leave in the cache of statistics and of the features of training copies [default: 500MB]
    #[arg(long, value_name = "SIZE")]
    keep: Option<ByteSize>,
    /// Run the shell commands (`... |`) in wav.scp
    #[arg(long)]
    allow_commands: bool,
}

impl RunOptions {
    pub(crate) fn site(&self) -> Result<Site> {
        let mut site = match &self.site {
            Some(path) => Site::read(path)?,
            None => Site::default(),
        };
        if let Some(budget) = self.memory {
            site.set_memory(budget.as_u64());
        }
        if let Some(keep) = self.keep {
            site.set_keep(keep.as_u64());
        }
        Ok(site)
    }

    fn with_experiment<T>(&self, work: impl FnOnce(&Experiment<'_>) -> Result<T>) -> Result<T> {
        let study = Study::load(&self.recipe, &self.set)?;
        let site = self.site()?;
        // A local run may die at any moment without harm. One with cluster jobs must cancel them first.
        if site.uses_slurm() {
            ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed))?;
        }
        // The switch to the new outputs is the last step, and must not be cut short. A second handler is refused.
        let ignore_interrupts = || _ = ctrlc::set_handler(|| {});
        let progress = Progress::default();
        let observer = |event: Event<'_>| progress.observe(event);
        let cache = self.cache.open(site.cache())?;
        let mut experiment = Experiment::new(&study, cache);
        experiment.data = self.data.as_deref();
        experiment.site = site;
        experiment.allow_commands = self.allow_commands;
        experiment.observer = &observer;
        experiment.interrupted = Some(&INTERRUPTED);
        experiment.before_switch = &ignore_interrupts;
        work(&experiment)
    }
}

/// Train and test a recipe, and report EER and minDCF
#[derive(Args)]
#[command(after_help = "Examples:
  ivlab eval
  ivlab eval kaldi-baseline --data libri --set ivector.dim=400
  ivlab eval study.toml --data voxceleb --site cluster.toml --out results/study")]
pub(crate) struct Eval {
    #[command(flatten)]
    pub run: RunOptions,
}

impl Eval {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let outputs = self.run.with_experiment(|experiment| experiment.run_and_report(&self.run.out))?;
        let results = outputs.results;
        let cached = results.stages.iter().filter(|stage| stage.cached).count();
        say(&format!("{cached} of {} stages came from the cache", results.stages.len()));
        let table = ivlab_report::text_table(&results);
        let report = outputs.folder.join("report.html");
        let printed = writeln!(out, "{}\n\nReport: {}", table.trim_end(), report.display());
        // A closed pipe must not hide that the run has failed.
        fail_with_all(&results.failures())?;
        Ok(printed?)
    }
}

/// Fails if there are any `failures`. Each is then printed as an error of its own.
fn fail_with_all(failures: &[String]) -> Result<()> {
    ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
    Ok(())
}

/// Show what `eval` would run and why, and the memory and disk to expect
#[derive(Args)]
#[command(after_help = "Example:\n  ivlab plan kaldi-baseline --data libri --set ivector.dim=400")]
pub(crate) struct Plan {
    #[command(flatten)]
    pub run: RunOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Plan {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let plan = self.run.with_experiment(|experiment| experiment.plan())?;
        if self.json {
            print_json(out, &plan)?;
        } else {
            print_plan(out, &plan)?;
        }
        let failures: Vec<String> =
            plan.failures.iter().map(|(variant, error)| format!("variant `{variant}` cannot run: {error}")).collect();
        fail_with_all(&failures)
    }
}

fn print_plan(out: Out<'_>, plan: &ivlab_runner::Plan) -> Result<()> {
    let mut rows = vec![["stage", "of", "variant", "memory", "disk", "status"].map(String::from)];
    for stage in &plan.stages {
        let status = match &stage.reason {
            Some(reason) => format!("to run: {reason}"),
            None => "cached".to_owned(),
        };
        let memory = size(stage.memory_bytes);
        let disk = size(stage.disk_bytes);
        rows.push([stage.name.clone(), stage.label.clone(), stage.variant.clone(), memory, disk, status]);
    }
    print_table(out, rows)?;

    let to_run = plan.stages.iter().filter(|stage| !stage.cached).count();
    writeln!(out, "\nVariants: {}. Stages to run: {to_run} of {}.", plan.variants, plan.stages.len())?;
    let memory = size(plan.memory_bytes);
    let disk = size(plan.disk_bytes);
    writeln!(out, "Expect about {memory} of memory, and {disk} more in the cache.")?;
    if let Some(corpus) = &plan.corpus {
        writeln!(out, "Corpus fingerprint: {corpus}")?;
    }
    Ok(())
}

/// List everything that is wrong with the data, as `eval` does before it trains
#[derive(Args)]
#[command(after_help = "Example:\n  ivlab check ivector-plda --data my-corpus")]
pub(crate) struct Check {
    #[command(flatten)]
    pub run: RunOptions,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(crate) fn run(self, out: Out<'_>) -> Result<()> {
        let problems = self.run.with_experiment(|experiment| experiment.check())?;
        let errors = problems.iter().filter(|problem| problem.severity == Severity::Error).count();
        if self.json {
            print_json(out, &problems)?;
        } else {
            for problem in &problems {
                let severity = if problem.severity == Severity::Error { "error" } else { "warning" };
                writeln!(out, "{severity}: {}", problem.message)?;
            }
            writeln!(out, "Errors: {errors}. Warnings: {}.", problems.len() - errors)?;
        }
        ensure!(errors == 0, "the recipe cannot run on this data");
        Ok(())
    }
}

/// Do one task of a Slurm array
#[derive(Args)]
pub(crate) struct Worker {
    folder: PathBuf,
    index: usize,
}

impl Worker {
    pub(crate) fn run(self) -> Result<()> {
        let progress = Progress::default();
        ivlab_runner::run_worker(&self.folder, self.index, &|event| progress.observe(event))
    }
}
