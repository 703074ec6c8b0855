//! The stages from recordings to what a back end takes.

use std::collections::BTreeSet;
use std::sync::Arc;

use ivlab_corpus::Input;
use ivlab_features::Normalization;
use ivlab_gmm::CovarianceKind;

use super::cost::Sizes;
use super::protocol::TrainingSet;
use super::{Cost, Data, Dataset, EncoderPlan, Graph, Reading};
use crate::cache::{Output, Payload};
use crate::recipe::{AtKey, Embedding, FrontEnd, Invalid, Recipe, System, Variant};
use crate::stages::{
    self, Extract, ExtractMethod, Features, Frames, Import, Scatter, Side, Stats, StatsSource, Task, Tv, Workspace,
};

/// Adds one variant's tasks to the graph.
pub(super) struct Builder<'a> {
    pub graph: &'a mut Graph,
    pub workspace: &'a Workspace,
    pub recipe: &'a Recipe,
    pub data: &'a Data,
    pub variant: &'a str,
    pub nodes: BTreeSet<usize>,
    pub readings: Vec<Reading>,
}

/// One system's front end, trained on one set of speakers.
pub(super) struct Front {
    settings: FrontEnd,
    /// Tells its stages from those of other front ends and folds.
    suffix: String,
    pub encoder: EncoderPlan,
    pub ubm: Option<Output>,
    /// The length of an embedding; `None` if the back end takes frames.
    pub embedding_dim: Option<usize>,
    pub labels: Vec<[u32; 2]>,
    /// The training rows at their own speed.
    pub originals: Payload<Vec<u32>>,
}

/// What is left of `features` when frames are imported whole: the frame shift, which still gives their duration.
pub(crate) fn as_imported(features: &ivlab_features::Settings) -> ivlab_features::Settings {
    let mut kept = ivlab_features::Settings::default();
    kept.frame_shift_ms = features.frame_shift_ms;
    kept
}

impl<'a> Builder<'a> {
    pub(super) fn new(graph: &'a mut Graph, workspace: &'a Workspace, variant: &'a Variant, data: &'a Data) -> Self {
        let (nodes, readings) = Default::default();
        Self { graph, workspace, recipe: &variant.recipe, data, variant: &variant.name, nodes, readings }
    }

    pub(super) fn add(&mut self, task: impl Into<Task>, label: String, cost: Cost) -> Output {
        let node = self.graph.add(task.into(), label, self.variant, cost.with_trials(self.data.listed_trials()));
        self.nodes.insert(node);
        self.graph[node].output.clone()
    }

    pub(super) fn sizes(&self, front: &Front, dataset: &Dataset) -> Sizes {
        Sizes::new(dataset, &front.settings, front.encoder.input_dim)
    }

    /// The front end's settings, with those that cannot matter at their defaults, so that they change no key.
    fn effective_settings(&self, system: &System) -> FrontEnd {
        let mut settings = self.recipe.front_end(system.front_end.as_deref());
        let features = &mut settings.features;
        if self.recipe.data.input != Input::Audio && !self.recipe.data.static_features {
            *features = as_imported(features);
            (features.deltas, features.normalization, features.vad.enabled) = (0, Normalization::None, false);
        }
        if settings.ubm.covariance == CovarianceKind::Diagonal {
            let defaults = ivlab_gmm::Settings::default();
            (settings.ubm.full_iterations, settings.ubm.preselect) = (defaults.full_iterations, defaults.preselect);
        }
        settings
    }

    /// Adds only the stages that read each folder's recordings.
    pub(super) fn read_all(&mut self) {
        let data = self.data;
        let front = self.untrained_front(&System::default(), &TrainingSet::new(&data.train.folder, self.recipe));
        for dataset in [&data.train, &data.test].into_iter().chain(&data.enroll).chain(&data.dev) {
            self.reading(&front, dataset);
        }
    }

    fn untrained_front(&self, system: &System, training: &TrainingSet) -> Front {
        let (train, input, settings) =
            (self.data.train.clone(), self.recipe.data.input, self.effective_settings(system));
        let labels = training.labels(&train);
        let originals: Vec<u32> =
            labels.iter().map(|label| label[0]).filter(|&row| train.listing.items[row as usize].speed == 1.0).collect();
        let input_dim = self.data.imported_dim.unwrap_or(settings.features.static_dim());
        let seed = if input == Input::Audio && settings.features.dither > 0.0 { self.recipe.seed } else { 0 };
        Front {
            suffix: format!(
                "{}{}",
                system.front_end.as_ref().map_or(String::new(), |name| format!(", {name}")),
                training.label
            ),
            encoder: EncoderPlan { input, features: settings.features.clone(), seed, input_dim, embedder: None },
            ubm: None,
            embedding_dim: (input == Input::Embeddings).then_some(input_dim),
            originals: self.workspace.payloads.add(originals),
            labels,
            settings,
        }
    }

    /// Adds the stages that train `system`'s front end.
    pub(super) fn front(
        &mut self,
        system: &System,
        scores_frames: bool,
        training: &TrainingSet,
    ) -> Result<Front, Invalid> {
        let (train, mut front) = (self.data.train.clone(), self.untrained_front(system, training));
        let EncoderPlan { input, input_dim, .. } = front.encoder;
        if input == Input::Embeddings {
            return Ok(front);
        }
        let (sizes, label) = (self.sizes(&front, &train), format!("train{}", front.suffix));
        // Copies at other speeds teach the later stages about speakers, and add little to the UBM but time.
        let frames = self.frames(&front, &train, front.originals.clone(), None);
        let ubm = self.add(
            stages::Ubm { frames, ubm: front.settings.ubm.clone(), seed: self.recipe.seed },
            label.clone(),
            sizes.ubm(),
        );
        front.ubm = Some(ubm.clone());
        if scores_frames {
            return Ok(front);
        }
        let supervector_len = front.settings.ubm.components * front.settings.features.dim(input_dim);
        let (method, dim) = if system.embedding == Embedding::Supervector {
            (ExtractMethod::Supervector { ubm: ubm.clone(), relevance: system.supervector_relevance }, supervector_len)
        } else {
            let ivector = front.settings.ivector.clone();
            ivector.validate(supervector_len).at(&["ivector"])?;
            let of = self.training_stats(&front, &ubm);
            let scatter =
                ivector.update_residual.then(|| self.add(Scatter { of: of.clone() }, label.clone(), sizes.ubm()));
            let (stats, dim) = (self.add(of, label.clone(), sizes.stats()), ivector.dim);
            let tv =
                self.add(Tv { ubm: ubm.clone(), stats, scatter, ivector, seed: self.recipe.seed }, label, sizes.tv());
            (ExtractMethod::Ivector { tv }, dim)
        };
        front.encoder.embedder = Some((ubm, front.settings.ubm.pruning(), method));
        front.embedding_dim = Some(dim);
        Ok(front)
    }

    fn training_stats(&mut self, front: &Front, ubm: &Output) -> Stats {
        let rows = self.workspace.payloads.add(front.labels.iter().map(|label| label[0]).collect());
        Stats {
            frames: self.frames(front, &self.data.train.clone(), rows, None),
            ubm: ubm.clone(),
            pruning: front.settings.ubm.pruning(),
        }
    }

    /// The stage that reads a dataset's recordings.
    fn reading(&mut self, front: &Front, dataset: &Arc<Dataset>) -> Output {
        let EncoderPlan { input, ref features, seed, input_dim: dim, .. } = front.encoder;
        let (recordings, groups) =
            (dataset.payload.clone(), self.recipe.groups.min(dataset.listing.items.len()).max(1));
        let (label, sizes) = (dataset.name.to_owned(), self.sizes(front, dataset));
        let output = if input == Input::Embeddings {
            self.add(Import { recordings, dim, groups }, label, sizes.import())
        } else {
            let channel = self.recipe.data.channel;
            self.add(
                Features { recordings, features: features.static_part(), dim, channel, seed, groups },
                label,
                sizes.features(),
            )
        };
        if !self.readings.iter().any(|known| known.output == output && known.dataset.name == dataset.name) {
            self.readings.push(Reading {
                dataset: dataset.clone(),
                output: output.clone(),
                features: features.clone(),
            });
        }
        output
    }

    fn frames(
        &mut self,
        front: &Front,
        dataset: &Arc<Dataset>,
        rows: Payload<Vec<u32>>,
        seconds: Option<f64>,
    ) -> Frames {
        let features = front.settings.features.clone();
        let cut_after = seconds.map(|seconds| (seconds * features.frames_per_second()).ceil() as usize);
        Frames { stored: self.reading(front, dataset), features, rows, cut_after }
    }

    /// The training recordings, as the back end takes them.
    pub(super) fn training_side(&mut self, front: &Front) -> Side {
        let train = self.data.train.clone();
        let (Some((ubm, _, method)), Some(dim)) = (&front.encoder.embedder, front.embedding_dim) else {
            return self.side_of_rows(front, &train, front.originals.clone(), None, "train");
        };
        let (stats, sizes, label) =
            (self.training_stats(front, ubm), self.sizes(front, &train), format!("train{}", front.suffix));
        let source = StatsSource::Stored {
            features: stats.frames.stored.clone(),
            stats: self.add(stats, label.clone(), sizes.stats()),
        };
        Side::Embeddings(self.add(Extract { source, method: method.clone(), dim }, label, sizes.extract(dim)))
    }

    /// All of a dataset's recordings, cut after `seconds` of speech, as the back end takes them.
    pub(super) fn side(&mut self, front: &Front, dataset: &Arc<Dataset>, seconds: Option<f64>) -> Side {
        let rows = self.workspace.payloads.add((0..dataset.listing.items.len() as u32).collect());
        self.side_of_rows(front, dataset, rows, seconds, dataset.name)
    }

    pub(super) fn side_of_rows(
        &mut self,
        front: &Front,
        dataset: &Arc<Dataset>,
        rows: Payload<Vec<u32>>,
        seconds: Option<f64>,
        name: &str,
    ) -> Side {
        if front.encoder.input == Input::Embeddings {
            return Side::Embeddings(self.reading(front, dataset));
        }
        let frames = self.frames(front, dataset, rows, seconds);
        let (Some((ubm, pruning, method)), Some(dim)) = (front.encoder.embedder.clone(), front.embedding_dim) else {
            return Side::Frames(Box::new(frames));
        };
        let label = format!(
            "{name}{}{}",
            seconds.map_or(String::new(), |seconds| format!(" cut to {seconds} s")),
            front.suffix
        );
        let source = StatsSource::Computed(Box::new(Stats { frames, ubm, pruning }));
        let cost = self.sizes(front, dataset).extract(dim);
        Side::Embeddings(self.add(Extract { source, method, dim }, label, cost))
    }
}
