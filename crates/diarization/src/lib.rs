//! Who spoke when: VBx (Landini, Profant, Diez and Burget, 2022), and the diarization error rate.
//!
//! A recording is cut into overlapping windows, and each window has an embedding. [`Clusterer`] gives every window a
//! speaker, [`turns`] joins the windows of each, and [`metrics`] compares turns with a reference. To read the formulas,
//! start at [`plain`].
//!
//! ```
//! use ivlab_diarization::{Clusterer, Settings, SpeakerCount, turns};
//! use ivlab_math::{Matrix, random};
//!
//! // Two speakers, in coordinates where the variance is 1 within a speaker and 9 between speakers.
//! let mut stream = random::stream(1, "example");
//! let voices = random::normal_matrix(&mut stream, 2, 20).scaled(3.0);
//! let windows = random::normal_matrix(&mut stream, 80, 20).plus(&Matrix::from_fn(80, 20, |t, i| voices[(t / 40, i)]));
//! let times: Vec<[f64; 2]> = (0..80).map(|t| [0.25 * t as f64, 0.25 * t as f64 + 1.5]).collect();
//!
//! let settings = Settings::default();
//! let clusterer = Clusterer::new(&windows, &windows, &[9.0; 20], &settings)?;
//! let turns = turns(&times, &clusterer.labels(&settings, SpeakerCount::UNKNOWN)?);
//! assert_eq!((turns.len(), turns[1].start), (2, 10.625));
//! # Ok::<(), ivlab_diarization::Error>(())
//! ```

mod agglomerative;
mod clusterer;
mod merging;
pub mod metrics;
pub mod plain;
mod settings;
mod turn;
mod vbx;
mod windows;

pub use clusterer::Clusterer;
pub use settings::{Settings, SpeakerCount};
pub use turn::{Turn, TurnsByRecording, merged, turns};
pub use vbx::{Fit, Vbx};
pub use windows::Layout;

/// The most speakers in one recording.
pub const MOST_SPEAKERS: usize = 1000;
/// The latest time in a recording, in seconds. That is over a hundred days.
pub const LATEST_TIME: f64 = 1e7;

/// Why a recording cannot be diarized or scored.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[error("`{key}` must be {expected}")]
    Setting {
        /// The setting's name.
        key: &'static str,
        /// What it may be.
        expected: &'static str,
    },
    /// The bounds on the number of speakers cannot hold.
    #[error("the number of speakers must be from 1 to {MOST_SPEAKERS}, and its least no more than its most")]
    SpeakerCount,
    /// The embeddings are not finite, or do not fit the PLDA.
    #[error("the windows' embeddings do not fit the PLDA, or are not finite\n  help: check the tool that wrote them")]
    Embeddings,
    /// A turn or a span is impossible.
    #[error("{0} to {1} is not a span of time\n  help: give a start and a later end, in seconds from 0")]
    Span(f64, f64),
    /// A recording has too many speakers to be scored.
    #[error("`{0}` has over {MOST_SPEAKERS} speakers\n  help: check which column of the turns holds the speaker")]
    TooManySpeakers(String),
    /// There is nothing to take a rate of.
    #[error(
        "none of the reference's speech is scored\n  help: check the reference, the collar, and the UEM's recordings"
    )]
    NothingScored,
}

/// Refuses a span that is not finite, is negative, or ends before it starts.
pub fn check_span([start, end]: [f64; 2]) -> Result<(), Error> {
    if 0.0 <= start && start <= end && end <= LATEST_TIME { Ok(()) } else { Err(Error::Span(start, end)) }
}

fn require(is_valid: bool, key: &'static str, expected: &'static str) -> Result<(), Error> {
    if is_valid { Ok(()) } else { Err(Error::Setting { key, expected }) }
}
