//! What the kernel benchmarks and the `compare` program share: this machine's peak, operation counts, synthetic
//! inputs, and tables.
//!
//! ```
//! use ivlab_benches::Size;
//!
//! // A training utterance costs about a billion operations an iteration at the large size.
//! assert_eq!((Size::LARGE.e_step_flops() / 1e9).round(), 1.0);
//! ```

mod flops;
pub mod peak;
pub mod synthetic;
mod table;

use std::hint::black_box;
use std::time::Instant;

pub use flops::{FRAME_DIM, Size};
pub use table::{figure, print_table};

/// The wall seconds that `work` takes, without the dropping of its result.
pub fn seconds<T>(work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _result = black_box(work());
    start.elapsed().as_secs_f64()
}

/// The middle value, or the mean of the middle two.
///
/// # Panics
/// If there are no values.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
