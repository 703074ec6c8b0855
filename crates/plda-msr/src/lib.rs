//! Subspace PLDA: the simplified G-PLDA and the full model of Prince and Elder.
