//! Runs ivlab recipes as a cached graph of stages, and applies the trained models.
