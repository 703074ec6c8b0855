//! A system: transforms and a back end, with its way of enrolling and its score normalisation.

use anyhow::{Result, ensure};
use ivlab_artifact::Group;
use ivlab_math::random;
use ivlab_scoring::{Chain, Normalization, Transform};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::backends::{Backend, BackendSettings, Cosine, Plda, Scorer, VectorScorer, not_registered};
use crate::embedding::{Embedding, EmbeddingSource, load_embeddings, save_embeddings};
use crate::limits::TrainingLimits;
use crate::scoring::{Cohort, Scoring};
use crate::training::{Trained, TrainingData};
use crate::trials::{Enrolled, Enrollment};

/// A system's settings, besides those of its back end.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SystemSettings {
    /// What is fitted to the embeddings before the back end, in order.
    pub transforms: Vec<Transform>,
    /// How a speaker's several enrolment recordings are combined.
    pub enrollment: Enrollment,
    /// Score normalisation against a cohort of training recordings.
    pub normalization: Option<Normalization>,
}

impl SystemSettings {
    /// These transforms, exact enrolment, and no score normalisation.
    pub fn new(transforms: Vec<Transform>) -> Self {
        Self { transforms, ..Self::default() }
    }
}

/// Everything from embeddings to uncalibrated scores.
pub struct System {
    /// `None` for a back end that is not in the registry.
    pub(crate) backend: Option<BackendSettings>,
    pub(crate) scorer: Box<dyn Scorer>,
    pub(crate) enrollment: Enrollment,
    pub(crate) cohort: Option<Cohort>,
    /// `None` for an imported system, and for one of format 1.
    pub(crate) limits: Option<TrainingLimits>,
}

/// The attribute `system` of a stored system.
#[derive(Serialize, Deserialize)]
struct StoredSettings {
    backend: BackendSettings,
    enrollment: Enrollment,
    normalization: Option<Normalization>,
}

impl System {
    /// Fits the transforms, trains the back end, and draws the cohort.
    pub fn train(backend: &dyn Backend, settings: &SystemSettings, data: &TrainingData<'_>) -> Result<Trained<Self>> {
        backend.validate()?;
        let Trained { model: scorer, objectives } = backend.train(&settings.transforms, data)?;
        let mut cohort = None;
        if let Some(normalization) = &settings.normalization {
            normalization.validate()?;
            let members = draw_cohort(data, normalization.cohort)?;
            for member in &members {
                member.check_shape(scorer.dim())?;
            }
            cohort = Some(Cohort { normalization: normalization.clone(), members });
        }
        let limits = Some(TrainingLimits::new(data, !backend.scores_frames())?);
        let backend = BackendSettings::describing(backend);
        let system = Self { backend, scorer, enrollment: settings.enrollment, cohort, limits };
        Ok(Trained::with_objectives(system, objectives))
    }

    /// A PLDA from elsewhere, which takes embeddings as they are.
    pub(crate) fn from_plda(model: ivlab_plda_two_cov::Model) -> Self {
        let settings = ivlab_plda_two_cov::Settings::default().with_rescale(model.rescale());
        Self::of_two_cov(settings, Chain::identity(model.dim()), model)
    }

    pub(crate) fn of_two_cov(
        settings: ivlab_plda_two_cov::Settings,
        chain: Chain,
        model: ivlab_plda_two_cov::Model,
    ) -> Self {
        let model = Plda { model, uncertainty: settings.uncertainty };
        Self::imported(BackendSettings::TwoCov(settings), Box::new(VectorScorer::new(chain, model)))
    }

    pub(crate) fn of_cosine(chain: Chain) -> Self {
        Self::imported(BackendSettings::Cosine(Default::default()), Box::new(VectorScorer::new(chain, Cosine)))
    }

    fn imported(backend: BackendSettings, scorer: Box<dyn Scorer>) -> Self {
        Self { backend: Some(backend), scorer, enrollment: Enrollment::Exact, cohort: None, limits: None }
    }

    /// The trained back end.
    pub fn scorer(&self) -> &dyn Scorer {
        &*self.scorer
    }

    /// The same system, which from now on takes these recordings for the usual ones.
    pub fn with_limits_of(self, recordings: &TrainingData<'_>) -> Result<Self> {
        let limits = TrainingLimits::new(recordings, self.scorer.transforms().is_some())?;
        Ok(Self { limits: Some(limits), ..self })
    }

    pub(crate) fn limits(&self) -> Option<&TrainingLimits> {
        self.limits.as_ref()
    }

    /// Starts on the trials between these two sides.
    pub fn scoring<'a>(&'a self, enrolled: Enrolled<'a>, tests: &'a dyn EmbeddingSource) -> Scoring<'a> {
        Scoring::new(self.scorer(), self.enrollment, self.cohort.as_ref(), enrolled, tests)
    }

    /// Writes the system into `group`. Its back end must be one of ivlab's.
    pub fn save(&self, group: &Group) -> Result<()> {
        let settings = StoredSettings {
            backend: self.backend.clone().ok_or_else(not_registered)?,
            enrollment: self.enrollment,
            normalization: self.cohort.as_ref().map(|cohort| cohort.normalization.clone()),
        };
        group.write_json("system", &settings)?;
        if let Some(cohort) = &self.cohort {
            let members: Vec<&Embedding> = cohort.members.iter().collect();
            save_embeddings(&group.create_group("cohort")?, self.scorer.dim(), &members)?;
        }
        if let Some(limits) = &self.limits {
            group.save("limits", limits)?;
        }
        self.scorer.save(group)
    }

    /// Reads what [`System::save`] wrote.
    pub fn load(group: &Group) -> Result<Self> {
        let settings: StoredSettings = group.read_json("system")?;
        let backend = settings.backend.backend()?;
        backend.validate().map_err(|error| group.malformed(error))?;
        let scorer = backend.load(group)?;
        let mut cohort = None;
        if let Some(normalization) = settings.normalization {
            normalization.validate().map_err(|error| group.malformed(error))?;
            let members = load_embeddings(&group.group("cohort")?, scorer.dim())?;
            group.require(members.len() >= 2, "the cohort has fewer than two recordings")?;
            cohort = Some(Cohort { normalization, members });
        }
        let limits = group.load_optional("limits")?;
        Ok(Self { backend: Some(settings.backend), scorer, enrollment: settings.enrollment, cohort, limits })
    }
}

/// A seeded choice of at most `size` recordings. Those from training are of real voices, under any simulated condition.
fn draw_cohort(data: &TrainingData<'_>, size: usize) -> Result<Vec<Embedding>> {
    let mut rows: Vec<u32> = match data.cohort {
        Some(source) => (0..source.rows()).filter(|&row| source.contains(row)).collect(),
        None => {
            let real_voices = data.usable().filter(|recording| recording.perturbation.new_voice().is_none());
            real_voices.map(|recording| recording.row).collect()
        }
    };
    ensure!(rows.len() >= 2, "score normalisation needs a cohort of at least two recordings");
    rows.shuffle(&mut random::stream(data.seed, "cohort"));
    rows.truncate(size);
    let source = data.cohort.unwrap_or(data.recordings);
    rows.into_iter().map(|row| Ok(source.embedding(row)?.into_owned())).collect()
}
