//! Runs ivlab recipes.
//!
//! A [`Study`] is a loaded recipe. An [`Experiment`] turns it and a corpus into one graph of stages, runs those that
//! the [`Cache`] lacks, on threads or on the cluster that a [`Site`] describes, and writes the output folder.
//!
//! ```no_run
//! use ivlab_runner::{Cache, Experiment, Study};
//!
//! let study = Study::load("demo", &["ivector.dim=40".into()])?;
//! let results = Experiment::new(&study, Cache::new(".ivlab-cache".as_ref())?).run("ivlab-out".as_ref())?;
//! println!("EER {:.2}%", 100.0 * results.systems[0].eer);
//! # Ok::<(), anyhow::Error>(())
//! ```
//!
//! The run also writes a [`Model`]. That type belongs to [`ivlab_system`], which is all that a program needs to apply it.

mod cache;
mod case;
mod executor;
mod experiment;
mod failure;
mod files;
mod graph;
mod intermediates;
mod machine;
mod progress;
mod prune;
mod recalibration;
mod recipe;
mod stages;

pub use cache::Cache;
pub use case::{CaseFile, CaseRecord};
#[doc(hidden)]
pub use executor::set_worker_program;
pub use executor::{Site, run_worker};
pub use experiment::{Experiment, FolderEmbeddings, Outputs, Plan, PlannedStage, ScoreFile};
#[doc(hidden)]
pub use graph::files_in;
pub use ivlab_system::{
    Candidate, Model, Recording, Speakers, Unusable, Voiceprint, for_each_recording, utterances_in,
};
pub use progress::{Event, Observer};
pub use prune::{CacheEntry, Prune};
pub use recalibration::{FusedScores, Recalibrated, Recalibration};
pub use recipe::{Builtin, Study, builtins};
