//! The back ends on vectors.

use std::any::Any;
use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use ivlab_artifact::Group;
use ivlab_math::Matrix;
use ivlab_plda_msr::{FullModel, SimplifiedModel};
use ivlab_plda_two_cov as two_cov;
use ivlab_system::internal::gaussian_form;
use ivlab_system::{
    Adaptation, BackendSettings, EmbeddingBlock, EnrolledVectors, Plda, Uncertainty, VectorBackend, VectorModel,
};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Floats, View, optional_view, to_numpy};
use crate::call::{call, exception};
use crate::json;
use crate::pickle::{Reduced, reduce, restore};

/// A [`VectorBackend`] whose kind is known only at run time. Unlike a `System`, it keeps double precision.
trait AnyBackend {
    fn train(&self, vectors: Matrix<f64>, speakers: &[usize], seed: u64) -> Result<(Box<dyn VectorModel>, Vec<f64>)>;
    fn load(&self, group: &Group, dim: usize) -> Result<Box<dyn VectorModel>>;
}

impl<B: VectorBackend> AnyBackend for B {
    fn train(&self, vectors: Matrix<f64>, speakers: &[usize], seed: u64) -> Result<(Box<dyn VectorModel>, Vec<f64>)> {
        self.validate()?;
        self.check_size(vectors.cols(), speakers.iter().collect::<BTreeSet<_>>().len())?;
        let trained = VectorBackend::train(self, &EmbeddingBlock::new(vectors), speakers, seed)?;
        Ok((Box::new(trained.model), trained.objectives))
    }

    fn load(&self, group: &Group, dim: usize) -> Result<Box<dyn VectorModel>> {
        Ok(Box::new(VectorBackend::load(self, group, dim)?))
    }
}

fn backend_of(settings: &BackendSettings) -> Result<&dyn AnyBackend> {
    Ok(match settings {
        BackendSettings::Cosine(backend) => backend,
        BackendSettings::TwoCov(backend) => backend,
        BackendSettings::Gplda(backend) => backend,
        BackendSettings::FullPlda(backend) => backend,
        BackendSettings::HtPlda(backend) => backend,
        BackendSettings::Psda(backend) => backend,
        _ => bail!("this back end does not score vectors"),
    })
}

#[pyclass(frozen, module = "_ivlab.native")]
pub(crate) struct Backend {
    settings: BackendSettings,
    dim: usize,
    model: Box<dyn VectorModel>,
}

impl Backend {
    /// One side of the trials. Each row of `covariances` is one whole matrix.
    fn side(&self, vectors: View<'_>, covariances: Option<View<'_>>) -> Result<EmbeddingBlock> {
        let mut block = EmbeddingBlock::new(vectors.with_cols(self.dim)?.to_matrix()?);
        let Some(covariances) = covariances else { return Ok(block) };
        ensure!(
            self.settings.backend()?.uses_uncertainty(),
            "this back end takes no covariances\n  help: fit a Gaussian PLDA with `uncertainty=\"exact\"`"
        );
        let covariances = covariances.with_rows(vectors.rows)?.with_cols(self.dim * self.dim)?;
        for (row, uncertainty) in block.uncertainties.iter_mut().enumerate() {
            let values = covariances.select(row..row + 1)?.into_vec();
            *uncertainty = Some(Uncertainty::new(Matrix::from_vec(self.dim, self.dim, values)));
        }
        Ok(block)
    }
}

#[pymethods]
impl Backend {
    #[new]
    fn new(py: Python<'_>, pickled: &[u8]) -> PyResult<Self> {
        restore(py, pickled, |group| {
            let settings = group.read_json("backend")?;
            let dim = group.read_number::<u64>("dim")? as usize;
            let model = backend_of(&settings)?.load(&group.group("model")?, dim)?;
            Ok(Self { settings, dim, model })
        })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Reduced<'py>> {
        reduce::<Self>(py, |group| {
            group.write_json("backend", &self.settings)?;
            group.write_number("dim", self.dim as u64)?;
            self.model.save(&group.create_group("model")?)
        })
    }

    #[staticmethod]
    fn train(
        py: Python<'_>,
        settings: &str,
        vectors: Floats<'_>,
        speakers: PyReadonlyArray1<'_, usize>,
        seed: u64,
    ) -> PyResult<(Self, Vec<f64>)> {
        let vectors = vectors.view("X")?;
        let speakers = speakers.as_slice()?;
        call(py, "back end", |_| {
            let settings = json::parse(settings)?;
            let matrix = vectors.with_rows(speakers.len())?.to_matrix()?;
            let (model, objectives) = backend_of(&settings)?.train(matrix, speakers, seed)?;
            Ok((Self { settings, dim: vectors.cols, model }, objectives))
        })
    }

    /// The learned values, under the names of the Python attributes.
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let model: &dyn Any = &*self.model;
        let parameters = PyDict::new(py);
        let vector = |name: &str, values: &[f64]| parameters.set_item(name, PyArray1::from_slice(py, values));
        let matrix = |name: &str, values: &Matrix<f64>| parameters.set_item(name, to_numpy(py, values.clone())?);
        if let Some((covariances, _)) = gaussian_form(model).map_err(exception)? {
            vector("mean", &covariances.mean)?;
            matrix("B", &covariances.between)?;
            matrix("W", &covariances.within)?;
        }
        if let Some(Plda { model, .. }) = model.downcast_ref::<Plda<two_cov::Model>>() {
            vector("psi", model.psi())?;
        } else if let Some(Plda { model, .. }) = model.downcast_ref::<Plda<SimplifiedModel>>() {
            matrix("Phi", model.speaker_factors())?;
        } else if let Some(Plda { model, .. }) = model.downcast_ref::<Plda<FullModel>>() {
            matrix("F", model.speaker_factors())?;
            matrix("G", model.channel_factors())?;
            vector("noise", model.noise())?;
        } else if let Some(model) = model.downcast_ref::<ivlab_plda_heavy_tailed::Model>() {
            vector("mean", model.mean())?;
            matrix("Phi", model.speaker_factors())?;
            matrix("Sigma", model.residual())?;
        } else if let Some(model) = model.downcast_ref::<ivlab_psda::Model>() {
            vector("direction", model.direction())?;
            parameters.set_item("between", model.between())?;
            parameters.set_item("within", model.within())?;
        }
        Ok(parameters)
    }

    /// `counts` has each speaker's number of consecutive rows of `enroll`.
    fn llr<'py>(
        &self,
        py: Python<'py>,
        enroll: Floats<'py>,
        counts: Vec<usize>,
        test: Floats<'py>,
        enroll_covariances: Option<Floats<'py>>,
        test_covariances: Option<Floats<'py>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let enroll = enroll.view("enroll")?;
        let test = test.view("test")?;
        let enroll_covariances = optional_view(&enroll_covariances, "enroll_covariances")?;
        let test_covariances = optional_view(&test_covariances, "test_covariances")?;
        let scores = call(py, "scores", |_| {
            let mut speakers = Vec::new();
            let mut rows = 0;
            for count in counts {
                speakers.push(rows..rows + count);
                rows += count;
            }
            let enrolled = EnrolledVectors::new(self.side(enroll.with_rows(rows)?, enroll_covariances)?, speakers);
            let tests = self.side(test, test_covariances)?;
            crate::scores::require_room(enrolled.speakers.len(), test.rows)?;
            self.model.score_all(&enrolled, &tests)
        })?;
        to_numpy(py, scores)
    }

    fn adapt(
        &self,
        py: Python<'_>,
        settings: &str,
        vectors: Floats<'_>,
        speakers: PyReadonlyArray1<'_, usize>,
    ) -> PyResult<Self> {
        let vectors = vectors.view("X")?;
        let speakers = speakers.as_slice()?;
        call(py, "adaptation", |_| {
            let adaptation: Adaptation = json::parse(settings)?;
            adaptation.validate()?;
            let vectors = vectors.with_rows(speakers.len())?.with_cols(self.dim)?.to_matrix()?;
            let (covariances, settings) = gaussian_form(&*self.model)?.context("only a Gaussian PLDA can adapt")?;
            let covariances = adaptation.apply(covariances, &vectors, speakers)?;
            let model = two_cov::Model::from_covariances(&covariances, settings.rescale)?;
            let model = Box::new(Plda::new(model, settings.uncertainty));
            Ok(Self { settings: BackendSettings::TwoCov(settings), dim: self.dim, model })
        })
    }
}
