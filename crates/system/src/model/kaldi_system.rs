//! A whole i-vector system that Kaldi's `sid` scripts have trained.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ivlab_corpus::archive::{KaldiExtractor, KaldiPlda, KaldiUbm, Location, MatrixReader};
use ivlab_gmm::{Pruning, Ubm};
use ivlab_math::Matrix;
use ivlab_scoring::{Chain, GivenMatrix, Transform};

use super::{Member, Model, kaldi_options};
use crate::embedders::IvectorEmbedder;
use crate::front_end::{FrontEnd, FrontEndSettings};
use crate::system::System;

/// The `--min-post` and `--num-gselect` of `sid/extract_ivectors.sh`.
const PRUNING: Pruning = Pruning::new(0.025, 20);
/// An extractor starts at its UBM's means and stays near them. Those of another UBM are about a variance away.
const FARTHEST_MEANS: f64 = 0.25;
const MODEL_FILES: [&str; 6] = ["final.ubm", "final.dubm", "final.ie", "mean.vec", "transform.mat", "plda"];

impl Model {
    /// The files of `folder` that [`Model::from_kaldi_system`] reads.
    pub fn kaldi_system_files(folder: &Path) -> Vec<PathBuf> {
        let models = MODEL_FILES.into_iter().map(|name| folder.join(name)).filter(|path| path.exists());
        models.chain(kaldi_options::files_in(folder)).collect()
    }

    /// A model that scores audio as Kaldi does with the system in `folder`, and warnings about what that lacks.
    ///
    /// The folder has `final.ubm` and `final.ie`. It may have `mfcc.conf`, `vad.conf`, `delta_opts`, `mean.vec`,
    /// `transform.mat` and `plda`. `rescale` is the `--normalize-length` of Kaldi's PLDA.
    pub fn from_kaldi_system(folder: &Path, rescale: bool) -> Result<(Self, Vec<String>)> {
        check_folder(folder)?;
        let mut warnings = Vec::new();
        let front_end = read_front_end(folder, &mut warnings)?;
        let chain = read_transforms(folder, front_end.dim())?;
        let path = folder.join("plda");
        let (name, system) = if path.exists() {
            for name in ["mean.vec", "transform.mat"].into_iter().filter(|name| !folder.join(name).exists()) {
                warnings.push(format!(
                    "{} has a plda but no {name}, so that step is left out\n  help: if the system had one, copy it there",
                    folder.display()
                ));
            }
            ("plda", read_plda(&path, chain, rescale)?)
        } else {
            warnings.push(format!(
                "{} has no plda, so the model scores by the cosine\n  \
                 help: copy mean.vec, transform.mat and plda there, or train a back end on this front end with a recipe",
                folder.display()
            ));
            ("cosine", System::of_cosine(chain))
        };
        let fingerprint = fingerprint(&Self::kaldi_system_files(folder), rescale)?;
        Ok((Self::new(name, fingerprint, vec![front_end], vec![Member::new(name, 0, system)], None)?, warnings))
    }
}

fn check_folder(folder: &Path) -> Result<()> {
    ensure!(
        folder.is_dir(),
        "{} is not a folder\n  help: name the folder that has final.ubm and final.ie",
        folder.display()
    );
    for path in MODEL_FILES.map(|name| folder.join(name)) {
        if let Ok(target) = path.read_link() {
            ensure!(
                path.exists(),
                "{} is a link to {}, which is missing\n  help: copy the file itself, as `cp -L` does",
                path.display(),
                target.display()
            );
        }
    }
    for name in ["final.ubm", "final.ie"] {
        ensure!(
            folder.join(name).is_file(),
            "{} has no {name}\n  help: name the folder that sid/train_ivector_extractor.sh wrote, such as exp/extractor; \
             copy conf/mfcc.conf and conf/vad.conf there, and the mean.vec, transform.mat and plda of exp/ivectors_train\n  \
             note: the online extractors of speech recognition cannot be imported",
            folder.display()
        );
    }
    Ok(())
}

fn read_front_end(folder: &Path, warnings: &mut Vec<String>) -> Result<FrontEnd> {
    let settings = FrontEndSettings::for_audio(kaldi_options::read_features(folder, warnings)?, 0);
    let ubm = read_ubm(&folder.join("final.ubm"))?;
    ensure!(
        ubm.dim() == settings.frame_dim(),
        "{} takes frames of {} values, and {} cepstra with {} orders of deltas give {}\n  \
         help: copy the mfcc.conf and the delta_opts that it was trained with into that folder",
        folder.join("final.ubm").display(),
        ubm.dim(),
        settings.input_dim,
        settings.features.deltas,
        settings.frame_dim()
    );
    let diagonal = folder.join("final.dubm");
    if diagonal.exists() && !read_ubm(&diagonal).is_ok_and(|diagonal| is_diagonal_of(&diagonal, &ubm)) {
        warnings.push(format!(
            "{} is not the diagonal of final.ubm; as in sid/extract_ivectors.sh, it is not used",
            diagonal.display()
        ));
    }

    let path = folder.join("final.ie");
    let KaldiExtractor { means, loadings, residual, uses_weights, .. } = KaldiExtractor::read(&path)?;
    ensure!(
        !uses_weights,
        "{} was trained with `--use-weights=true`, which ivlab does not have\n  \
         help: extract the i-vectors with Kaldi, and use `ivlab import --kaldi-plda`",
        path.display()
    );
    ensure!(
        (means.rows(), means.cols()) == (ubm.components(), ubm.dim()),
        "{} has {} Gaussians of {} values, and final.ubm has {} of {}\n  help: take both from one system",
        path.display(),
        means.rows(),
        means.cols(),
        ubm.components(),
        ubm.dim()
    );
    if squared_distance(&means, &ubm) > FARTHEST_MEANS {
        warnings.push(format!(
            "the means of {} are far from those of final.ubm, so the scores may be worthless\n  \
             help: take both from one system",
            path.display()
        ));
    }
    let embedder = ivlab_ivector::Model::new(&loadings, residual)
        .map_err(anyhow::Error::from)
        .and_then(|total_variability| IvectorEmbedder::new(ubm, PRUNING, total_variability)?.with_means(means));
    FrontEnd::new(settings, Box::new(embedder.with_context(|| path.display().to_string())?))
}

/// From the UBM's means, in its variances: the mean over the dimensions and the weighted components.
fn squared_distance(means: &Matrix<f64>, ubm: &Ubm) -> f64 {
    let differences = means.minus(ubm.means());
    let variances = ubm.covariances().variances();
    let mut total = 0.0;
    for (component, weight) in ubm.weights().iter().enumerate() {
        for (difference, variance) in differences.row(component).iter().zip(variances.row(component)) {
            total += weight * difference * difference / variance;
        }
    }
    total / ubm.dim() as f64
}

fn read_ubm(path: &Path) -> Result<Ubm> {
    let KaldiUbm { weights, means, covariances, .. } = KaldiUbm::read(path)?;
    // Kaldi leaves a starved Gaussian with no weight.
    let weights: Vec<f64> = weights.into_iter().map(|weight| if weight == 0.0 { 1e-30 } else { weight }).collect();
    Ubm::new(weights, means, covariances).with_context(|| path.display().to_string())
}

fn is_diagonal_of(diagonal: &Ubm, full: &Ubm) -> bool {
    (diagonal.components(), diagonal.dim()) == (full.components(), full.dim())
        && diagonal.means().relative_error(full.means()) < 1e-2
        && diagonal.covariances().variances().relative_error(&full.covariances().variances()) < 1e-2
}

/// `ivector-subtract-global-mean`, `transform-vec` and `ivector-normalize-length`, for i-vectors of `dim` values.
fn read_transforms(folder: &Path, dim: usize) -> Result<Chain> {
    let read =
        |path: &Path| Ok::<Matrix<f64>, anyhow::Error>(MatrixReader::default().read(&Location::file(path))?.cast());
    let mut transforms = Vec::new();
    let lda = folder.join("transform.mat");
    if lda.exists() {
        let rows = read(&lda)?.iter_rows().map(<[f64]>::to_vec).collect();
        transforms.push(Transform::Matrix(GivenMatrix::Rows(rows)));
    }
    transforms.push(Transform::LengthNorm);
    let chain = Chain::given(&transforms, dim).with_context(|| lda.display().to_string())?;

    let path = folder.join("mean.vec");
    if !path.exists() {
        return Ok(chain);
    }
    let mean = read(&path)?;
    ensure!(
        mean.as_slice().len() == dim && mean.is_finite(),
        "{} is not the mean of i-vectors of {dim} values\n  help: take it from the same system as final.ie",
        path.display()
    );
    Ok(chain.displaced(mean.as_slice()))
}

pub(super) fn read_plda(path: &Path, chain: Chain, rescale: bool) -> Result<System> {
    let KaldiPlda { mean, transform, psi, .. } = KaldiPlda::read(path)?;
    ensure!(
        mean.len() == chain.output_dim(),
        "{} takes vectors of {} values, and is given {}\n  help: copy the transform.mat or transform.h5 that it was trained after",
        path.display(),
        mean.len(),
        chain.output_dim()
    );
    let plda = ivlab_plda_two_cov::Model::from_diagonal_form(mean, transform, psi, rescale);
    let settings = ivlab_plda_two_cov::Settings::default().with_rescale(rescale);
    Ok(System::of_two_cov(settings, chain, plda.with_context(|| path.display().to_string())?))
}

pub(super) fn fingerprint(files: &[PathBuf], rescale: bool) -> Result<String> {
    let mut digests = Vec::new();
    for path in files {
        let digest = File::open(path).and_then(|file| Ok(blake3::Hasher::new().update_reader(file)?.finalize()));
        digests.push(digest.with_context(|| format!("cannot read {}", path.display()))?.to_string());
    }
    Ok(ivlab_artifact::digest(&(digests, rescale)))
}
