//! Kaldi's mixtures and i-vector extractors, binary or text.

use std::io;
use std::path::Path;

use ivlab_math::linalg::inverse;
use ivlab_math::{Covariances, Matrix, packed};

use super::kaldi::{self, Encoding};
use super::stream::{FileStream, invalid};
use super::unreadable;
use crate::Result;

/// No frame has more values. The limit keeps a damaged file from asking for enormous matrices.
const LARGEST_FRAME: usize = 1024;

/// A mixture of C Gaussians in D dimensions, such as `final.ubm` or `final.dubm`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KaldiUbm {
    /// `π`. Length C.
    pub weights: Vec<f64>,
    /// `μ`. C × D.
    pub means: Matrix<f64>,
    /// `Σ`, diagonal or full.
    pub covariances: Covariances,
}

impl KaldiUbm {
    /// Reads a diagonal or a full mixture.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        FileStream::open(path).and_then(Self::parse).map_err(|error| unreadable(path.display(), error))
    }

    fn parse(mut stream: FileStream) -> io::Result<Self> {
        let stream = &mut stream;
        let encoding = kaldi::read_encoding(stream)?;
        let expect = |stream: &mut FileStream, token| kaldi::expect(stream, token, "mixture");
        let is_full = match kaldi::read_word(stream)?.as_str() {
            "<FullGMM>" | "<FullGMMBegin>" => true,
            "<DiagGMM>" | "<DiagGMMBegin>" => false,
            _ => return Err(invalid("it is not a Kaldi mixture: `<FullGMM>` is missing")),
        };
        // The constants of the densities follow from the rest, and may be left out.
        if kaldi::read_word(stream)? == "<GCONSTS>" {
            kaldi::read_matrix::<f64>(stream, encoding)?;
            expect(stream, "<WEIGHTS>")?;
        }
        let weights = kaldi::read_matrix(stream, encoding)?.into_vec();
        expect(stream, if is_full { "<MEANS_INVCOVARS>" } else { "<MEANS_INVVARS>" })?;
        let scaled_means: Matrix<f64> = kaldi::read_matrix(stream, encoding)?; // each Σ_c⁻¹ μ_c
        let components = weights.len();
        let dim = scaled_means.cols();
        if components == 0 || scaled_means.rows() != components || dim > LARGEST_FRAME {
            return Err(invalid("its weights and its means do not fit"));
        }

        expect(stream, if is_full { "<INV_COVARS>" } else { "<INV_VARS>" })?;
        let covariances = if is_full {
            read_inverses(stream, encoding, components, dim)?
        } else {
            Covariances::diagonal(kaldi::read_matrix(stream, encoding)?.map(f64::recip))
        };
        if covariances.components() != components || covariances.dim() != dim {
            return Err(invalid("its means and its variances do not fit"));
        }
        let mean =
            |component| covariances.matrix(component).dot(&Matrix::column(scaled_means.row(component))).into_vec();
        Ok(Self { weights, means: Matrix::from_rows(dim, (0..components).map(mean)), covariances })
    }
}

/// A total-variability model, such as `final.ie`, in ivlab's form: a supervector is `m + T·w`, with `w ~ N(0, I)`.
///
/// Kaldi has no `m`. Its prior has an offset in the first dimension, which it takes off each i-vector again. So `m` is
/// that offset times the first column of `T`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KaldiExtractor {
    /// `m`. C × D.
    pub means: Matrix<f64>,
    /// `T`. C·D × R.
    pub loadings: Matrix<f64>,
    /// `Σ`
    pub residual: Covariances,
    /// Whether the i-vector also decides the mixture's weights, as with `--use-weights=true`. That part is not kept.
    pub uses_weights: bool,
}

impl KaldiExtractor {
    /// Reads a model such as `ivector-extractor-est` writes.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        FileStream::open(path).and_then(Self::parse).map_err(|error| unreadable(path.display(), error))
    }

    fn parse(mut stream: FileStream) -> io::Result<Self> {
        let stream = &mut stream;
        let encoding = kaldi::read_encoding(stream)?;
        let expect = |stream: &mut FileStream, token| kaldi::expect(stream, token, "i-vector extractor");
        expect(stream, "<IvectorExtractor>")?;
        expect(stream, "<w>")?;
        let uses_weights = kaldi::read_matrix::<f64>(stream, encoding)?.rows() > 0;
        expect(stream, "<w_vec>")?;
        kaldi::read_matrix::<f64>(stream, encoding)?;

        expect(stream, "<M>")?;
        let components = kaldi::read_integer(stream, encoding)? as usize;
        let mut loadings: Matrix<f64> = kaldi::read_matrix(stream, encoding)?;
        let dim = loadings.rows();
        if components == 0 || !(1..=LARGEST_FRAME).contains(&dim) {
            return Err(invalid("its projections have no usable size"));
        }
        for _ in 1..components {
            let block = kaldi::read_matrix(stream, encoding)?;
            if block.rows() != dim || block.cols() != loadings.cols() {
                return Err(invalid("its projections differ in shape"));
            }
            loadings.append(&block);
        }
        expect(stream, "<SigmaInv>")?;
        let residual = read_inverses(stream, encoding, components, dim)?;
        expect(stream, "<IvectorOffset>")?;
        let offset = kaldi::read_real(stream, encoding)?;
        expect(stream, "</IvectorExtractor>")?;
        let means =
            Matrix::from_fn(components, dim, |component, index| offset * loadings[(component * dim + index, 0)]);
        Ok(Self { means, loadings, residual, uses_weights })
    }
}

/// The covariances whose inverses come next.
fn read_inverses(
    stream: &mut FileStream,
    encoding: Encoding,
    components: usize,
    dim: usize,
) -> io::Result<Covariances> {
    let mut triangles = Matrix::zeros(0, packed::len(dim));
    let mut triangle = vec![0.0; packed::len(dim)];
    for component in 0..components {
        let covariance = inverse(&kaldi::read_symmetric(stream, encoding, dim)?)
            .map_err(|reason| invalid(format!("the precision of Gaussian {component} is unusable: {reason}")))?;
        packed::pack(&covariance, &mut triangle);
        triangles.push_row(&triangle);
    }
    Covariances::from_rows(dim, triangles).ok_or_else(|| invalid("its covariances have no usable size"))
}
