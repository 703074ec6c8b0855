//! A front end: from one recording to its embedding.

use anyhow::{Result, bail, ensure};
use ivlab_artifact::Group;
use ivlab_corpus::Input;
use ivlab_gmm::{Aligner, Alignments};
use ivlab_ivector::Batch;
use ivlab_math::Matrix;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::content::{Analysis, Content};
use crate::embedders::{Embedder, EmbedderDescription, EmbedderSettings, IdentityEmbedder, Speech, batch_of, embed};
use crate::embedding::{Embedding, Measures};
use crate::recording::Recording;

/// The recordings that one thread aligns at once.
const RECORDINGS_PER_TASK: usize = 12;

/// What a front end takes, and how it makes frames of that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FrontEndSettings {
    /// Audio, another tool's features, or embeddings.
    pub input: Input,
    /// The number of values in a static frame or an imported embedding.
    pub input_dim: usize,
    /// For imported features, only the VAD, the deltas and the normalisation apply.
    pub features: ivlab_features::Settings,
    /// Decides the dither.
    pub seed: u64,
}

impl FrontEndSettings {
    /// Settings for any input.
    pub fn new(input: Input, input_dim: usize, features: ivlab_features::Settings, seed: u64) -> Self {
        Self { input, input_dim, features, seed }
    }

    /// Settings for audio.
    pub fn for_audio(features: ivlab_features::Settings, seed: u64) -> Self {
        Self::new(Input::Audio, features.static_dim(), features, seed)
    }

    /// The number of values in a row of what the embedder is given.
    pub fn frame_dim(&self) -> usize {
        if self.input == Input::Embeddings { self.input_dim } else { self.features.dim(self.input_dim) }
    }

    fn validate(&self) -> Result<()> {
        self.features.validate()?;
        let fits_features = self.input != Input::Audio || self.input_dim == self.features.static_dim();
        ensure!(fits_features && u32::try_from(self.input_dim).is_ok(), "`input_dim` does not fit the features");
        Ok(())
    }
}

/// Features and an embedder.
pub struct FrontEnd {
    settings: FrontEndSettings,
    extractor: ivlab_features::Extractor,
    pub(crate) embedder: Box<dyn Embedder>,
}

impl FrontEnd {
    /// Joins the two, refusing an embedder that takes frames of another length.
    pub fn new(settings: FrontEndSettings, embedder: Box<dyn Embedder>) -> Result<Self> {
        settings.validate()?;
        ensure!(
            embedder.frame_dim() == settings.frame_dim(),
            "the embedder takes frames of {} values, and the features have {}",
            embedder.frame_dim(),
            settings.frame_dim()
        );
        let extractor = ivlab_features::Extractor::new(&settings.features)?;
        Ok(Self { settings, extractor, embedder })
    }

    /// A front end that takes another tool's embeddings as they are.
    pub fn for_embeddings(dim: usize) -> Result<Self> {
        let settings = FrontEndSettings::new(Input::Embeddings, dim, ivlab_features::Settings::default(), 0);
        Self::new(settings, Box::new(IdentityEmbedder::new(dim)))
    }

    /// Its settings.
    pub fn settings(&self) -> &FrontEndSettings {
        &self.settings
    }

    /// The number of values in an embedding.
    pub fn dim(&self) -> usize {
        self.embedder.dim()
    }

    /// A recording's voiced frames, with deltas and normalisation.
    pub fn frames(&self, recording: &Recording) -> Result<Matrix<f32>> {
        Ok(self.analyze(recording)?.features.finish(&self.settings.features))
    }

    pub(crate) fn analyze(&self, recording: &Recording) -> Result<Analysis> {
        let settings = &self.settings;
        let name = recording.name();
        match (&recording.content, settings.input) {
            (Content::Audio(_), Input::Audio) => {}
            (Content::Matrix(frames), Input::Features) => ensure!(
                frames.cols() == settings.input_dim,
                "{name} has frames of {} values, and the model takes {}\n  help: compute them as for its training",
                frames.cols(),
                settings.input_dim
            ),
            _ => {
                let kind = format!("{:?}", settings.input).to_lowercase();
                bail!(
                    "this model was trained on {kind}, and cannot make frames of {name}\n  \
                     help: give it {kind} like those of its training"
                )
            }
        }
        recording.analyze(&self.extractor, &settings.features, settings.seed)
    }

    /// A recording's embedding. A silent, very short or non-finite recording is an error.
    pub fn embed(&self, recording: &Recording) -> Result<Embedding> {
        Ok(self.embed_all(vec![self.prepare(recording)?])?.remove(0))
    }

    /// What the embedder is given of a recording.
    pub(crate) fn prepare(&self, recording: &Recording) -> Result<Prepared> {
        if self.settings.input == Input::Embeddings {
            let vector = recording.vector(self.settings.input_dim)?;
            let measures = Measures { speech_seconds: recording.seconds, ..Measures::default() };
            return Ok(Prepared { frames: Matrix::from_vec(1, vector.len(), vector), measures });
        }
        let Analysis { features, mut measures } = self.analyze(recording)?;
        let frames = features.finish(&self.settings.features);
        measures.speech_seconds = Measures::of_frames(frames.rows(), &self.settings.features).speech_seconds;
        Ok(Prepared { frames, measures })
    }

    /// For at least one recording.
    pub(crate) fn embed_all(&self, mut recordings: Vec<Prepared>) -> Result<Vec<Embedding>> {
        embed(&*self.embedder, &mut recordings)
    }

    /// What the runner needs to build its embedder from the models that [`FrontEnd::save_models`] wrote.
    #[doc(hidden)]
    pub fn describe_embedder(&self) -> Result<EmbedderDescription> {
        EmbedderSettings::describe(&*self.embedder)
    }

    /// Writes its embedder's trained models.
    #[doc(hidden)]
    pub fn save_models(&self, group: &Group) -> Result<()> {
        EmbedderSettings::save(&*self.embedder, group)
    }

    pub(crate) fn save(&self, group: &Group) -> Result<()> {
        self.save_models(group)?;
        let embedder = self.describe_embedder()?.settings;
        Ok(group.write_json("settings", &StoredSettings { front_end: self.settings.clone(), embedder })?)
    }

    pub(crate) fn load(group: &Group) -> Result<Self> {
        let mut fields: Map<String, Value> = group.read_json("settings")?;
        let implied = implied_embedder(&fields);
        fields.entry("embedder").or_insert(implied.into());
        let stored: StoredSettings = serde_json::from_value(fields.into()).map_err(|error| group.malformed(error))?;
        stored.front_end.validate().map_err(|error| group.malformed(error))?;
        let embedder = stored.embedder.build(stored.front_end.frame_dim(), group)?;
        Ok(Self::new(stored.front_end, embedder).map_err(|error| group.malformed(error))?)
    }
}

/// The attribute `settings` of a stored front end.
#[derive(Serialize, Deserialize)]
struct StoredSettings {
    #[serde(flatten)]
    front_end: FrontEndSettings,
    #[serde(flatten)]
    embedder: EmbedderSettings,
}

/// A file of format 1 need not name its embedder. The settings that are present then tell it.
fn implied_embedder(fields: &Map<String, Value>) -> &'static str {
    let has = |name: &str| fields.get(name).is_some_and(|value| !value.is_null());
    if has("relevance") {
        "supervector"
    } else if has("pruning") {
        "ivector"
    } else {
        "identity"
    }
}

/// One recording's finished frames.
pub(crate) struct Prepared {
    pub(crate) frames: Matrix<f32>,
    measures: Measures,
}

impl Speech for Vec<Prepared> {
    fn recordings(&self) -> usize {
        self.len()
    }

    fn frames(&self, recording: usize) -> Result<Matrix<f32>> {
        Ok(self[recording].frames.clone())
    }

    fn measures(&self, recording: usize) -> Measures {
        self[recording].measures
    }

    fn statistics(&mut self, aligner: &Aligner) -> Result<Batch> {
        let dim = aligner.dim();
        ensure!(self.iter().all(|one| one.frames.cols() == dim), "the UBM takes frames of {dim} values");
        let align = |some: &[Prepared]| aligner.align(some.iter().map(|one| &one.frames));
        let parts: Vec<Alignments> = self.par_chunks(RECORDINGS_PER_TASK).map(align).collect();
        for (recording, &fit) in self.iter_mut().zip(parts.iter().flat_map(|part| &part.fits)) {
            recording.measures.fit = Some(fit);
        }
        let counts = Matrix::from_rows(aligner.components(), parts.iter().flat_map(|part| part.counts.iter_rows()));
        Ok(batch_of(counts, Matrix::from_rows(dim, parts.iter().flat_map(|part| part.occupied.iter_rows()))))
    }
}
