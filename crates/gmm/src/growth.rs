//! The initial UBM: one Gaussian, split until there are enough.

use std::ops::Range;

use ivlab_math::parallel::{blocks, ordered_fold};
use ivlab_math::{Covariances, Matrix, random};
use rand::RngExt;

use crate::{Accumulator, Aligner, Error, Settings, Ubm};

const LEAST_FRAMES_PER_COMPONENT: usize = 10;
const FRAMES_PER_TASK: usize = 4096;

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
        let mut ubm = start.refine(sample, settings)?;
        let mut directions = random::stream(seed, "ubm");
        while ubm.components() < settings.components {
            let components = settings.components.min(2 * ubm.components());
            ubm = ubm.split_heaviest(components, || directions.random());
            for _ in 0..settings.growth_iterations {
                go_on()?;
                ubm = ubm.refine(sample, settings)?;
            }
        }
        Ok(ubm)
    }

    /// One EM iteration, on frames spread evenly over `sample`.
    fn refine(&self, sample: &Matrix<f32>, settings: &Settings) -> Result<Self, Error> {
        let used = sample.rows().min(settings.growth_frames * self.components());
        let aligner = Aligner::new(self, settings.pruning());
        let accumulate = |rows: Range<usize>| {
            let mut sums = Accumulator::new(self);
            let frames = sample.select_rows(rows.map(|row| row * sample.rows() / used));
            sums.add(&aligner, &frames);
            Ok(sums)
        };
        let mut total = Accumulator::new(self);
        let tasks = blocks(used, FRAMES_PER_TASK).map(Ok);
        let resident = 2 * rayon::current_num_threads();
        ordered_fold(tasks, resident, accumulate, |sums| {
            total.merge(&sums);
            Ok(())
        })?;
        total.update(self, settings)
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
