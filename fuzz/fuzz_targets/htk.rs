//! Files of one matrix: HTK, and NumPy and Kaldi, which are told from it by their first bytes.
#![no_main]

use ivlab_corpus::archive::{Location, MatrixReader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(matrix) = MatrixReader::default().read(&Location::file(ivlab_fuzz::file("input.htk", bytes))) {
        assert!(matrix.is_finite());
        assert!(matrix.as_slice().len().max(matrix.rows()) <= bytes.len());
    }
});
