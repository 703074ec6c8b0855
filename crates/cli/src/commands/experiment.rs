//! `eval`, `plan` and `check`, and the worker that a cluster job runs.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};
use bytesize::ByteSize;
use clap::Args;
use ivlab_corpus::Severity;
use ivlab_eval::results::Results;
use ivlab_runner::{Experiment, Site, Study};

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
    /// Run the shell commands (`... |`) in wav.scp
    #[arg(long)]
    allow_commands: bool,
}

impl RunOptions {
    pub(crate) fn site(&self) -> Result<Site> {
        let mut site = self.site.as_deref().map_or_else(|| Ok(Site::default()), Site::read)?;
        self.memory.into_iter().for_each(|budget| site.set_memory(budget.as_u64()));
        Ok(site)
    }

    fn with_experiment<T>(&self, work: impl FnOnce(&Experiment<'_>) -> Result<T>) -> Result<T> {
        let (study, site, progress) = (Study::load(&self.recipe, &self.set)?, self.site()?, Progress::default());
        // A local run may die at any moment without harm. One with cluster jobs must cancel them first.
        if site.uses_slurm() {
            ctrlc::set_handler(|| INTERRUPTED.store(true, Ordering::Relaxed))?;
        }
        let observer = |event: ivlab_runner::Event<'_>| progress.observe(event);
        let mut experiment = Experiment::new(&study, self.cache.open(site.cache())?);
        (experiment.data, experiment.site, experiment.allow_commands) =
            (self.data.as_deref(), site, self.allow_commands);
        (experiment.observer, experiment.interrupted) = (&observer, Some(&INTERRUPTED));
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
        let results = self.run.with_experiment(|experiment| experiment.run(&self.run.out))?;
        ivlab_report::write(&results, &self.run.out)?;
        let cached = results.stages.iter().filter(|stage| stage.cached).count();
        say(&format!("{cached} of {} stages came from the cache", results.stages.len()));
        let printed = writeln!(
            out,
            "{}\n\nReport: {}",
            ivlab_report::text_table(&results).trim_end(),
            self.run.out.join("report.html").display()
        );
        verdict(&results)?;
        Ok(printed?)
    }
}

fn verdict(results: &Results) -> Result<()> {
    let failed = results
        .variants
        .iter()
        .filter_map(|variant| Some(format!("variant `{}` failed: {}", variant.name, variant.error.as_ref()?)));
    let unmet = results.expectations.iter().filter(|expectation| !expectation.met).map(|expectation| {
        let value = expectation.value.map_or("was not measured".into(), |value| format!("is {value:.4}"));
        let limits = [("at least", expectation.min), ("at most", expectation.max)];
        let range: Vec<String> =
            limits.iter().filter_map(|(words, limit)| Some(format!("{words} {}", (*limit)?))).collect();
        format!(
            "`{}` {value}, and the recipe expects {}\n  help: if that is intended, change the recipe's [expect]",
            expectation.figure,
            range.join(" and ")
        )
    });
    let failures: Vec<String> = failed.chain(unmet).collect();
    if failures.is_empty() { Ok(()) } else { bail!("{}", failures.join("\nerror: ")) }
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
            let header = ["stage", "of", "variant", "memory", "disk", "status"].map(String::from);
            let rows = plan.stages.iter().map(|stage| {
                let status = stage.reason.as_ref().map_or("cached".into(), |reason| format!("to run: {reason}"));
                [
                    stage.name.clone(),
                    stage.label.clone(),
                    stage.variant.clone(),
                    size(stage.memory_bytes),
                    size(stage.disk_bytes),
                    status,
                ]
            });
            print_table(out, std::iter::once(header).chain(rows))?;
            let to_run = plan.stages.iter().filter(|stage| !stage.cached).count();
            writeln!(out, "\nVariants: {}. Stages to run: {to_run} of {}.", plan.variants, plan.stages.len())?;
            writeln!(
                out,
                "Expect about {} of memory, and {} more in the cache.",
                size(plan.memory_bytes),
                size(plan.disk_bytes)
            )?;
            plan.corpus.iter().try_for_each(|corpus| writeln!(out, "Corpus fingerprint: {corpus}"))?;
        }
        let failures: Vec<String> =
            plan.failures.iter().map(|(variant, error)| format!("variant `{variant}` cannot run: {error}")).collect();
        ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
        Ok(())
    }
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
                writeln!(
                    out,
                    "{}: {}",
                    if problem.severity == Severity::Error { "error" } else { "warning" },
                    problem.message
                )?;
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
