//! Simulated conditions, tested by measuring what comes out.

mod channel;
mod measure;
mod noise;
mod reverb;
mod settings;

use std::sync::Arc;

use ivlab_audio::simulation::{NoSounds, Pool, Simulation, Sounds};
use ivlab_audio::{Audio, Result};
use ivlab_math::random::stream;
use rand::RngExt;

const RATE: u32 = 16_000;

fn simulation(settings: &str) -> Simulation {
    toml::from_str(settings).unwrap()
}

fn simulate(settings: &str, audio: &Audio, seed: u64) -> Vec<f32> {
    simulation(settings).apply(audio, seed, &NoSounds).unwrap().samples
}

/// White noise with no two samples alike.
fn hiss(length: usize, rate: u32) -> Audio {
    let mut random = stream(1, "hiss");
    Audio::new((0..length).map(|_| random.random_range(-0.2..0.2)).collect(), rate)
}

/// One sample of 1, at `position`, in silence.
fn click(position: usize, length: usize, rate: u32) -> Audio {
    Audio::new((0..length).map(|index| f32::from(index == position)).collect(), rate)
}

/// Fills one pool.
struct Shelf(Pool, Vec<Audio>);

impl Sounds for Shelf {
    fn count(&self, pool: Pool) -> usize {
        if pool == self.0 { self.1.len() } else { 0 }
    }

    fn read(&self, _: Pool, index: usize, sample_rate: u32) -> Result<Arc<Audio>> {
        self.1[index].resampled(sample_rate).map(Arc::new)
    }
}

#[track_caller]
fn assert_near(measured: f64, expected: f64, tolerance: f64) {
    assert!((measured - expected).abs() <= tolerance, "measured {measured}, expected {expected} ± {tolerance}");
}
