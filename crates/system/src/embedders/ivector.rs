//! I-vectors.

use anyhow::{Result, ensure};
use ivlab_artifact::{Group, Store};
use ivlab_gmm::{Aligner, Pruning, Ubm};
use ivlab_ivector::Extractor;
use ivlab_math::Matrix;
use serde::{Deserialize, Serialize};

use super::embedder::{Embedder, Speech};
use super::method::{EmbedderOptions, Method, TrainedModel, TrainedModels};
use crate::embedding::{Embedding, Uncertainty};

/// Gives the posterior mean of the total-variability factor.
pub struct IvectorEmbedder {
    settings: IvectorSettings,
    ubm: Ubm,
    aligner: Aligner,
    extractor: Extractor,
    /// The `m` of `M = m + T·w`, if it is not the UBM's means.
    means: Option<Matrix<f64>>,
}

impl IvectorEmbedder {
    /// `total_variability` must have been trained on statistics from this UBM, with this pruning.
    pub fn new(ubm: Ubm, pruning: Pruning, total_variability: ivlab_ivector::Model) -> Result<Self> {
        let residual = total_variability.residual();
        ensure!(
            residual.components() == ubm.components() && residual.dim() == ubm.dim(),
            "the total-variability model does not fit the UBM"
        );
        Ok(Self {
            settings: IvectorSettings { pruning, uncertainty: false },
            aligner: Aligner::new(&ubm, pruning),
            extractor: Extractor::new(total_variability),
            ubm,
            means: None,
        })
    }

    /// The same embedder for a model whose mean supervector (C × D) is not the UBM's, as in Kaldi.
    pub fn with_means(self, means: Matrix<f64>) -> Result<Self> {
        let fits = means.rows() == self.ubm.components() && means.cols() == self.ubm.dim() && means.is_finite();
        ensure!(fits, "the means of the total-variability model do not fit the UBM");
        Ok(Self { aligner: self.aligner.centered_on(&means), means: Some(means), ..self })
    }

    /// The same embedder, which with `true` also gives each i-vector's posterior covariance as its uncertainty.
    pub fn with_uncertainty(mut self, uncertainty: bool) -> Self {
        self.settings.uncertainty = uncertainty;
        self
    }
}

impl Embedder for IvectorEmbedder {
    fn frame_dim(&self) -> usize {
        self.ubm.dim()
    }

    fn dim(&self) -> usize {
        self.extractor.model().dim()
    }

    fn embed(&self, speech: &mut dyn Speech) -> Result<Vec<Embedding>> {
        let statistics = speech.statistics(&self.aligner)?;
        if !self.settings.uncertainty {
            let ivectors = self.extractor.extract(statistics)?;
            return Ok(ivectors.iter_rows().map(|ivector| Embedding::new(ivector.to_vec())).collect());
        }
        let (ivectors, covariances) = self.extractor.extract_with_covariances(statistics)?;
        let mut embeddings = Vec::new();
        for (ivector, covariance) in ivectors.iter_rows().zip(covariances.iter_rows()) {
            let uncertainty = Uncertainty::from_packed(covariance, self.dim());
            embeddings.push(Embedding::new(ivector.to_vec()).with_uncertainty(uncertainty));
        }
        Ok(embeddings)
    }
}

/// What an i-vector embedder needs besides its models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IvectorSettings {
    pruning: Pruning,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    uncertainty: bool,
}

impl Method for IvectorSettings {
    type Embedder = IvectorEmbedder;

    const NEEDS: &[TrainedModel] = &[TrainedModel::Ubm, TrainedModel::TotalVariability];

    const HAS_UNCERTAINTY: bool = true;

    fn from_options(options: &EmbedderOptions<'_>) -> Self {
        Self { pruning: options.ubm.pruning(), uncertainty: false }
    }

    fn ask_for_uncertainty(&mut self) {
        self.uncertainty = true;
    }

    fn dim(options: &EmbedderOptions<'_>) -> usize {
        options.ivector.dim
    }

    fn build(&self, _: usize, models: &dyn TrainedModels) -> Result<IvectorEmbedder> {
        let ubm = Ubm::load(&models.open(TrainedModel::Ubm)?)?;
        let group = models.open(TrainedModel::TotalVariability)?;
        let mut embedder = IvectorEmbedder::new(ubm, self.pruning, ivlab_ivector::Model::load(&group)?)?;
        if group.contains("means") {
            embedder = embedder.with_means(group.read_matrix("means")?)?;
        }
        Ok(embedder.with_uncertainty(self.uncertainty))
    }

    fn of(embedder: &IvectorEmbedder) -> Self {
        embedder.settings.clone()
    }

    fn ubm(embedder: &IvectorEmbedder) -> Option<&Ubm> {
        Some(&embedder.ubm)
    }

    fn save(embedder: &IvectorEmbedder, group: &Group) -> Result<()> {
        group.save(TrainedModel::Ubm.group_name(), &embedder.ubm)?;
        let group = group.create_group(TrainedModel::TotalVariability.group_name())?;
        embedder.extractor.model().save(&group)?;
        if let Some(means) = &embedder.means {
            group.write_matrix("means", means)?;
        }
        Ok(())
    }
}
