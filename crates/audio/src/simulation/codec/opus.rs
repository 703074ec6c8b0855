//! Opus, as in calls over the internet and in voice messages.

use opusic_c::{Application, Bandwidth, Bitrate, Channels, Decoder, Encoder, ErrorCode, SampleRate, Signal};

use crate::{Audio, Error, Result};

pub(super) const WIDEBAND_RATE: u32 = 16_000;
/// Below this bit rate, only the telephone band is coded. Left to itself, libopus switches near it too.
pub(super) const WIDEBAND_KBPS: f64 = 11.0;
const FRAMES_PER_SECOND: usize = 50;
/// The longest frame, and the byte before it (RFC 6716, section 3.2.1).
const PACKET_BYTES: usize = 1276;

/// Encodes and decodes audio at 8 or 16 kHz, with no delay.
pub(super) fn transcode(audio: &Audio, kbps: f64) -> Result<Vec<f32>> {
    through_libopus(audio, kbps).map_err(|code| {
        Error::new(format!("the Opus codec failed: {}", code.message())).help("remove \"opus\" from `codec.kinds`")
    })
}

fn through_libopus(audio: &Audio, kbps: f64) -> std::result::Result<Vec<f32>, ErrorCode> {
    let (rate, bandwidth) = match audio.rate {
        WIDEBAND_RATE => (SampleRate::Hz16000, Bandwidth::Wide),
        _ => (SampleRate::Hz8000, Bandwidth::Narrow),
    };
    let mut encoder = Encoder::new(Channels::Mono, rate, Application::Voip)?;
    encoder.set_bitrate(Bitrate::Value((1000.0 * kbps) as u32))?;
    encoder.set_bandwidth(bandwidth)?;
    encoder.set_signal(Signal::Voice)?;
    // The encoder is the slowest of all effects, even at its least effort.
    encoder.set_complexity(0)?;
    let mut decoder = Decoder::new(Channels::Mono, rate)?;

    let delay = encoder.get_look_ahead()? as usize;
    let frame_length = audio.rate as usize / FRAMES_PER_SECOND;
    let mut samples = audio.samples.clone();
    samples.resize((samples.len() + delay).next_multiple_of(frame_length), 0.0);
    let mut packet = [0; PACKET_BYTES];
    for frame in samples.chunks_exact_mut(frame_length) {
        let bytes = encoder.encode_float_to_slice(frame, &mut packet)?;
        decoder.decode_float_to_slice(&packet[..bytes], frame, false)?;
    }
    samples.drain(..delay);
    samples.truncate(audio.samples.len());
    Ok(samples)
}
