//! A recipe's corpus and embeddings, for ideas that are tried outside it.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ivlab_corpus::Corpus;
use ivlab_math::Matrix;

use super::Experiment;
use crate::graph::{CorpusLoader, Data, Graph, build_embeddings};
use crate::stages::Workspace;

/// The embeddings of one data folder, before any transform. A recording without speech has none, and is left out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FolderEmbeddings {
    /// Each recording's id.
    pub ids: Vec<String>,
    /// Each recording's speaker. A copy at another speed is a speaker of its own.
    pub speakers: Vec<String>,
    /// Recordings × d.
    pub vectors: Matrix<f32>,
}

impl Experiment<'_> {
    /// The folders and trial lists of the base variant.
    pub fn corpus(&self) -> Result<Corpus> {
        self.with_repairs(|experiment, workspace| Ok(experiment.base_data(&workspace)?.corpus.clone()))
    }

    /// What a system of the base variant is given of one folder: `train`, `dev`, `enroll`, `test`, `adaptation` or
    /// `cohort`. Of `train`, those are the recordings and copies that its back end learns from. Without a name, the
    /// system is the primary one, or the first member of that. It runs what the cache lacks.
    pub fn embeddings(&self, system: Option<&str>, folder: &str) -> Result<FolderEmbeddings> {
        let recipe = self.study.base();
        let names: Vec<&str> = recipe.enabled_systems().map(|(name, _)| name.as_str()).collect();
        let name = system.unwrap_or(&recipe.primary);
        ensure!(names.contains(&name), "there is no system `{name}`\n  help: name one of {}", names.join(", "));
        let name = recipe.members_of(name)[0];
        let system = &recipe.systems[name];
        ensure!(
            system.score_files().is_none() && !system.scores_frames(),
            "the system `{name}` has no embeddings\n  help: name one that scores vectors"
        );
        self.with_repairs(|experiment, workspace| experiment.attempt_embeddings(&workspace, name, folder))
    }

    fn base_data(&self, workspace: &Workspace) -> Result<Arc<Data>> {
        let mut loader = CorpusLoader::new(workspace, self.observer, self.data, self.allow_commands);
        loader.load(self.study.base()).map_err(|failure| anyhow!("{failure}"))
    }

    fn attempt_embeddings(&self, workspace: &Workspace, system: &str, folder: &str) -> Result<FolderEmbeddings> {
        let data = self.base_data(workspace)?;
        let dataset = data.datasets().find(|dataset| dataset.role.to_string() == folder).with_context(|| {
            let folders: Vec<String> = data.datasets().map(|dataset| dataset.role.to_string()).collect();
            format!("the corpus has no folder `{folder}`\n  help: name one of {}", folders.join(", "))
        })?;
        let variant = &self.study.variants[0];
        let mut graph = Graph::default();
        let plan = build_embeddings(&mut graph, workspace, variant, &data, system, dataset)
            .map_err(|invalid| self.study.explain(variant, invalid))?;
        let mut executor = self.executor(workspace, &graph);
        executor.pass_over_needless(&plan.nodes)?;
        executor.run(&plan.nodes)?;
        if let Some(error) = executor.failure(&plan.nodes) {
            bail!("{error}");
        }

        let source = plan.embeddings.open(workspace)?;
        let mut found = FolderEmbeddings { ids: Vec::new(), speakers: Vec::new(), vectors: Matrix::zeros(0, plan.dim) };
        for row in plan.rows.into_iter().filter(|&row| source.contains(row)) {
            let item = &dataset.listing.items[row as usize];
            let speaker = &dataset.folder.utterances[item.utterance as usize].speaker;
            found.ids.push(item.id.clone());
            found.speakers.push(match item.perturbation.new_voice() {
                Some(voice) => format!("{voice}-{speaker}"),
                None => speaker.clone(),
            });
            found.vectors.push_row(source.embedding(row)?.vector());
        }
        Ok(found)
    }
}
