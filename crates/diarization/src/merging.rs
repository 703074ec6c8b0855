//! Merging clusters that have one speaker, by what that adds to VBx's bound.

use ivlab_math::Matrix;

use crate::Settings;
use crate::plain::merging_gain;

struct Cluster {
    windows: Vec<usize>,
    /// The sum of their vectors.
    sum: Vec<f64>,
    /// What the bound would gain if it merged with each earlier cluster.
    gains: Vec<f64>,
}

/// The clusters of some of a recording's windows.
pub(crate) struct Clusters<'a> {
    vectors: &'a Matrix<f64>,
    psi: &'a [f64],
    settings: &'a Settings,
    clusters: Vec<Cluster>,
}

impl<'a> Clusters<'a> {
    pub(crate) fn new(vectors: &'a Matrix<f64>, psi: &'a [f64], settings: &'a Settings) -> Self {
        Self { vectors, psi, settings, clusters: Vec::new() }
    }

    /// Adds a cluster for each of the `labels`, which are those of the windows from `first` on.
    pub(crate) fn add(&mut self, first: usize, labels: &[usize]) {
        let mut order: Vec<usize> = (0..labels.len()).collect();
        order.sort_by_key(|&place| labels[place]);
        for places in order.chunk_by(|&a, &b| labels[a] == labels[b]) {
            let windows: Vec<usize> = places.iter().map(|place| first + place).collect();
            let sum = self.vectors.select_rows(windows.iter().copied()).sum_row();
            self.push(windows, sum);
        }
    }

    fn push(&mut self, windows: Vec<usize>, sum: Vec<f64>) {
        let gain = |other: &Cluster| {
            let both = [(windows.len() as f64, &sum[..]), (other.windows.len() as f64, &other.sum[..])];
            merging_gain(both, self.psi, self.settings)
        };
        let gains = self.clusters.iter().map(gain).collect();
        self.clusters.push(Cluster { windows, sum, gains });
    }

    fn remove(&mut self, place: usize) -> Cluster {
        for later in &mut self.clusters[place + 1..] {
            later.gains.remove(place);
        }
        self.clusters.remove(place)
    }

    /// Merges the best pair while that raises the bound, down to `least` clusters, and in any case down to `most`.
    pub(crate) fn merge(&mut self, least: usize, most: usize) {
        while self.clusters.len() > least.max(1) {
            let mut best = (f64::NEG_INFINITY, 0, 1);
            for (later, cluster) in self.clusters.iter().enumerate() {
                for (earlier, &gain) in cluster.gains.iter().enumerate() {
                    if gain > best.0 {
                        best = (gain, earlier, later);
                    }
                }
            }
            let (gain, earlier, later) = best;
            if gain <= 0.0 && self.clusters.len() <= most {
                return;
            }
            let second = self.remove(later);
            let first = self.remove(earlier);
            self.push([first.windows, second.windows].concat(), added(&first.sum, &second.sum));
        }
    }

    /// Each window's cluster.
    pub(crate) fn labels(&self) -> Vec<usize> {
        let mut labels = vec![0; self.vectors.rows()];
        for (label, cluster) in self.clusters.iter().enumerate() {
            for &window in &cluster.windows {
                labels[window] = label;
            }
        }
        labels
    }
}

fn added(first: &[f64], second: &[f64]) -> Vec<f64> {
    first.iter().zip(second).map(|(first, second)| first + second).collect()
}
