//! The `ivlab` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    ivlab_cli::main(std::env::args_os()).into()
}
