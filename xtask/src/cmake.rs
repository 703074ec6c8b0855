//! HDF5's build needs a newer CMake than some distributions have.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Failure, Result, run};

const OLDEST: (u32, u32) = (3, 26);

/// Kitware's own build, published as a Python wheel.
const WHEEL: &str = "cmake==4.5.1";

const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

/// The first CMake that is new enough, of the one in `CMAKE`, the one on the path and the one under `target`.
/// That last one is installed if need be.
pub(crate) fn find_or_install(target: &Path) -> Result<PathBuf> {
    let folder = target.join("cmake");
    let installed = folder.join("cmake/data/bin").join(format!("cmake{}", env::consts::EXE_SUFFIX));
    let mut candidates = env::var_os("CMAKE").map(PathBuf::from).into_iter().chain(["cmake".into(), installed.clone()]);
    if let Some(found) = candidates.find(|program| is_usable(program)) {
        return Ok(found);
    }

    let needed = format!("CMake {}.{} or newer", OLDEST.0, OLDEST.1);
    eprintln!("HDF5 needs {needed}; installing one in {}", folder.display());
    let mut pip = Command::new(PYTHON);
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--only-binary=:all:", "--upgrade"]);
    // Standard output is for ivlab's results.
    pip.arg("--target").arg(&folder).arg(WHEEL).env("PIP_ROOT_USER_ACTION", "ignore").stdout(std::io::stderr());
    if run(&mut pip).is_ok() && is_usable(&installed) {
        return Ok(installed);
    }
    Err(Failure::Message(format!(
        "`{PYTHON} -m pip` could not install {WHEEL}\n  \
         help: install Python with pip, or install {needed} yourself and put it on PATH or name it in CMAKE"
    )))
}

fn is_usable(program: &Path) -> bool {
    let output = Command::new(program).arg("--version").output();
    output.is_ok_and(|output| version(&String::from_utf8_lossy(&output.stdout)) >= Some(OLDEST))
}

/// The major and minor number in `cmake version 3.26.4`.
fn version(banner: &str) -> Option<(u32, u32)> {
    let mut numbers = banner.split_whitespace().nth(2)?.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
