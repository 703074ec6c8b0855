//! The `extract` stage: an embedder applied to one data folder.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use ivlab_artifact::Group;
use ivlab_gmm::Aligner;
use ivlab_ivector::Batch;
use ivlab_math::Matrix;
use ivlab_math::parallel::blocks;
use ivlab_system::internal::{EmbedderSettings, TrainedModel, TrainedModels, embed, save_vectors};
use ivlab_system::{Embedder, Embedding, Measures, Speech};
use serde::{Deserialize, Serialize};

use super::batches::{StoredBatch, read_batches};
use super::frames::FrameReader;
use super::job::Streamed;
use super::stats::{Ids, compute_batch};
use super::work::Parts;
use super::{Frames, Job, Workspace};
use crate::cache::Output;

/// An embedder whose trained models are in the cache.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct EmbedderPlan {
    pub settings: EmbedderSettings,
    pub frame_dim: usize,
    pub models: BTreeMap<TrainedModel, Output>,
    /// The `adopt` stage that has all its models, if they were not trained here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted: Option<Output>,
}

impl EmbedderPlan {
    /// The stages that have its models.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &Output> {
        self.models.values().chain(&self.adopted)
    }

    pub(crate) fn build(&self, workspace: &Workspace) -> Result<Box<dyn Embedder>> {
        if let Some(adopted) = &self.adopted {
            return self.settings.build(self.frame_dim, &*workspace.open(adopted, 0)?);
        }
        self.settings.build(self.frame_dim, &CachedModels { workspace, outputs: &self.models })
    }
}

struct CachedModels<'a> {
    workspace: &'a Workspace,
    outputs: &'a BTreeMap<TrainedModel, Output>,
}

impl TrainedModels for CachedModels<'_> {
    fn open(&self, model: TrainedModel) -> Result<Group> {
        let output = self.outputs.get(&model).with_context(|| format!("the embedder's `NEEDS` lacks {model:?}"))?;
        Ok(self.workspace.open(output, 0)?.group("model")?)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Extract {
    pub frames: Frames,
    /// The `stats` stage of the same frames, if the embedder was trained on all of them.
    pub stats: Option<Output>,
    pub embedder: EmbedderPlan,
}

impl Parts for Extract {
    fn inputs(&self) -> Vec<&Output> {
        let mut inputs = vec![&self.frames.stored];
        inputs.extend(&self.stats);
        inputs.extend(self.embedder.inputs());
        inputs
    }

    fn groups(&self) -> usize {
        self.frames.groups
    }

    fn run(&self, job: &Job<'_>, groups: &[usize]) -> Result<()> {
        let reader = self.frames.open(job)?;
        let mut extraction = Extraction {
            job,
            reader: &reader,
            embedder: self.embedder.build(job)?,
            ids: Ids::read(job, &self.frames.stored)?,
            rows: Vec::new(),
            embeddings: Vec::new(),
        };
        if let Some(stats) = &self.stats {
            return read_batches(job, stats, groups, self.groups(), &mut |group, item| match item {
                Streamed::Block(batch) => extraction.add(&batch.rows.clone(), Some(batch)),
                Streamed::EndOfGroup => extraction.write(group),
            });
        }
        for &group in groups {
            let rows = reader.rows_of(group);
            for span in blocks(rows.len(), Batch::USUAL_ROWS) {
                extraction.add(&rows[span.clone()], None)?;
                (job.advance)(span.len() as f64 / (rows.len() * self.groups()) as f64);
            }
            extraction.write(group)?;
        }
        Ok(())
    }
}

/// Gathers the embeddings of one group after another.
struct Extraction<'a> {
    job: &'a Job<'a>,
    reader: &'a FrameReader,
    embedder: Box<dyn Embedder>,
    ids: Ids,
    rows: Vec<u32>,
    embeddings: Vec<Embedding>,
}

impl Extraction<'_> {
    fn add(&mut self, rows: &[u32], stored: Option<StoredBatch>) -> Result<()> {
        let mut speech = CachedSpeech { job: self.job, reader: self.reader, rows, stored, fits: Vec::new() };
        self.embeddings.extend(embed(&*self.embedder, &mut speech)?);
        self.rows.extend(rows);
        Ok(())
    }

    fn write(&mut self, group: usize) -> Result<()> {
        let file = self.job.create_part(group)?;
        self.ids.write(&file, &self.rows)?;
        save_vectors(&file, self.embedder.dim(), &self.embeddings)?;
        self.rows.clear();
        self.embeddings.clear();
        Ok(file.finish()?)
    }
}

/// Some rows of one group.
struct CachedSpeech<'a> {
    job: &'a Job<'a>,
    reader: &'a FrameReader,
    rows: &'a [u32],
    /// Their stored statistics, which the embedder's own UBM gave.
    stored: Option<StoredBatch>,
    /// Empty until the statistics are asked for.
    fits: Vec<f64>,
}

impl Speech for CachedSpeech<'_> {
    fn recordings(&self) -> usize {
        self.rows.len()
    }

    fn frames(&self, recording: usize) -> Result<Matrix<f32>> {
        self.reader.frames_of(self.rows[recording])
    }

    fn measures(&self, recording: usize) -> Measures {
        let mut measures = self.reader.measures_of(self.rows[recording]);
        measures.fit = self.fits.get(recording).copied();
        measures
    }

    fn statistics(&mut self, aligner: &Aligner) -> Result<Batch> {
        let batch = match self.stored.take() {
            Some(stored) => stored,
            None => compute_batch(self.job, self.reader, aligner, self.rows)?,
        };
        self.fits = batch.fits;
        Ok(batch.statistics)
    }
}
