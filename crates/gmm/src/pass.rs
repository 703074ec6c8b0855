//! Passes of EM that share each frame's shortlist of components, as Kaldi's do.
//!
//! Finding a frame's best components takes most of a pass, and they change little from one pass to the next.

use std::ops::Range;
use std::sync::OnceLock;

use ivlab_math::Matrix;
use ivlab_math::parallel::{blocks, ordered_fold};

use crate::diagonal::Selection;
use crate::{Accumulator, Aligner, CovarianceKind, Error, Pruning, Settings, Ubm};

/// The length of a diagonal mixture's shortlists.
const DIAGONAL_SHORTLIST: usize = 16;
/// A smaller diagonal mixture gains little from them.
const LEAST_DIAGONAL_COMPONENTS: usize = 256;
const LEAST_FRAMES_PER_TASK: usize = 8192;

/// One state of a mixture, which gives the shortlists for some passes.
#[derive(Clone, Debug)]
pub struct Selector {
    /// With diagonal covariances.
    pub(crate) ubm: Ubm,
    /// Its `preselect` is the length of a shortlist.
    pub(crate) pruning: Pruning,
    aligner: Aligner,
}

impl Selector {
    /// The selector that `ubm` makes for its next passes, or `None` if they are to work without shortlists.
    pub fn new(ubm: &Ubm, settings: &Settings) -> Option<Self> {
        let len = if ubm.covariances.is_full() { settings.preselect } else { DIAGONAL_SHORTLIST };
        let is_pruned = settings.has_diagonal_shortlists(ubm.components());
        let is_useful = if ubm.covariances.is_full() { len < ubm.components() } else { is_pruned };
        let pruning = Pruning::new(settings.min_posterior, len);
        (is_useful && settings.shortlist_passes > 1).then(|| Self::with(ubm.to_diagonal(), pruning))
    }

    pub(crate) fn with(ubm: Ubm, pruning: Pruning) -> Self {
        Self { aligner: Aligner::new(&ubm, pruning), ubm, pruning }
    }

    /// Each frame's shortlist, for [`Accumulator::add_shortlisted`]. Its last places may differ from those of
    /// [`Aligner::shortlists`], because the order is that of the screen's bounds, on a CPU that has a screen.
    pub fn shortlists(&self, frames: &Matrix<f32>) -> Matrix<u32> {
        self.aligner.select(frames, self.pruning.preselect, Selection::Rough)
    }
}

impl Settings {
    /// Whether [`Settings::shortlist_passes`] can matter.
    #[doc(hidden)]
    pub fn has_shortlists(&self) -> bool {
        self.covariance == CovarianceKind::Full || self.has_diagonal_shortlists(self.components)
    }

    fn has_diagonal_shortlists(&self, components: usize) -> bool {
        self.min_posterior > 0.0 && components >= LEAST_DIAGONAL_COMPONENTS
    }
}

impl CovarianceKind {
    /// The frames that are worth an [`Accumulator`] of their own: clearing and merging it takes little of their time.
    #[doc(hidden)]
    pub fn frames_per_task(self, components: usize) -> usize {
        let per_component = if self == Self::Full { 32 } else { 16 };
        LEAST_FRAMES_PER_TASK.max(per_component * components)
    }
}

impl Ubm {
    /// See [`CovarianceKind::frames_per_task`].
    #[doc(hidden)]
    pub fn frames_per_task(&self) -> usize {
        let kind = if self.covariances.is_full() { CovarianceKind::Full } else { CovarianceKind::Diagonal };
        kind.frames_per_task(self.components())
    }
}

/// Passes over frames that are in memory, with the shortlists that they share.
pub(crate) struct Passes {
    selector: Option<Selector>,
    /// The rows of each task, and their shortlists once they are known.
    tasks: Vec<(Range<usize>, OnceLock<Matrix<u32>>)>,
}

impl Passes {
    /// For so many frames, with `ubm` as the selector.
    pub(crate) fn new(ubm: &Ubm, settings: &Settings, frames: usize, frames_per_task: usize) -> Self {
        let tasks = blocks(frames, frames_per_task).map(|rows| (rows, OnceLock::new())).collect();
        Self { selector: Selector::new(ubm, settings), tasks }
    }

    /// One E-step. `frames_of` gives some rows of the frames.
    pub(crate) fn accumulate<E: From<Error> + Send>(
        &self,
        ubm: &Ubm,
        settings: &Settings,
        frames_of: impl Fn(Range<usize>) -> Result<Matrix<f32>, E> + Sync,
    ) -> Result<Accumulator, E> {
        let aligner = Aligner::new(ubm, settings.pruning());
        let accumulate = |(rows, shortlists): &(Range<usize>, OnceLock<Matrix<u32>>)| {
            let frames = frames_of(rows.clone())?;
            let mut sums = Accumulator::new(ubm);
            match &self.selector {
                Some(selector) => {
                    sums.add_shortlisted(&aligner, &frames, shortlists.get_or_init(|| selector.shortlists(&frames)))
                }
                None => sums.add(&aligner, &frames),
            }
            Ok(sums)
        };
        let mut total = Accumulator::new(ubm);
        ordered_fold(self.tasks.iter().map(Ok::<_, E>), 2 * rayon::current_num_threads(), accumulate, |sums| {
            total.merge(&sums);
            Ok(())
        })?;
        Ok(total)
    }
}
