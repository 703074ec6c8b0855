//! Kaldi archives and models, and npz files.
#![no_main]

use ivlab_corpus::archive::{KaldiExtractor, KaldiPlda, KaldiUbm, read_all};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = ivlab_fuzz::file(if bytes.starts_with(b"PK") { "input.npz" } else { "input.ark" }, bytes);
    for (_, matrix) in read_all(&path).unwrap_or_default() {
        assert!(matrix.is_finite());
        assert!(matrix.rows() == 0 || matrix.cols() > 0);
    }
    let _ = KaldiUbm::read(&path);
    let _ = KaldiExtractor::read(&path);
    if let Ok(model) = KaldiPlda::read(&path) {
        assert_eq!(model.transform.rows(), model.psi.len());
        assert_eq!(model.transform.cols(), model.mean.len());
    }
});
