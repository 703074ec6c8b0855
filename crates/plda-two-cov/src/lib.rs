//! Two-covariance PLDA (Ioffe, 2006).
