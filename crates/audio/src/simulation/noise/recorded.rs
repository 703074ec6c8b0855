//! Noise that is cut from the caller's recordings. Its level is arbitrary.

use ivlab_math::random::Stream;
use rand::RngExt;

use crate::Result;
use crate::simulation::amount::{index_below, uniform};
use crate::simulation::power::{add, amplitude, set_energy};
use crate::simulation::{Pool, Sounds, sounds};

/// Several people who talk at once, at different distances.
pub(super) fn babble(sounds: &dyn Sounds, length: usize, rate: u32, random: &mut Stream) -> Result<Vec<f32>> {
    let talkers = random.random_range(3..=7);
    let mut babble = vec![0.0; length];
    for _ in 0..talkers {
        let mut speech = excerpt(sounds, Pool::Babble, length, rate, random)?;
        set_energy(&mut speech, amplitude(uniform(random, -6.0, 0.0)).powi(2));
        add(&mut babble, &speech);
    }
    Ok(babble)
}

/// A random span of a random recording, which starts again if it ends. The span is never silent.
pub(super) fn excerpt(
    sounds: &dyn Sounds,
    pool: Pool,
    length: usize,
    rate: u32,
    random: &mut Stream,
) -> Result<Vec<f32>> {
    let sound = sounds::draw(sounds, pool, rate, random)?;
    let samples = &sound.samples;
    let mut start = index_below(random, samples.len());
    // No gain brings silence to an SNR, so such a span moves on to the next sound.
    let silence = samples[start..].iter().chain(samples).take_while(|&&sample| sample == 0.0).count();
    if silence >= length {
        start = (start + silence) % samples.len();
    }

    let mut excerpt = Vec::with_capacity(length);
    while excerpt.len() < length {
        let end = samples.len().min(start + length - excerpt.len());
        excerpt.extend_from_slice(&samples[start..end]);
        start = 0;
    }
    Ok(excerpt)
}
