//! The `backend` stage: one system's transforms, model and cohort.

use anyhow::Result;
use ivlab_system::{Adaptation, BackendSettings, LabeledRecording, System, SystemSettings, TrainingData};
use serde::{Deserialize, Serialize};

use super::work::Parts;
use super::{Embeddings, Job, Workspace};
use crate::cache::{Output, Payload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Backend {
    pub backend: BackendSettings,
    pub system: SystemSettings,
    /// The training recordings.
    pub recordings: Embeddings,
    /// Those of them to train on.
    pub labels: Payload<Vec<LabeledRecording>>,
    /// Their pieces, if the transforms and the model train on those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub crops: Option<Output>,
    /// The number of values in an embedding.
    pub dim: usize,
    pub adaptation: Option<Embeddings>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plda_adaptation: Option<PldaAdaptation>,
    /// The recordings of the cohort, if they are not the training recordings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cohort: Option<Embeddings>,
    /// For a back end that scores frames.
    pub ubm: Option<Output>,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PldaAdaptation {
    pub settings: Adaptation,
    /// The recordings of the adaptation folder.
    pub labels: Payload<Vec<LabeledRecording>>,
}

impl Parts for Backend {
    fn inputs(&self) -> Vec<&Output> {
        let mut inputs = vec![self.recordings.input()];
        inputs.extend(self.adaptation.iter().chain(&self.cohort).map(Embeddings::input));
        inputs.extend(self.ubm.iter().chain(&self.crops));
        inputs
    }

    fn groups(&self) -> usize {
        1
    }

    fn run(&self, job: &Job<'_>, _: &[usize]) -> Result<()> {
        let recordings = self.recordings.open(job)?;
        let labeled = job.payloads.get(&self.labels)?;
        let adaptation = self.adaptation.as_ref().map(|adaptation| adaptation.open(job)).transpose()?;
        let cohort = self.cohort.as_ref().map(|cohort| cohort.open(job)).transpose()?;
        let ubm = self.ubm.as_ref().map(|ubm| job.model(ubm)).transpose()?;
        let crops = self.crops.as_ref().map(|crops| job.crops(crops, &labeled)).transpose()?;
        let whole = || TrainingData::new(&*recordings, &labeled, self.dim, self.seed);
        let mut data = match &crops {
            Some((embeddings, labeled)) => TrainingData::new(embeddings, labeled, self.dim, self.seed),
            None => whole(),
        };
        data.adaptation = adaptation.as_deref();
        data.cohort = cohort.as_deref();
        data.ubm = ubm.as_ref();

        let mut trained = System::train(self.backend.backend()?, &self.system, &data)?;
        if let Some((PldaAdaptation { settings, labels }, in_domain)) =
            self.plda_adaptation.as_ref().zip(data.adaptation)
        {
            let labeled = job.payloads.get(labels)?;
            trained.model =
                trained.model.adapted(settings, &TrainingData::new(in_domain, &labeled, self.dim, self.seed))?;
        }
        if crops.is_some() {
            trained.model = trained.model.with_limits_of(&whole())?;
        }
        let file = job.create_part(0)?;
        trained.model.save(&file)?;
        file.write_vector("objectives", &trained.objectives)?;
        Ok(file.finish()?)
    }
}

impl Workspace {
    pub(crate) fn system(&self, backend: &Output) -> Result<System> {
        System::load(&*self.open(backend, 0)?)
    }
}
