//! The UBM.

use anyhow::{Result, ensure};
use ivlab_gmm::{Accumulator, Aligner, MapSettings, Settings, plain};
use ivlab_math::parallel::blocks;
use ivlab_math::{Covariances, Matrix};
use ivlab_system::{Backend, Embedding, Enrolled, GmmUbmSettings, TrainingData, Trial, TrialBlock};
use numpy::{PyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rayon::prelude::*;

use crate::arrays::{Floats, View, check, to_numpy};
use crate::call::{Call, call};
use crate::json;
use crate::pickle::{Reduced, reduce, restore};

/// Frames in one task, where each frame gets a result of its own.
const FRAMES_PER_TASK: usize = 1024;

#[pyclass(frozen, module = "_ivlab.native")]
pub(crate) struct Ubm {
    pub model: ivlab_gmm::Ubm,
    settings: Settings,
    aligner: Aligner,
}

fn views<'a>(utterances: &'a [Floats<'_>], name: &'static str) -> PyResult<Vec<View<'a>>> {
    utterances.iter().map(|frames| frames.view(name)).collect()
}

/// One row for each component: its variances, or its whole matrix.
pub(crate) fn unpacked(covariances: &Covariances) -> Matrix<f64> {
    if !covariances.is_full() {
        return covariances.variances();
    }
    let matrices = (0..covariances.components()).map(|component| covariances.matrix(component).into_vec());
    Matrix::from_rows(covariances.dim().pow(2), matrices)
}

impl Ubm {
    fn of(model: ivlab_gmm::Ubm, settings: Settings) -> Self {
        let aligner = Aligner::new(&model, settings.pruning());
        Self { model, settings, aligner }
    }

    fn frames(&self, frames: View<'_>) -> Result<Matrix<f32>> {
        frames.with_cols(self.model.dim())?.to_matrix()
    }

    /// A matrix with a row for each frame, of which `rows_for` gives a block at a time.
    fn for_each_frame(
        &self,
        call: &Call,
        frames: View<'_>,
        cols: usize,
        rows_for: impl Fn(&Matrix<f64>) -> Result<Vec<f64>> + Sync,
    ) -> Result<Matrix<f64>> {
        let frames = frames.with_cols(self.model.dim())?;
        let mut result = Matrix::with_room(frames.rows, cols);
        for round in blocks(frames.rows, FRAMES_PER_TASK * rayon::current_num_threads()) {
            call.report(round.start as f64 / frames.rows as f64)?;
            let tasks: Vec<_> = blocks(round.len(), FRAMES_PER_TASK).collect();
            let compute = |rows: std::ops::Range<usize>| {
                let block = frames.select(round.start + rows.start..round.start + rows.end)?;
                Ok(Matrix::from_vec(rows.len(), cols, rows_for(&block)?))
            };
            for block in tasks.into_par_iter().map(compute).collect::<Result<Vec<_>>>()? {
                result.append(&block);
            }
        }
        Ok(result)
    }
}

#[pymethods]
impl Ubm {
    #[new]
    fn new(py: Python<'_>, pickled: &[u8]) -> PyResult<Self> {
        restore(py, pickled, |group| Ok(Self::of(group.load("model")?, group.read_json("settings")?)))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce::<Self>(py, |group| {
            group.write_json("settings", &self.settings)?;
            Ok(group.save("model", &self.model)?)
        })
    }

    #[staticmethod]
    fn train(
        py: Python<'_>,
        frames: PyReadonlyArray2<'_, f32>,
        settings: &str,
        seed: u64,
    ) -> PyResult<(Self, Vec<f64>)> {
        let dim = frames.shape()[1];
        let frames = frames.as_slice()?;
        call(py, "ubm", |call| {
            let settings: Settings = json::parse(settings)?;
            ensure!(dim > 0, "the frames have no values");
            check(frames, "X")?;
            let (model, objectives) = ivlab_gmm::Ubm::train(frames, dim, &settings, seed, |done| call.report(done))?;
            Ok((Self::of(model, settings), objectives))
        })
    }

    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let parameters = PyDict::new(py);
        parameters.set_item("weights", PyArray1::from_slice(py, self.model.weights()))?;
        parameters.set_item("means", to_numpy(py, self.model.means().clone())?)?;
        parameters.set_item("covariances", to_numpy(py, unpacked(self.model.covariances()))?)?;
        Ok(parameters)
    }

    fn posteriors<'py>(&self, py: Python<'py>, frames: Floats<'py>) -> PyResult<Bound<'py, PyAny>> {
        let frames = frames.view("X")?;
        let of_block = |block: &Matrix<f64>| Ok(plain::frame_posteriors(&self.model, block)?.into_vec());
        let cols = self.model.components();
        to_numpy(py, call(py, "posteriors", |call| self.for_each_frame(call, frames, cols, of_block))?)
    }

    fn log_likelihoods<'py>(&self, py: Python<'py>, frames: Floats<'py>) -> PyResult<Bound<'py, PyAny>> {
        let frames = frames.view("X")?;
        let of_block = |block: &Matrix<f64>| Ok(plain::log_likelihoods(&self.model, block)?);
        to_numpy(py, call(py, "log-likelihoods", |call| self.for_each_frame(call, frames, 1, of_block))?)
    }

    fn total_log_likelihood(&self, py: Python<'_>, frames: Floats<'_>) -> PyResult<f64> {
        let frames = frames.view("X")?;
        call(py, "log-likelihood", |_| Ok(self.aligner.log_likelihood(&self.frames(frames)?)))
    }

    fn statistics<'py>(
        &self,
        py: Python<'py>,
        utterances: Vec<Floats<'py>>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
        let utterances = views(&utterances, "X")?;
        let (counts, first_order) = call(py, "statistics", |call| {
            let mut counts = Matrix::with_room(utterances.len(), self.model.components());
            let mut first_order = Matrix::with_room(utterances.len(), self.model.means().as_slice().len());
            for round in utterances.chunks(16 * rayon::current_num_threads()) {
                call.report(counts.rows() as f64 / utterances.len() as f64)?;
                let align = |&frames: &View<'_>| Ok(self.aligner.statistics(&self.frames(frames)?));
                for statistics in round.par_iter().map(align).collect::<Result<Vec<_>>>()? {
                    counts.push_row(&statistics.counts);
                    first_order.push_row(statistics.first_order.as_slice());
                }
            }
            Ok((counts, first_order))
        })?;
        Ok((to_numpy(py, counts)?, to_numpy(py, first_order)?))
    }

    fn supervectors<'py>(
        &self,
        py: Python<'py>,
        counts: Floats<'py>,
        first_order: Floats<'py>,
        relevance: f64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let counts = counts.view("counts")?;
        let first_order = first_order.view("first_order")?;
        let supervectors = call(py, "supervectors", |_| {
            MapSettings::default().with_relevance(relevance).validate()?;
            let counts = counts.with_cols(self.model.components())?.to_matrix()?;
            let length = self.model.means().as_slice().len();
            let mut supervectors = first_order.with_rows(counts.rows())?.with_cols(length)?.to_matrix()?;
            for (counts, row) in counts.iter_rows().zip(supervectors.iter_rows_mut()) {
                let supervector = ivlab_gmm::supervector(&self.model, counts, row, relevance);
                row.copy_from_slice(&supervector);
            }
            Ok(supervectors)
        })?;
        to_numpy(py, supervectors)
    }

    fn adapt(&self, py: Python<'_>, frames: Floats<'_>, settings: &str) -> PyResult<Self> {
        let frames = frames.view("X")?;
        call(py, "MAP", |_| {
            let map: MapSettings = json::parse(settings)?;
            map.validate()?;
            let mut sums = Accumulator::new(&self.model);
            sums.add(&self.aligner, &self.frames(frames)?);
            Ok(Self::of(sums.adapt(&self.model, &map), self.settings.clone()))
        })
    }

    fn llr<'py>(
        &self,
        py: Python<'py>,
        enroll: Vec<Floats<'py>>,
        test: Vec<Floats<'py>>,
        settings: &str,
    ) -> PyResult<Bound<'py, PyAny>> {
        let enroll = views(&enroll, "enroll")?;
        let test = views(&test, "test")?;
        let scores = call(py, "GMM-UBM", |call| {
            let backend: GmmUbmSettings = json::parse(settings)?;
            backend.validate()?;
            let embed = |&frames: &View<'_>| Ok(Embedding::of_frames(self.frames(frames)?));
            let tests: Vec<Embedding> = test.iter().map(embed).collect::<Result<_>>()?;
            let mut data = TrainingData::new(&tests, &[], self.model.dim(), 0);
            data.ubm = Some(&self.model);
            let scorer = backend.train(&[], &data)?.model;

            let mut scores = Matrix::with_room(enroll.len(), test.len());
            for round in enroll.chunks(64) {
                call.report(scores.rows() as f64 / enroll.len() as f64)?;
                let recordings: Vec<Embedding> = round.iter().map(embed).collect::<Result<_>>()?;
                let speakers: Vec<Vec<u32>> = (0..round.len() as u32).map(|row| vec![row]).collect();
                let mut trials = Vec::new();
                for speaker in 0..round.len() as u32 {
                    trials.extend((0..test.len() as u32).map(|test| Trial { speaker, test }));
                }
                let block = TrialBlock::new(Enrolled::new(&recordings, &speakers), &tests, &trials);
                scores.append(&Matrix::from_vec(round.len(), test.len(), scorer.score(&block)?));
            }
            Ok(scores)
        })?;
        to_numpy(py, scores)
    }
}
