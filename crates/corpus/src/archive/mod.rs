//! Features, embeddings and models in other toolkits' formats: Kaldi's, HTK's and NumPy's.
//!
//! A size in a header is compared with what the file holds before anything is allocated for it.

mod foreign;
mod htk;
mod index;
mod kaldi;
mod kaldi_models;
mod location;
mod npy;
mod npz;
mod plda;
mod reader;
mod stream;
mod wav;
mod writer;

use std::fmt::Display;
use std::io;
use std::path::Path;

use ivlab_math::Matrix;

pub(crate) use self::foreign::explain as explain_foreign;
pub use self::index::{index, read_all};
pub use self::kaldi_models::{KaldiExtractor, KaldiUbm};
pub use self::location::Location;
pub(crate) use self::location::split_offset;
pub use self::plda::KaldiPlda;
pub use self::reader::MatrixReader;
pub(crate) use self::wav::only_wav_offset;
pub use self::writer::ArchiveWriter;
use crate::Error;

/// Whole rows of `cols` values. Every empty matrix is 0 × 0, whatever its header said.
fn matrix_of<T: Copy + Default>(cols: usize, values: Vec<T>) -> Matrix<T> {
    if values.is_empty() { Matrix::zeros(0, 0) } else { Matrix::from_vec(values.len() / cols, cols, values) }
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Like [`unreadable`], for a `place` in the file `path`. If the file has a known format of another kind, it says so.
fn unreadable_matrices(path: &Path, place: impl Display, cause: io::Error) -> Error {
    let is_about_content = cause.kind() == io::ErrorKind::InvalidData;
    let npz = path.with_added_extension("npz");
    let foreign = if is_about_content { foreign::explain(path, &npz, Some(&cause)) } else { None };
    foreign.unwrap_or_else(|| unreadable(place, cause))
}

fn unreadable(place: impl Display, cause: io::Error) -> Error {
    let remedy = match cause.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
            "check that the file is whole and of the right kind, and that no scp is older than its archive"
        }
        _ => "check the path and its permissions",
    };
    Error::new(format!("cannot read a file: {cause}")).example(place).help(remedy)
}
