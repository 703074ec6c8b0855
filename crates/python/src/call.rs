//! Calling the library from Python: without the GIL, with progress, and until Ctrl-C.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ivlab_cli::Progress;
use pyo3::exceptions::{PyFileNotFoundError, PyPermissionError, PyRuntimeError, PyUserWarning, PyValueError};
use pyo3::prelude::*;

/// How often Python's signal handlers run during a call.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// A shorter call shows no progress.
const QUIET_TIME: Duration = Duration::from_secs(2);
/// That of a program's main thread on Linux.
const STACK_BYTES: usize = 8 << 20;

/// The process in which ivlab's threads run.
static OWNER: OnceLock<u32> = OnceLock::new();

/// What the work and the waiting Python thread share.
#[derive(Default)]
pub(crate) struct Call {
    pub interrupted: AtomicBool,
    /// `None` until the work reports.
    fraction: Mutex<Option<f64>>,
    warnings: Mutex<Vec<String>>,
}

impl Call {
    /// Notes how much of the work is done, and fails after Ctrl-C.
    pub(crate) fn report(&self, fraction: f64) -> Result<()> {
        *self.fraction.lock().unwrap_or_else(PoisonError::into_inner) = Some(fraction);
        ensure!(!self.interrupted.load(Ordering::Relaxed), "interrupted");
        Ok(())
    }

    /// They become Python warnings when the call ends.
    pub(crate) fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).extend(warnings);
    }

    fn fraction(&self) -> Option<f64> {
        *self.fraction.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Does `work` on another thread, while this one handles signals and shows progress under `title`.
pub(crate) fn call<T: Send>(py: Python<'_>, title: &str, work: impl FnOnce(&Call) -> Result<T> + Send) -> PyResult<T> {
    refuse_after_fork()?;
    let call = Call::default();
    let outcome = py.detach(|| {
        std::thread::scope(|scope| {
            let (running, ended) = mpsc::channel::<()>();
            let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
                let _running = running;
                work(&call)
            })?;
            let signals = wait(&ended, &call, title);
            let outcome = worker.join();
            signals?;
            outcome.map_err(|_| PyRuntimeError::new_err("ivlab has a bug\n  help: please report the message above"))
        })
    })?;
    for warning in call.warnings.into_inner().unwrap_or_else(PoisonError::into_inner) {
        py.import("warnings")?.call_method1("warn", (warning, py.get_type::<PyUserWarning>(), 2))?;
    }
    outcome.map_err(exception)
}

/// Returns when the work has ended, or with the exception of a signal handler. The work is then told to stop.
fn wait(ended: &mpsc::Receiver<()>, call: &Call, title: &str) -> PyResult<()> {
    let start = Instant::now();
    let mut bar: Option<Progress> = None;
    let mut signals = Ok(());
    while signals.is_ok() && ended.recv_timeout(SIGNAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        signals = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
        if let Some(fraction) = call.fraction().filter(|_| start.elapsed() > QUIET_TIME) {
            let bar = bar.get_or_insert_with(|| {
                let bar = Progress::default();
                bar.start(title, title);
                bar
            });
            bar.advance(title, fraction);
        }
    }
    call.interrupted.store(signals.is_err(), Ordering::Relaxed);
    if let Some(bar) = bar {
        bar.finish(title, signals.is_ok());
    }
    signals
}

/// A forked process inherits rayon's pool without its threads, and would wait for them for ever.
fn refuse_after_fork() -> PyResult<()> {
    if *OWNER.get_or_init(std::process::id) == std::process::id() {
        return Ok(());
    }
    Err(PyRuntimeError::new_err(
        "this process was forked from one that had used ivlab, and lacks its threads\n  \
         help: start it with `multiprocessing.get_context(\"spawn\")`, or use threads",
    ))
}

pub(crate) fn exception(error: anyhow::Error) -> PyErr {
    let message = format!("{error:#}");
    match error.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind) {
        Some(ErrorKind::NotFound) => PyFileNotFoundError::new_err(message),
        Some(ErrorKind::PermissionDenied) => PyPermissionError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
