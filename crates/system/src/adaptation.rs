//! Adapting a trained system to recordings of another domain.

use anyhow::{Context, Result, bail, ensure};
use ivlab_math::Matrix;
use ivlab_plda_core::SpeakerCovariances;
use ivlab_plda_two_cov as two_cov;
use serde::{Deserialize, Serialize};

use crate::backends::{BackendSettings, gaussian_form};
use crate::embedding::{Embedding, EmbeddingBlock};
use crate::system::System;
use crate::training::TrainingData;

/// How a PLDA's covariances are changed. Each rule also moves its mean to that of the new domain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum AdaptationKind {
    /// They stay.
    #[default]
    None,
    /// [`SpeakerCovariances::adapted_as_kaldi`]
    Kaldi,
    /// [`SpeakerCovariances::adapted_by_coral_plus`]
    #[serde(alias = "coral+")]
    CoralPlus,
    /// [`SpeakerCovariances::interpolated`], with a PLDA of the new domain. It needs speaker labels.
    Interpolate,
}

/// How a trained system is adapted. The default changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as { kind = \"kaldi\" }")]
#[non_exhaustive]
pub struct Adaptation {
    /// Whether the transforms first get the new domain's mean in place of the training mean.
    pub recenter: bool,
    /// The rule for the PLDA.
    pub kind: AdaptationKind,
    /// The rule's share for the between-speaker covariance, from 0 to 1. Each rule has its own default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub between: Option<f64>,
    /// The same for the within-speaker covariance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<f64>,
}

impl Adaptation {
    /// Whether it changes nothing.
    pub fn is_none(&self) -> bool {
        !self.recenter && self.kind == AdaptationKind::None
    }

    /// Refuses shares that are out of range.
    pub fn validate(&self) -> Result<()> {
        for (key, share) in ["between", "within"].into_iter().zip(self.shares()) {
            ensure!((0.0..=1.0).contains(&share), "`{key}` is {share}\n  help: give a share from 0 to 1");
        }
        Ok(())
    }

    /// The defaults of Kaldi's rule are those of `ivector-adapt-plda`.
    fn shares(&self) -> [f64; 2] {
        let [between, within] = match self.kind {
            AdaptationKind::Kaldi => [0.7, 0.3],
            AdaptationKind::CoralPlus => [0.8, 0.8],
            AdaptationKind::None | AdaptationKind::Interpolate => [0.5, 0.5],
        };
        [self.between.unwrap_or(between), self.within.unwrap_or(within)]
    }

    /// The covariances `old`, adapted to `vectors` of the new domain. Only interpolation looks at `speakers`.
    #[doc(hidden)]
    pub fn apply(
        &self,
        old: SpeakerCovariances,
        vectors: &Matrix<f64>,
        speakers: &[usize],
    ) -> Result<SpeakerCovariances> {
        Ok(match self.kind {
            AdaptationKind::None => old,
            AdaptationKind::Kaldi => old.adapted_as_kaldi(vectors, self.shares())?,
            AdaptationKind::CoralPlus => old.adapted_by_coral_plus(vectors, self.shares())?,
            AdaptationKind::Interpolate => {
                let (in_domain, _) = two_cov::Model::train(&two_cov::Settings::default(), vectors, speakers, 0)
                    .context("cannot train a PLDA on the recordings to adapt to")?;
                old.interpolated(&in_domain.covariances()?, self.shares())
            }
        })
    }
}

impl BackendSettings {
    /// Whether it is one of the Gaussian PLDAs, which alone have covariances to adapt.
    pub fn can_adapt(&self) -> bool {
        matches!(self, Self::TwoCov(_) | Self::Gplda(_) | Self::FullPlda(_))
    }
}

impl System {
    /// This system, adapted to the labelled recordings of `in_domain`. Only interpolation looks at their speakers.
    /// Any adapted PLDA becomes a two-covariance one.
    pub fn adapted(&self, adaptation: &Adaptation, in_domain: &TrainingData<'_>) -> Result<Self> {
        adaptation.validate()?;
        let scores_frames = "a back end that scores frames cannot be adapted\n  help: leave out `adaptation`";
        let mut chain = self.scorer.transforms().context(scores_frames)?.clone();
        let rows: Vec<u32> = in_domain.usable().map(|recording| recording.row).collect();
        let speakers: Vec<usize> = in_domain.usable().map(|recording| recording.speaker).collect();
        ensure!(rows.len() >= 2, "adaptation needs at least two recordings\n  help: give it hundreds if you can");
        let vectors = EmbeddingBlock::gather(in_domain.recordings, &rows, chain.input_dim())?.vectors;

        let mut cohort = self.cohort.clone();
        if adaptation.recenter {
            let uncentered = "this system does not centre its embeddings first, so they cannot be centred anew\n  \
                              help: leave out `recenter`; adapting a PLDA moves its mean too";
            let old_mean = chain.center().context(uncentered)?;
            let offset: Vec<f64> = vectors.mean_row().iter().zip(old_mean).map(|(new, old)| new - old).collect();
            chain = chain.displaced(&offset);
            // The cohort is of the old domain. It moves too, and so leaves the transforms as it did.
            for member in cohort.iter_mut().flat_map(|cohort| &mut cohort.members) {
                displace(member, &offset);
            }
        }
        let limits = self.limits.clone();
        if adaptation.kind == AdaptationKind::None {
            let scorer = self.scorer.with_transforms(chain).context(scores_frames)?;
            return Ok(Self { backend: self.backend.clone(), scorer, enrollment: self.enrollment, cohort, limits });
        }

        let Some((covariances, settings)) = self.scorer.model().map(gaussian_form).transpose()?.flatten() else {
            bail!(
                "only `two-cov`, `gplda` and `full-plda` have covariances to adapt\n  \
                 help: leave out `adaptation.kind`; `adaptation.recenter` suits every back end on vectors"
            )
        };
        let covariances = adaptation.apply(covariances, &chain.apply(vectors), &speakers)?;
        let model = two_cov::Model::from_covariances(&covariances, settings.rescale)?;
        Ok(Self { enrollment: self.enrollment, cohort, limits, ..Self::of_two_cov(settings, chain, model) })
    }
}

fn displace(embedding: &mut Embedding, offset: &[f64]) {
    for (value, offset) in embedding.values.as_mut_slice().iter_mut().zip(offset) {
        *value += *offset as f32;
    }
}
