#[path = "../../../../tests/support/skip.rs"]
mod skip;

use ivlab_math::random;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The coefficients of components whose means lie `spread` apart, and whose log-variances differ by `unevenness`.
fn mixture(components: usize, dim: usize, spread: f64, unevenness: f64, seed: u64) -> Matrix<f32> {
    let mut stream = random::stream(seed, "mixture");
    let means = random::normal_matrix(&mut stream, dim, components).scaled(spread);
    let variances = random::normal_matrix(&mut stream, dim, components).map(|value| (unevenness * value).exp());
    let constant = |at| -0.5 * (means[at].powi(2) / variances[at] + variances[at].ln());
    let weight = |row: usize, col| match row {
        0 => (0..dim).map(|index| constant((index, col))).sum(),
        _ if row <= dim => means[(row - 1, col)] / variances[(row - 1, col)],
        _ => -0.5 / variances[(row - 1 - dim, col)],
    };
    Matrix::from_fn(2 * dim + 1, components, weight).cast()
}

fn frames(count: usize, dim: usize, size: f64, seed: u64) -> Matrix<f32> {
    random::normal_matrix(&mut random::stream(seed, "frames"), count, dim).scaled(size).cast()
}

fn block(frames: &Matrix<f32>, components: usize) -> Block {
    let mut block = Block::new(frames.rows(), frames.cols(), components);
    block.push(frames.as_slice(), &vec![0.0; frames.cols()]);
    block
}

/// Every log-density, in f64. Frames × C.
fn log_densities(block: &Block, coefficients: &Matrix<f32>) -> Matrix<f64> {
    let terms =
        Matrix::from_fn(block.frames, coefficients.rows(), |frame, term| block.expanded.row(frame)[term].into());
    terms.dot(&coefficients.cast())
}

fn screens(coefficients: &Matrix<f32>, min_posterior: f32) -> Vec<Screen> {
    let variances = vec![1.0; coefficients.rows() / 2];
    let screens: Vec<_> =
        Instructions::available().map(|set| Screen::with(set, coefficients, &variances, min_posterior)).collect();
    if screens.is_empty() {
        skip::because("this CPU has no instructions for a screen");
    }
    screens
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_log_density_exceeds_its_bound(
        components in 1..200usize, dim in 1..90usize, count in 1..=FRAMES_IN_STEP, seed: u64,
        unevenness in 0.0..2.0, size in prop_oneof![Just(0.0), Just(1.0), Just(300.0)],
    ) {
        let coefficients = mixture(components, dim, 1.0, unevenness, seed);
        let mut frames = frames(count, dim, size, seed);
        // Equal values all round one way, and take the largest byte.
        frames.row_mut(0).fill(size as f32 + 3.0);
        let block = block(&frames, components);
        let exact = log_densities(&block, &coefficients);
        for screen in screens(&coefficients, 0.001) {
            let Buffers { mut rounded, mut bounds, .. } = screen.buffers();
            prop_assert!(screen.rounded.bound(&block.expanded, 0..count, &mut rounded, &mut bounds));
            for (frame, exact) in exact.iter_rows().enumerate() {
                for (&bound, exact) in bounds.row(frame).iter().zip(exact) {
                    prop_assert!(f64::from(bound) >= exact - 1e-4 * (1.0 + exact.abs()), "{bound} < {exact}");
                }
            }
        }
    }
}

#[test]
fn the_largest_bytes_do_not_saturate() {
    for sign in [1.0, -1.0] {
        let coefficients = Matrix::from_fn(81, 1, |row, _| if (1..=40).contains(&row) { sign } else { 0.0 });
        let block = block(&Matrix::from_vec(1, 40, vec![1.0; 40]), 1);
        for screen in screens(&coefficients, 0.001) {
            let Buffers { mut rounded, mut bounds, .. } = screen.buffers();
            assert!(screen.rounded.bound(&block.expanded, 0..1, &mut rounded, &mut bounds));
            assert!((bounds.row(0)[0] - 40.0 * sign).abs() < 0.2, "{}", bounds.row(0)[0]);
        }
    }
}

#[test]
fn the_survivors_are_those_of_the_whole_product() {
    // The last has frames whose shortlists are longer than a panel.
    for (components, dim, spread, min_posterior) in
        [(256, 72, 0.9, 0.001), (203, 39, 1.3, 0.025), (256, 72, 0.9, 0.99), (1000, 20, 1.5, 0.0001)]
    {
        let coefficients = mixture(components, dim, spread, 0.2, 1);
        let mut block = block(&frames(101, dim, 1.0, 1), components);
        let densities = log_densities(&block, &coefficients).map(f64::exp);
        let totals: Vec<f64> = densities.iter_rows().map(|row| row.iter().sum()).collect();
        for screen in screens(&coefficients, min_posterior as f32) {
            let passed = screen.posteriors(&mut block, &mut Scratch::default());
            assert!(passed.is_some(), "{components} × {dim}: loose bounds");
            let found = block.log_likelihood(0..block.frames);
            let exact: f64 = totals.iter().map(|total| total.ln()).sum();
            let loss = (exact - found) / block.frames as f64;
            assert!((-1e-5..0.002).contains(&loss), "{components} × {dim}: {loss}");

            let mut weights = Matrix::<f64>::zeros(block.frames, components);
            for assignment in &block.assignments {
                weights[(assignment.frame as usize, assignment.component as usize)] += f64::from(assignment.weight);
            }
            for ((weights, densities), total) in weights.iter_rows().zip(densities.iter_rows()).zip(&totals) {
                let least = (min_posterior * total).min(densities.iter().copied().fold(0.0, f64::max));
                let pairs = || weights.iter().copied().zip(densities.iter().copied());
                let kept: f64 = pairs().filter(|(weight, _)| *weight > 0.0).map(|(_, density)| density).sum();
                for (weight, density) in pairs() {
                    if weight == 0.0 {
                        assert!(density < least, "a survivor was lost");
                    } else {
                        // The slightly smaller likelihood may lift a posterior over the line.
                        assert!(density > 0.99 * least);
                        assert!((weight * kept / density - 1.0).abs() < 1e-4);
                    }
                }
            }
        }
    }
}

#[test]
fn unusable_frames_and_crowded_mixtures_are_left_to_the_whole_product() {
    let passes = |spread, value| {
        let mut frames = frames(40, 30, 1.0, 1);
        frames[(35, 7)] = value;
        let screens = screens(&mixture(256, 30, spread, 0.0, 1), 0.001);
        let passes = |screen: &Screen| screen.posteriors(&mut block(&frames, 256), &mut Scratch::default()).is_some();
        screens.iter().map(passes).collect::<Vec<_>>()
    };
    assert!(!passes(1.0, 0.0).contains(&false));
    assert!(!passes(0.01, 0.0).contains(&true));
    for value in [f32::NAN, f32::INFINITY, 1e15] {
        assert!(!passes(1.0, value).contains(&true), "{value}");
    }
}
