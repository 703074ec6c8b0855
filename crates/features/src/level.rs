//! Makes features independent of a recording's gain.

use ivlab_math::Matrix;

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
