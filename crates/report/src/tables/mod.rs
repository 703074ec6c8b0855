//! The report's tables.

mod by_condition;
mod diarization;
mod formats;
mod run;
mod table;
mod verification;

pub(crate) use self::by_condition::{by_condition, by_condition_title};
pub(crate) use self::diarization::{diarization, diarization_settings, diarized_recordings};
pub(crate) use self::run::{expectations, failures, identification, skipped, stages, variants};
pub(crate) use self::table::{Builder, Cell, Table, Unit};
pub(crate) use self::verification::{conditions, costs, differences, every_run, held_out, results, seeds};
