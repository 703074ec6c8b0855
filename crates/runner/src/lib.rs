//! Runs ivlab recipes, and applies the models that they train.
//!
//! A [`Study`] is a loaded recipe. An [`Experiment`] turns it and a corpus into one graph of stages, runs those that
//! the [`Cache`] lacks, on threads or on the cluster that a [`Site`] describes, and writes the output folder.
//!
//! ```no_run
//! use ivlab_runner::{Cache, Experiment, Model, Study};
//!
//! let study = Study::load("demo", &["ivector.dim=40".into()])?;
//! let results = Experiment::new(&study, Cache::new(".ivlab-cache".as_ref())?).run("ivlab-out".as_ref())?;
//! println!("EER {:.2}%", 100.0 * results.systems[0].eer);
//!
//! let model = Model::open("ivlab-out/model.h5".as_ref())?;
//! let [known, questioned] = ["known.wav", "questioned.wav"].map(|path| model.encode_file(path.as_ref(), None));
//! println!("LLR {:.2}", model.verify(&[known?], &questioned?)?);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod backends;
mod cache;
mod executor;
mod experiment;
mod files;
mod graph;
mod model;
mod progress;
mod recipe;
mod stages;

pub use cache::{Cache, CacheEntry, Prune};
pub use executor::{Site, run_worker};
pub use experiment::{Experiment, Plan, PlannedStage};
pub use model::{Candidate, Model, Recording, Speakers, Unusable, Voiceprint, for_each_recording, utterances_in};
pub use progress::{Event, Observer};
pub use recipe::{Builtin, Study, builtins};
