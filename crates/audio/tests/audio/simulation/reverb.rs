//! Simulated and measured rooms.

use ivlab_audio::Audio;
use ivlab_audio::simulation::Pool;

use super::measure::{decibels, energy, mean, octave, rt60, snr};
use super::{RATE, Shelf, assert_near, click, hiss, simulate, simulation};

/// The direct path and the reflections of several rooms, apart.
fn rooms(settings: &str, rate: u32) -> Vec<(f32, Vec<f32>)> {
    let click = click(0, 3 * rate as usize / 2, rate);
    let room = |seed| {
        let mut response = simulate(settings, &click, seed);
        (std::mem::take(&mut response[0]), response)
    };
    (0..10).map(room).collect()
}

#[test]
fn rooms_have_their_rt60_and_treble_dies_sooner() {
    for (rate, wanted) in [(16_000, 0.25), (16_000, 1.0), (44_100, 0.5)] {
        let rooms = rooms(&format!("reverb.rt60 = {wanted}"), rate);
        let times = |hertz| rooms.iter().map(|(_, tail)| rt60(&octave(tail, hertz, rate), rate)).collect::<Vec<_>>();
        assert_near(mean(&times(700.0)), wanted, 0.1 * wanted);
        assert!(times(700.0).iter().all(|time| (time / wanted - 1.0).abs() < 0.35), "{:?}", times(700.0));
        assert!(mean(&times(6000.0)) < 0.88 * wanted, "{:?}", times(6000.0));
    }
}

#[test]
fn rooms_have_their_direct_ratio() {
    for (rate, wanted) in [(8000, 10.0), (16_000, -5.0), (48_000, 3.0)] {
        let unit = energy(&octave(&click(0, 4000, rate).samples, 700.0, rate));
        let ratio = |(direct, tail): &(f32, Vec<f32>)| {
            decibels(unit * f64::from(direct * direct) / energy(&octave(tail, 700.0, rate)))
        };
        let rooms = rooms(&format!("reverb = {{ rt60 = 0.5, direct_ratio = {wanted} }}"), rate);
        assert_near(mean(&rooms.iter().map(ratio).collect::<Vec<_>>()), wanted, 1.0);
    }
}

#[test]
fn early_reflections_are_sparse_and_late_ones_dense() {
    // Gaussian noise has a kurtosis of 3.
    let kurtosis = |taps: &[f32]| {
        taps.len() as f64 * taps.iter().map(|&tap| f64::from(tap).powi(4)).sum::<f64>() / energy(taps).powi(2)
    };
    let rooms = rooms("reverb.rt60 = 1", RATE);
    let early: Vec<f64> = rooms.iter().map(|(_, tail)| kurtosis(&tail[..400])).collect();
    let late: Vec<f64> = rooms.iter().map(|(_, tail)| kurtosis(&tail[4000..4400])).collect();
    assert!(mean(&early) > 15.0, "{early:?}");
    assert_near(mean(&late), 3.0, 0.5);
}

#[test]
fn a_room_keeps_the_level_and_the_length() {
    let dry = hiss(20_000, RATE);
    let wet = simulate("reverb.direct_ratio = -10", &dry, 1);
    assert_near(decibels(energy(&wet) / energy(&dry.samples)), 0.0, 0.001);
    assert!(snr(&wet, &dry.samples) < 3.0);
}

#[test]
fn a_measured_room_is_convolved_and_aligned_at_its_direct_path() {
    // The direct path is at tap 300, and a reflection is louder.
    let taps = [(290, 1.0), (300, -6.0), (420, 8.0), (1999, 2.0)];
    let mut response = vec![0.0; 2000];
    for (tap, value) in taps {
        response[tap] = value;
    }
    let rooms = Shelf(Pool::Rooms, vec![Audio::new(response, RATE)]);
    for length in [1, 100, 6193, 30_000] {
        let dry = hiss(length, RATE);
        let heard = |index: usize, tap| (index + 300).checked_sub(tap).and_then(|at| dry.samples.get(at));
        let sum = |index| taps.iter().map(|&(tap, value)| value * heard(index, tap).unwrap_or(&0.0)).sum();
        let mut expected: Vec<f32> = (0..length).map(sum).collect();
        let gain = (energy(&dry.samples) / energy(&expected)).sqrt() as f32;
        expected.iter_mut().for_each(|sample| *sample *= gain);
        let wet = simulation("reverb.folder = 'rooms'").apply(&dry, 0, &rooms).unwrap();
        assert!(snr(&wet.samples, &expected) > 100.0, "{length}");
    }
}
