//! Whole-system measurements: ivlab against its peers, and at large sizes. `cargo xtask bench` starts this program.

mod corpus;
mod ivlab;
mod peers;
mod process;
mod race;
mod scale;
mod targets;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgGroup, Parser};
use serde::{Deserialize, Serialize};

/// Measures ivlab against its peers, or at large sizes, and prints Markdown. Run it on an idle machine.
///
/// The variable IVLAB names the ivlab program, and PYTHON the interpreter if it is not `python3`.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", group(ArgGroup::new("mode").required(true)))]
struct Options {
    /// Time ivlab, Kaldi and NumPy on the same WAV files
    #[arg(long, group = "mode", requires = "data")]
    peers: bool,
    /// Measure time and memory at large sizes
    #[arg(long, group = "mode")]
    scale: bool,
    /// A corpus with train/ and test/
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// The folder for scratch files, which are removed, and for the peers' timings [default: target/compare]
    #[arg(long, value_name = "DIR")]
    work: Option<PathBuf>,
    /// Threads, or jobs, for every program
    #[arg(long, default_value = "2")]
    threads: NonZeroUsize,
    /// Runs of ivlab and NumPy to take the median of, with --peers
    #[arg(long, default_value = "3", conflicts_with = "scale")]
    runs: NonZeroUsize,
    /// Take the peers' figures from the last run in the same work folder
    #[arg(long, conflicts_with = "scale")]
    reuse_peers: bool,
    /// Make one of the measurements of --scale
    #[arg(long, value_name = "NAME", conflicts_with = "peers")]
    only: Option<scale::Measurement>,
    /// Other model sizes, for a quick trial; the targets are not meant for them
    #[arg(long, value_name = "GAUSS,DIM,LDA", value_parser = Sizes::parse)]
    sizes: Option<Sizes>,
}

/// The number of Gaussians, and the length of an i-vector before and after LDA.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Sizes {
    components: usize,
    dim: usize,
    lda: usize,
}

impl Sizes {
    const BASELINE: Self = Self { components: 256, dim: 200, lda: 100 };
    const LARGE: Self = Self { components: 2048, dim: 400, lda: 100 };
    const SMALL: Self = Self { components: 32, dim: 40, lda: 30 };

    fn parse(text: &str) -> Result<Self, &'static str> {
        let sizes: Result<Vec<usize>, _> = text.split(',').map(|size| size.trim().parse()).collect();
        match sizes.as_deref() {
            Ok(&[components, dim, lda]) if components.is_power_of_two() => Ok(Self { components, dim, lda }),
            Ok([_, _, _]) => Err("GAUSS must be a power of two, because the NumPy trainer grows by doubling"),
            _ => Err("give three whole numbers, such as 16,20,10"),
        }
    }
}

impl Options {
    fn data(&self) -> Result<PathBuf> {
        let data = self.data.as_ref().context("this needs a corpus\n  help: name its folder with `--data DIR`")?;
        data.canonicalize().with_context(|| format!("cannot open the corpus {}", data.display()))
    }

    fn work(&self) -> Result<PathBuf> {
        let work = match &self.work {
            Some(work) => std::path::absolute(work)?,
            // This program is TARGET/PROFILE/compare.
            None => std::env::current_exe()?.ancestors().nth(2).context("give `--work DIR`")?.join("compare"),
        };
        std::fs::create_dir_all(&work).with_context(|| format!("cannot create {}", work.display()))?;
        Ok(work)
    }

    /// An empty folder that is removed when it is dropped.
    fn scratch(&self) -> Result<tempfile::TempDir> {
        Ok(tempfile::TempDir::with_prefix_in("scratch-", self.work()?)?)
    }
}

fn run(options: &Options) -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(options.threads.get()).build_global()?;
    process::require_gnu_time()?;
    if options.peers { race::run(options) } else { scale::run(options) }
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
