//! Changes to log energies that make features depend less on a recording's gain and on its noise.

use ivlab_math::Matrix;

use crate::mel::floored_log;

/// The mean log energy that speech is brought to. It is that of speech at a usual level, on the 16-bit scale.
const USUAL_LEVEL: f64 = 20.0;

/// Changes the gain, so that the voiced frames have a fixed mean log energy, which is column 0.
pub(crate) fn normalize_level(logs: &mut Matrix<f32>, voiced: &[bool]) {
    let speech = logs.iter_rows().zip(voiced).filter(|(_, voiced)| **voiced);
    let energies: Vec<f64> = speech.map(|(row, _)| f64::from(row[0])).collect();
    if energies.is_empty() {
        return;
    }
    let gain = USUAL_LEVEL - energies.iter().sum::<f64>() / energies.len() as f64;
    for log in logs.as_mut_slice() {
        *log += gain as f32;
    }
}

/// Adds to each column's energies a floor that is `decibels` below their mean. What lies under the floor is what
/// noise and reverberation change most.
pub(crate) fn raise_floor(logs: &mut Matrix<f32>, decibels: f64) {
    let energies = logs.map(f32::exp);
    let share = 10f64.powf(-decibels / 10.0);
    let floors: Vec<f32> = energies.mean_row().into_iter().map(|mean| (share * mean) as f32).collect();
    for (logs, energies) in logs.iter_rows_mut().zip(energies.iter_rows()) {
        for ((log, energy), floor) in logs.iter_mut().zip(energies).zip(&floors) {
            *log = floored_log(energy + floor);
        }
    }
}
