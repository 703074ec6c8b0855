//! From a study and a corpus to one graph of stages, in which each distinct stage appears once.

mod builder;
mod calibration;
mod commands;
mod conversations;
mod corpora;
mod cost;
mod dataset;
mod diarization;
mod front_end;
mod given;
mod held_out;
mod lengths;
mod nodes;
mod plans;
mod protocol;
mod sounds;
mod source_files;
mod systems;

pub(crate) use self::corpora::{CorpusLoader, Data};
pub(crate) use self::dataset::{Dataset, Origin, Role};
pub(crate) use self::held_out::HeldOutTrials;
pub(crate) use self::nodes::{Graph, Node, TaskRecord};
pub(crate) use self::plans::{
    CalibrationPlan, DiarizationPlan, FrontEndPlan, MemberModel, PlannedSet, Reading, SystemPlan, VariantPlan,
};
pub(crate) use self::protocol::{Gallery, TestList};
pub(crate) use self::sounds::BABBLE_RECORDINGS;
pub use self::sounds::files_in;
pub(crate) use self::systems::{build_embeddings, build_readings, build_variant};
