//! The mixture's mathematics against the reference numbers, a brute-force oracle, and known parameters.

mod oracle;
mod reference;
mod training;
