//! The tests of the Python package, which run on the checkout without installing it.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::workspace::Workspace;
use crate::{Failure, Result, run};

pub(crate) const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// The name under which Python finds the compiled module.
const MODULE: &str = if cfg!(windows) { "native.pyd" } else { "native.abi3.so" };

/// It succeeds if python/requirements.txt is met.
const PROBE: &str =
    "import h5py, matplotlib, pandas, pyannote.metrics, pytest; from sklearn.utils import TransformerTags";

/// A command that runs Python with the package as it is now, and with `IVLAB` naming the program.
pub(crate) fn with_package(workspace: &Workspace) -> Result<Command> {
    let program = workspace.build_with_libraries("ivlab")?;
    let library = program.with_file_name(format!("{DLL_PREFIX}native{DLL_SUFFIX}"));
    let sources = workspace.root().join("python");
    let module = sources.join("_ivlab").join(MODULE);
    // Writing over the old file would crash a process that has loaded it.
    let _ = fs::remove_file(&module);
    fs::copy(&library, &module)
        .map_err(|error| Failure::Message(format!("cannot write {}: {error}", module.display())))?;

    let packages = workspace.target().join("python-packages");
    let search_path = env::join_paths([&sources, &packages]).map_err(|error| Failure::Message(error.to_string()))?;
    let python = || {
        let mut command = Command::new(PYTHON);
        command.env("PYTHONPATH", &search_path).env("IVLAB", &program);
        command
    };
    if run(python().args(["-c", PROBE]).stderr(Stdio::null())).is_err() {
        install(&sources.join("requirements.txt"), &packages)?;
    }
    Ok(python())
}

fn install(requirements: &Path, folder: &Path) -> Result {
    eprintln!("installing the packages of {} in {}", requirements.display(), folder.display());
    run(pip_install(folder).arg("--requirement").arg(requirements)).map_err(|_| {
        Failure::Message(format!(
            "`{PYTHON} -m pip` could not install them\n  help: install Python 3.10 or later, with pip"
        ))
    })
}

/// A command that installs into `folder` the wheels that are then named.
pub(crate) fn pip_install(folder: &Path) -> Command {
    let mut pip = Command::new(PYTHON);
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--only-binary=:all:", "--upgrade"]);
    // Standard output is for ivlab's results.
    pip.arg("--target").arg(folder).env("PIP_ROOT_USER_ACTION", "ignore").stdout(std::io::stderr());
    pip
}
