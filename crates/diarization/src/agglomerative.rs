//! VBx's start: average-linkage clustering on cosines.

use ivlab_math::Matrix;
use kodama::{Dendrogram, Method, linkage};

/// The two Gaussians are fitted to a histogram of the cosines with so many bins, by so many iterations.
const BINS: usize = 4000;
const ITERATIONS: usize = 20;

/// The order in which some windows merge.
#[derive(Debug)]
pub(crate) struct Tree {
    dendrogram: Dendrogram<f64>,
    windows: usize,
    /// The number of clusters at which the next merge would fall below the threshold.
    pub(crate) clusters: usize,
}

impl Tree {
    /// For at least one vector.
    pub(crate) fn new(vectors: &Matrix<f64>, threshold_offset: f64) -> Self {
        let cosines = cosines(vectors);
        let threshold = even_odds(cosines.as_slice()) + threshold_offset;
        let windows = vectors.rows();
        let mut distances = Vec::with_capacity(windows * windows / 2);
        for (row, cosines) in cosines.iter_rows().enumerate() {
            distances.extend(cosines[row + 1..].iter().map(|cosine| 1.0 - cosine));
        }
        let dendrogram = linkage(&mut distances, windows, Method::Average);
        let merges = dendrogram.steps().iter().take_while(|step| 1.0 - step.dissimilarity >= threshold).count();
        Self { dendrogram, windows, clusters: windows - merges }
    }

    /// Each window's label, when there are so many clusters. A label may be any number.
    pub(crate) fn cut(&self, clusters: usize) -> Vec<usize> {
        // The clusters are numbered from the windows upward. Each hands its label down to its two parts.
        let merges = &self.dendrogram.steps()[..self.windows.saturating_sub(clusters)];
        let mut labels: Vec<usize> = (0..self.windows + merges.len()).collect();
        for (number, step) in merges.iter().enumerate().rev() {
            labels[step.cluster1] = labels[self.windows + number];
            labels[step.cluster2] = labels[self.windows + number];
        }
        labels.truncate(self.windows);
        labels
    }
}

fn cosines(vectors: &Matrix<f64>) -> Matrix<f64> {
    let mut directions = vectors.clone();
    for vector in directions.iter_rows_mut() {
        let length = vector.iter().map(|value| value * value).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        vector.iter_mut().for_each(|value| *value /= length);
    }
    directions.dot_transposed(&directions)
}

/// The cosine at which two Gaussians with one variance, fitted to all the cosines, are equally probable.
/// It is −∞ if the cosines are all alike.
fn even_odds(cosines: &[f64]) -> f64 {
    let mut shares = vec![0.0; BINS + 1];
    for cosine in cosines {
        let bin = (0.5 * (cosine + 1.0) * BINS as f64 + 0.5) as usize;
        shares[bin.min(BINS)] += 1.0 / cosines.len() as f64;
    }
    let mean_of = |value: &dyn Fn(f64) -> f64| -> f64 {
        let occupied = shares.iter().enumerate().filter(|(_, share)| **share > 0.0);
        occupied.map(|(bin, share)| share * value(2.0 * bin as f64 / BINS as f64 - 1.0)).sum()
    };
    let mean = mean_of(&|cosine| cosine);
    let square = mean_of(&|cosine| cosine * cosine);

    // The log odds of the upper Gaussian are `slope · (cosine − threshold)`. The two start a standard deviation from the mean.
    let mut threshold = mean;
    let mut slope = 2.0 / (square - mean * mean).sqrt();
    for _ in 0..ITERATIONS {
        let is_upper = |cosine: f64| 1.0 / (1.0 + (slope * (threshold - cosine)).exp());
        let upper_weight = mean_of(&is_upper);
        let lower_weight = 1.0 - upper_weight;
        let upper = mean_of(&|cosine| is_upper(cosine) * cosine) / upper_weight;
        let lower = (mean - upper_weight * upper) / lower_weight;
        let variance = square - upper_weight * upper * upper - lower_weight * lower * lower;
        slope = (upper - lower) / variance.max(1e-12);
        threshold = 0.5 * (upper + lower) + (lower_weight / upper_weight).ln() / slope;
    }
    if threshold.is_finite() { threshold } else { f64::NEG_INFINITY }
}
