//! Progress on standard error: bars on a terminal, plain lines elsewhere.

use std::collections::HashMap;
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use ivlab_runner::Event;

const BAR_STEPS: f64 = 10_000.0;
/// Without a terminal, this is the time between two lines about the same work.
const PLAIN_INTERVAL: Duration = Duration::from_secs(15);

/// Prints a line on standard error. A run goes on even if that fails.
pub(crate) fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub(crate) fn warn(message: &str) {
    say(&format!("warning: {message}"));
}

struct Activity {
    bar: ProgressBar,
    last_line: Instant,
}

/// The bars of the work that is under way.
#[derive(Default)]
pub struct Progress {
    bars: MultiProgress,
    activities: Mutex<HashMap<String, Activity>>,
}

impl Progress {
    /// Shows what a run has told.
    pub fn observe(&self, event: Event<'_>) {
        match event {
            Event::Started { id, title, .. } => self.start(id, title),
            Event::Advanced { id, fraction, .. } => self.advance(id, fraction),
            Event::Finished { id, succeeded, .. } => self.finish(id, succeeded),
            Event::Note(note) => self.bars.suspend(|| say(note)),
            Event::Warning(warning) => self.bars.suspend(|| warn(warning)),
            _ => {}
        }
    }

    fn activities(&self) -> MutexGuard<'_, HashMap<String, Activity>> {
        self.activities.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a bar.
    pub fn start(&self, id: &str, title: &str) {
        let style = ProgressStyle::with_template("{msg:40!} {wide_bar} {percent:>3}%  {eta:>4} left")
            .expect("the template is valid");
        let bar = self.bars.add(ProgressBar::new(BAR_STEPS as u64)).with_style(style).with_message(title.to_owned());
        bar.tick();
        self.activities().insert(id.to_owned(), Activity { bar, last_line: Instant::now() });
    }

    /// Moves a bar to a fraction from 0 to 1.
    pub fn advance(&self, id: &str, fraction: f64) {
        let mut activities = self.activities();
        let Some(Activity { bar, last_line }) = activities.get_mut(id) else { return };
        let position = (fraction * BAR_STEPS) as u64;
        bar.set_position(position.max(bar.position()));
        if self.bars.is_hidden() && last_line.elapsed() >= PLAIN_INTERVAL {
            *last_line = Instant::now();
            say(&format!("{}: {:.0}%, about {} left", bar.message(), 100.0 * fraction, HumanDuration(bar.eta())));
        }
    }

    /// Replaces a bar by a line that says how long the work took.
    pub fn finish(&self, id: &str, succeeded: bool) {
        let Some(Activity { bar, .. }) = self.activities().remove(id) else { return };
        let ending = if succeeded { "done in" } else { "failed after" };
        let line = format!("{}: {ending} {:.1} s", bar.message(), bar.elapsed().as_secs_f64());
        bar.finish_and_clear();
        self.bars.remove(&bar);
        self.bars.suspend(|| say(&line));
    }
}
