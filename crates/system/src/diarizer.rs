//! A system's transforms and PLDA, as VBx takes them.

use anyhow::{Context, Result, ensure};
use ivlab_diarization::{Clusterer, Settings, SpeakerCount, Turn, turns};
use ivlab_features::SoundQuality;
use ivlab_plda_core::DiagonalForm;
use ivlab_scoring::Chain;

use crate::backends::gaussian_form;
use crate::recording::Recording;
use crate::system::System;
use crate::windows::Windows;

/// What finds the speakers of a recording's windows.
pub struct Diarizer<'a> {
    pub(crate) transforms: &'a Chain,
    pub(crate) plda: DiagonalForm,
}

impl System {
    /// Its transforms and its PLDA, without normalisation, uncertainty or Kaldi's rescaling. Only the Gaussian PLDAs have one.
    pub fn diarizer(&self) -> Result<Diarizer<'_>> {
        let unfit =
            "VBx needs a Gaussian PLDA\n  help: use a system whose back end is `two-cov`, `gplda` or `full-plda`";
        let (transforms, model) = self.scorer.transforms().zip(self.scorer.model()).context(unfit)?;
        let (covariances, _) = gaussian_form(model)?.context(unfit)?;
        Ok(Diarizer { transforms, plda: covariances.diagonal_form()? })
    }
}

impl Diarizer<'_> {
    /// Starts on one recording. The result serves any settings that have the same `threshold_offset` and `recentering`.
    pub fn clusterer(&self, windows: &Windows, settings: &Settings) -> Result<Clusterer> {
        ensure!(windows.embeddings.cols() == self.transforms.input_dim(), "the windows come from another front end");
        let vectors = self.transforms.apply(windows.embeddings.cast());
        Ok(Clusterer::new(&vectors, &self.plda.project(&vectors), &self.plda.psi, settings)?)
    }

    /// Who spoke when.
    pub fn turns(&self, windows: &Windows, settings: &Settings, count: SpeakerCount) -> Result<Vec<Turn>> {
        Ok(turns(&windows.times, &self.clusterer(windows, settings)?.labels(settings, count)?))
    }
}

/// The frequency in hertz up to which a recording has speech. It is 0 where that cannot be measured.
pub fn bandwidth_of(recording: &Recording) -> f64 {
    let audio = recording.audio().filter(|audio| audio.samples.iter().all(|sample| sample.is_finite()));
    let quality = audio.and_then(|audio| SoundQuality::measure(&audio.samples, audio.rate));
    quality.map_or(0.0, |quality| quality.bandwidth)
}

/// Which of some front ends suits a recording, given the frequencies up to which they hear. It is the nearest to the
/// recording's bandwidth by their ratio, or the first of equals. All are equally far from 0.
pub fn nearest_band(upper_edges: &[f64], bandwidth: f64) -> usize {
    let distance = |&place: &usize| (upper_edges[place] / bandwidth).ln().abs();
    (0..upper_edges.len()).min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0)
}
