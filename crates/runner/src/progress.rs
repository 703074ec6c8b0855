//! What a run tells its caller while it works.

/// Something that happened in a run. Several stages may be under way at once, told apart by `id`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Work began.
    #[non_exhaustive]
    Started {
        /// What later events call it.
        id: &'a str,
        /// Its name for people, such as `features test`.
        title: &'a str,
    },
    /// Work went on.
    #[non_exhaustive]
    Advanced {
        /// Which work.
        id: &'a str,
        /// How much of it is done, from 0 to 1.
        fraction: f64,
    },
    /// Work ended.
    #[non_exhaustive]
    Finished {
        /// Which work.
        id: &'a str,
        /// Whether it succeeded.
        succeeded: bool,
    },
    /// Something worth knowing.
    Note(&'a str),
    /// Something that may make the results other than intended.
    Warning(&'a str),
}

/// Receives [`Event`]s, from any thread.
pub type Observer<'a> = &'a (dyn Fn(Event<'_>) + Sync);

/// Runs `work` between a start and a finish event. It reports each of its `steps` by calling its argument.
pub(crate) fn track<T>(
    observer: Observer<'_>,
    title: &str,
    steps: usize,
    work: impl FnOnce(&(dyn Fn() + Sync)) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let done = std::sync::atomic::AtomicUsize::new(1);
    observer(Event::Started { id: title, title });
    let outcome = work(&|| {
        let done = done.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        observer(Event::Advanced { id: title, fraction: done as f64 / steps.max(1) as f64 });
    });
    observer(Event::Finished { id: title, succeeded: outcome.is_ok() });
    outcome
}
