//! The report's plots.

mod axis;
mod chart;
mod det;
mod differences;
mod geometry;
mod pdf;
mod plot;
mod run;
mod scores;
mod style;
mod sweep_chart;
mod sweeps;
mod timeline;

pub(crate) use self::det::{det_of_conditions, det_of_systems, det_of_variants};
pub(crate) use self::differences::{differences, differences_in_der};
pub(crate) use self::plot::Plot;
pub(crate) use self::run::{convergence, stage_times};
pub(crate) use self::scores::{case_on_tippett, score_plots};
pub(crate) use self::sweeps::{sweeps, sweeps_of_conditions};
pub use self::timeline::Timeline;
