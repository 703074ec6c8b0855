//! Calling cargo so that all tasks share one build of the dependencies.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Failure, Result, cmake, run};

/// The checkout, its build folder, and a CMake that can build HDF5.
pub(crate) struct Workspace {
    root: PathBuf,
    target: PathBuf,
    cmake: PathBuf,
}

impl Workspace {
    pub(crate) fn find() -> Result<Self> {
        let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
        // This program is TARGET/PROFILE/xtask, wherever CARGO_TARGET_DIR or cargo's configuration has put TARGET.
        let program = env::current_exe().map_err(|error| Failure::Message(format!("cannot locate xtask: {error}")))?;
        let target = ancestor(&program, 2);
        let root = ancestor(Path::new(&package), 1);
        let cmake = cmake::find_or_install(&target)?;
        Ok(Self { root, target, cmake })
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn target(&self) -> &Path {
        &self.target
    }

    /// A cargo command that compiles. All use the release profile, so that HDF5 and faer are built once.
    pub(crate) fn cargo(&self, subcommand: &str) -> Command {
        let mut command = cargo();
        command.args([subcommand, "--profile=release", "--locked"]);
        command.arg("--manifest-path").arg(self.root.join("Cargo.toml"));
        command.env("CMAKE", &self.cmake);
        command
    }

    /// Builds the named programs and returns their paths.
    pub(crate) fn build<const N: usize>(&self, programs: [&str; N]) -> Result<[PathBuf; N]> {
        self.build_targets(&programs.map(|program| format!("--bin={program}")))?;
        Ok(programs.map(|program| self.path_of(program)))
    }

    /// Builds one program and every library, Python's module among them, and returns the program's path.
    pub(crate) fn build_with_libraries(&self, program: &str) -> Result<PathBuf> {
        self.build_targets(&["--lib".to_owned(), format!("--bin={program}")])?;
        Ok(self.path_of(program))
    }

    fn path_of(&self, program: &str) -> PathBuf {
        self.target.join("release").join(format!("{program}{}", env::consts::EXE_SUFFIX))
    }

    fn build_targets(&self, targets: &[String]) -> Result {
        // Cargo picks each dependency's features from the packages selected, and counts dev-dependencies only when a
        // test is among the targets. With the whole workspace and xtask's own tiny test, they are those of `test`.
        let selection = ["--workspace", "--test", "xtask"];
        run(self.cargo("build").args(selection).args(targets))
    }
}

/// The cargo that started this program.
pub(crate) fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // These describe xtask. Some build scripts watch them, and would run again after every direct use of cargo.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

fn ancestor(path: &Path, levels: usize) -> PathBuf {
    path.ancestors().nth(levels).unwrap_or(path).to_owned()
}
