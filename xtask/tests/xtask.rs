//! Runs xtask among stand-ins for cargo, CMake, Python and ivlab, which print how they were called.

#![cfg(unix)]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What the `ivlab` program links, and a program that only applies models must not.
const HEAVY: &str = "ivlab-runner ivlab-report ivlab-voices ureq rustls plotters minijinja";

struct Sandbox {
    folder: PathBuf,
}

impl Sandbox {
    fn script(&self, path: &str, body: &str) {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Checks the exit status, and that each of `expected` is printed, with the sandbox's folder as `~`.
    #[track_caller]
    fn expect(&self, arguments: &[&str], status: i32, expected: &[&str]) {
        let mut xtask = Command::new(self.folder.join("target/debug/xtask"));
        xtask.args(arguments).current_dir(&self.folder);
        let output = xtask
            .env_clear()
            .env("PATH", self.folder.join("bin"))
            .env("CARGO_MANIFEST_DIR", self.folder.join("xtask"))
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let printed = printed.replace(self.folder.to_str().unwrap(), "~");
        assert_eq!(output.status.code(), Some(status), "{printed}");
        for text in expected {
            assert!(printed.contains(text), "no {text:?} in:\n{printed}");
        }
    }

    /// Writes a cargo whose `tree` lists these dependencies of `ivlab-system` and of `ivlab`.
    fn cargo(&self, of_system: &str, of_program: &str) {
        let body = format!(
            r#"case "$*" in
                tree*--package=ivlab-system) printf '%s v1.0.0\n' ivlab-system {of_system} ;;
                tree*--package=ivlab) printf '%s v1.0.0\n' ivlab {of_program} ;;
                *) echo "cargo $* with $CMAKE." ;;
            esac"#
        );
        self.script("bin/cargo", &body);
    }
}

// One test, because starting a program while another thread writes one can fail with "text file busy".
#[test]
fn tasks_find_a_cmake_and_pass_on_arguments_and_status() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("xtask-{}", std::process::id()));
    fs::create_dir_all(folder.join("target/debug")).unwrap();
    fs::copy(env!("CARGO_BIN_EXE_xtask"), folder.join("target/debug/xtask")).unwrap();
    let sandbox = Sandbox { folder: folder.canonicalize().unwrap() };
    sandbox.cargo("faer rustfft", HEAVY);
    sandbox.script("target/release/ivlab", r#"printf '[%s]' "$@"; echo " in $PWD"; exit 3"#);
    sandbox.script("target/release/compare", r#"echo "compare $* on $IVLAB""#);

    sandbox.expect(&["--help"], 0, &["usage:"]);
    sandbox.expect(&["evil"], 1, &["no task `evil`"]);
    sandbox.script("bin/cmake", "echo cmake version 3.25.1");
    sandbox.expect(&["test"], 1, &["could not install", "help:"]);

    sandbox.script("wheel/cmake/data/bin/cmake", "echo cmake version 4.0.0-rc1");
    sandbox.script("bin/python3", "/bin/mv wheel target/cmake");
    // The second run must find what the first installed, since the wheel is then gone.
    for _ in 0..2 {
        sandbox.expect(&["test", "name"], 0, &["--workspace name with ~/target/cmake/cmake/data/bin/cmake."]);
    }
    sandbox.script("bin/cmake", "echo cmake version 3.26.0");
    sandbox.expect(&["eval", "--help", "a b"], 3, &["--bin=ivlab with cmake.", "[eval][--help][a b] in ~\n"]);
    sandbox.expect(&["ivlab", "recipes"], 3, &["\n[recipes] in"]);
    sandbox.expect(&["bench", "plda"], 0, &["cargo bench", "-- plda"]);
    sandbox.expect(&["bench", "--data", "d", "--peers"], 0, &["compare --data d --peers on ~/target/release/ivlab"]);
    sandbox.script(&format!("target/release/{DLL_PREFIX}native{DLL_SUFFIX}"), "");
    sandbox.script("python/_ivlab/__init__.py", "");
    sandbox.script("bin/python3", r#"echo "python $* with $PYTHONPATH"; test "$1" != -c"#);
    let pytest = "python -m pytest --quiet ~/python/tests with ~/python:~/target/python-packages";
    sandbox.expect(
        &["test"],
        0,
        &["cargo test", "--lib --bin=ivlab", "--requirement ~/python/requirements.txt", pytest],
    );
    assert!(folder.join("python/_ivlab/native.abi3.so").is_file());
    sandbox.script("bin/python3", r#"test "$2" != pytest"#);
    sandbox.expect(&["test"], 1, &[]);

    fs::write(folder.join("Cargo.toml"), "").unwrap();
    sandbox.expect(&["lint"], 0, &["cargo fmt", "cargo clippy", "--no-default-features", "cargo doc"]);
    for package in HEAVY.split(' ') {
        sandbox.cargo(&format!("faer {package}"), HEAVY);
        sandbox.expect(&["lint"], 1, &[&format!("`ivlab-system` depends on `{package}`")]);
    }
    sandbox.cargo("faer", &HEAVY.replace("ureq", "renamed"));
    sandbox.expect(&["lint"], 1, &["`ivlab` does not depend on `ureq`"]);

    sandbox.script("bin/cargo", "exit 101");
    sandbox.expect(&["eval"], 101, &[]);
    fs::remove_dir_all(folder).unwrap();
}
