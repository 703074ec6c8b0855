//! Times in Rust the calls that `benches/peers/python-race.py` makes from Python, on the same arrays.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use ivlab_benches::seconds;
use ivlab_gmm::Ubm;
use ivlab_math::Matrix;
use ivlab_plda_core::Enrollments;
use ivlab_plda_msr::{SimplifiedModel, SimplifiedSettings};

/// A file holds little-endian f32 values, one row after another.
#[derive(Parser)]
enum Work {
    /// Train a UBM with the settings in `json`
    Ubm { file: PathBuf, dim: usize, json: String },
    /// Train a simplified PLDA on consecutive speakers, and score the first rows against themselves
    Plda { file: PathBuf, dim: usize, rank: usize, per_speaker: usize, scored_rows: usize },
}

fn read(file: PathBuf, dim: usize) -> Result<Matrix<f32>> {
    let values: Vec<f32> = std::fs::read(file)?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    Ok(Matrix::from_vec(values.len() / dim, dim, values))
}

fn main() -> Result<()> {
    let time = match Work::parse() {
        Work::Ubm { file, dim, json } => {
            let frames = read(file, dim)?;
            let settings = serde_json::from_str(&json)?;
            let report = |_| Ok::<(), ivlab_gmm::Error>(());
            seconds(|| Ubm::train(frames.as_slice(), dim, &settings, 1, report).expect("the UBM trains"))
        }
        Work::Plda { file, dim, rank, per_speaker, scored_rows } => {
            let vectors: Matrix<f64> = read(file, dim)?.cast();
            let speakers: Vec<usize> = (0..vectors.rows()).map(|row| row / per_speaker).collect();
            let test = vectors.select_rows(0..scored_rows);
            let enrolled = Enrollments::single(test.clone());
            seconds(|| {
                let trained =
                    SimplifiedModel::train(&SimplifiedSettings::default().with_rank(rank), &vectors, &speakers, 1);
                let (model, _) = trained.expect("the PLDA trains");
                ivlab_scoring::score_matrix(&model.prepare(&enrolled, &test))
            })
        }
    };
    println!("{time}");
    Ok(())
}
