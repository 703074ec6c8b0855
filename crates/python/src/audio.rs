//! Recordings and their features.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use ivlab_audio::{Audio, ReadOptions};
use ivlab_corpus::Input;
use ivlab_system::Recording;
use ivlab_system::internal::AudioWarnings;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;
use serde::Deserialize;

use crate::arrays::{Floats, View, to_numpy};
use crate::call::{Call, call};
use crate::json;

/// A recording as Python gives it.
#[derive(FromPyObject)]
pub(crate) enum Given<'py> {
    File(PathBuf),
    Samples(PyReadonlyArray1<'py, f32>, u32),
    Matrix(Floats<'py>),
}

/// A view of [`Given`] that can be used without the GIL.
pub(crate) enum Source<'a> {
    File(&'a PathBuf),
    Samples(&'a [f32], u32),
    Matrix(View<'a>),
}

pub(crate) fn sources<'a>(recordings: &'a [Given<'_>]) -> PyResult<Vec<Source<'a>>> {
    let mut sources = Vec::new();
    for recording in recordings {
        sources.push(match recording {
            Given::File(path) => Source::File(path),
            Given::Samples(samples, rate) => Source::Samples(samples.as_slice()?, *rate),
            Given::Matrix(matrix) => Source::Matrix(matrix.view("recording")?),
        });
    }
    Ok(sources)
}

fn read_options(json: &str) -> Result<ReadOptions> {
    #[derive(Deserialize)]
    struct Options {
        channel: Option<ivlab_audio::Channel>,
        decoder: ivlab_audio::Decoder,
    }
    let options: Options = json::parse(json)?;
    Ok(ReadOptions::new(options.channel, options.decoder))
}

/// Reads the recordings of one call.
pub(crate) struct Reader<'a> {
    call: &'a Call,
    input: Input,
    options: ReadOptions,
    warnings: AudioWarnings,
}

impl<'a> Reader<'a> {
    /// `rate` is the one to which audio will be resampled.
    pub(crate) fn new(call: &'a Call, input: Input, rate: Option<u32>, options: &str) -> Result<Self> {
        Ok(Self { call, input, options: read_options(options)?, warnings: AudioWarnings::new(rate) })
    }

    /// Hands each recording to `work`, in parallel. An array is called `role` and its place in the list.
    pub(crate) fn map<T: Send>(
        &self,
        sources: &[Source<'_>],
        role: &str,
        work: impl Fn(Recording) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let started = AtomicUsize::new(0);
        let process = |(place, source): (usize, &Source<'_>)| {
            self.call.report(started.fetch_add(1, Ordering::Relaxed) as f64 / sources.len() as f64)?;
            let name = format!("{role} {place}");
            let recording = match *source {
                Source::File(path) => Recording::from_file_with(path, self.input, self.options)?,
                Source::Samples(samples, rate) => Recording::from_audio(name, Audio::new(samples.to_vec(), rate)),
                Source::Matrix(matrix) => Recording::from_matrix(name, matrix.to_matrix()?),
            };
            self.call.warn(self.warnings.about(&recording));
            work(recording)
        };
        sources.par_iter().enumerate().map(process).collect()
    }
}

#[pyfunction]
pub(crate) fn read_audio<'py>(
    py: Python<'py>,
    path: PathBuf,
    options: &str,
    rate: Option<u32>,
) -> PyResult<(Bound<'py, PyArray1<f32>>, u32)> {
    let audio = call(py, "audio", |call| {
        let audio = ivlab_audio::read_with(&path, read_options(options)?)?;
        call.warn(audio.warnings.iter().map(|warning| format!("{}: {warning}", path.display())));
        Ok(match rate {
            Some(rate) => audio.resample(rate)?,
            None => audio,
        })
    })?;
    Ok((audio.samples.into_pyarray(py), audio.rate))
}

#[pyfunction]
pub(crate) fn features<'py>(
    py: Python<'py>,
    recordings: Vec<Given<'py>>,
    options: &str,
    settings: &str,
    seed: u64,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let sources = sources(&recordings)?;
    let frames = call(py, "features", |call| {
        let settings: ivlab_features::Settings = json::parse(settings)?;
        settings.validate()?;
        let reader = Reader::new(call, Input::Audio, Some(settings.sample_rate), options)?;
        reader.map(&sources, "recording", |recording| recording.features(&settings, seed))
    })?;
    frames.into_iter().map(|frames| to_numpy(py, frames)).collect()
}
