//! Total-variability training and i-vector extraction.
