//! Exchanging a back end with VBx, which reads a Kaldi `plda` and the `mean1`, `lda` and `mean2` of `transform.h5`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ivlab_artifact::{Kind, Reader, Writer};
use ivlab_corpus::archive::KaldiPlda;
use ivlab_scoring::TwoNorms;

use super::kaldi_system::{fingerprint, read_plda};
use super::{Member, Model};
use crate::front_end::FrontEnd;

const TRANSFORM: Kind = Kind::new("vbx-transform", 1);
/// VBx divides by each between-speaker variance.
const LEAST_PSI: f64 = 1e-6;

impl Model {
    /// The paths of `plda` and `transform.h5` in `folder`.
    #[doc(hidden)]
    pub fn vbx_files(folder: &Path) -> [PathBuf; 2] {
        ["plda", "transform.h5"].map(|name| folder.join(name))
    }

    /// A model for embeddings with the back end in `folder`, and with VBx's settings for diarization.
    pub fn from_vbx(folder: &Path) -> Result<Self> {
        let files = Self::vbx_files(folder);
        for path in &files {
            ensure!(
                path.is_file(),
                "{} is missing\n  help: name a folder with `plda` and `transform.h5`",
                path.display()
            );
        }
        let [plda, transform] = &files;
        let file = Reader::open_plain(transform)?;
        let form =
            TwoNorms::new(file.read_vector("mean1")?, file.read_matrix("lda")?.transpose(), file.read_vector("mean2")?);
        let form = form.ok_or_else(|| {
            file.malformed(
                "`lda` must be finite, with a row for each value of `mean1` and a column for each of `mean2`",
            )
        })?;
        let chain = form.to_chain().with_context(|| transform.display().to_string())?;
        let front_end = FrontEnd::for_embeddings(chain.input_dim())?;
        let member = Member::new("plda", 0, read_plda(plda, chain, false)?);
        Self::new("plda", fingerprint(&files, false)?, vec![front_end], vec![member], None)?
            .with_diarization(Default::default())
    }

    /// Writes the transforms and the PLDA of its first Gaussian member into `folder`, and replaces any earlier ones.
    pub fn export_vbx(&self, folder: &Path) -> Result<()> {
        let (_, diarizer) = self.diarizing_members()?.swap_remove(0);
        let (form, length) = TwoNorms::of(diarizer.transforms).context(
            "VBx cannot hold this model's transforms\n  \
             help: train with `[\"center\", \"unit-norm\", { lda = N }, \"center\", \"unit-norm\"]`, or with fewer steps that end alike",
        )?;
        // VBx's vectors have length 1.
        let mean = diarizer.plda.mean.iter().map(|value| value / length).collect();
        let psi = diarizer.plda.psi.iter().map(|psi| psi.max(LEAST_PSI)).collect();
        let plda = KaldiPlda::new(mean, diarizer.plda.transform.scaled(length), psi);

        let [plda_path, transform_path] = Self::vbx_files(folder);
        let file = Writer::create(&transform_path, TRANSFORM)?;
        file.write_vector("mean1", &form.first_mean)?;
        file.write_matrix("lda", &form.matrix.transpose())?;
        file.write_vector("mean2", &form.second_mean)?;
        plda.write(&plda_path)?;
        Ok(file.finish()?)
    }
}
