//! Floating-point operations that each step needs. A multiply-add is two, and a symmetric result counts one triangle.

use std::fmt;

/// D, the values in a frame: 24 cepstra with two orders of deltas.
pub const FRAME_DIM: usize = 72;
const D: f64 = FRAME_DIM as f64;

/// The size of an i-vector system.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// C, the number of Gaussians.
    pub components: usize,
    /// R, the length of an i-vector.
    pub dim: usize,
}

impl Size {
    /// That of the `kaldi-baseline` recipe.
    pub const SMALL: Self = Self { components: 256, dim: 200 };
    /// That of a VoxCeleb system.
    pub const LARGE: Self = Self { components: 2048, dim: 400 };

    /// One frame's log-densities: `2C(2D + 1)`.
    pub fn density_flops(self) -> f64 {
        2.0 * self.components as f64 * (2.0 * D + 1.0)
    }

    /// Every `T_cᵀT_c`: `CDR(R + 1)`.
    pub fn gram_flops(self) -> f64 {
        let c = self.components as f64;
        let r = self.dim as f64;
        c * D * r * (r + 1.0)
    }

    /// One utterance's precision, projection and Cholesky factor: `CR(R + 1) + 2CDR + R³/3`.
    pub fn extraction_flops(self) -> f64 {
        let c = self.components as f64;
        let r = self.dim as f64;
        c * r * (r + 1.0) + 2.0 * c * D * r + r.powi(3) / 3.0
    }

    /// Extraction, an inverse, and two sums that mirror its products: `2CR(R + 1) + 4CDR + R³` an utterance.
    pub fn e_step_flops(self) -> f64 {
        2.0 * self.extraction_flops() + (self.dim as f64).powi(3) / 3.0
    }

    /// For each component a Cholesky factor, a solve, and the triangular product of minimum divergence:
    /// `C(R³/3 + 3DR²)`.
    pub fn m_step_flops(self) -> f64 {
        let c = self.components as f64;
        let r = self.dim as f64;
        c * (r.powi(3) / 3.0 + 3.0 * D * r * r)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}", self.components, self.dim)
    }
}
