//! The `ivlab` command. Results go to standard output; progress, warnings and errors go to standard error.
//!
//! This library exists so that the Python package can hold the same command. It may change in any release.

mod commands;
mod progress;

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{
    apply, cache, calibrate, corpus, der, diarize, experiment, export, identify, info, metrics, speakers, verify,
};
#[doc(hidden)]
pub use crate::progress::Progress;

const MOST_THREADS: usize = 1024;

#[derive(Parser)]
#[command(name = "ivlab", version, about)]
#[command(after_help = "Examples:
  ivlab eval                                   the demo, on synthetic voices
  ivlab fetch librispeech --out libri          real speech, ready to use
  ivlab eval robust --data libri               train, score and report
  ivlab verify --model ivlab-out/model.h5 a.wav b.wav

`ivlab COMMAND --help` has more.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads to use; it changes no result [default: one for each CPU]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS as i64))]
    threads: Option<u16>,
}

#[derive(Subcommand)]
enum Command {
    Eval(experiment::Eval),
    Plan(experiment::Plan),
    Check(experiment::Check),
    Metrics(metrics::Metrics),
    Calibrate(calibrate::Calibrate),
    Verify(verify::Verify),
    Enroll(speakers::Enroll),
    Identify(identify::Identify),
    Speakers(speakers::SpeakersCommand),
    Diarize(diarize::Diarize),
    Der(der::Der),
    Extract(apply::Extract),
    Score(apply::Score),
    Recipes(info::Recipes),
    Inspect(info::Inspect),
    Fetch(corpus::Fetch),
    Import(corpus::Import),
    Export(export::Export),
    Cache(cache::CacheCommand),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  ivlab completions bash > ~/.local/share/bash-completion/completions/ivlab")]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    Worker(experiment::Worker),
}

/// Starts as many threads as `--threads` says, or else the site file.
fn start_threads(cli: &Cli) -> Result<()> {
    let site_threads = match &cli.command {
        Command::Eval(experiment::Eval { run })
        | Command::Check(experiment::Check { run, .. })
        | Command::Plan(experiment::Plan { run, .. }) => run.site()?.threads(),
        _ => None,
    };
    // To rayon, 0 means one thread for each CPU.
    let threads = cli.threads.map(usize::from).or(site_threads).unwrap_or(0);
    rayon::ThreadPoolBuilder::new().num_threads(threads.min(MOST_THREADS)).build_global()?;
    Ok(())
}

fn run(cli: Cli, out: &mut (dyn Write + Send)) -> Result<()> {
    start_threads(&cli)?;
    match cli.command {
        Command::Eval(command) => command.run(out),
        Command::Plan(command) => command.run(out),
        Command::Check(command) => command.run(out),
        Command::Metrics(command) => command.run(out),
        Command::Calibrate(command) => command.run(out),
        Command::Verify(command) => command.run(out),
        Command::Enroll(command) => command.run(out),
        Command::Identify(command) => command.run(out),
        Command::Speakers(command) => command.run(out),
        Command::Diarize(command) => command.run(out),
        Command::Der(command) => command.run(out),
        Command::Extract(command) => command.run(out),
        Command::Score(command) => command.run(out),
        Command::Recipes(command) => command.run(out),
        Command::Inspect(command) => command.run(out),
        Command::Fetch(command) => command.run(out),
        Command::Import(command) => command.run(out),
        Command::Export(command) => command.run(out),
        Command::Cache(command) => command.run(out),
        Command::Worker(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ivlab", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// Runs a command line, whose first word is the program, and returns the exit status. A process may call it once.
#[doc(hidden)]
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let mut out = std::io::BufWriter::new(std::io::stdout());
    let outcome = run(Cli::parse_from(arguments), &mut out);
    let flushed = out.flush();
    match outcome.and(flushed.map_err(Into::into)) {
        Ok(()) => 0,
        // The reader, such as `head`, has all that it wants.
        Err(error) if is_broken_pipe(&error) => 0,
        Err(error) => {
            progress::say(&format!("error: {error:#}"));
            1
        }
    }
}
