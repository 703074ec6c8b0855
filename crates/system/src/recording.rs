//! The recordings that a model is applied to.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ivlab_audio::{Audio, Channel, Decoder, ReadOptions};
use ivlab_corpus::{Input, Source, Utterance, archive};
use ivlab_math::Matrix;
use ivlab_math::parallel::ordered_fold;

use crate::content::{Analysis, Content};
use crate::fault::Fault;
use crate::sources::{SourceReader, utterances_in};

/// Audio, another tool's features, or an embedding, with a name for messages.
#[derive(Clone, Debug)]
pub struct Recording {
    name: String,
    pub(crate) content: Content,
    warnings: Vec<String>,
    /// The duration of the speech behind an imported embedding, if it is known.
    pub(crate) seconds: Option<f64>,
}

impl Recording {
    /// Sound at any rate.
    pub fn from_audio(name: impl Into<String>, audio: Audio) -> Self {
        Self { name: name.into(), warnings: audio.warnings.clone(), content: Content::Audio(audio), seconds: None }
    }

    /// Frames as rows, or an embedding as one row.
    pub fn from_matrix(name: impl Into<String>, matrix: Matrix<f32>) -> Self {
        Self { name: name.into(), content: Content::Matrix(matrix), warnings: Vec::new(), seconds: None }
    }

    /// The same embedding, with the seconds of speech that it was made from. Audio and features have their own.
    pub fn with_seconds(self, seconds: Option<f64>) -> Self {
        Self { seconds, ..self }
    }

    /// Its sound, if it is audio.
    pub fn audio(&self) -> Option<&Audio> {
        match &self.content {
            Content::Audio(audio) => Some(audio),
            Content::Matrix(_) => None,
        }
    }

    /// Only these spans of its audio, joined. Each is a start and an end in seconds.
    pub fn cut_to(self, spans: &[[f64; 2]]) -> Result<Self> {
        let name = &self.name;
        let audio = self.audio().with_context(|| format!("{name} is not audio, so it has no spans"))?;
        let mut samples = Vec::new();
        for &span in spans {
            samples.extend(audio.segment(span).with_context(|| name.clone())?.samples);
        }
        let content = Content::Audio(Audio::new(samples, audio.rate));
        Ok(Self { content, ..self })
    }

    /// Reads an audio file, a `.npy` or HTK file, or an archive with one entry. `input` is as in [`utterances_in`].
    pub fn from_file(path: &Path, input: Input, channel: Option<Channel>) -> Result<Self> {
        Self::from_file_with(path, input, ReadOptions::new(channel, Decoder::BuiltIn))
    }

    /// As [`Recording::from_file`], with a choice of decoder.
    pub fn from_file_with(path: &Path, input: Input, options: ReadOptions) -> Result<Self> {
        let name = path.display().to_string();
        let utterances = utterances_in(path, &name, input)?;
        let [utterance] = &utterances[..] else {
            bail!("{name} holds {} recordings\n  help: give a file with one, or use `ivlab score`", utterances.len())
        };
        match &utterance.source {
            Source::Matrix(location) => Ok(Self::from_matrix(name, archive::MatrixReader::default().read(location)?)),
            _ => Ok(Self::from_audio(name, ivlab_audio::read_with(path, options)?)),
        }
    }

    /// Reads a recording to be diarized, given its utterances: all of their audio, or their embeddings as rows.
    /// Commands among the sources are run.
    pub fn read_whole(name: &str, utterances: &[&Utterance], options: ReadOptions) -> Result<Self> {
        let first = utterances.first().with_context(|| format!("`{name}` has no utterances"))?;
        ensure!(
            utterances.iter().all(|utterance| utterance.channel == first.channel),
            "the segments of `{name}` name several channels\n  help: list each channel as a recording of its own"
        );
        let options = ReadOptions::new(first.channel.or(options.channel), options.decoder);
        let reader = SourceReader::default();
        let dim = match reader.read_whole(&first.source, options)? {
            Content::Audio(audio) => return Ok(Self::from_audio(name, audio)),
            Content::Matrix(embedding) => embedding.as_slice().len(),
        };
        let mut embeddings = Matrix::with_room(utterances.len(), dim);
        for utterance in utterances {
            let content = reader.read_whole(&utterance.source, options)?;
            embeddings.push_row(
                &Self { name: utterance.id.clone(), content, warnings: Vec::new(), seconds: None }.vector(dim)?,
            );
        }
        Ok(Self::from_matrix(name, embeddings))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What was odd about its file, though that could be read. Of a file's segments, only the first has these.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Its rate, if it is audio.
    pub fn sample_rate(&self) -> Option<u32> {
        self.audio().map(|audio| audio.rate)
    }

    /// The voiced frames that `settings` give, with deltas and normalisation. `seed` decides the dither.
    pub fn features(&self, settings: &ivlab_features::Settings, seed: u64) -> Result<Matrix<f32>> {
        let analysis = self.analyze(&ivlab_features::Extractor::new(settings)?, settings, seed)?;
        Ok(analysis.features.finish(settings))
    }

    pub(crate) fn analyze(
        &self,
        extractor: &ivlab_features::Extractor,
        settings: &ivlab_features::Settings,
        seed: u64,
    ) -> Result<Analysis> {
        self.content.analyze(extractor, settings, seed).map_err(|fault| self.error_for(fault))
    }

    /// The recording as an imported embedding of `dim` values.
    pub(crate) fn vector(&self, dim: usize) -> Result<Vec<f32>> {
        self.content.vector(dim).map_err(|fault| self.error_for(fault))
    }

    fn error_for(&self, fault: Fault) -> anyhow::Error {
        let help = match &fault {
            Fault::Unreadable(reason) => return anyhow!("{}: {reason}", self.name),
            Fault::NotFinite => "check the tool that wrote it",
            Fault::Silent | Fault::TooShort | Fault::Steady => {
                "use a recording that holds speech, and check its channel"
            }
        };
        let message = format!("{} is {}\n  help: {help}", self.name, fault.describe());
        Unusable { message, fault }.into()
    }
}

/// The error for a recording that was read, but is silent, very short or not finite.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Unusable {
    message: String,
    fault: Fault,
}

impl Unusable {
    /// Whether the file is sound, and the adaptive VAD found no speech above its noise.
    pub fn is_steady_sound(&self) -> bool {
        self.fault == Fault::Steady
    }

    /// Whether the file is sound, and has no speech or too little.
    pub fn lacks_speech(&self) -> bool {
        self.fault != Fault::NotFinite
    }
}

/// Reads utterances of a data folder in parallel, decoding each file once, and hands `collect` what `work` makes of
/// each, in order. Commands among the sources are run.
pub fn for_each_recording<T: Send>(
    utterances: &[Utterance],
    channel: Option<Channel>,
    work: impl Fn(Recording) -> Result<T> + Sync,
    collect: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    for_each_recording_with(utterances, ReadOptions::new(channel, Decoder::BuiltIn), work, collect)
}

/// As [`for_each_recording`], with a choice of decoder. An utterance's own channel comes before that of `options`.
pub fn for_each_recording_with<T: Send>(
    utterances: &[Utterance],
    options: ReadOptions,
    work: impl Fn(Recording) -> Result<T> + Sync,
    collect: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    for_each_reading(utterances, options, |reading| work(reading?), collect)
}

/// As [`for_each_recording_with`], except that `work` is also given each error in reading, and may go on after it.
pub fn for_each_reading<T: Send>(
    utterances: &[Utterance],
    options: ReadOptions,
    work: impl Fn(Result<Recording>) -> Result<T> + Sync,
    mut collect: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let reader = SourceReader::default();
    let share_audio = |a: &Utterance, b: &Utterance| {
        a.recording == b.recording && a.channel == b.channel && !matches!(a.source, Source::Matrix(_))
    };
    let work_on_file = |segments: &[Utterance]| {
        let first = &segments[0];
        let options = ReadOptions::new(first.channel.or(options.channel), options.decoder);
        let whole = match reader.read_whole(&first.source, options) {
            Ok(whole) => whole,
            Err(error) => {
                let message = format!("{error:#}");
                let repeats = segments[1..].iter().map(|_| anyhow!("{message}"));
                return std::iter::once(error).chain(repeats).map(|error| work(Err(error))).collect();
            }
        };
        let mut warnings = whole.warnings().to_vec();
        let mut results = Vec::new();
        for utterance in segments {
            let segment = whole.segment(&utterance.source).with_context(|| utterance.id.clone());
            results.push(work(segment.map(|segment| Recording {
                name: utterance.id.clone(),
                content: segment.unwrap_or_else(|| whole.clone()),
                warnings: std::mem::take(&mut warnings),
                seconds: utterance.seconds,
            }))?);
        }
        Ok(results)
    };
    let files = utterances.chunk_by(share_audio).map(Ok);
    let resident = 2 * rayon::current_num_threads();
    ordered_fold(files, resident, work_on_file, |results| results.into_iter().try_for_each(&mut collect))
}
