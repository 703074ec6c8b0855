//! Reads one channel of a recording, whatever its format, and cuts or resamples it.
//!
//! ```
//! use ivlab_audio::Audio;
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("call.wav");
//! ivlab_audio::write_wav(&path, &Audio::new(vec![0.0; 24_000], 8000))?;
//! let turn = ivlab_audio::read(&path, None)?.segment([1.0, 2.5])?.resample(16_000)?;
//! assert_eq!(turn.seconds(), 1.5);
//! # Ok::<(), ivlab_audio::Error>(())
//! ```

mod channel;
mod codec;
mod command;
mod contents;
mod fault;
mod ffmpeg;
mod formats;
mod options;
mod pcm;
mod perturbation;
mod read;
mod resample;
pub mod simulation;
mod source;
mod track;

use std::ops::RangeInclusive;

use ivlab_diagnostic::grouped;
pub use ivlab_diagnostic::{Error, Result};

pub use self::channel::Channel;
pub use self::command::{run_command, run_command_with};
pub use self::contents::Extent;
pub use self::formats::wav::write_wav;
pub use self::options::{Decoder, ReadOptions};
pub use self::perturbation::Perturbation;
pub use self::read::{decode, probe, read, read_wav_at, read_with};

/// The extensions, in lower case, of the audio and video files that are read, or are named in a refusal.
pub const EXTENSIONS: &[&str] = &[
    "3g2", "3ga", "3gp", "3gpp", "aac", "ac3", "adts", "aif", "aifc", "aiff", "amr", "ape", "asf", "au", "avi", "awb",
    "bwf", "caf", "ds2", "dss", "dts", "eac3", "f4a", "f4v", "flac", "flv", "gsm", "m2ts", "m4a", "m4b", "m4r", "m4v",
    "mka", "mkv", "mov", "mp1", "mp2", "mp3", "mp4", "mpeg", "mpg", "mpga", "mts", "nist", "oga", "ogg", "ogv", "opus",
    "qt", "ra", "rf64", "rm", "shn", "snd", "sph", "spx", "ts", "tta", "voc", "w64", "wav", "wave", "weba", "webm",
    "wma", "wmv", "wv", "wv1", "wv2",
];

/// Sample rates, in hertz, outside which a header is taken to be damaged.
const RATES: RangeInclusive<u32> = 1000..=768_000;
/// Samples in one channel: 18 hours at 16 kHz, and 6 at 48 kHz.
const MOST_SAMPLES: usize = 1 << 30;
const MOST_CHANNELS: usize = 256;
/// A segment may end this many seconds after its recording, as in Kaldi's `extract-segments`.
const LONGEST_OVERSHOOT: f64 = 0.5;

/// One channel of sound.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Audio {
    /// Full scale is ±1. A floating-point file's samples are kept as they are, even if not finite.
    pub samples: Vec<f32>,
    /// Samples a second.
    pub rate: u32,
    /// What was odd about the file, in one line each, without the file's name. Only reading sets it.
    pub warnings: Vec<String>,
}

impl Audio {
    /// Sound with `rate` samples a second.
    pub fn new(samples: Vec<f32>, rate: u32) -> Self {
        Self { samples, rate, warnings: Vec::new() }
    }

    /// The duration.
    pub fn seconds(&self) -> f64 {
        self.samples.len() as f64 / f64::from(self.rate)
    }

    /// The part between two times in seconds, as on a line of a Kaldi `segments` file.
    /// An end of −1, or up to half a second too late, is the end of the recording.
    pub fn segment(&self, [start, end]: [f64; 2]) -> Result<Self> {
        let fault = |problem: &str| Error::new(format!("a segment from {start} to {end} s {problem}"));
        if !(start >= 0.0 && (end > start || end == -1.0)) {
            let remedy = "give a start of 0 or more, then a later end, or -1 for the recording's end";
            return Err(fault("is impossible").help(remedy));
        }
        if start >= self.seconds() || end > self.seconds() + LONGEST_OVERSHOOT {
            let remedy = "check that the times are in seconds, and that they belong to this recording";
            return Err(fault(&format!("does not fit in its recording of {:.2} s", self.seconds())).help(remedy));
        }
        let index = |time: f64| ((time * f64::from(self.rate)).round() as usize).min(self.samples.len());
        let last = if end == -1.0 { self.samples.len() } else { index(end) };
        Ok(Self::new(self.samples[index(start)..last].to_vec(), self.rate))
    }
}

fn check_rate(rate: u32) -> Result<()> {
    if RATES.contains(&rate) {
        return Ok(());
    }
    let remedy =
        format!("use a rate from {} to {} Hz; a file that claims another is damaged", RATES.start(), RATES.end());
    Err(Error::new(format!("a sample rate of {rate} Hz is out of range")).help(remedy))
}

fn check_length(samples: usize) -> Result<()> {
    if samples <= MOST_SAMPLES {
        return Ok(());
    }
    let what = format!("the audio is longer than the limit of {} samples", grouped(MOST_SAMPLES));
    Err(Error::new(what).help("split it into shorter recordings"))
}

fn check_channels(channels: usize) -> Result<()> {
    if (1..=MOST_CHANNELS).contains(&channels) {
        return Ok(());
    }
    Err(fault::damaged(format!("it claims {channels} channels")).into())
}

/// Makes room for `more` samples. The room grows in small steps, because doubling could waste gigabytes.
fn make_room(samples: &mut Vec<f32>, more: usize) -> Result<()> {
    if samples.capacity() - samples.len() >= more {
        return Ok(());
    }
    check_length(samples.len().saturating_add(more))?;
    let step = (samples.len() / 8).min(MOST_SAMPLES - samples.len());
    samples
        .try_reserve_exact(more.max(step))
        .map_err(|_| Error::new("there is not enough memory for the audio").help("split it into shorter recordings"))
}
