//! Audio in every format, and changes of rate and speed.

mod containers;
mod ffmpeg;
mod formats;
mod headers;
mod signal;
mod simulation;
#[path = "../../../../tests/support/skip.rs"]
mod skip;

use std::f64::consts::TAU;
use std::path::{Path, PathBuf};
use std::process::Command;

use ivlab_audio::{Audio, Channel, Decoder, ReadOptions};

/// Three seconds of a different sound in each channel. A sweep shows any shift in time.
const STEREO: &str = "sox -R -D -n -r 16000 -c 2 -b 24 source.wav synth 3 sine 200-3000 sine 700 vol 0.5";

/// A folder in which a test makes its files from `source.wav`.
struct Studio(tempfile::TempDir);

impl Studio {
    /// It is `None`, and the test is skipped, without sox or ffmpeg.
    fn new() -> Option<Self> {
        let studio = has_sox_and_ffmpeg().then(|| Self(tempfile::tempdir().unwrap()))?;
        studio.run(STEREO);
        Some(studio)
    }

    fn run(&self, command: &str) -> Vec<u8> {
        shell(self.0.path(), command)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    /// Overwrites the bytes that are `offset` past the start of the first `mark`.
    fn patch(&self, name: &str, mark: &[u8], offset: usize, new: &[u8]) {
        let mut bytes = self.bytes(name);
        let start = find(&bytes, mark) + offset;
        bytes[start..start + new.len()].copy_from_slice(new);
        self.write(name, &bytes);
    }

    fn read_by(&self, decoder: Decoder, name: &str) -> ivlab_audio::Result<Audio> {
        ivlab_audio::read_with(self.path(name), ReadOptions::new(Some(Channel::Index(0)), decoder))
    }

    fn read(&self, name: &str) -> ivlab_audio::Result<Audio> {
        self.read_by(Decoder::BuiltIn, name)
    }

    /// The first channel, as ffmpeg decodes it. `input` may start with options.
    fn reference(&self, input: &str) -> Vec<f32> {
        floats(&self.run(&format!("ffmpeg {input} -af 'pan=mono|c0=c0' -f f32le -")))
    }
}

fn find(bytes: &[u8], mark: &[u8]) -> usize {
    bytes.windows(mark.len()).position(|window| window == mark).expect("the mark is there")
}

#[track_caller]
fn assert_warns(audio: &Audio, words: &str) {
    assert!(matches!(&audio.warnings[..], [only] if only.contains(words)), "{:?}", audio.warnings);
}

fn tone(frequency: f64, rate: u32, len: usize) -> Audio {
    let sample = |index: usize| (0.5 * (TAU * frequency * index as f64 / f64::from(rate)).sin()) as f32;
    Audio::new((0..len).map(sample).collect(), rate)
}

fn largest_difference(ours: &[f32], theirs: &[f32]) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    assert!(ours.iter().all(|sample| sample.is_finite()));
    ours.iter().zip(theirs).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f32::max)
}

fn has_sox_and_ffmpeg() -> bool {
    skip::is_installed("sox") && skip::is_installed("ffmpeg")
}

fn shell(folder: &Path, command: &str) -> Vec<u8> {
    let output = Command::new("sh").args(["-c", command]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&sample| f32::from_ne_bytes(sample)).collect()
}

/// Checks that `outcome` is an error that says each of `words`, and gives a remedy.
#[track_caller]
fn assert_refused<T>(outcome: ivlab_audio::Result<T>, words: &[&str]) {
    let message = outcome.err().unwrap_or_else(|| panic!("accepted, where {words:?} was due")).to_string();
    assert!(words.iter().all(|word| message.contains(word)) && message.contains("help: "), "{message}");
}
