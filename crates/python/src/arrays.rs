//! NumPy's arrays as matrices, and back.

use std::ops::Range;

use anyhow::{Result, ensure};
use ivlab_math::{Matrix, Real};
use numpy::{Element, IntoPyArray, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use rayon::prelude::*;

/// Sums of the squares of larger values could overflow in single precision.
const LARGEST_VALUE: f64 = 1e15;
const VALUES_PER_TASK: usize = 1 << 16;

/// A matrix that Python owns, in row-major order.
#[derive(FromPyObject)]
pub(crate) enum Floats<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
}

#[derive(Clone, Copy)]
enum Values<'a> {
    Single(&'a [f32]),
    Double(&'a [f64]),
}

/// A view of [`Floats`] that can be used without the GIL.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    /// What messages call it.
    name: &'static str,
    pub rows: usize,
    pub cols: usize,
    values: Values<'a>,
}

impl Floats<'_> {
    pub(crate) fn view(&self, name: &'static str) -> PyResult<View<'_>> {
        let (shape, values) = match self {
            Self::Single(array) => (array.shape(), Values::Single(array.as_slice()?)),
            Self::Double(array) => (array.shape(), Values::Double(array.as_slice()?)),
        };
        Ok(View { name, rows: shape[0], cols: shape[1], values })
    }
}

/// The view of an array that may be absent.
pub(crate) fn optional_view<'a>(array: &'a Option<Floats<'_>>, name: &'static str) -> PyResult<Option<View<'a>>> {
    array.as_ref().map(|array| array.view(name)).transpose()
}

impl View<'_> {
    /// Fails unless each row has `cols` values.
    pub(crate) fn with_cols(self, cols: usize) -> Result<Self> {
        let Self { name, cols: found, .. } = self;
        ensure!(
            found == cols,
            "`{name}` has rows of {found} values, and they must have {cols}\n  help: check its shape"
        );
        Ok(self)
    }

    /// Fails unless there are so many rows.
    pub(crate) fn with_rows(self, rows: usize) -> Result<Self> {
        let Self { name, rows: found, .. } = self;
        ensure!(found == rows, "`{name}` has {found} rows, and it must have {rows}\n  help: check its shape");
        Ok(self)
    }

    /// A copy, which is refused if a value is NaN, infinite or enormous.
    pub(crate) fn to_matrix<T: Real>(self) -> Result<Matrix<T>> {
        self.select(0..self.rows)
    }

    /// The same for some of the rows.
    pub(crate) fn select<T: Real>(self, rows: Range<usize>) -> Result<Matrix<T>> {
        let mut matrix = Matrix::zeros(rows.len(), self.cols);
        let places = rows.start * self.cols..rows.end * self.cols;
        let is_usable = match self.values {
            Values::Single(values) => copy(&values[places], matrix.as_mut_slice()),
            Values::Double(values) => copy(&values[places], matrix.as_mut_slice()),
        };
        require_usable(is_usable, self.name)?;
        Ok(matrix)
    }
}

/// Returns whether every value is usable.
fn copy<S: Real, T: Real>(source: &[S], target: &mut [T]) -> bool {
    let tasks = source.par_chunks(VALUES_PER_TASK).zip(target.par_chunks_mut(VALUES_PER_TASK));
    tasks.all(|(source, target)| {
        for (target, source) in target.iter_mut().zip(source) {
            *target = T::from_f64((*source).into());
        }
        are_usable(source)
    })
}

fn are_usable<T: Real>(values: &[T]) -> bool {
    // Without an early exit, the loop becomes vector code.
    values.iter().fold(true, |so_far, &value| so_far & (value.into().abs() <= LARGEST_VALUE))
}

/// Refuses NaN, infinite and enormous values, without a copy.
pub(crate) fn check<T: Real>(values: &[T], name: &str) -> Result<()> {
    require_usable(values.par_chunks(VALUES_PER_TASK).all(are_usable), name)
}

fn require_usable(is_usable: bool, name: &str) -> Result<()> {
    ensure!(
        is_usable,
        "`{name}` holds NaN, inf or a value beyond ±{LARGEST_VALUE:e}\n  help: remove or mend those rows"
    );
    Ok(())
}

/// Hands a matrix to NumPy without a copy.
pub(crate) fn to_numpy<T: Element + Copy + Default>(py: Python<'_>, matrix: Matrix<T>) -> PyResult<Bound<'_, PyAny>> {
    let shape = [matrix.rows(), matrix.cols()];
    Ok(matrix.into_vec().into_pyarray(py).reshape(shape)?.into_any())
}
