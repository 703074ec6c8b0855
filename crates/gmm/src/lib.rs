//! Gaussian mixtures for speaker recognition: UBM training, Baum-Welch statistics and MAP adaptation.
