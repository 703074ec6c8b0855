//! The functions of a von Mises-Fisher distribution's concentration κ.
//!
//! They hold the Bessel function `I_ν(κ)`, which overflows for a large κ and underflows for a large ν. So it is only
//! ever computed as a logarithm.

use std::f64::consts::{LN_2, TAU};

use statrs::function::gamma::ln_gamma;

/// The greatest concentration. Training reaches it only if a speaker's vectors are all the same.
pub(crate) const MOST_CONCENTRATED: f64 = 1e9;
/// From this value of √(ν² + κ²) on, four terms of Debye's expansion are exact to 10⁻⁹.
const LEAST_FOR_EXPANSION: f64 = 50.0;

/// The directions in d dimensions, on which `VMF(x; μ, κ) = C(κ)·exp(κ μᵀx) / (2π)^(d/2)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sphere {
    /// `ν = d/2 − 1`
    order: f64,
}

impl Sphere {
    /// The sphere of vectors with `dim` values.
    ///
    /// # Panics
    /// If `dim` is below 2.
    pub fn new(dim: usize) -> Self {
        assert!(dim >= 2, "a direction needs two dimensions");
        Self { order: dim as f64 / 2.0 - 1.0 }
    }

    /// `log C(κ)`, where `C(κ) = κ^ν / I_ν(κ)`.
    pub fn log_normalizer(self, concentration: f64) -> f64 {
        log_normalizer(self.order, concentration)
    }

    /// `ρ(κ) = I_{ν+1}(κ) / I_ν(κ)`, the length of the distribution's mean. It rises from 0 to 1.
    pub fn mean_length(self, concentration: f64) -> f64 {
        let log_ratio = log_normalizer(self.order, concentration) - log_normalizer(self.order + 1.0, concentration);
        (concentration * log_ratio.exp()).min(1.0)
    }

    /// `ρ⁻¹(length)`, by bisection.
    pub fn concentration_for(self, length: f64) -> f64 {
        if length <= 0.0 {
            return 0.0;
        }
        let mut low = MOST_CONCENTRATED.recip();
        let mut high = MOST_CONCENTRATED;
        for _ in 0..64 {
            let middle = (low * high).sqrt();
            if self.mean_length(middle) < length {
                low = middle;
            } else {
                high = middle;
            }
        }
        high
    }
}

fn log_normalizer(order: f64, concentration: f64) -> f64 {
    let size = (order * order + concentration * concentration).sqrt();
    if size < LEAST_FOR_EXPANSION { by_series(order, concentration) } else { by_expansion(order, size) }
}

/// From `I_ν(κ) = (κ/2)^ν Σ_k (κ²/4)^k / (k! Γ(ν + k + 1))`.
fn by_series(order: f64, concentration: f64) -> f64 {
    let quarter_square = concentration * concentration / 4.0;
    let mut sum = 1.0;
    let mut term = 1.0;
    let mut index = 0.0;
    while term > f64::EPSILON * sum {
        index += 1.0;
        term *= quarter_square / (index * (order + index));
        sum += term;
    }
    order * LN_2 + ln_gamma(order + 1.0) - sum.ln()
}

/// From Debye's uniform expansion (Abramowitz and Stegun, 9.7.7), written in `size = √(ν² + κ²)`.
fn by_expansion(order: f64, size: f64) -> f64 {
    let t = (order / size).powi(2);
    let first = (3.0 - 5.0 * t) / 24.0;
    let second = (81.0 + t * (-462.0 + t * 385.0)) / 1152.0;
    let third = (30_375.0 + t * (-369_603.0 + t * (765_765.0 - t * 425_425.0))) / 414_720.0;
    let fourth = (4_465_125.0 + t * (-94_121_676.0 + t * (349_922_430.0 + t * (-446_185_740.0 + t * 185_910_725.0))))
        / 39_813_120.0;
    let correction = 1.0 + (first + (second + (third + fourth / size) / size) / size) / size;
    order * (order + size).ln() - size + ((TAU * size).sqrt() / correction).ln()
}
