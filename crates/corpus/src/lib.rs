//! Speech corpora for ivlab: data folders, audio, trial lists and other toolkits' archives.
//!
//! Everything that reads a user's file is here. A file gives the same result however it was saved or, where it is
//! ambiguous, an [`Error`] that names the line and the remedy.
//!
//! ```
//! use ivlab_corpus::{TrialList, lists};
//!
//! let folder = tempfile::tempdir()?;
//! let (trials, scores) = (folder.path().join("trials"), folder.path().join("scores.csv"));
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
pub mod audio;
mod corpus;
pub mod demo;
mod error;
pub mod fetch;
mod folder;
pub mod import;
pub mod lists;
mod problem;
pub mod trials;

pub use corpus::{Corpus, Model, Options, Trials};
pub use error::{Error, Result};
pub use folder::{DataFolder, Input, Source, Utterance};
pub use lists::TrialList;
pub use problem::{Problem, Severity};
