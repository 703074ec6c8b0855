//! The two codecs of ITU-T G.711. Each keeps a sample's sign, its octave, and one of 16 steps within the octave.

/// Full scale, as a 16-bit integer.
const FULL_SCALE: f32 = 32_768.0;
const LARGEST: u32 = 32_767;

pub(super) fn mu_law(sample: f32) -> f32 {
    // The bias moves zero into the lowest octave.
    const BIAS: u32 = 132;
    let biased = (magnitude(sample) + BIAS).min(LARGEST);
    let decoded = middle_of_step(biased, biased.ilog2()) - BIAS;
    (decoded as f32 / FULL_SCALE).copysign(sample)
}

pub(super) fn a_law(sample: f32) -> f32 {
    // Smaller magnitudes have the steps of this octave.
    const LOWEST_OCTAVE: u32 = 8;
    let magnitude = magnitude(sample).min(LARGEST);
    let decoded = middle_of_step(magnitude, magnitude.max(1 << LOWEST_OCTAVE).ilog2());
    (decoded as f32 / FULL_SCALE).copysign(sample)
}

fn magnitude(sample: f32) -> u32 {
    (sample.abs() * FULL_SCALE) as u32
}

fn middle_of_step(magnitude: u32, octave: u32) -> u32 {
    let step = 1 << (octave - 4);
    magnitude / step * step + step / 2
}
