//! From a recording's windows to their speakers.

use std::collections::HashMap;
use std::ops::Range;

use ivlab_math::Matrix;
use ivlab_math::parallel::split_evenly;
use rayon::prelude::*;

use crate::agglomerative::Tree;
use crate::merging::Clusters;
use crate::{Error, MOST_SPEAKERS, Settings, SpeakerCount, Vbx};

/// Agglomerative clustering takes time and memory in the square of its windows, so it is given at most so many at once.
/// That is six minutes of speech.
const WINDOWS_PER_PART: usize = 1500;
/// How often `Fb` is halved in search of more speakers.
const HALVINGS: usize = 8;

/// One recording's windows, in the order of time, with their agglomerative clustering.
#[derive(Debug)]
pub struct Clusterer {
    coordinates: Matrix<f64>,
    psi: Vec<f64>,
    parts: Vec<(Range<usize>, Tree)>,
}

impl Clusterer {
    /// Each window is a row of both matrices. Cosines are taken between the `vectors`. The `coordinates` are those of a
    /// PLDA whose within-speaker covariance is I, and whose between-speaker covariance is `diag(psi)`. Of the `settings`,
    /// only `threshold_offset` and `recentering` count here.
    pub fn new(
        vectors: &Matrix<f64>,
        coordinates: &Matrix<f64>,
        psi: &[f64],
        settings: &Settings,
    ) -> Result<Self, Error> {
        settings.validate()?;
        let fits = vectors.rows() == coordinates.rows() && coordinates.cols() == psi.len();
        let has_variances = psi.iter().all(|&variance| variance >= 0.0 && variance.is_finite());
        if !(fits && has_variances && vectors.is_finite() && coordinates.is_finite()) {
            return Err(Error::Embeddings);
        }
        let mut spans = Vec::new();
        let mut channel = vec![0.0; psi.len()];
        if vectors.rows() > 0 {
            spans.extend(split_evenly(vectors.rows(), vectors.rows().div_ceil(WINDOWS_PER_PART)));
            channel = coordinates.mean_row().iter().map(|mean| settings.recentering * mean).collect();
        }
        let part =
            |span: Range<usize>| (span.clone(), Tree::new(&vectors.select_rows(span), settings.threshold_offset));
        Ok(Self {
            coordinates: coordinates.centered(&channel),
            psi: psi.to_vec(),
            parts: spans.into_par_iter().map(part).collect(),
        })
    }

    /// Each window's speaker, numbered from 0 in the order of their first windows. There are fewer speakers than `count`
    /// asks for only if there are fewer windows.
    pub fn labels(&self, settings: &Settings, count: SpeakerCount) -> Result<Vec<usize>, Error> {
        settings.validate()?;
        let mut settings = settings.clone();
        for _ in 0..=HALVINGS {
            let labels = self.by_vbx(&settings, count);
            if speakers(&labels) >= count.least() {
                return Ok(labels);
            }
            settings.fb /= 2.0;
        }
        let cuts: Vec<Vec<usize>> = self.parts.iter().map(|(_, tree)| tree.cut(count.least())).collect();
        Ok(self.linked(&cuts, &settings, count.least(), count.least()))
    }

    /// VBx finds the speakers of each part. Those are linked, and VBx then runs on the whole.
    fn by_vbx(&self, settings: &Settings, count: SpeakerCount) -> Vec<usize> {
        let of_part = |(span, tree): &(Range<usize>, Tree)| {
            let start = renumbered(&tree.cut(tree.clusters.max(count.least())));
            Vbx::new(&self.coordinates.select_rows(span.clone()), &self.psi, settings).fit(&start).labels()
        };
        let by_part: Vec<Vec<usize>> = self.parts.par_iter().map(of_part).collect();
        let linked = match &by_part[..] {
            // With one part there is nothing to link, so VBx's own answer stands unless it has too many speakers.
            [only] if !settings.merge => {
                let labels = renumbered(only);
                if speakers(&labels) <= count.most() {
                    return labels;
                }
                self.linked(&by_part, settings, count.most(), count.most())
            }
            _ => self.linked(&by_part, settings, count.least(), count.most()),
        };
        let refined = renumbered(&Vbx::new(&self.coordinates, &self.psi, settings).fit(&linked).labels());
        if speakers(&refined) >= count.least() { refined } else { linked }
    }

    fn linked(&self, by_part: &[Vec<usize>], settings: &Settings, least: usize, most: usize) -> Vec<usize> {
        let mut clusters = Clusters::new(&self.coordinates, &self.psi, settings);
        for ((span, _), labels) in self.parts.iter().zip(by_part) {
            clusters.add(span.start, labels);
            clusters.merge(least, MOST_SPEAKERS);
        }
        clusters.merge(least, most);
        renumbered(&clusters.labels())
    }
}

/// The same clusters, numbered in the order in which they appear.
fn renumbered(labels: &[usize]) -> Vec<usize> {
    let mut numbers = HashMap::new();
    let number = |&label: &usize| {
        let next = numbers.len();
        *numbers.entry(label).or_insert(next)
    };
    labels.iter().map(number).collect()
}

/// For labels that are [`renumbered`].
fn speakers(labels: &[usize]) -> usize {
    labels.iter().max().map_or(0, |last| last + 1)
}
