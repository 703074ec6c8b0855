//! `cargo xtask`: builds, runs, tests and lints the workspace. It has no dependencies, so that it can find a CMake
//! for HDF5 before anything needs one.

mod cmake;
mod dependencies;
mod python;
mod workspace;

use std::ffi::OsString;
use std::process::{Command, ExitCode, ExitStatus, Stdio};

use crate::workspace::Workspace;

const USAGE: &str = "\
usage: cargo xtask TASK [ARGS]

  eval [ARGS]     build ivlab and run `ivlab eval ARGS`; without arguments, the demo
  ivlab [ARGS]    build ivlab and run any of its commands
  test [ARGS]     run the Rust and Python tests; with ARGS, only `cargo test ARGS`
  python [ARGS]   build the Python package and run `python ARGS` with it, such as `-m pytest -k ubm`
  lint            check formatting, dependencies, clippy's lints, the crates without HDF5, and the documentation
  bench [ARGS]    run the kernel benchmarks; with --peers, --scale or --python, the comparisons with others";

/// The crates that must also build without their `store` feature, and so without HDF5.
const STAGES: [&str; 9] =
    ["features", "gmm", "ivector", "plda-two-cov", "plda-msr", "plda-heavy-tailed", "psda", "scoring", "eval"];

/// Why a task stopped.
enum Failure {
    /// A program failed with this status, and has said why.
    Status(u8),
    /// An error that has not been printed yet.
    Message(String),
}

type Result<T = ()> = std::result::Result<T, Failure>;

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    match run_task(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Status(status)) => ExitCode::from(status),
        Err(Failure::Message(message)) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn run_task(arguments: &[OsString]) -> Result {
    let task = arguments.first().map_or("help".into(), |task| task.to_string_lossy());
    let rest = arguments.get(1..).unwrap_or_default();
    match &*task {
        "eval" => ivlab(arguments),
        "ivlab" => ivlab(rest),
        "test" if rest.is_empty() => test_all(),
        "test" => hand_over(Workspace::find()?.cargo("test").arg("--workspace").args(rest)),
        "python" => hand_over(python::with_package(&Workspace::find()?)?.args(rest)),
        "lint" if rest.is_empty() => lint(),
        "lint" => Err(Failure::Message(format!("`lint` takes no arguments\n\n{USAGE}"))),
        "bench" => bench(rest),
        "help" | "--help" | "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        _ => Err(Failure::Message(format!("there is no task `{task}`\n\n{USAGE}"))),
    }
}

fn ivlab(arguments: &[OsString]) -> Result {
    let [ivlab] = Workspace::find()?.build(["ivlab"])?;
    hand_over(Command::new(ivlab).args(arguments))
}

fn test_all() -> Result {
    let workspace = Workspace::find()?;
    run(workspace.cargo("test").arg("--workspace"))?;
    hand_over(
        python::with_package(&workspace)?.args(["-m", "pytest", "--quiet"]).arg(workspace.root().join("python/tests")),
    )
}

fn lint() -> Result {
    let workspace = Workspace::find()?;
    for manifest in ["Cargo.toml", "fuzz/Cargo.toml"] {
        let manifest = workspace.root().join(manifest);
        if manifest.exists() {
            run(workspace::cargo().args(["fmt", "--all", "--check", "--manifest-path"]).arg(manifest))?;
        }
    }
    dependencies::check(&workspace)?;
    run(workspace.cargo("clippy").args(["--workspace", "--all-targets", "--", "--deny", "warnings"]))?;
    run(workspace.cargo("check").args(["--workspace", "--all-targets"]))?;
    let stages = STAGES.map(|stage| format!("--package=ivlab-{stage}"));
    run(workspace.cargo("check").args(["--no-default-features", "--package=ivlab-corpus"]).args(stages))?;
    // Naming the examples keeps the features that clippy used, as in `Workspace::build`.
    let targets = ["--workspace", "--no-deps", "--lib", "--bins", "--examples"];
    run(workspace.cargo("doc").args(targets).env("RUSTDOCFLAGS", "--deny warnings"))
}

fn bench(arguments: &[OsString]) -> Result {
    let workspace = Workspace::find()?;
    if arguments.iter().any(|argument| argument == "--peers" || argument == "--scale") {
        let [ivlab, compare] = workspace.build(["ivlab", "compare"])?;
        hand_over(Command::new(compare).args(arguments).env("IVLAB", ivlab))
    } else if arguments.iter().any(|argument| argument == "--python") {
        let [library_calls] = workspace.build(["library-calls"])?;
        let script = workspace.root().join("benches/peers/python-race.py");
        hand_over(python::with_package(&workspace)?.arg(script).arg(library_calls))
    } else {
        // Only ivlab-benches has bench targets, and selecting it alone would build its dependencies again.
        hand_over(workspace.cargo("bench").args(["--workspace", "--bench", "*", "--"]).args(arguments))
    }
}

/// Runs a program to its end.
fn run(command: &mut Command) -> Result {
    let status = command.status().map_err(|error| cannot_start(command, &error))?;
    require_success(status)
}

/// Runs a program to its end, and returns its standard output.
fn capture(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().map_err(|error| cannot_start(command, &error))?;
    require_success(output.status)?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn require_success(status: ExitStatus) -> Result {
    if status.success() {
        return Ok(());
    }
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    Err(Failure::Status(code.unwrap_or(1)))
}

/// Replaces this process by the program, so that signals reach it and the caller gets its exit status.
#[cfg(unix)]
fn hand_over(command: &mut Command) -> Result {
    let error = std::os::unix::process::CommandExt::exec(command);
    Err(cannot_start(command, &error))
}

#[cfg(not(unix))]
use run as hand_over;

fn cannot_start(command: &Command, error: &std::io::Error) -> Failure {
    Failure::Message(format!("cannot start {}: {error}", command.get_program().display()))
}
