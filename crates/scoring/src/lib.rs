//! Embedding transforms, trial scoring, score normalisation, calibration and fusion.
