//! The `ivlab` binary.
fn main() {}
