//! The distortion of speech codecs. The sound is encoded and decoded at once, and no bit stream is kept.

mod companding;
mod lpc;
mod opus;
mod predictive;

use ivlab_math::random::Stream;
use serde::{Deserialize, Serialize};

use super::amount::{Amount, index_below};
use super::{Effect, InvalidSimulation, Sounds, Validity};
use crate::{Audio, Result};

const TELEPHONE_RATE: u32 = 8000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Codec {
    probability: f64,
    kinds: Vec<Kind>,
    /// Opus's bit rate, in kilobits a second.
    opus_kbps: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    MuLaw,
    ALaw,
    Predictive,
    Opus,
}

impl Default for Codec {
    fn default() -> Self {
        Self {
            probability: 1.0,
            kinds: vec![Kind::MuLaw, Kind::ALaw, Kind::Predictive, Kind::Opus],
            opus_kbps: Amount::Range { min: 6.0, max: 16.0 },
        }
    }
}

impl Effect for Codec {
    fn probability(&self) -> f64 {
        self.probability
    }

    fn validate(&self) -> Validity {
        if self.kinds.is_empty() {
            return Err(InvalidSimulation::new("kinds", "is empty", "name at least one kind, such as \"mu-law\""));
        }
        self.opus_kbps.check("opus_kbps", 6.0..=64.0, "kilobits a second")
    }

    fn apply(&self, audio: &mut Audio, random: &mut Stream, _: &dyn Sounds) -> Result<()> {
        // A codec's idle noise would turn a silent recording into a faint buzz.
        if audio.samples.iter().all(|&sample| sample == 0.0) {
            return Ok(());
        }
        let kind = self.kinds[index_below(random, self.kinds.len())];
        let opus_kbps = self.opus_kbps.draw(random);
        let is_wideband = kind == Kind::Opus && audio.rate > TELEPHONE_RATE && opus_kbps >= opus::WIDEBAND_KBPS;
        let mut coded = audio.resampled(if is_wideband { opus::WIDEBAND_RATE } else { TELEPHONE_RATE })?;
        // Codecs take integers, which end at full scale.
        for sample in &mut coded.samples {
            *sample = sample.clamp(-1.0, 1.0);
        }
        coded.samples = match kind {
            Kind::MuLaw => coded.samples.into_iter().map(companding::mu_law).collect(),
            Kind::ALaw => coded.samples.into_iter().map(companding::a_law).collect(),
            Kind::Predictive => predictive::transcode(&coded.samples, random),
            Kind::Opus => opus::transcode(&coded, opus_kbps)?,
        };
        let length = audio.samples.len();
        *audio = coded.resample(audio.rate)?;
        // Each change of rate rounds the length.
        audio.samples.resize(length, 0.0);
        Ok(())
    }
}
