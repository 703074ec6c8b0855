//! What a recipe takes from elsewhere: trained front ends, embeddings, matrices and scores.
//!
//! All paths start in the corpus folder. Everything is read here, before any work, and is known by its content.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ivlab_corpus::archive::{Location, MatrixReader};
use ivlab_corpus::{Input, Problem, Severity, TrialList, Trials, lists};
use ivlab_scoring::{GivenMatrix, Transform};
use ivlab_system::internal::EmbedderDescription;
use ivlab_system::{FrontEndSettings, Model, Provenance};

use super::corpora::{Data, imported_dim};
use super::dataset::Dataset;
use crate::cache::{Payload, digest_files};
use crate::recipe::{FrontEnd, Recipe};
use crate::stages::{Adopt, Workspace};

/// The most values in a matrix among the transforms. Its values are a part of its tasks.
const MOST_MATRIX_VALUES: usize = 1 << 22;

/// The names of all that a variant takes from elsewhere. Variants in which they are equal share it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Wanted {
    /// Each with the member that is named, if one is.
    models: BTreeSet<(PathBuf, Option<String>)>,
    embeddings: BTreeSet<PathBuf>,
    matrices: BTreeSet<String>,
    test_scores: BTreeSet<PathBuf>,
    dev_scores: BTreeSet<PathBuf>,
}

impl Wanted {
    pub(super) fn by(recipe: &Recipe) -> Self {
        let mut wanted = Self::default();
        for (_, system) in recipe.enabled_systems() {
            let front_end = recipe.front_end(system.front_end.as_deref());
            wanted.models.extend(front_end.model.map(|model| (model, front_end.system)));
            wanted.embeddings.extend(front_end.embeddings);
            for transform in &system.transforms {
                if let Transform::Matrix(GivenMatrix::Named(name)) = transform {
                    wanted.matrices.insert(name.clone());
                }
            }
            if let Some(files) = system.score_files() {
                wanted.test_scores.insert(files.test.clone());
                wanted.dev_scores.extend(files.dev.clone());
            }
        }
        wanted
    }
}

/// One front end of a trained model.
pub(super) struct GivenFrontEnd {
    pub task: Adopt,
    pub settings: FrontEndSettings,
    pub embedder: EmbedderDescription,
    pub dim: usize,
    pub provenance: Provenance,
}

/// An embedding of each utterance of the corpus.
pub(super) struct GivenEmbeddings {
    /// One for each of the corpus's datasets. They have no copies.
    pub datasets: Vec<Arc<Dataset>>,
    pub dim: usize,
}

#[derive(Default)]
pub(crate) struct Given {
    front_ends: BTreeMap<(PathBuf, Option<String>), GivenFrontEnd>,
    embeddings: BTreeMap<PathBuf, GivenEmbeddings>,
    matrices: BTreeMap<String, Vec<Vec<f64>>>,
    /// By the file as the recipe names it, and by the path of the trial list.
    scores: HashMap<(PathBuf, PathBuf), Payload<Vec<f64>>>,
    /// Every file that is read, apart from those that its datasets list.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<Problem>,
}

impl Given {
    pub(super) fn read(workspace: &Workspace, recipe: &Recipe, corpus: &Path, data: &Data) -> Result<Self> {
        let wanted = Wanted::by(recipe);
        let mut given = Self::default();
        for key in wanted.models {
            let path = std::path::absolute(corpus.join(&key.0))?;
            let front_end = read_front_end(workspace, &path, key.1.as_deref(), data, recipe.data.input)?;
            given.check_speakers(&path, &front_end.provenance, data, recipe);
            given.front_ends.insert(key, front_end);
            given.files.push(path);
        }
        for name in wanted.embeddings {
            let embeddings = given.read_embeddings(workspace, &corpus.join(&name), data)?;
            given.embeddings.insert(name, embeddings);
        }
        for name in wanted.matrices {
            let path = corpus.join(&name);
            given.matrices.insert(name, read_matrix(&path)?);
            given.files.push(path);
        }
        for name in wanted.test_scores {
            given.read_scores(workspace, corpus, &name, data.corpus.trials.iter())?;
        }
        for name in wanted.dev_scores {
            given.read_scores(workspace, corpus, &name, data.corpus.all_dev_trials())?;
        }
        Ok(given)
    }

    pub(super) fn front_end(&self, front_end: &FrontEnd) -> Option<&GivenFrontEnd> {
        self.front_ends.get(&(front_end.model.clone()?, front_end.system.clone()))
    }

    pub(super) fn embeddings(&self, front_end: &FrontEnd) -> Option<&GivenEmbeddings> {
        self.embeddings.get(front_end.embeddings.as_ref()?)
    }

    pub(crate) fn datasets(&self) -> impl Iterator<Item = &Arc<Dataset>> {
        self.embeddings.values().flat_map(|embeddings| &embeddings.datasets)
    }

    /// What the given models record of their past.
    pub(crate) fn provenances(&self) -> impl Iterator<Item = &Provenance> {
        self.front_ends.values().map(|front_end| &front_end.provenance)
    }

    pub(super) fn scores(&self, file: &Path, list: &Trials) -> Payload<Vec<f64>> {
        self.scores[&(file.to_owned(), list.path.clone())].clone()
    }

    /// Puts each matrix's values in place of its name.
    pub(super) fn fill_in(&self, transforms: &mut [Transform]) {
        for transform in transforms {
            if let Transform::Matrix(GivenMatrix::Named(name)) = transform {
                *transform = Transform::Matrix(GivenMatrix::Rows(self.matrices[name].clone()));
            }
        }
    }

    fn warn(&mut self, messages: impl IntoIterator<Item = String>) {
        self.warnings.extend(messages.into_iter().map(|message| Problem::new(Severity::Warning, message)));
    }

    /// A front end knows its training speakers too well for them to test or to calibrate it.
    fn check_speakers(&mut self, model: &Path, provenance: &Provenance, data: &Data, recipe: &Recipe) {
        let calibrating = recipe.calibrates().then(|| data.labeled_dev().unwrap_or(&data.train));
        for dataset in std::iter::once(&data.test).chain(calibrating) {
            let speakers: BTreeSet<&String> = dataset.folder.utterances.iter().map(|one| &one.speaker).collect();
            let known = speakers.iter().filter(|speaker| provenance.has_speaker(speaker));
            let what = format!("speakers of {} have trained {}", dataset.folder.path.display(), model.display());
            let warning = ivlab_corpus::Error::counting(known, speakers.len(), &what, ivlab_corpus::Error::example);
            let help = "their scores are too good; test on new speakers, and calibrate on a dev/ of new speakers";
            self.warn(warning.map(|warning| warning.help(help).to_string()));
        }
    }

    fn read_embeddings(&mut self, workspace: &Workspace, source: &Path, data: &Data) -> Result<GivenEmbeddings> {
        let mut as_they_are = Recipe::default();
        as_they_are.data.input = Input::Embeddings;
        let mut datasets = Vec::new();
        for dataset in data.datasets() {
            let (folder, warnings) = dataset.folder.with_embeddings_from(source)?;
            self.warn(warnings);
            datasets.push(Dataset::new(workspace, dataset.role, &Arc::new(folder), &as_they_are)?);
        }
        Ok(GivenEmbeddings { dim: imported_dim(&datasets[0].folder, Input::Embeddings)?, datasets })
    }

    /// One file has the scores of all of `trial_lists`.
    fn read_scores<'a>(
        &mut self,
        workspace: &Workspace,
        corpus: &Path,
        name: &Path,
        trial_lists: impl Iterator<Item = &'a Trials>,
    ) -> Result<()> {
        let path = corpus.join(name);
        for trials in trial_lists {
            ensure!(
                trials.skipped == 0,
                "trials of {} are skipped, so {} cannot be matched to it\n  help: remove those trials from the list",
                trials.path.display(),
                path.display()
            );
            let scores = lists::read_scores(&path, &TrialList::read(&trials.path)?)?;
            self.warn(scores.warnings);
            self.scores.insert((name.to_owned(), trials.path.clone()), workspace.payloads.add(scores.values));
        }
        self.files.push(path);
        Ok(())
    }
}

fn read_front_end(
    workspace: &Workspace,
    path: &Path,
    member: Option<&str>,
    data: &Data,
    input: Input,
) -> Result<GivenFrontEnd> {
    let model = Model::open(path)?;
    let shown = path.display();
    let on_vectors = || model.members().iter().filter(|member| member.system().scorer().transforms().is_some());
    let names: Vec<String> = on_vectors().map(|member| format!("`{}`", member.name())).collect();
    ensure!(!names.is_empty(), "{shown} scores frames, and gives no embeddings\n  help: name another model");
    let member = on_vectors().find(|found| member.is_none_or(|name| found.name() == name)).with_context(|| {
        format!("{shown} has no system `{}`\n  help: it has {}", member.unwrap_or_default(), names.join(", "))
    })?;
    let front_end = &model.front_ends()[member.front_end()];
    let settings = front_end.settings().clone();
    ensure!(
        settings.input == input && data.imported_dim.is_none_or(|dim| dim == settings.input_dim),
        "{shown} takes another kind or size of input than the corpus has\n  help: `ivlab inspect` shows what it takes"
    );
    let content = digest_files(&workspace.cache, path, &[path])?.remove(0).content;
    Ok(GivenFrontEnd {
        task: Adopt {
            model: workspace.payloads.add_as(content, Arc::new(path.to_owned())),
            front_end: member.front_end(),
        },
        settings,
        embedder: front_end.describe_embedder()?,
        dim: front_end.dim(),
        provenance: model.provenance().clone(),
    })
}

fn read_matrix(path: &Path) -> Result<Vec<Vec<f64>>> {
    let matrix = MatrixReader::default().read(&Location::file(path))?;
    ensure!(
        matrix.as_slice().len() <= MOST_MATRIX_VALUES,
        "{} has over {MOST_MATRIX_VALUES} values\n  help: apply it to the embeddings before you import them",
        path.display()
    );
    Ok(matrix.cast::<f64>().iter_rows().map(<[f64]>::to_vec).collect())
}
