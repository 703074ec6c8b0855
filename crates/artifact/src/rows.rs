//! Matrices too large to hold at once.

use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use ivlab_math::Matrix;
use ivlab_math::parallel::blocks;
use ndarray::ArrayView2;

use crate::cached::RowCheck;
use crate::error::root_cause;
use crate::{Element, Error, Group, Result};

/// A long read is made in pieces of this size, which stay in the CPU's cache.
const PIECE_BYTES: usize = 1 << 19;

/// A stored matrix, written or read in blocks of rows. Drop it before [`Writer::finish`](crate::Writer::finish).
pub struct Rows<T> {
    dataset: hdf5::Dataset,
    rows: usize,
    cols: usize,
    path: Arc<Path>,
    check: Option<Arc<RowCheck>>,
    element: PhantomData<T>,
}

impl<T: Element> Rows<T> {
    pub(crate) fn new(dataset: hdf5::Dataset, rows: usize, cols: usize, group: &Group) -> Self {
        Self { dataset, rows, cols, path: group.path.clone(), check: group.row_check.clone(), element: PhantomData }
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// Appends whole rows, given one after another.
    pub fn append(&mut self, values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let added = values.len().div_ceil(self.cols.max(1));
        let block =
            ArrayView2::from_shape((added, self.cols), values).map_err(|error| Error::unwritable(&self.path, error))?;
        let end = self.rows + added;
        let outcome =
            self.dataset.resize((end, self.cols)).and_then(|()| self.dataset.write_slice(block, (self.rows..end, ..)));
        self.rows = end;
        outcome.map_err(|error| Error::unwritable(&self.path, root_cause(&error)))
    }

    /// Reads a range of rows.
    pub fn read(&self, rows: Range<usize>) -> Result<Matrix<T>> {
        if rows.len() * self.cols * size_of::<T>() <= 8 * PIECE_BYTES {
            return self.read_piece(rows);
        }
        let mut matrix = Matrix::with_room(rows.len(), self.cols);
        self.read_onto(rows, &mut matrix)?;
        Ok(matrix)
    }

    /// Appends a range of rows to `matrix`.
    ///
    /// # Panics
    /// If that has another number of columns.
    pub fn read_onto(&self, rows: Range<usize>, matrix: &mut Matrix<T>) -> Result<()> {
        // The library allocates what it reads in small pages. For a long read, the page faults would cost more than
        // copying the rows from small pieces.
        let bytes_per_row = (self.cols * size_of::<T>()).max(1);
        for piece in blocks(rows.len(), (PIECE_BYTES / bytes_per_row).max(1)) {
            let first = rows.start + piece.start;
            matrix.append(&self.read_piece(first..first + piece.len())?);
        }
        Ok(())
    }

    fn read_piece(&self, rows: Range<usize>) -> Result<Matrix<T>> {
        if let Some(check) = &self.check {
            check.require()?;
        }
        if rows.is_empty() {
            return Ok(Matrix::zeros(0, self.cols));
        }
        let block =
            self.dataset.read_slice_2d((rows.clone(), ..)).map_err(|error| Error::unreadable(&self.path, error))?;
        let (values, _) = block.into_raw_vec_and_offset();
        Ok(Matrix::from_vec(rows.len(), self.cols, values))
    }
}
