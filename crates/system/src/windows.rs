//! The embeddings of a recording's sliding windows.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use ivlab_corpus::Input;
use ivlab_diarization::{LATEST_TIME, Layout, Settings, check_span};
use ivlab_gmm::Aligner;
use ivlab_ivector::Batch;
use ivlab_math::Matrix;
use ivlab_math::parallel::blocks;
use rayon::prelude::*;

use crate::content::Content;
use crate::embedders::{Speech, embed};
use crate::fault::Fault;
use crate::front_end::FrontEnd;
use crate::measures::Measures;
use crate::recording::{Recording, Unusable};

/// The windows that one thread embeds at once.
const WINDOWS_PER_BLOCK: usize = 192;
/// A region of speech may end so many seconds after its recording, as a segment may.
const OVERSHOOT: f64 = 0.5;

/// A recording's windows, in the order of time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Windows {
    /// Each window's start and end, in seconds.
    pub times: Vec<[f64; 2]>,
    /// Each window's embedding, as a row.
    pub embeddings: Matrix<f32>,
    /// What the user should know, such as why there are none.
    pub warnings: Vec<String>,
}

impl Windows {
    /// Windows with these times and embeddings, in any order.
    pub fn new(times: &[[f64; 2]], embeddings: &Matrix<f32>) -> Result<Self> {
        ensure!(
            times.len() == embeddings.rows(),
            "there are {} embeddings, and {} windows",
            embeddings.rows(),
            times.len()
        );
        times.iter().try_for_each(|&span| check_span(span))?;
        let mut order: Vec<usize> = (0..times.len()).collect();
        order.sort_by(|&a, &b| times[a][0].total_cmp(&times[b][0]).then(times[a][1].total_cmp(&times[b][1])));
        let times = order.iter().map(|&window| times[window]).collect();
        Ok(Self { times, embeddings: embeddings.select_rows(order), warnings: Vec::new() })
    }
}

impl FrontEnd {
    /// The windows of a recording. One without speech has none.
    ///
    /// For audio, `spans` are its regions of speech, if they are known. A recording of embeddings has a row for each
    /// window, and `spans` are the windows' times.
    pub fn windows(&self, recording: &Recording, spans: Option<&[[f64; 2]]>, settings: &Settings) -> Result<Windows> {
        settings.validate()?;
        let name = recording.name();
        match (&recording.content, self.settings().input) {
            (Content::Audio(audio), Input::Audio) => {
                let seconds = audio.samples.len() as f64 / f64::from(audio.rate);
                let regions = spans.map(|spans| within(spans, seconds)).transpose().with_context(|| name.to_owned())?;
                self.windows_of_audio(recording, regions.as_deref(), settings)
            }
            (Content::Matrix(embeddings), Input::Embeddings) => {
                let dim = self.dim();
                ensure!(
                    embeddings.cols() == dim,
                    "{name} has embeddings of {} values, and the model takes {dim}\n  \
                     help: use embeddings from the extractor that the model was trained on",
                    embeddings.cols()
                );
                Fault::check_values(embeddings.as_slice()).ok().with_context(|| format!("{name} is not finite"))?;
                let times = spans.with_context(|| {
                    format!("the embeddings of {name} have no times\n  help: give a data folder with `segments`")
                })?;
                Windows::new(times, embeddings).with_context(|| name.to_owned())
            }
            (_, Input::Features) => bail!(
                "this model takes another tool's features, whose frames have no times\n  \
                 help: diarize with a model that takes audio or embeddings"
            ),
            (_, input) => bail!("this model takes {}, and {name} is not that", format!("{input:?}").to_lowercase()),
        }
    }

    fn windows_of_audio(
        &self,
        recording: &Recording,
        regions: Option<&[[f64; 2]]>,
        settings: &Settings,
    ) -> Result<Windows> {
        let lack = match regions {
            Some([]) => "is given no regions of speech",
            _ => "has no speech, or under a tenth of a second of it",
        };
        let none = || Windows {
            times: Vec::new(),
            embeddings: Matrix::zeros(0, self.dim()),
            warnings: vec![format!("{} {lack}", recording.name())],
        };
        let mut features = match self.analyze(recording) {
            Err(error) if error.downcast_ref().is_some_and(Unusable::lacks_speech) => return Ok(none()),
            analysis => analysis?.features,
        };
        let of_frames = &self.settings().features;
        let layout = Layout::new(&features.voiced, of_frames.frames_per_second().recip(), regions, settings);
        if layout.windows.is_empty() {
            return Ok(none());
        }
        features.voiced.fill(false);
        for &frame in &layout.frames {
            features.voiced[frame] = true;
        }
        let frames = features.finish(of_frames);
        drop(features);

        let embed_block = |block: Range<usize>| {
            let mut speech = WindowedSpeech { frames: &frames, steps: &layout.steps, windows: &layout.windows[block] };
            let embeddings = embed(&*self.embedder, &mut speech)?;
            ensure!(embeddings.iter().all(|embedding| embedding.values.rows() == 1), "this front end gives no vectors");
            Ok(Matrix::from_rows(self.dim(), embeddings.iter().map(|embedding| embedding.vector())))
        };
        let blocks: Vec<_> = blocks(layout.windows.len(), WINDOWS_PER_BLOCK).collect();
        let blocks = blocks.into_par_iter().map(embed_block).collect::<Result<Vec<_>>>()?;
        let embeddings = Matrix::from_rows(self.dim(), blocks.iter().flat_map(Matrix::iter_rows));
        Ok(Windows { times: layout.times, embeddings, warnings: Vec::new() })
    }
}

/// The regions, with an end of [`LATEST_TIME`] at the end of a recording of so many seconds.
fn within(regions: &[[f64; 2]], seconds: f64) -> Result<Vec<[f64; 2]>> {
    let mut checked = Vec::new();
    for &[start, end] in regions {
        let end = if end == LATEST_TIME { seconds.max(start) } else { end };
        ensure!(
            end <= seconds + OVERSHOOT,
            "a region of speech ends at {end} s, and the recording at {seconds:.2} s\n  \
             help: check that the regions are this recording's, and are in seconds"
        );
        check_span([start, end])?;
        checked.push([start, end]);
    }
    Ok(checked)
}

/// Some consecutive windows of one recording.
struct WindowedSpeech<'a> {
    frames: &'a Matrix<f32>,
    /// Each step's rows of `frames`.
    steps: &'a [Range<usize>],
    /// Each window's steps.
    windows: &'a [Range<usize>],
}

impl Speech for WindowedSpeech<'_> {
    fn recordings(&self) -> usize {
        self.windows.len()
    }

    fn frames(&self, window: usize) -> Result<Matrix<f32>> {
        Ok(self.frames.select_rows(self.steps[self.windows[window].clone()].iter().flat_map(Range::clone)))
    }

    fn measures(&self, _: usize) -> Measures {
        Measures::default()
    }

    /// Each step is aligned once, and a window's statistics are the sum of its steps'.
    fn statistics(&mut self, aligner: &Aligner) -> Result<Batch> {
        let first = self.windows[0].start;
        let steps = &self.steps[first..self.windows[self.windows.len() - 1].end];
        let (counts, first_order) =
            aligner.statistics_of_each(steps.iter().map(|rows| self.frames.select_rows(rows.clone())));
        let summed = |of_steps: Matrix<f32>| {
            let mut sums = Matrix::zeros(self.windows.len(), of_steps.cols());
            for (sums, window) in sums.iter_rows_mut().zip(self.windows) {
                for step in window.clone() {
                    sums.iter_mut().zip(of_steps.row(step - first)).for_each(|(sum, value)| *sum += value);
                }
            }
            sums
        };
        Ok(Batch::new(summed(counts), summed(first_order)))
    }
}
