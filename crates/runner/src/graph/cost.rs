//! Estimates of each stage's memory and disk, from the sizes of the arrays that it holds.

use ivlab_gmm::CovarianceKind;
use ivlab_ivector::Batch;
use ivlab_math::packed;
use ivlab_plda_core::{EXACT_BYTES_PER_ROUND, MAX_COVARIANCE_DIM};
use ivlab_system::internal::{ADAPTED_BYTES_PER_ROUND, COHORT_SCORES_PER_ROUND, TRIALS_PER_BLOCK, TrainedModel};

use super::dataset::Dataset;
use super::lengths::{Lengths, RecordingLength};
use crate::recipe::FrontEnd;
use crate::stages::{KEPT_SOUND_BYTES, MOST_BLOCK_GROWTH};

/// The program, its threads' buffers, and HDF5.
const BASE_BYTES: f64 = 60e6;
/// An utterance's entries in the lists that every stage keeps.
const BYTES_PER_UTTERANCE: f64 = 1000.0;
/// A listed trial's two ids and its label, as numbers.
const BYTES_PER_TRIAL: f64 = 9.0;
const FRAMES_PER_BLOCK: f64 = 10_000.0;

#[derive(Clone, Debug, Default)]
pub(crate) struct Cost {
    /// Bytes that the stage always holds.
    fixed: f64,
    /// The bytes of the largest blocks that are read, worked on or written, in descending order. The last one stands
    /// for all further blocks.
    blocks: Vec<f64>,
    pub disk: f64,
    /// Whether only later stages read its result, and it is cheap to make again. It may then be dropped from the cache.
    pub is_intermediate: bool,
}

impl Cost {
    /// The memory with so many blocks resident. With one, it is the least in which the stage can run.
    pub(crate) fn memory(&self, resident: usize) -> u64 {
        let last = self.blocks.last().unwrap_or(&0.0);
        let blocks: f64 = self.blocks.iter().chain(std::iter::repeat(last)).take(resident).sum();
        (BASE_BYTES + self.fixed + blocks) as u64
    }

    /// Whether one block, and so one long recording, takes most of the stage's memory.
    pub(crate) fn is_mostly_one_block(&self) -> bool {
        self.blocks.first().is_some_and(|&bytes| bytes > BASE_BYTES + self.fixed)
    }

    /// As many blocks as keep `threads` busy through a slow write, or as many as fit in `budget`.
    pub(crate) fn resident(&self, budget: Option<u64>, threads: usize) -> usize {
        let are_large = self.blocks.first().is_some_and(|&bytes| bytes > 50e6);
        let useful = if are_large { threads + 1 } else { 4 * threads };
        (1..=useful).rev().find(|&resident| budget.is_none_or(|budget| self.memory(resident) <= budget)).unwrap_or(1)
    }

    /// Training on `vectors` embeddings: as stored, in f64, a transformed copy, and the d × d matrices of a model.
    pub(super) fn backend(vectors: usize, dim: usize) -> Self {
        let largest = MAX_COVARIANCE_DIM as f64;
        let vectors = vectors as f64;
        let dim = dim as f64;
        let matrix = 8.0 * dim * dim.min(largest).min(4.0 * vectors);
        let matrices = if dim > largest { 0.0 } else { 12.0 * matrix };
        let fixed = vectors * (20.0 * dim + BYTES_PER_UTTERANCE) + matrices;
        Self { fixed, disk: matrix.min(4e7) * 2.0, ..Self::default() }
    }

    /// `held` is the bytes of embeddings or adapted mixtures that scoring keeps. One group may get every trial.
    pub(super) fn scores(trials: usize, cohort_scores: usize, held: f64) -> Self {
        let resident = trials.min(TRIALS_PER_BLOCK) + cohort_scores.min(COHORT_SCORES_PER_ROUND);
        Self { fixed: 80.0 * resident as f64 + held, disk: 12.0 * trials as f64, ..Self::default() }
    }

    /// With a recording's frames on each thread, from whichever of two datasets has the longer ones.
    pub(super) fn with_frames(self, first: Sizes<'_>, second: Sizes<'_>) -> Self {
        let mut blocks = [first.frame_blocks(0.0), second.frame_blocks(0.0)].concat();
        blocks.sort_by(|a, b| b.total_cmp(a));
        Self { blocks, ..self }
    }

    /// With so many bytes of uncertainties to write. One group's are held, and copied as they are written.
    pub(super) fn extracting_uncertainties(self, bytes: f64, groups: usize) -> Self {
        Self { fixed: self.fixed + 2.0 * bytes / groups as f64, disk: self.disk + bytes, ..self }
    }

    /// With so many bytes of uncertainties to hold, and a round of exact scoring, whose matrices are four times as large.
    pub(super) fn scoring_uncertainties(self, bytes: f64) -> Self {
        let round = (4.0 * bytes).min(EXACT_BYTES_PER_ROUND as f64);
        Self { fixed: self.fixed + bytes + round, ..self }
    }

    /// Fitting a calibration to so many trials, each with so many scores and quality measures.
    pub(super) fn calibration(trials: usize, values: usize) -> Self {
        let trials = trials as f64;
        let values = values as f64;
        Self { fixed: trials * (24.0 * values + 80.0), disk: trials * (8.0 * values + 17.0), ..Self::default() }
    }

    /// Measuring one system on one list: its scores, their order and each trial's speakers, and the same by condition.
    /// `conditions` is `None` for a list without labels, whose scores are only written out.
    pub(super) fn metrics(trials: usize, conditions: Option<usize>, utterances: usize) -> Self {
        let per_trial = match conditions {
            None => 8.0,
            Some(0) => 56.0,
            Some(conditions) => 72.0 + 4.0 * conditions as f64,
        };
        Self { fixed: per_trial * trials as f64 + BYTES_PER_UTTERANCE * utterances as f64, ..Self::default() }
    }

    /// The matrices of agglomerative clustering and VBx, for a part of a recording on each thread.
    pub(super) fn clustering() -> Self {
        Self { fixed: 50e6, blocks: vec![40e6], disk: 1e6, ..Self::default() }
    }

    /// Gathering a model whose embedders hold so many bytes.
    pub(super) fn model(embedder_bytes: f64) -> Self {
        Self { fixed: embedder_bytes, ..Self::default() }
    }

    /// With the corpus's listed trials, which stay in memory throughout.
    pub(super) fn with_trials(self, trials: usize) -> Self {
        Self { fixed: self.fixed + BYTES_PER_TRIAL * trials as f64, ..self }
    }
}

/// The sizes of one front end on one dataset.
#[derive(Clone, Copy)]
pub(super) struct Sizes<'a> {
    lengths: &'a Lengths,
    utterances: f64,
    frames: f64,
    frames_per_second: f64,
    sample_rate: f64,
    mel_bins: f64,
    static_dim: f64,
    dim: f64,
    components: f64,
    /// The values in one component's covariance.
    covariance: f64,
    growth_frames: f64,
    /// The frames in a block that has sums of its own.
    task_frames: f64,
    subsample: f64,
    ivector_dim: f64,
    triangle: f64,
}

impl<'a> Sizes<'a> {
    pub(super) fn new(dataset: &'a Dataset, front_end: &FrontEnd, static_dim: usize) -> Self {
        let FrontEnd { features, ubm, ivector, .. } = front_end;
        let rate = features.frames_per_second();
        let dim = features.dim(static_dim);
        Self {
            utterances: dataset.listing.items.len() as f64,
            lengths: &dataset.lengths,
            frames: dataset.lengths.seconds * rate,
            frames_per_second: rate,
            sample_rate: features.sample_rate.into(),
            mel_bins: features.mel_bins as f64,
            static_dim: static_dim as f64,
            dim: dim as f64,
            components: ubm.components as f64,
            covariance: if ubm.covariance == CovarianceKind::Full { packed::len(dim) } else { dim } as f64,
            growth_frames: (ubm.growth_frames * ubm.components) as f64,
            task_frames: ubm.covariance.frames_per_task(ubm.components) as f64,
            subsample: ubm.subsample.min(MOST_BLOCK_GROWTH) as f64,
            ivector_dim: ivector.dim as f64,
            triangle: packed::len(ivector.dim) as f64,
        }
    }

    fn cost(&self, fixed: f64, blocks: Vec<f64>, disk: f64) -> Cost {
        Cost { fixed: fixed + self.utterances * BYTES_PER_UTTERANCE, blocks, disk, is_intermediate: false }
    }

    pub(super) fn ubm_bytes(&self) -> f64 {
        8.0 * self.components * (self.dim + self.covariance)
    }

    fn statistics_bytes(&self) -> f64 {
        4.0 * self.components * (self.dim + 1.0)
    }

    /// Blocks of frames, each with its longest recording and with `sums` bytes of results.
    fn frame_blocks(&self, sums: f64) -> Vec<f64> {
        // A frame is held as it is stored, finished, and joined to the others. Deltas take two strips of 16 values.
        let per_frame = 4.0 * (2.0 * self.static_dim + 2.0 * self.dim + 32.0);
        let posteriors = 4.0 * 1024.0 * self.components;
        let block =
            |seconds: &f64| (FRAMES_PER_BLOCK + seconds * self.frames_per_second) * per_frame + posteriors + sums;
        self.lengths.longest_rows.iter().map(block).collect()
    }

    /// What the `features` stage holds for one recording: first while decoding it, then while analysing its rows.
    fn recording_bytes(&self, recording: &RecordingLength) -> f64 {
        let held_seconds = recording.seconds + recording.longest_segment + recording.longest_copy;
        let mut samples = held_seconds * recording.rate;
        if recording.rate != self.sample_rate {
            samples += recording.longest_row * self.sample_rate;
        }
        let log_energies = recording.longest_row * self.frames_per_second * (self.mel_bins + 2.0);
        let results = recording.all_rows * self.frames_per_second * (self.static_dim + 1.0);
        recording.decoding_bytes.max(4.0 * (samples + log_energies + results))
    }

    pub(super) fn embedder_bytes(&self, models: &[TrainedModel]) -> f64 {
        let bytes = |model: &TrainedModel| match model {
            TrainedModel::Ubm => 3.0 * self.ubm_bytes(),
            TrainedModel::TotalVariability => self.extractor_bytes() + 2.0 * self.ubm_bytes(),
            TrainedModel::Ppca => self.loadings_bytes() + self.ubm_bytes(),
        };
        models.iter().map(bytes).sum()
    }

    /// `T` and the packed `T_cᵀΣ_c⁻¹T_c`, in f32. The sums of EM have the same shapes.
    pub(super) fn extractor_bytes(&self) -> f64 {
        4.0 * self.components * (self.dim * self.ivector_dim + self.triangle)
    }

    fn loadings_bytes(&self) -> f64 {
        4.0 * self.components * self.dim * self.ivector_dim
    }

    /// What a block with sums of its own holds beyond [`Sizes::frame_blocks`], if it takes one frame in `subsample`.
    fn task_bytes(&self, subsample: f64) -> f64 {
        let further_frames = (self.task_frames * subsample).min(self.frames) - FRAMES_PER_BLOCK;
        self.ubm_bytes() + further_frames.max(0.0) * 4.0 * (2.0 * self.static_dim + 3.0 * self.dim / subsample)
    }

    fn aligning_blocks(&self) -> Vec<f64> {
        self.frame_blocks(32.0 * self.statistics_bytes())
    }

    fn batch_bytes(&self) -> f64 {
        self.utterances.min(Batch::USUAL_ROWS as f64) * (2.0 * self.statistics_bytes() + 4.0 * self.triangle)
    }

    pub(super) fn features(&self, simulates: bool) -> Cost {
        let sounds = if simulates { KEPT_SOUND_BYTES as f64 } else { 0.0 };
        let recordings = self.lengths.largest_recordings.iter();
        let mut blocks: Vec<f64> = recordings.map(|recording| self.recording_bytes(recording)).collect();
        blocks.sort_by(|a, b| b.total_cmp(a));
        self.cost(10e6 + sounds, blocks, self.frames * (4.0 * self.static_dim + 1.0))
    }

    pub(super) fn import(&self) -> Cost {
        self.cost(8.0 * self.utterances * self.static_dim, Vec::new(), 4.0 * self.utterances * self.static_dim)
    }

    pub(super) fn ubm(&self) -> Cost {
        let sample = 4.0 * self.dim * self.growth_frames.min(self.frames);
        self.cost(sample + 6.0 * self.ubm_bytes(), self.frame_blocks(self.task_bytes(self.subsample)), self.ubm_bytes())
    }

    /// For so many `recordings`, and so many groups with a scatter. The disk is that of recordings which have frames
    /// in every component, so it is an upper bound.
    pub(super) fn stats(&self, recordings: usize, scatters: usize) -> Cost {
        let mut blocks = self.aligning_blocks();
        if scatters > 0 {
            blocks = self.frame_blocks(self.task_bytes(1.0) + self.task_frames / 256.0 * self.statistics_bytes());
        }
        let disk = recordings as f64 * self.statistics_bytes() + scatters as f64 * self.ubm_bytes();
        Cost { is_intermediate: true, ..self.cost(3.0 * self.ubm_bytes(), blocks, disk) }
    }

    pub(super) fn scatter(&self) -> Cost {
        self.cost(2.0 * self.ubm_bytes(), Vec::new(), self.ubm_bytes())
    }

    /// The extractor, one group's sums, and the totals if there are more groups.
    pub(super) fn tv(&self, groups: usize) -> Cost {
        let matrices = if groups > 1 { 3.0 } else { 2.0 } * self.extractor_bytes();
        self.cost(matrices + self.batch_bytes() + 3.0 * self.ubm_bytes(), Vec::new(), self.loadings_bytes())
    }

    pub(super) fn ppca(&self) -> Cost {
        let fixed = 3.0 * self.loadings_bytes() + self.batch_bytes() + 2.0 * self.ubm_bytes();
        self.cost(fixed, Vec::new(), self.loadings_bytes())
    }

    /// With an embedder that is made from `models`, and gives `dim` values.
    pub(super) fn extract(&self, models: &[TrainedModel], dim: usize) -> Cost {
        let vectors = 4.0 * self.utterances * dim as f64;
        self.cost(self.embedder_bytes(models) + self.batch_bytes() + vectors / 4.0, self.aligning_blocks(), vectors)
    }

    /// The windows of its recordings, or of conversations of at most so many seconds that are joined from them.
    pub(super) fn windows(&self, embedder_bytes: f64, joined_seconds: Option<f64>) -> Cost {
        const WINDOWS_PER_SECOND: f64 = 4.0;
        let per_second = 4.0 * (self.sample_rate + self.frames_per_second * (self.static_dim + self.dim + 32.0));
        let block = |recording: &RecordingLength| {
            recording.decoding_bytes.max(per_second * joined_seconds.unwrap_or(recording.seconds)) + self.batch_bytes()
        };
        let disk = 4.0 * self.ivector_dim * WINDOWS_PER_SECOND * self.lengths.seconds;
        self.cost(embedder_bytes, self.lengths.largest_recordings.iter().map(block).collect(), disk)
    }

    /// What scoring holds of embeddings of `dim` values: as they are stored, and as they are prepared.
    pub(super) fn scoring_vectors(&self, dim: usize) -> f64 {
        self.utterances * (36.0 * dim as f64 + BYTES_PER_UTTERANCE)
    }

    /// What scoring holds when it takes frames: a round of adapted mixtures.
    pub(super) fn scoring_frames(&self) -> f64 {
        let mixtures = (2.0 * self.utterances * self.statistics_bytes()).min(ADAPTED_BYTES_PER_ROUND as f64);
        mixtures + 30e6 + self.utterances * BYTES_PER_UTTERANCE
    }
}
