//! The stages: each reads artifacts, calls a stage crate's mathematics, and writes artifacts.
//!
//! A [`Task`] holds exactly what decides a stage's result, so its hash is the cache key, and a cluster job needs
//! nothing else.

mod adopt;
mod audit;
mod backend;
mod batches;
mod calibration;
mod crops;
mod diarization;
mod embeddings;
mod extract;
mod features;
mod frames;
mod given_scores;
mod given_vad;
mod import;
mod job;
mod listing;
mod ppca;
mod scatter;
mod score_reader;
mod scored_trials;
mod scores;
mod shortlists;
mod simulator;
mod stats;
mod trial_set;
mod tuning;
mod tv;
mod ubm;
mod windows;
mod work;

use serde::{Deserialize, Serialize};

pub(crate) use self::adopt::Adopt;
pub(crate) use self::audit::Audit;
pub(crate) use self::backend::{Backend, PldaAdaptation};
pub(crate) use self::calibration::{Calibrate, CalibrationSet, HeldOutScores};
pub(crate) use self::crops::{Crops, MOST_CROPS};
pub(crate) use self::diarization::{Diarize, DiarizingMember, VbxSettings};
pub(crate) use self::embeddings::Embeddings;
pub(crate) use self::extract::{EmbedderPlan, Extract};
pub(crate) use self::features::Features;
pub(crate) use self::frames::Frames;
pub(crate) use self::given_scores::GivenScores;
pub(crate) use self::import::Import;
pub(crate) use self::job::{Job, Workspace};
pub(crate) use self::listing::{Item, Listing};
pub(crate) use self::ppca::Ppca;
pub(crate) use self::scatter::Scatter;
use self::score_reader::ScoreReader;
pub(crate) use self::scored_trials::ScoredTrials;
pub(crate) use self::scores::Scores;
pub(crate) use self::simulator::{Copier, KEPT_SOUND_BYTES, Simulator, SoundLists, SoundSource};
pub(crate) use self::stats::Stats;
pub(crate) use self::trial_set::TrialSet;
pub(crate) use self::tuning::{Tuning, TuningSet};
pub(crate) use self::tv::Tv;
pub(crate) use self::ubm::{MOST_BLOCK_GROWTH, Ubm};
pub(crate) use self::windows::{Conversation, Makeup, Piece, Reference, SlidingWindows};
use self::work::{Em, Iterated, Parts, Sharded};
pub(crate) use self::work::{Phase, Step, Work};
use crate::cache::{Output, digest};

macro_rules! tasks {
    ($($name:literal revision $revision:literal => $shape:ident($variant:ident),)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(tag = "stage")]
        pub(crate) enum Task {
            $(#[serde(rename = $name)] $variant(Box<$variant>),)*
        }

        impl Task {
            pub(crate) const NAMES: &[&str] = &[$($name),*];

            pub(crate) fn name(&self) -> &'static str {
                match self { $(Self::$variant(_) => $name,)* }
            }

            pub(crate) fn revision(&self) -> u32 {
                match self { $(Self::$variant(_) => $revision,)* }
            }

            /// The outputs of other stages that this task reads.
            pub(crate) fn inputs(&self) -> Vec<&Output> {
                match self { $(Self::$variant(task) => task.inputs(),)* }
            }

            pub(crate) fn work(&self) -> Box<dyn Work + '_> {
                match self { $(Self::$variant(task) => Box::new($shape(&**task)),)* }
            }
        }

        $(impl From<$variant> for Task {
            fn from(task: $variant) -> Self {
                Self::$variant(Box::new(task))
            }
        })*
    };
}

// Raise a stage's revision whenever its results or its files change; `tests/cli/pinned.rs` notices if you forget.
tasks! {
    "features" revision 4 => Sharded(Features),
    "import" revision 2 => Sharded(Import),
    "adopt" revision 1 => Sharded(Adopt),
    "ubm" revision 4 => Iterated(Ubm),
    "stats" revision 4 => Sharded(Stats),
    "scatter" revision 3 => Sharded(Scatter),
    "tv" revision 3 => Iterated(Tv),
    "ppca" revision 1 => Iterated(Ppca),
    "extract" revision 5 => Sharded(Extract),
    "crops" revision 1 => Sharded(Crops),
    "backend" revision 3 => Sharded(Backend),
    "scores" revision 2 => Sharded(Scores),
    "given-scores" revision 1 => Sharded(GivenScores),
    "calibration" revision 3 => Sharded(Calibrate),
    "windows" revision 1 => Sharded(SlidingWindows),
    "tuning" revision 1 => Sharded(Tuning),
    "diarization" revision 1 => Sharded(Diarize),
}

impl Task {
    pub(crate) fn output(&self) -> Output {
        let key = digest(&(self.revision(), self));
        Output { artifact: format!("{}/{key}", self.name()), parts: self.work().parts() }
    }
}
