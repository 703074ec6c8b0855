//! Speech corpora for ivlab: data folders, trial lists, score lists and other toolkits' archives.
//!
//! A file gives the same result however it was saved. If it is ambiguous, the result is an [`Error`] that names the
//! line and the remedy.
//!
//! Two modules are behind cargo features of the same names, which are on by default. `demo` writes a corpus of
//! synthetic voices, and `fetch` downloads a corpus. No other module depends on them.
//!
//! ```
//! use ivlab_corpus::{TrialList, lists};
//!
//! let folder = tempfile::tempdir()?;
//! let trials = folder.path().join("trials");
//! let scores = folder.path().join("scores.csv");
//! std::fs::write(&trials, "1 anna/1.wav anna/2.wav\n0 anna/1.wav ben/1.wav\n")?;
//! std::fs::write(&scores, "enroll,test,score\nanna/1.wav,ben/1.wav,-3.5\nanna/1.wav,anna/2.wav,8\n")?;
//!
//! let trials = TrialList::read(&trials)?;
//! assert_eq!(trials.targets, Some(vec![true, false]));
//! assert_eq!(lists::read_scores(&scores, &trials)?.values, [8.0, -3.5]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod archive;
mod atomic;
mod corpus;
#[cfg(feature = "demo")]
pub mod demo;
#[cfg(feature = "fetch")]
pub mod fetch;
mod folder;
pub mod import;
pub mod lists;
mod problem;
pub mod trials;

pub use ivlab_audio as audio;
pub use ivlab_diagnostic::{Error, Result};

pub use self::corpus::{Corpus, Model, Options, Trials};
pub use self::folder::{DataFolder, Input, Source, Utterance, WholeRecording};
pub use self::lists::TrialList;
pub use self::problem::{Problem, Severity};
