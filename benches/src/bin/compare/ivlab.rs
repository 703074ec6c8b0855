//! Runs of the real `ivlab` program.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use ivlab_eval::results::Results;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::{Options, Sizes, process};

/// The total-variability iterations of the baseline and of the peers.
pub(crate) const TV_ITERATIONS: f64 = 5.0;

/// The program, with its number of threads.
pub(crate) fn command(subcommand: &str, threads: usize) -> Result<Command> {
    let program = std::env::var_os("IVLAB")
        .context("IVLAB does not name the ivlab program\n  help: start this with `cargo xtask bench`")?;
    let mut command = Command::new(program);
    command.args([subcommand, "--threads", &threads.to_string()]);
    Ok(command)
}

/// The `kaldi-baseline` recipe on one corpus, with a cache of its own that starts empty.
pub(crate) struct Baseline<'a> {
    corpus: &'a Path,
    threads: usize,
    sizes: Sizes,
    folder: TempDir,
}

impl<'a> Baseline<'a> {
    pub(crate) fn new(options: &Options, corpus: &'a Path) -> Result<Self> {
        let sizes = options.sizes.unwrap_or(Sizes::BASELINE);
        Ok(Self { corpus, threads: options.threads.get(), sizes, folder: options.scratch()? })
    }

    pub(crate) fn with_sizes(self, sizes: Sizes) -> Self {
        Self { sizes, ..self }
    }

    pub(crate) fn on_one_thread(self) -> Self {
        Self { threads: 1, ..self }
    }

    /// Runs it with further `KEY=VALUE` changes.
    pub(crate) fn run(&self, changes: &[&str]) -> Result<Run> {
        let Sizes { components, dim, lda } = self.sizes;
        let mut settings = vec![format!("ubm.components={components}"), format!("ivector.dim={dim}")];
        // The recipe's expected figures do not hold for changed settings; naming no real corpus turns them off.
        settings.push("expect_corpus=none".into());
        for system in ["plda", "gplda", "cosine"] {
            settings.push(format!(r#"systems.{system}.transforms=["center", {{ lda = {lda} }}, "length-norm"]"#));
        }
        settings.extend(changes.iter().map(|&change| change.to_owned()));

        let out = self.folder.path().join("out");
        let mut command = command("eval", self.threads)?;
        command.arg("kaldi-baseline").arg("--data").arg(self.corpus).arg("--out").arg(&out);
        command.arg("--cache").arg(self.folder.path().join("cache"));
        for setting in &settings {
            command.args(["--set", setting]);
        }
        let finished = process::measure(&command)?;
        let results = serde_json::from_str(&process::read(&out.join("results.json"))?)?;
        Ok(Run { seconds: finished.seconds, gigabytes: finished.gigabytes, results })
    }
}

/// The EER of each way of scoring, in percent.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Eers {
    pub plda: f64,
    pub cosine: f64,
}

pub(crate) struct Run {
    pub seconds: f64,
    pub gigabytes: f64,
    results: Results,
}

impl Run {
    /// The seconds of all stages of this name.
    pub(crate) fn stage(&self, name: &str) -> f64 {
        self.results.stages.iter().filter(|stage| stage.name == name).map(|stage| stage.seconds).sum()
    }

    /// The seconds before the first stage and after the last.
    pub(crate) fn outside_stages(&self) -> f64 {
        self.seconds - self.results.stages.iter().map(|stage| stage.seconds).sum::<f64>()
    }

    pub(crate) fn eers(&self) -> Result<Eers> {
        let eer = |name: &str| {
            let system = self.results.systems.iter().find(|system| system.name == name);
            system.map(|system| 100.0 * system.eer).with_context(|| format!("ivlab gave no figures for `{name}`"))
        };
        Ok(Eers { plda: eer("plda")?, cosine: eer("cosine")? })
    }
}
