//! VBx's formulas.

use ivlab_diarization::{Settings, Vbx, plain};
use ivlab_math::{Matrix, random};
use rand::RngExt;

use crate::{Conversation, assert_close};

/// Every sequence of so many digits below `base`.
fn sequences(base: usize, len: usize) -> impl Iterator<Item = Vec<usize>> {
    let digits = move |number: usize| (0..len).map(|place| number / base.pow(place as u32) % base).collect();
    (0..base.pow(len as u32)).map(digits)
}

#[test]
fn forward_backward_equals_the_sum_over_all_paths() {
    const WINDOWS: usize = 5;
    let priors = [0.5, 0.3, 0.2];
    for (seed, loop_probability) in [(1, 0.0), (2, 0.6), (3, 0.99)] {
        let log_emissions = random::normal_matrix(&mut random::stream(seed, "emissions"), WINDOWS, 3).scaled(3.0);
        let mut total = 0.0;
        let mut occupation = Matrix::<f64>::zeros(WINDOWS, 3);
        let mut draws = [0.0; 3];
        // A path says who has each window, and whether they were drawn for it or stayed.
        for speakers in sequences(3, WINDOWS) {
            for drawn in sequences(2, WINDOWS).filter(|drawn| drawn[0] == 1) {
                let mut probability = 1.0;
                for (t, &s) in speakers.iter().enumerate() {
                    let step = match (t, drawn[t]) {
                        (0, _) => priors[s],
                        (_, 1) => (1.0 - loop_probability) * priors[s],
                        _ => loop_probability * f64::from(s == speakers[t - 1]),
                    };
                    probability *= step * log_emissions[(t, s)].exp();
                }
                total += probability;
                for (t, &s) in speakers.iter().enumerate() {
                    occupation[(t, s)] += probability;
                    draws[s] += probability * drawn[t] as f64;
                }
            }
        }

        let paths = plain::forward_backward(&log_emissions, &priors, loop_probability);
        assert_close(paths.log_likelihood, total.ln());
        assert!(paths.responsibilities.relative_error(&occupation.scaled(1.0 / total)) < 1e-12);
        for (found, expected) in paths.draws.iter().zip(draws) {
            assert_close(*found, expected / total);
        }
    }
}

#[test]
fn the_fast_iterations_are_the_plain_ones() {
    let Conversation { windows, psi, .. } = Conversation::new(1, 3, 9, 8, 0.5);
    let mut settings = Settings::default();
    settings.fb = 1.5;
    settings.loop_probability = 0.8;
    settings.iterations = 3;
    let start: Vec<usize> = (0..windows.rows()).map(|t| t / 6 % 4).collect();

    let odds = settings.smoothing.exp();
    let smoothed = |t: usize, s: usize| (if start[t] == s { odds } else { 1.0 }) / (odds + 3.0);
    let mut responsibilities = Matrix::from_fn(start.len(), 4, smoothed);
    let mut priors = vec![0.25; 4];
    let fit = Vbx::new(&windows, &psi, &settings).fit(&start);
    assert_eq!(fit.bounds.len(), 3);
    for &bound in &fit.bounds {
        let voices = plain::voices(&windows, &psi, &responsibilities, &settings);
        let log_emissions = plain::log_emissions(&windows, &psi, &voices, &settings);
        let paths = plain::forward_backward(&log_emissions, &priors, settings.loop_probability);
        assert_close(bound, plain::bound(&paths, &voices, &settings));
        priors = plain::priors(&paths);
        responsibilities = paths.responsibilities;
    }
    assert!(fit.responsibilities.relative_error(&responsibilities) < 1e-9);
}

#[test]
fn the_bound_never_falls() {
    let mut iterations = 0;
    for seed in 0..60 {
        let mut stream = random::stream(seed, "settings");
        let speakers = 1 + seed as usize % 5;
        let Conversation { windows, psi, .. } =
            Conversation::new(seed, speakers, 12, 10, stream.random_range(0.1..9.0));
        let mut settings = Settings::default();
        settings.fa = stream.random_range(0.05..1.0);
        settings.fb = stream.random_range(0.5..20.0);
        settings.loop_probability = [0.0, 0.7, 0.99][seed as usize % 3];
        let start: Vec<usize> = (0..windows.rows()).map(|_| stream.random_range(0..8u32) as usize).collect();
        let bounds = Vbx::new(&windows, &psi, &settings).fit(&start).bounds;
        assert!(bounds.windows(2).all(|pair| pair[1] >= pair[0] - 1e-6), "{seed}: {bounds:?}");
        iterations += bounds.len();
    }
    assert!(iterations > 400, "{iterations}");
}

#[test]
fn with_one_speaker_and_unit_weights_the_bound_is_the_exact_evidence() {
    let Conversation { windows, psi, labels } = Conversation::new(1, 1, 1, 7, 2.0);
    let mut settings = Settings::default();
    settings.fa = 1.0;
    settings.fb = 1.0;
    // In each direction, the seven values are Gaussian with the covariance I + ψ11ᵀ.
    let mut evidence = 0.0;
    for (values, psi) in windows.transpose().iter_rows().zip(&psi) {
        let sum: f64 = values.iter().sum();
        let squares: f64 = values.iter().map(|value| value * value).sum();
        let determinant = 1.0 + 7.0 * psi;
        evidence -=
            0.5 * (7.0 * std::f64::consts::TAU.ln() + determinant.ln() + squares - psi * sum * sum / determinant);
    }
    assert_close(Vbx::new(&windows, &psi, &settings).fit(&labels).bounds[0], evidence);
}

#[test]
fn a_speakers_term_is_all_of_the_bound_that_depends_on_their_voice() {
    let Conversation { windows, psi, labels } = Conversation::new(1, 1, 1, 30, 2.0);
    let settings = Settings::default();
    let bound = |psi: &[f64]| Vbx::new(&windows, psi, &settings).fit(&labels).bounds[0];
    let term = plain::speaker_term(30.0, &windows.sum_row(), &psi, &settings);
    assert_close(term, bound(&psi) - bound(&vec![0.0; psi.len()]));
}
