//! Speaker recognition metrics: EER, detection costs, Cllr and identification rates, with intervals from a
//! bootstrap over speakers. [`results`] is the form of `results.json`.
//!
//! ```
//! use ivlab_eval::{Evaluator, Settings};
//!
//! let is_target = vec![false, true, false, true];
//! let evaluator = Evaluator::new(is_target, &Settings::default())?;
//! let result = evaluator.measure(&[1.0, 2.0, 3.0, 4.0])?.result("base", "plda");
//! assert_eq!(result.eer, 0.25);
//! assert_eq!(result.min_dcf[0].value, 0.5);
//! # Ok::<(), ivlab_eval::Error>(())
//! ```

mod bootstrap;
mod choice;
mod curves;
pub mod diarization;
mod equalized;
mod error;
mod evaluator;
mod hull;
pub mod identification;
mod interval;
mod measurement;
mod ranking;
pub mod results;
mod settings;
mod sort;
mod speakers;

pub use choice::simplest_of_the_best;
pub use error::Error;
pub use evaluator::Evaluator;
pub use measurement::Measurement;
pub use settings::{OperatingPoint, Settings};
