//! Sliding windows over a recording's speech.

use std::ops::Range;

use ivlab_math::parallel::split_evenly;

use crate::{Settings, merged};

/// A sound with fewer voiced frames is a click, and says nothing of a speaker.
const LEAST_FRAMES: usize = 10;

/// Where a recording's windows are. A window is a few consecutive *steps*, and a step is a few consecutive frames of
/// speech. So a window's statistics are the sum of its steps', and no frame is aligned for each window that has it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Layout {
    /// The frames that are used, in ascending order.
    pub frames: Vec<usize>,
    /// Each step's places in `frames`.
    pub steps: Vec<Range<usize>>,
    /// Each window's steps.
    pub windows: Vec<Range<usize>>,
    /// Each window's start and end, in seconds.
    pub times: Vec<[f64; 2]>,
}

impl Layout {
    /// The windows over the `voiced` frames, which are `frame_seconds` apart.
    ///
    /// With `regions` of speech, only the frames inside those are used, and the windows' times cover each region that
    /// starts inside the recording. Where a region has too few voiced frames, all its frames are used.
    pub fn new(voiced: &[bool], frame_seconds: f64, regions: Option<&[[f64; 2]]>, settings: &Settings) -> Self {
        let mut layout = Self::default();
        let Some(regions) = regions else {
            for run in runs(voiced, 0..voiced.len(), frame_seconds, settings) {
                layout.add_run(&run, frame_seconds, settings);
            }
            return layout;
        };
        for [start, end] in merged(regions.to_vec()) {
            let unused = layout.frames.last().map_or(0, |last| last + 1);
            let first = ((start / frame_seconds).round() as usize).max(unused);
            let frames = first..((end / frame_seconds).round() as usize).max(first + 1).min(voiced.len());
            if frames.is_empty() || end <= start {
                continue;
            }
            let mut runs = runs(voiced, frames.clone(), frame_seconds, settings);
            if runs.is_empty() {
                runs.push(frames.collect());
            }
            let earlier = layout.times.len();
            for run in runs {
                layout.add_run(&run, frame_seconds, settings);
            }
            cover(&mut layout.times[earlier..], [start, end]);
        }
        layout
    }

    /// A run that is shorter than a window has one window.
    fn add_run(&mut self, run: &[usize], frame_seconds: f64, settings: &Settings) {
        let steps = ((run.len() as f64 * frame_seconds / settings.shift).round() as usize).clamp(1, run.len());
        let steps_per_window = ((settings.window / settings.shift).round() as usize).clamp(1, steps);
        let first_step = self.steps.len();
        let first_place = self.frames.len();
        self.frames.extend(run);
        self.steps.extend(split_evenly(run.len(), steps).map(|step| first_place + step.start..first_place + step.end));

        for first in first_step..=self.steps.len() - steps_per_window {
            let window = first..first + steps_per_window;
            let places = self.steps[window.start].start..self.steps[window.end - 1].end;
            let start = self.frames[places.start];
            // A short pause after the window belongs to it, so that windows which do not overlap still touch.
            let end = self.frames.get(places.end).copied().unwrap_or(self.frames[places.end - 1] + 1);
            self.times.push([start, end].map(|frame| frame as f64 * frame_seconds));
            self.windows.push(window);
        }
    }
}

/// The voiced frames among `frames`, divided at long pauses.
fn runs(voiced: &[bool], frames: Range<usize>, frame_seconds: f64, settings: &Settings) -> Vec<Vec<usize>> {
    let voiced: Vec<usize> = frames.filter(|&frame| voiced[frame]).collect();
    let runs = voiced.chunk_by(|before, after| (after - before - 1) as f64 * frame_seconds <= settings.longest_pause);
    runs.filter(|run| run.len() >= LEAST_FRAMES).map(<[usize]>::to_vec).collect()
}

/// Stretches the times of a region's windows over its pauses and to its ends.
fn cover(times: &mut [[f64; 2]], [start, end]: [f64; 2]) {
    for window in 1..times.len() {
        let [_, pause_start] = times[window - 1];
        let [pause_end, _] = times[window];
        if pause_start < pause_end {
            times[window - 1][1] = 0.5 * (pause_start + pause_end);
            times[window][0] = 0.5 * (pause_start + pause_end);
        }
    }
    times[0][0] = start;
    times[times.len() - 1][1] = end;
}
