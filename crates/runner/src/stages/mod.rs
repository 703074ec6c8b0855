//! The stages: each reads artifacts, calls a stage crate's mathematics, and writes artifacts.
//!
//! A [`Task`] holds exactly what decides a stage's result, so its hash is the cache key, and a cluster job needs
//! nothing else.

mod audit;
mod backend;
mod calibration;
mod extract;
mod features;
mod frames;
mod import;
mod job;
mod listing;
mod scatter;
mod score_reader;
mod scores;
mod stats;
mod trial_set;
mod tv;
mod ubm;
mod work;

pub(crate) use audit::{Audit, Fault};
pub(crate) use backend::{Backend, TrainingData};
pub(crate) use calibration::{Calibrate, Fold, HeldOutScores};
pub(crate) use extract::{Extract, ExtractMethod, StatsSource};
pub(crate) use features::Features;
pub(crate) use frames::Frames;
pub(crate) use import::Import;
pub(crate) use job::{Job, Workspace};
pub(crate) use listing::{Item, Listing, RawRecording, SourceReader, file_of};
pub(crate) use scatter::Scatter;
pub(crate) use score_reader::ScoreReader;
pub(crate) use scores::{Scores, Side};
use serde::{Deserialize, Serialize};
pub(crate) use stats::{BATCH_ROWS, Stats};
pub(crate) use trial_set::TrialSet;
pub(crate) use tv::Tv;
pub(crate) use ubm::Ubm;
use work::{Iterated, Sharded};
pub(crate) use work::{Phase, Step, Work};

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
    "features" revision 1 => Sharded(Features),
    "import" revision 1 => Sharded(Import),
    "ubm" revision 3 => Iterated(Ubm),
    "stats" revision 2 => Sharded(Stats),
    "scatter" revision 2 => Sharded(Scatter),
    "tv" revision 2 => Iterated(Tv),
    "extract" revision 2 => Sharded(Extract),
    "backend" revision 1 => Sharded(Backend),
    "scores" revision 2 => Sharded(Scores),
    "calibration" revision 1 => Sharded(Calibrate),
}

impl Task {
    pub(crate) fn output(&self) -> Output {
        Output { artifact: format!("{}/{}", self.name(), digest(&(self.revision(), self))), parts: self.work().parts() }
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("a task is valid JSON")
    }

    /// The outputs that this task reads: every one that it names.
    pub(crate) fn inputs(&self) -> Vec<Output> {
        fn collect(value: &serde_json::Value, found: &mut Vec<Output>) {
            match value {
                serde_json::Value::Object(fields) if fields.contains_key("artifact") => {
                    found.extend(Output::deserialize(value))
                }
                serde_json::Value::Object(fields) => fields.values().for_each(|value| collect(value, found)),
                serde_json::Value::Array(items) => items.iter().for_each(|value| collect(value, found)),
                _ => {}
            }
        }
        let mut found = Vec::new();
        collect(&self.to_json(), &mut found);
        found
    }
}
