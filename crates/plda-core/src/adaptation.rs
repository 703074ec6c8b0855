//! Adapting a PLDA to another domain. Each rule also moves the mean to that of the new domain.

use ivlab_math::Matrix;
use ivlab_math::linalg::{Eigen, LinalgError};

use crate::SpeakerCovariances;

/// `B` may be singular, and is made invertible with this share of `W`.
const RIDGE: f64 = 1e-8;

impl SpeakerCovariances {
    /// Kaldi's rule (`ivector-adapt-plda`), for unlabelled vectors.
    ///
    /// Where they vary about the old mean by more than `B + W`, the given shares of the excess are added to `B` and `W`.
    pub fn adapted_as_kaldi(&self, vectors: &Matrix<f64>, [between, within]: [f64; 2]) -> Result<Self, LinalgError> {
        let excess = excess(&covariance_about(vectors, &self.mean), &self.between.plus(&self.within))?;
        let between = self.between.plus(&excess.scaled(between));
        let within = self.within.plus(&excess.scaled(within));
        Ok(Self::new(vectors.mean_row(), between, within))
    }

    /// CORAL+ (Lee, Wang and Koshinaka, 2019), for unlabelled vectors of covariance `C`.
    ///
    /// `A = C^½ (B + W)^−½` maps the old domain onto the new one. Each of `S = B` and `S = W` gains its share of the
    /// excess of `A·S·Aᵀ` over it.
    pub fn adapted_by_coral_plus(
        &self,
        vectors: &Matrix<f64>,
        [between, within]: [f64; 2],
    ) -> Result<Self, LinalgError> {
        let mean = vectors.mean_row();
        let color = Eigen::new(&covariance_about(vectors, &mean))?.compose(|variance| variance.max(0.0).sqrt());
        let whitener = Eigen::new(&self.between.plus(&self.within))?.compose(|variance| variance.sqrt().recip());
        let map = color.dot(&whitener);
        let adapt = |covariance: &Matrix<f64>, share: f64| {
            let mapped = map.dot(covariance).dot_transposed(&map);
            let invertible = covariance.plus(&self.within.scaled(RIDGE));
            Ok(covariance.plus(&excess(&mapped, &invertible)?.scaled(share)))
        };
        Ok(Self::new(mean, adapt(&self.between, between)?, adapt(&self.within, within)?))
    }

    /// Moves `B` and `W` toward those of a model of the new domain, each by its share from 0 to 1.
    pub fn interpolated(&self, in_domain: &Self, [between, within]: [f64; 2]) -> Self {
        let mix = |old: &Matrix<f64>, new: &Matrix<f64>, share: f64| old.scaled(1.0 - share).plus(&new.scaled(share));
        let between = mix(&self.between, &in_domain.between, between);
        let within = mix(&self.within, &in_domain.within, within);
        Self::new(in_domain.mean.clone(), between, within)
    }
}

fn covariance_about(vectors: &Matrix<f64>, center: &[f64]) -> Matrix<f64> {
    let offsets = vectors.centered(center);
    offsets.transposed_dot(&offsets).scaled((vectors.rows() as f64).recip())
}

/// The part of `larger` that exceeds `base`: `V⁻ᵀ·max(E − I, 0)·V⁻¹`, where `Vᵀ·base·V = I` and `Vᵀ·larger·V = E`.
fn excess(larger: &Matrix<f64>, base: &Matrix<f64>) -> Result<Matrix<f64>, LinalgError> {
    let mut eigen = Eigen::joint(larger, base)?;
    // V⁻ᵀ = base·V
    eigen.vectors = base.dot(&eigen.vectors);
    Ok(eigen.compose(|ratio| (ratio - 1.0).max(0.0)))
}
