//! Kaldi's PLDA models.

use std::io;
use std::path::Path;

use ivlab_math::Matrix;

use super::stream::{FileStream, invalid};
use super::{kaldi, unreadable};
use crate::{Error, Result, atomic};

/// A two-covariance PLDA model as Kaldi stores it, in D dimensions.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct KaldiPlda {
    /// The mean of the embeddings. Length D.
    pub mean: Vec<f64>,
    /// `u = transform · (x − mean)` has unit covariance within a speaker. D × D.
    pub transform: Matrix<f64>,
    /// Ψ, the variances of `u` between speakers. Length D.
    pub psi: Vec<f64>,
}

impl KaldiPlda {
    /// A model from its parts, which [`KaldiPlda::write`] checks.
    pub fn new(mean: Vec<f64>, transform: Matrix<f64>, psi: Vec<f64>) -> Self {
        Self { mean, transform, psi }
    }

    /// Reads a binary or text model, such as `ivector-compute-plda` writes.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        FileStream::open(path).and_then(Self::parse).map_err(|error| unreadable(path.display(), error))
    }

    fn parse(mut stream: FileStream) -> io::Result<Self> {
        let encoding = kaldi::read_encoding(&mut stream)?;
        let expect = |stream: &mut FileStream, token| kaldi::expect(stream, token, "PLDA model");
        expect(&mut stream, "<Plda>")?;
        let mean = kaldi::read_matrix(&mut stream, encoding)?.into_vec();
        let transform = kaldi::read_matrix(&mut stream, encoding)?;
        let psi = kaldi::read_matrix(&mut stream, encoding)?.into_vec();
        expect(&mut stream, "</Plda>")?;
        let model = Self::new(mean, transform, psi);
        model.check()?;
        Ok(model)
    }

    /// Writes a binary model for `ivector-plda-scoring`.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let bytes = self.check().and_then(|()| self.to_bytes()).map_err(|error| {
            Error::new(format!("cannot write a PLDA model for Kaldi: {error}")).in_file(path).help("train it again")
        })?;
        atomic::write(path, &bytes)
    }

    fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let dim = self.mean.len();
        let mut bytes = [kaldi::BINARY, &b"<Plda> "[..]].concat();
        kaldi::write_array(&mut bytes, &[dim], &self.mean)?;
        kaldi::write_array(&mut bytes, &[dim, dim], self.transform.as_slice())?;
        kaldi::write_array(&mut bytes, &[dim], &self.psi)?;
        bytes.extend(b"</Plda> ");
        Ok(bytes)
    }

    fn check(&self) -> io::Result<()> {
        let dim = self.mean.len();
        let rows = self.transform.rows();
        let cols = self.transform.cols();
        let psi = self.psi.len();
        if dim == 0 || rows != dim || cols != dim || psi != dim {
            return Err(invalid(format!("its sizes disagree: mean {dim}, transform {rows} × {cols}, psi {psi}")));
        }
        let is_finite = self.transform.is_finite() && self.mean.iter().chain(&self.psi).all(|value| value.is_finite());
        if !is_finite || self.psi.iter().any(|&variance| variance < 0.0) {
            return Err(invalid("it holds NaN, infinity or a negative variance"));
        }
        Ok(())
    }
}
