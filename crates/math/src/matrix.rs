//! The dense matrix that stages exchange.

use std::ops::{Index, IndexMut, Range};

use faer::{MatMut, MatRef};

use crate::{Real, Write, multiply, pages};

/// A dense row-major matrix. Rows are observations, as in HDF5 and NumPy.
///
/// Like slices, its methods panic on an index out of range or on shapes that do not agree.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Matrix<T> {
    rows: usize,
    cols: usize,
    values: Vec<T>,
}

impl<T: Copy + Default> Matrix<T> {
    /// A matrix of zeros.
    pub fn zeros(rows: usize, cols: usize) -> Self {
        let mut values = vec![T::default(); rows * cols];
        pages::prefer_huge(&mut values);
        Self { rows, cols, values }
    }

    /// A matrix without rows, with room to append `rows` of them.
    pub fn with_room(rows: usize, cols: usize) -> Self {
        let mut values = Vec::with_capacity(rows * cols);
        pages::prefer_huge(&mut values);
        Self { rows: 0, cols, values }
    }

    /// Wraps `values`, which hold one row after another.
    pub fn from_vec(rows: usize, cols: usize, values: Vec<T>) -> Self {
        assert_eq!(values.len(), rows * cols, "a {rows} × {cols} matrix needs that many values");
        Self { rows, cols, values }
    }

    /// Fills a matrix row by row from `value(row, col)`.
    pub fn from_fn(rows: usize, cols: usize, mut value: impl FnMut(usize, usize) -> T) -> Self {
        let mut values = Vec::with_capacity(rows * cols);
        for row in 0..rows {
            values.extend((0..cols).map(|col| value(row, col)));
        }
        Self { rows, cols, values }
    }

    /// Stacks rows of length `cols`.
    pub fn from_rows<R: AsRef<[T]>>(cols: usize, rows: impl IntoIterator<Item = R>) -> Self {
        let rows = rows.into_iter();
        let mut matrix = Self::with_room(rows.size_hint().0, cols);
        for row in rows {
            matrix.push_row(row.as_ref());
        }
        matrix
    }

    /// A column vector: a matrix with one value in each row.
    pub fn column(values: &[T]) -> Self {
        Self::from_vec(values.len(), 1, values.to_vec())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.cols
    }

    /// One row.
    #[inline]
    pub fn row(&self, row: usize) -> &[T] {
        &self.values[row * self.cols..][..self.cols]
    }

    /// One row, to change.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.values[row * self.cols..][..self.cols]
    }

    /// The rows in order.
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        (0..self.rows).map(|row| self.row(row))
    }

    /// The rows in order, to change. A matrix without columns yields none.
    pub fn iter_rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        self.values.chunks_exact_mut(self.cols.max(1))
    }

    /// All values, one row after another.
    pub fn as_slice(&self) -> &[T] {
        &self.values
    }

    /// All values, to change.
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// Gives up the values, one row after another.
    pub fn into_vec(self) -> Vec<T> {
        self.values
    }

    /// Appends one row.
    pub fn push_row(&mut self, row: &[T]) {
        assert_eq!(row.len(), self.cols, "a new row must be as long as the others");
        self.values.extend_from_slice(row);
        self.rows += 1;
    }

    /// Appends the rows of `other`.
    pub fn append(&mut self, other: &Self) {
        assert_eq!(other.cols, self.cols, "new rows must be as long as the others");
        self.values.extend_from_slice(&other.values);
        self.rows += other.rows;
    }

    /// A copy of the given rows, in the given order.
    pub fn select_rows(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        Self::from_rows(self.cols, rows.into_iter().map(|row| self.row(row)))
    }

    /// A copy of a range of columns.
    pub fn select_cols(&self, cols: Range<usize>) -> Self {
        Self::from_rows(cols.len(), self.iter_rows().map(|row| &row[cols.clone()]))
    }

    /// The transpose, as a copy.
    pub fn transpose(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |row, col| self[(col, row)])
    }

    /// Applies `function` to every value.
    pub fn map<U>(&self, function: impl FnMut(T) -> U) -> Matrix<U> {
        Matrix { rows: self.rows, cols: self.cols, values: self.values.iter().copied().map(function).collect() }
    }

    /// A faer view, for [`multiply`].
    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_row_major_slice(&self.values, self.rows, self.cols)
    }

    /// A faer view to write through.
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::from_row_major_slice_mut(&mut self.values, self.rows, self.cols)
    }
}

impl<T: Real> Matrix<T> {
    /// The identity of order `size`.
    pub fn identity(size: usize) -> Self {
        Self::from_diagonal(&vec![T::from_f64(1.0); size])
    }

    /// A square matrix with the given diagonal.
    pub fn from_diagonal(diagonal: &[T]) -> Self {
        Self::from_fn(diagonal.len(), diagonal.len(), |row, col| if row == col { diagonal[row] } else { T::default() })
    }

    /// The product of two views.
    pub fn product(left: MatRef<'_, T>, right: MatRef<'_, T>) -> Self {
        let mut out = Self::zeros(left.nrows(), right.ncols());
        multiply(out.view_mut(), Write::Replace, left, right);
        out
    }

    /// `self · other`
    pub fn dot(&self, other: &Self) -> Self {
        Self::product(self.view(), other.view())
    }

    /// `self · otherᵀ`
    pub fn dot_transposed(&self, other: &Self) -> Self {
        Self::product(self.view(), other.view().transpose())
    }

    /// `selfᵀ · other`
    pub fn transposed_dot(&self, other: &Self) -> Self {
        Self::product(self.view().transpose(), other.view())
    }

    /// The same values in another precision.
    pub fn cast<U: Real>(&self) -> Matrix<U> {
        self.map(|value| U::from_f64(value.into()))
    }

    /// `self += weight · other`
    pub fn add_scaled(&mut self, weight: T, other: &Self) {
        assert_eq!((self.rows, self.cols), (other.rows, other.cols), "a sum needs equal shapes");
        for (sum, &value) in self.values.iter_mut().zip(&other.values) {
            *sum = *sum + weight * value;
        }
    }

    /// Lays these rows side by side: one for each value of `pattern` that is not zero, and zeros for each other.
    /// The result has a row for each row of `pattern`.
    #[doc(hidden)]
    pub fn spread_over(&self, pattern: &Self) -> Self {
        let mut spread = Self::zeros(pattern.rows, pattern.cols * self.cols);
        let places = spread.values.chunks_exact_mut(self.cols.max(1)).zip(&pattern.values);
        let occupied = places.filter(|&(_, &value)| value != T::default());
        for ((place, _), row) in occupied.zip(self.iter_rows()) {
            place.copy_from_slice(row);
        }
        spread
    }

    /// `self + other`
    pub fn plus(&self, other: &Self) -> Self {
        let mut sum = self.clone();
        sum.add_scaled(T::from_f64(1.0), other);
        sum
    }

    /// `self − other`
    pub fn minus(&self, other: &Self) -> Self {
        let mut difference = self.clone();
        difference.add_scaled(T::from_f64(-1.0), other);
        difference
    }

    /// `factor · self`
    pub fn scaled(&self, factor: T) -> Self {
        self.map(|value| value * factor)
    }

    /// The diagonal.
    pub fn diagonal(&self) -> Vec<T> {
        (0..self.rows.min(self.cols)).map(|index| self[(index, index)]).collect()
    }

    /// The sum of the diagonal.
    pub fn trace(&self) -> f64 {
        self.diagonal().into_iter().map(Into::<f64>::into).sum()
    }

    /// Whether no value is infinite or NaN.
    pub fn is_finite(&self) -> bool {
        // Only a finite value times zero is zero. This test needs no wider type and no branch.
        self.values.iter().fold(true, |finite, &value| finite & (value * T::default() == T::default()))
    }

    /// The sum of the rows.
    pub fn sum_row(&self) -> Vec<f64> {
        let mut sums = vec![0.0; self.cols];
        for row in self.iter_rows() {
            for (sum, &value) in sums.iter_mut().zip(row) {
                *sum += value.into();
            }
        }
        sums
    }

    /// The mean of the rows; zeros if there are none.
    pub fn mean_row(&self) -> Vec<f64> {
        let count = self.rows.max(1) as f64;
        self.sum_row().iter().map(|sum| sum / count).collect()
    }

    /// A copy with `center` subtracted from every row.
    pub fn centered(&self, center: &[f64]) -> Self {
        assert_eq!(center.len(), self.cols, "the centre must be as long as a row");
        Self::from_fn(self.rows, self.cols, |row, col| T::from_f64(self[(row, col)].into() - center[col]))
    }

    /// `‖self − reference‖ / ‖reference‖` in the Frobenius norm.
    pub fn relative_error<U: Real>(&self, reference: &Matrix<U>) -> f64 {
        assert_eq!((self.rows, self.cols), (reference.rows, reference.cols), "a comparison needs equal shapes");
        let mut squared_error = 0.0;
        let mut squared_norm = 0.0;
        for (&value, &expected) in self.values.iter().zip(&reference.values) {
            let value: f64 = value.into();
            let expected: f64 = expected.into();
            squared_error += (value - expected).powi(2);
            squared_norm += expected * expected;
        }
        if squared_error == 0.0 { 0.0 } else { (squared_error / squared_norm).sqrt() }
    }
}

impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    #[inline]
    fn index(&self, (row, col): (usize, usize)) -> &T {
        &self.values[row * self.cols..][..self.cols][col]
    }
}

impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    #[inline]
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut T {
        &mut self.values[row * self.cols..][..self.cols][col]
    }
}
