//! The stages from recordings to embeddings.

use std::collections::BTreeMap;
use std::sync::Arc;

use ivlab_audio::Decoder;
use ivlab_corpus::Input;
use ivlab_features::Vad;
use ivlab_ivector::ppca;
use ivlab_math::packed;
use ivlab_system::FrontEndSettings;
use ivlab_system::internal::{EmbedderKind, EmbedderOptions, TrainedModel};

use super::builder::Builder;
use super::cost::{Cost, Sizes};
use super::dataset::{Dataset, Role};
use super::given::GivenFrontEnd;
use super::plans::{FrontEndPlan, Reading};
use super::protocol::TrainingSet;
use crate::cache::{Output, Payload};
use crate::recipe::{self, AtKey, Data, Invalid, System};
use crate::stages::{
    Crops, EmbedderPlan, Embeddings, Extract, Features, Frames, Import, MOST_CROPS, Ppca, Scatter, Simulator, Stats,
    Tv, Ubm,
};

/// A group has a recording for every so many bytes of its sums. With fewer, moving the sums would take longer than
/// the work on the recordings.
const GROUP_BYTES_PER_RECORDING: f64 = 300e3;

/// A front end before anything is trained.
pub(super) struct UntrainedFrontEnd {
    /// The recipe's `features`, `ubm` and `ivector`.
    tables: recipe::FrontEnd,
    settings: FrontEndSettings,
    /// The embeddings that stand for the corpus's recordings, if it has its own.
    imported: Vec<Arc<Dataset>>,
}

impl UntrainedFrontEnd {
    fn sizes<'d>(&self, dataset: &'d Dataset) -> Sizes<'d> {
        Sizes::new(dataset, &self.tables, self.settings.input_dim)
    }
}

/// One system's front end, trained on one set of speakers.
pub(super) struct TrainedFrontEnd {
    pub untrained: UntrainedFrontEnd,
    kind: EmbedderKind,
    embedder: EmbedderPlan,
    /// Ends the labels of its stages, to tell them from those of other front ends and folds.
    pub label_suffix: String,
    /// The number of values in an embedding.
    pub dim: usize,
    /// Whether each embedding comes with its uncertainty.
    pub has_uncertainty: bool,
}

impl TrainedFrontEnd {
    pub(super) fn plan(&self) -> FrontEndPlan {
        FrontEndPlan {
            settings: self.untrained.settings.clone(),
            embedder: self.embedder.clone(),
            imported: self.untrained.tables.embeddings.clone(),
        }
    }

    /// How many recordings train its extractor, if that is not all of them.
    fn longest(&self, training: &TrainingSet) -> Option<usize> {
        self.untrained.tables.ivector.longest.filter(|&longest| longest < training.labeled.len())
    }

    /// The number of recordings that train its extractor.
    fn extractor_recordings(&self, training: &TrainingSet) -> usize {
        self.longest(training).unwrap_or(training.labeled.len())
    }

    fn training_label(&self) -> String {
        format!("train{}", self.label_suffix)
    }

    /// C·D, which must be no less than the length of an embedding.
    fn supervector_len(&self) -> Result<usize, Invalid> {
        let tables = &self.untrained.tables;
        let len = tables.ubm.components * self.embedder.frame_dim;
        tables.ivector.validate(len).at(&["ivector"])?;
        Ok(len)
    }

    pub(super) fn can_give_uncertainty(&self) -> bool {
        self.kind.has_uncertainty()
    }

    /// The same front end, whose embeddings from now on come with their uncertainty.
    pub(super) fn with_uncertainty(mut self) -> Self {
        self.embedder.settings.ask_for_uncertainty();
        Self { has_uncertainty: true, ..self }
    }

    /// The bytes of the uncertainties of some recordings.
    pub(super) fn uncertainty_bytes(&self, selection: &Selection) -> f64 {
        let recordings = if self.has_uncertainty { selection.len } else { 0 };
        4.0 * recordings as f64 * packed::len(self.dim) as f64
    }

    /// The bytes that its embedder holds.
    pub(super) fn embedder_bytes(&self, train: &Dataset) -> f64 {
        self.sizes(train).embedder_bytes(self.kind.needs())
    }

    pub(super) fn sizes<'d>(&self, dataset: &'d Dataset) -> Sizes<'d> {
        self.untrained.sizes(dataset)
    }
}

/// Some recordings of one dataset.
#[derive(Clone)]
pub(super) struct Selection {
    pub dataset: Arc<Dataset>,
    pub rows: Payload<Vec<u32>>,
    /// The number of rows.
    pub len: usize,
    /// Each is cut after this much speech.
    pub seconds: Option<f64>,
    /// For the labels of stages.
    pub name: String,
}

impl Selection {
    pub(super) fn cut_to(&self, seconds: Option<f64>) -> Self {
        Self { seconds, ..self.clone() }
    }
}

impl Builder<'_> {
    pub(super) fn select(&self, dataset: &Arc<Dataset>, rows: Vec<u32>) -> Selection {
        let len = rows.len();
        let rows = self.workspace.payloads.add(rows);
        Selection { dataset: dataset.clone(), rows, len, seconds: None, name: dataset.name() }
    }

    pub(super) fn select_all(&self, dataset: &Arc<Dataset>) -> Selection {
        self.select(dataset, dataset.all_rows())
    }

    pub(super) fn untrained_front_end(&self, system: &System) -> UntrainedFrontEnd {
        let mut tables = self.recipe.effective_front_end(system);
        if let Some(given) = self.data.given.front_end(&tables) {
            // The tables then serve only the estimates of memory.
            tables.features = given.settings.features.clone();
            tables.ubm.components = given.embedder.components;
            tables.ivector.dim = given.dim;
            return UntrainedFrontEnd { settings: given.settings.clone(), tables, imported: Vec::new() };
        }
        if let Some(given) = self.data.given.embeddings(&tables) {
            let settings = FrontEndSettings::new(Input::Embeddings, given.dim, Default::default(), 0);
            return UntrainedFrontEnd { settings, tables, imported: given.datasets.clone() };
        }
        let input = self.recipe.data.input;
        let input_dim = self.data.imported_dim.unwrap_or(tables.features.static_dim());
        let has_dither = input == Input::Audio && tables.features.dither > 0.0;
        let seed = if has_dither { self.recipe.seed } else { 0 };
        let settings = FrontEndSettings::new(input, input_dim, tables.features.clone(), seed);
        UntrainedFrontEnd { settings, tables, imported: Vec::new() }
    }

    /// Adds the stages that train the models which `system`'s embedder needs.
    pub(super) fn train_front_end(
        &mut self,
        system: &System,
        scores_frames: bool,
        training: &TrainingSet,
    ) -> Result<TrainedFrontEnd, Invalid> {
        let untrained = self.untrained_front_end(system);
        let name = system.front_end.as_ref().map_or(String::new(), |name| format!(", {name}"));
        let data = self.data;
        if let Some(given) = data.given.front_end(&untrained.tables) {
            return Ok(self.adopt(given, untrained, name));
        }
        let is_imported = untrained.settings.input == Input::Embeddings;
        let kind = if is_imported || scores_frames { EmbedderKind::Identity } else { system.embedding };
        let options = EmbedderOptions {
            frame_dim: untrained.settings.frame_dim(),
            ubm: &untrained.tables.ubm,
            ivector: &untrained.tables.ivector,
            relevance: system.supervector_relevance,
            ppca: &system.ppca,
        };
        let mut front_end = TrainedFrontEnd {
            embedder: EmbedderPlan {
                settings: kind.settings(&options),
                frame_dim: options.frame_dim,
                models: BTreeMap::new(),
                adopted: None,
            },
            dim: kind.dim(&options),
            has_uncertainty: false,
            label_suffix: format!("{name}{}", training.label_suffix()),
            untrained,
            kind,
        };
        for &model in kind.needs() {
            let output = match model {
                TrainedModel::Ubm => self.ubm(&front_end, training),
                TrainedModel::TotalVariability => self.total_variability(&front_end, training)?,
                TrainedModel::Ppca => self.ppca(&front_end, training, &system.ppca)?,
            };
            front_end.embedder.models.insert(model, output);
        }
        Ok(front_end)
    }

    /// Adds the stage that copies a trained front end's models. It is the same for every fold.
    fn adopt(&mut self, given: &GivenFrontEnd, untrained: UntrainedFrontEnd, label_suffix: String) -> TrainedFrontEnd {
        let kind = given.embedder.kind;
        let cost = Cost::model(untrained.sizes(&self.data.train).embedder_bytes(kind.needs()));
        let embedder = EmbedderPlan {
            settings: given.embedder.settings.clone(),
            frame_dim: given.settings.frame_dim(),
            models: BTreeMap::new(),
            adopted: Some(self.add(given.task.clone(), &format!("model{label_suffix}"), cost)),
        };
        TrainedFrontEnd { untrained, kind, embedder, label_suffix, dim: given.dim, has_uncertainty: false }
    }

    pub(super) fn ubm(&mut self, front_end: &TrainedFrontEnd, training: &TrainingSet) -> Output {
        let train = &self.data.train;
        // Further copies teach the later stages about speakers, and add little to the UBM but time.
        let recordings = self.select(train, training.one_row_each(train));
        let task = Ubm {
            frames: self.frames(&front_end.untrained, &recordings, front_end.sizes(train).ubm_bytes()),
            ubm: front_end.untrained.tables.ubm.clone(),
            seed: self.recipe.seed,
        };
        self.add(task, &front_end.training_label(), front_end.sizes(train).ubm())
    }

    fn total_variability(&mut self, front_end: &TrainedFrontEnd, training: &TrainingSet) -> Result<Output, Invalid> {
        front_end.supervector_len()?;
        let mut ivector = front_end.untrained.tables.ivector.clone();
        // The statistics are those of the longest already.
        ivector.longest = None;
        let sizes = front_end.sizes(&self.data.train);
        let label = front_end.training_label();
        let ubm = self.ubm(front_end, training);
        let stats = self.training_statistics(front_end, training);
        let scatter =
            ivector.update_residual.then(|| self.add(Scatter { stats: stats.clone() }, &label, sizes.scatter()));
        let groups = self.groups(front_end.extractor_recordings(training), sizes.extractor_bytes());
        Ok(self.add(Tv { ubm, stats, scatter, ivector, seed: self.recipe.seed, groups }, &label, sizes.tv(groups)))
    }

    fn ppca(
        &mut self,
        front_end: &TrainedFrontEnd,
        training: &TrainingSet,
        ppca: &ppca::Settings,
    ) -> Result<Output, Invalid> {
        let sizes = front_end.sizes(&self.data.train);
        let task = Ppca {
            supervector_len: front_end.supervector_len()?,
            ubm: self.ubm(front_end, training),
            stats: self.training_statistics(front_end, training),
            ppca: ppca.clone(),
            dim: front_end.dim,
            seed: self.recipe.seed,
            groups: self.groups(front_end.extractor_recordings(training), sizes.extractor_bytes()),
        };
        Ok(self.add(task, &front_end.training_label(), sizes.ppca()))
    }

    /// The statistics of the recordings that train the extractor.
    fn training_statistics(&mut self, front_end: &TrainedFrontEnd, training: &TrainingSet) -> Output {
        let tables = &front_end.untrained.tables;
        let sizes = front_end.sizes(&self.data.train);
        let recordings = self.select(&self.data.train, training.rows());
        let stored = front_end.extractor_recordings(training);
        let frames = Frames {
            longest: front_end.longest(training),
            groups: self.groups(stored, sizes.ubm_bytes()),
            ..self.frames(&front_end.untrained, &recordings, sizes.ubm_bytes())
        };
        let update_residual = tables.ivector.update_residual;
        let cost = sizes.stats(stored, if update_residual { frames.groups } else { 0 });
        let task = Stats { frames, ubm: self.ubm(front_end, training), pruning: tables.ubm.pruning(), update_residual };
        self.add(task, &front_end.training_label(), cost)
    }

    /// The stage that reads a dataset's recordings.
    pub(super) fn reading(&mut self, front_end: &UntrainedFrontEnd, dataset: &Arc<Dataset>) -> Output {
        // Faults and shared audio are looked for in the recordings themselves.
        if let Some(recorded) = &dataset.recorded {
            self.reading(front_end, recorded);
        }
        let mut rows = None;
        let mut dataset = dataset;
        if let Some(imported) = front_end.imported.iter().find(|imported| imported.role == dataset.role) {
            rows = Some(self.workspace.payloads.add(dataset.rows_under(None)));
            dataset = imported;
        }
        let settings = &front_end.settings;
        let recordings = dataset.payload.clone();
        let dim = settings.input_dim;
        let groups = self.recipe.groups.min(dataset.listing.items.len()).max(1);
        let label = dataset.name();
        let sizes = front_end.sizes(dataset);
        let output = if settings.input == Input::Embeddings {
            self.add(Import { recordings, dim, groups, rows }, &label, sizes.import())
        } else {
            let mut features = settings.features.static_part();
            if dataset.uses_vad_scp {
                features.vad = Vad::default();
                features.vad.enabled = false;
            }
            let Data { channel, decoder, .. } = self.recipe.data;
            let simulations = self.simulators(dataset);
            let mut cost = sizes.features(!simulations.is_empty());
            cost.is_intermediate = dataset.has_cheap_training_copies() && decoder == Decoder::BuiltIn;
            let task =
                Features { recordings, simulations, features, dim, channel, decoder, seed: settings.seed, groups };
            self.add(task, &label, cost)
        };
        if !self.readings.iter().any(|known| known.output == output && known.dataset.role == dataset.role) {
            let features = settings.features.clone();
            self.readings.push(Reading {
                dataset: dataset.clone(),
                output: output.clone(),
                input: settings.input,
                features,
            });
        }
        output
    }

    fn simulators(&self, dataset: &Dataset) -> BTreeMap<String, Simulator> {
        let mut simulators = BTreeMap::new();
        for name in &dataset.simulations {
            let mut simulator = self.data.simulators[name].clone();
            // Repeats with other seeds must answer the same question.
            if matches!(dataset.role, Role::Enroll | Role::Test) {
                simulator.seed = 0;
            }
            simulators.insert(name.clone(), simulator);
        }
        simulators
    }

    /// The groups for so many recordings, in a stage whose every group has sums or reads a model of so many bytes.
    fn groups(&self, recordings: usize, bytes_per_group: f64) -> usize {
        let worthwhile = recordings as f64 * GROUP_BYTES_PER_RECORDING / bytes_per_group;
        (worthwhile as usize).min(recordings).clamp(1, self.recipe.groups)
    }

    fn frames(&mut self, front_end: &UntrainedFrontEnd, selection: &Selection, bytes_per_group: f64) -> Frames {
        let features = front_end.settings.features.clone();
        let cut_after = selection.seconds.map(|seconds| (seconds * features.frames_per_second()).ceil() as usize);
        Frames {
            stored: self.reading(front_end, &selection.dataset),
            features,
            rows: selection.rows.clone(),
            cut_after,
            longest: None,
            groups: self.groups(selection.len, bytes_per_group),
        }
    }

    /// The embeddings of the training recordings. An extractor that was trained on all of them takes their stored
    /// statistics.
    pub(super) fn training_embeddings(&mut self, front_end: &TrainedFrontEnd, training: &TrainingSet) -> Embeddings {
        let train = &self.data.train;
        let has_extractor = front_end.embedder.models.keys().any(|&model| model != TrainedModel::Ubm);
        let is_stored = has_extractor && front_end.longest(training).is_none();
        let stats = is_stored.then(|| self.training_statistics(front_end, training));
        let recordings = self.select(train, training.rows());
        self.embeddings_with(front_end, &recordings, stats)
    }

    /// The embeddings of pieces of the training recordings, unless those are not made from frames.
    pub(super) fn crops(
        &mut self,
        front_end: &TrainedFrontEnd,
        training: &TrainingSet,
        seconds: f64,
    ) -> Option<Output> {
        if front_end.kind == EmbedderKind::Identity {
            return None;
        }
        let train = &self.data.train;
        let frames =
            self.frames(&front_end.untrained, &self.select(train, training.rows()), front_end.embedder_bytes(train));
        let length = (seconds * frames.features.frames_per_second()).ceil() as usize;
        let cost = front_end.sizes(train).extract(front_end.kind.needs(), MOST_CROPS * front_end.dim);
        Some(self.add(
            Crops { frames, embedder: front_end.embedder.clone(), length },
            &front_end.training_label(),
            cost,
        ))
    }

    pub(super) fn embeddings(&mut self, front_end: &TrainedFrontEnd, selection: &Selection) -> Embeddings {
        self.embeddings_with(front_end, selection, None)
    }

    fn embeddings_with(
        &mut self,
        front_end: &TrainedFrontEnd,
        selection: &Selection,
        stats: Option<Output>,
    ) -> Embeddings {
        // The identity embedder needs no stage: what was read is the embedding.
        if front_end.untrained.settings.input == Input::Embeddings {
            return Embeddings::Vectors(self.reading(&front_end.untrained, &selection.dataset));
        }
        let frames = self.frames(&front_end.untrained, selection, front_end.embedder_bytes(&selection.dataset));
        if front_end.kind == EmbedderKind::Identity {
            return Embeddings::Frames(Box::new(frames));
        }
        let cut = selection.seconds.map_or(String::new(), |seconds| format!(" cut to {seconds} s"));
        let label = format!("{}{cut}{}", selection.name, front_end.label_suffix);
        let cost = front_end.sizes(&selection.dataset).extract(front_end.kind.needs(), front_end.dim);
        let cost = cost.extracting_uncertainties(front_end.uncertainty_bytes(selection), frames.groups);
        Embeddings::Vectors(self.add(Extract { frames, stats, embedder: front_end.embedder.clone() }, &label, cost))
    }
}
