//! Uncertainty propagation against stacked Gaussians.

use ivlab_math::Matrix;
use ivlab_plda_core::SpeakerCovariances;
use ivlab_plda_msr::{FullModel, SimplifiedModel};
use proptest::prelude::*;

use crate::speakers::*;
use crate::uncertain_trials::{EVERY_PROPAGATION, UncertainTrials};

proptest! {
    #![proptest_config(seeded_cases(24))]

    /// The directions outside the speaker subspace count too, so the rank is below the dimension.
    #[test]
    fn uncertain_scores_equal_stacked_gaussians(
        seed: u64, rank in 1..4usize, counts in prop::collection::vec(1..4usize, 1..4), is_shrunk: bool,
    ) {
        let Population { mean, speaker, recording } = Population::random(seed, 5, rank);
        let channel = recording.select_cols(0..2);
        let noise = vec![0.3, 0.5, 0.7, 1.1, 1.3];
        let within = outer(&channel).plus(&Matrix::from_diagonal(&noise));
        let strengths = if is_shrunk { [0.3, 0.1] } else { [0.0; 2] };
        let covariances =
            SpeakerCovariances::new(mean.clone(), shrunk(&outer(&speaker), strengths[0]), shrunk(&within, strengths[1]));
        let simplified = SimplifiedModel::new(mean.clone(), speaker.clone(), within).unwrap();
        let simplified = simplified.with_shrinkage(strengths).unwrap();
        let full = FullModel::new(mean, speaker, channel, noise).unwrap().with_shrinkage(strengths).unwrap();

        let trials = UncertainTrials::new(seed, 5, &counts, 0b10);
        for propagation in EVERY_PROPAGATION {
            let expected = trials.stacked_llrs(&covariances, propagation);
            let found =
                trials.score_all(|enrolled, tests, pairs| simplified.score_uncertain(propagation, enrolled, tests, pairs));
            assert_close(&found, &expected, 1e-8);
            let found = trials.score_all(|enrolled, tests, pairs| full.score_uncertain(propagation, enrolled, tests, pairs));
            assert_close(&found, &expected, 1e-8);
        }
    }
}
