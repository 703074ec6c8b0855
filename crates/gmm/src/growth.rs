//! The initial UBM: one Gaussian, split until there are enough.

use std::ops::Range;

use ivlab_math::{Covariances, Matrix, random};
use rand::RngExt;

use crate::pass::Passes;
use crate::{Error, Settings, Ubm};

const LEAST_FRAMES_PER_COMPONENT: usize = 10;
/// The first rounds have few frames, which must still be shared among the threads.
const LEAST_FRAMES_PER_TASK: usize = 4096;
const TASK_FRAMES_PER_COMPONENT: usize = 16;

impl Ubm {
    /// Grows a diagonal mixture on a sample of frames, doubling it and running a few EM iterations in turn.
    /// Each round looks at about `growth_frames` frames a component, spread evenly over `sample`.
    pub fn grow(sample: &Matrix<f32>, settings: &Settings, seed: u64) -> Result<Self, Error> {
        Self::grow_while(sample, settings, seed, || Ok(()))
    }

    /// As [`Ubm::grow`]. An error from `go_on`, which is called before each iteration, ends the work.
    pub(crate) fn grow_while<E: From<Error>>(
        sample: &Matrix<f32>,
        settings: &Settings,
        seed: u64,
        go_on: impl Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        settings.validate()?;
        if sample.rows() < LEAST_FRAMES_PER_COMPONENT * settings.components {
            return Err(Error::TooFewFrames { frames: sample.rows(), components: settings.components }.into());
        }
        let dim = sample.cols();
        let mean = Matrix::from_vec(1, dim, sample.mean_row());
        let identity = Covariances::diagonal(Matrix::from_vec(1, dim, vec![1.0; dim]));
        let start = Self::new(vec![1.0], mean, identity).map_err(|_| Error::NotFinite)?;
        let mut ubm = start.refine(sample, settings, 1, &go_on)?;
        let mut directions = random::stream(seed, "ubm");
        while ubm.components() < settings.components {
            let components = settings.components.min(2 * ubm.components());
            ubm = ubm.split_heaviest(components, || directions.random());
            ubm = ubm.refine(sample, settings, settings.growth_iterations, &go_on)?;
        }
        Ok(ubm)
    }

    /// Some EM iterations, on frames spread evenly over `sample`.
    fn refine<E: From<Error>>(
        mut self,
        sample: &Matrix<f32>,
        settings: &Settings,
        iterations: usize,
        go_on: impl Fn() -> Result<(), E>,
    ) -> Result<Self, E> {
        let used = sample.rows().min(settings.growth_frames * self.components());
        let frames_of =
            |rows: Range<usize>| Ok::<_, Error>(sample.select_rows(rows.map(|row| row * sample.rows() / used)));
        let frames_per_task = LEAST_FRAMES_PER_TASK.max(TASK_FRAMES_PER_COMPONENT * self.components());
        for first in (0..iterations).step_by(settings.shortlist_passes) {
            let passes = Passes::new(&self, settings, used, frames_per_task);
            for _ in first..iterations.min(first + settings.shortlist_passes) {
                go_on()?;
                self = passes.accumulate(&self, settings, frames_of)?.update(&self, settings)?;
            }
        }
        Ok(self)
    }

    /// Splits the heaviest Gaussians in two, until there are `components`.
    fn split_heaviest(&self, components: usize, mut direction: impl FnMut() -> bool) -> Self {
        let mut parents: Vec<usize> = (0..self.components()).collect();
        parents.sort_by(|&a, &b| self.weights[b].total_cmp(&self.weights[a]));
        let sources = || (0..components).map(|component| component % self.components());
        let mut grown = Self {
            weights: sources().map(|source| self.weights[source]).collect(),
            means: self.means.select_rows(sources()),
            covariances: Covariances::diagonal(self.covariances.rows().select_rows(sources())),
        };
        for (parent, child) in parents.into_iter().zip(self.components()..components) {
            grown.split(parent, child, &mut direction);
        }
        grown
    }
}
