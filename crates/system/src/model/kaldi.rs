//! Exchanging a PLDA with Kaldi.

use anyhow::{Result, bail};
use ivlab_corpus::archive::KaldiPlda;

use super::{Member, Model};
use crate::backends::Plda;
use crate::front_end::FrontEnd;
use crate::system::System;

impl Model {
    /// A model that scores embeddings with one of Kaldi's PLDAs. `rescale` is Kaldi's `--normalize-length`.
    pub fn from_kaldi_plda(plda: KaldiPlda, rescale: bool) -> Result<Self> {
        let fingerprint = ivlab_artifact::digest(&(&plda.mean, plda.transform.as_slice(), &plda.psi, rescale));
        let plda = ivlab_plda_two_cov::Model::from_diagonal_form(plda.mean, plda.transform, plda.psi, rescale)?;
        let front_end = FrontEnd::for_embeddings(plda.dim())?;
        let member = Member::new("plda", 0, System::from_plda(plda));
        Self::new("plda", fingerprint, vec![front_end], vec![member], None)
    }

    /// The two-covariance PLDA in Kaldi's form. It takes [transformed](Model::embedding) embeddings, and lacks this
    /// model's use of uncertainty, its score normalisation and its calibration.
    pub fn to_kaldi_plda(&self) -> Result<KaldiPlda> {
        let model = self.first_member_on_vectors().and_then(|member| member.system.scorer().model());
        let Some(Plda { model: plda, .. }) =
            model.and_then(|model| model.downcast_ref::<Plda<ivlab_plda_two_cov::Model>>())
        else {
            bail!(
                "`{}` is not a two-covariance PLDA, the only kind that Kaldi has\n  \
                 help: make a `two-cov` system the recipe's `primary`",
                self.name
            )
        };
        Ok(KaldiPlda::new(plda.mean().to_vec(), plda.transform().clone(), plda.psi().to_vec()))
    }
}
