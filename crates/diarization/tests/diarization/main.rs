//! VBx and the error rates against brute force, and the recovery of simulated conversations.

mod clustering;
mod metrics;
mod vbx;
mod windows;

use ivlab_math::{Matrix, random};

const DIM: usize = 16;

/// Windows from the model that VBx assumes.
struct Conversation {
    windows: Matrix<f64>,
    psi: Vec<f64>,
    /// Each window's speaker.
    labels: Vec<usize>,
}

impl Conversation {
    /// The `speakers` take turns of so many windows, in rotation. `variance` is that between speakers.
    fn new(seed: u64, speakers: usize, turns: usize, windows_per_turn: usize, variance: f64) -> Self {
        let mut stream = random::stream(seed, "conversation");
        let psi: Vec<f64> = (0..DIM).map(|i| variance * (0.5 + i as f64 / DIM as f64)).collect();
        let voices = random::normal_matrix(&mut stream, speakers, DIM);
        let labels: Vec<usize> = (0..turns * windows_per_turn).map(|t| t / windows_per_turn % speakers).collect();
        let noise = random::normal_matrix(&mut stream, labels.len(), DIM);
        let windows = Matrix::from_fn(labels.len(), DIM, |t, i| psi[i].sqrt() * voices[(labels[t], i)] + noise[(t, i)]);
        Self { windows, psi, labels }
    }
}

#[track_caller]
fn assert_close(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-9 * expected.abs().max(1.0), "{found} against {expected}");
}
