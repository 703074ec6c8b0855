//! Lists of embeddings in HDF5. Measures and uncertainties are stored only where some embedding has them.

use ivlab_artifact::{Group, Result};
use ivlab_math::Matrix;

use super::Embedding;
use super::uncertainty::{load_uncertainties, save_uncertainties};
use crate::measures::{Measures, load_measures, save_measures};

/// Writes embeddings of one row each, as the matrix `vectors`.
pub fn save_vectors(group: &Group, dim: usize, embeddings: &[Embedding]) -> Result<()> {
    let embeddings: Vec<&Embedding> = embeddings.iter().collect();
    group.write_matrix("vectors", &all_rows(dim, &embeddings))?;
    save_details(group, dim, &embeddings)
}

/// Reads what [`save_vectors`] wrote.
pub fn load_vectors(group: &Group) -> Result<Vec<Embedding>> {
    let vectors = group.read_matrix::<f32>("vectors")?;
    let embeddings = vectors.iter_rows().map(|vector| Embedding::new(vector.to_vec())).collect();
    load_details(group, vectors.cols(), embeddings)
}

/// Writes embeddings of any number of rows: all rows in `values`, and where each embedding starts in `offsets`.
pub(crate) fn save_embeddings(group: &Group, dim: usize, embeddings: &[&Embedding]) -> Result<()> {
    let mut offsets = vec![0];
    let mut end = 0;
    for embedding in embeddings {
        end += embedding.values.rows() as u64;
        offsets.push(end);
    }
    group.write_matrix("values", &all_rows(dim, embeddings))?;
    group.write_vector("offsets", &offsets)?;
    save_details(group, dim, embeddings)
}

/// Reads what [`save_embeddings`] wrote, and checks that its rows have `dim` values.
pub(crate) fn load_embeddings(group: &Group, dim: usize) -> Result<Vec<Embedding>> {
    let values = group.read_matrix::<f32>("values")?;
    let offsets = group.read_vector::<u64>("offsets")?;
    let covers_values = offsets.first() == Some(&0) && offsets.last() == Some(&(values.rows() as u64));
    let ascends = offsets.is_sorted_by(|start, end| start < end);
    group.require(covers_values && ascends, "`offsets` does not divide `values` into recordings")?;
    group.require(values.is_finite(), "`values` holds one that is not finite")?;
    group.require(values.cols() == dim, "the recordings do not fit the model")?;

    let spans = offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
    let embeddings = spans.map(|span| Embedding::of_frames(values.select_rows(span))).collect();
    load_details(group, dim, embeddings)
}

fn all_rows(dim: usize, embeddings: &[&Embedding]) -> Matrix<f32> {
    let rows = embeddings.iter().map(|embedding| embedding.values.rows()).sum();
    let mut values = Matrix::with_room(rows, dim);
    for embedding in embeddings {
        values.append(&embedding.values);
    }
    values
}

fn save_details(group: &Group, dim: usize, embeddings: &[&Embedding]) -> Result<()> {
    let measures: Vec<Measures> = embeddings.iter().map(|embedding| embedding.measures).collect();
    save_measures(group, &measures)?;
    save_uncertainties(group, dim, embeddings)
}

fn load_details(group: &Group, dim: usize, mut embeddings: Vec<Embedding>) -> Result<Vec<Embedding>> {
    let all_measures = load_measures(group, embeddings.len())?;
    for (embedding, measures) in embeddings.iter_mut().zip(all_measures) {
        embedding.measures = measures;
    }
    load_uncertainties(group, dim, &mut embeddings)?;
    Ok(embeddings)
}
