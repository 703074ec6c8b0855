//! The vector loops between the matrix products.

use ivlab_numeric::{Matrix, simd};
use pulp::{Simd, WithSimd};

/// One frame's share in one component.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    pub(crate) frame: u32,
    pub(crate) component: u32,
    pub(crate) weight: f32,
}

/// Writes `[1, x, x²]` for each frame, with `x` measured from `center`.
pub(crate) struct Expand<'a> {
    pub(crate) frames: &'a [f32],
    pub(crate) center: &'a [f32],
    pub(crate) expanded: &'a mut Matrix<f32>,
}

impl WithSimd for Expand<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let dim = self.center.len();
        for (frame, row) in self.frames.chunks_exact(dim).zip(self.expanded.iter_rows_mut()) {
            row[0] = 1.0;
            let (linear, squared) = row[1..].split_at_mut(dim);
            for (((value, center), linear), squared) in frame.iter().zip(self.center).zip(linear).zip(squared) {
                *linear = value - center;
                *squared = *linear * *linear;
            }
        }
    }
}

/// Turns rows of log-densities into posteriors, and returns the sum of the frames' log-likelihoods.
/// With a positive `min_posterior`, the posteriors that survive it are also listed in `shares`.
pub(crate) struct Posteriors<'a> {
    pub(crate) rows: &'a mut [f32],
    pub(crate) components: usize,
    pub(crate) min_posterior: f32,
    pub(crate) shares: &'a mut Vec<Share>,
}

impl WithSimd for Posteriors<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        self.shares.clear();
        let mut log_likelihood = 0.0;
        for (frame, row) in self.rows.chunks_exact_mut(self.components).enumerate() {
            log_likelihood += f64::from(simd::softmax(simd, row));
            if self.min_posterior == 0.0 {
                continue;
            }
            let first = self.shares.len();
            list_shares(row, self.min_posterior, frame, self.shares);
            if self.shares.len() == first {
                list_shares(row, simd::max(simd, row), frame, self.shares);
            }
            let kept = &mut self.shares[first..];
            let scale = kept.iter().map(|share| share.weight).sum::<f32>().recip();
            kept.iter_mut().for_each(|share| share.weight *= scale);
        }
        log_likelihood
    }
}

/// Few values pass, so they are found from a bit mask and not by a branch for each.
#[inline(always)]
fn list_shares(row: &[f32], least: f32, frame: usize, shares: &mut Vec<Share>) {
    let share = |component: usize| Share { frame: frame as u32, component: component as u32, weight: row[component] };
    let (words, tail) = row.as_chunks::<64>();
    for (word, values) in words.iter().enumerate() {
        let mut flags = [0u8; 64];
        for (flag, &value) in flags.iter_mut().zip(values) {
            *flag = u8::from(value >= least);
        }
        let mut mask = 0;
        for (byte, &eight) in flags.as_chunks::<8>().0.iter().enumerate() {
            // The product moves the low bit of each of eight bytes into the top byte.
            mask |= (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * byte);
        }
        while mask != 0 {
            shares.push(share(word * 64 + mask.trailing_zeros() as usize));
            mask &= mask - 1;
        }
    }
    shares.extend((row.len() - tail.len()..row.len()).filter(|&component| row[component] >= least).map(share));
}

/// Adds the leading columns of each share's frame to its component's row of `sums`.
pub(crate) struct AddShares<'a> {
    pub(crate) shares: &'a [Share],
    pub(crate) expanded: &'a Matrix<f32>,
    pub(crate) sums: &'a mut Matrix<f32>,
}

impl WithSimd for AddShares<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let width = self.sums.cols();
        for share in self.shares {
            let frame = &self.expanded.row(share.frame as usize)[..width];
            simd::add_scaled(simd, self.sums.row_mut(share.component as usize), share.weight, frame);
        }
    }
}

/// Fills `best` with the indices and values of the `count` largest of `values`, largest first.
pub(crate) fn select_best(values: &[f32], count: usize, best: &mut Vec<(usize, f32)>) {
    best.clear();
    for (index, &value) in values.iter().enumerate() {
        if best.len() == count {
            if value <= best[count - 1].1 {
                continue;
            }
            best.pop();
        }
        let place = best.iter().rposition(|&(_, other)| other >= value).map_or(0, |above| above + 1);
        best.insert(place, (index, value));
    }
}

/// Sorts shares by component, and yields each component's run of them.
pub(crate) fn by_component(shares: &mut [Share]) -> impl Iterator<Item = (usize, &[Share])> {
    shares.sort_unstable_by_key(|share| (u64::from(share.component) << 32) | u64::from(share.frame));
    shares.chunk_by(|a, b| a.component == b.component).map(|run| (run[0].component as usize, run))
}
