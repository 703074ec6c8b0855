//! The `adopt` stage: the trained models of one front end of a user's `model.h5`, copied into the cache.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ivlab_system::Model;
use serde::{Deserialize, Serialize};

use super::Job;
use super::work::Parts;
use crate::cache::{Output, Payload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Adopt {
    /// The path, under the digest of the file's content.
    pub model: Payload<PathBuf>,
    pub front_end: usize,
}

impl Parts for Adopt {
    fn inputs(&self) -> Vec<&Output> {
        Vec::new()
    }

    fn groups(&self) -> usize {
        1
    }

    fn run(&self, job: &Job<'_>, _: &[usize]) -> Result<()> {
        let model = Model::open(&job.payloads.get(&self.model)?)?;
        let front_end = model.front_ends().get(self.front_end).context("the model has changed during the run")?;
        let file = job.create_part(0)?;
        front_end.save_models(&file)?;
        Ok(file.finish()?)
    }
}
