//! Working through many recordings under a progress bar.

use anyhow::Result;
use ivlab_corpus::Utterance;
use ivlab_system::internal::AudioWarnings;
use ivlab_system::{Model, Recording, Voiceprint, for_each_reading};

use super::inputs::AudioOptions;
use crate::progress::{Progress, warn};

const TITLE: &str = "recordings";

/// Is handed each utterance with its result or its error, in order. It may go on after an error.
pub(super) type Collect<'a, T> = &'a mut (dyn FnMut(&Utterance, Result<T>) -> Result<()> + Send);

/// Does `work` on each recording, in parallel.
pub(super) fn process<T: Send>(
    utterances: &[Utterance],
    audio: AudioOptions,
    work: impl Fn(&Recording) -> Result<T> + Sync,
    collect: Collect<'_, T>,
) -> Result<()> {
    tracked(utterances, audio, collect, |inspect, collect| {
        let work = |reading: Result<Recording>| Ok(reading.inspect(inspect).and_then(|recording| work(&recording)));
        for_each_reading(utterances, audio.reading, work, collect)
    })
}

/// Runs the model's front ends.
pub(super) fn encode(
    utterances: &[Utterance],
    audio: AudioOptions,
    model: &Model,
    collect: Collect<'_, Voiceprint>,
) -> Result<()> {
    tracked(utterances, audio, collect, |inspect, collect| {
        model.encode_each(utterances, audio.reading, inspect, collect)
    })
}

/// `run` shows each recording to its first argument, which warns of odd audio, and hands each outcome to its second.
fn tracked<T>(
    utterances: &[Utterance],
    audio: AudioOptions,
    collect: Collect<'_, T>,
    run: impl FnOnce(&(dyn Fn(&Recording) + Sync), &mut (dyn FnMut(Result<T>) -> Result<()> + Send)) -> Result<()>,
) -> Result<()> {
    let progress = Progress::default();
    progress.start(TITLE, TITLE);
    let warnings = AudioWarnings::new(audio.sample_rate);
    let mut done = 0;
    let outcome = run(&|recording| warnings.about(recording).iter().for_each(|warning| warn(warning)), &mut |result| {
        done += 1;
        progress.advance(TITLE, done as f64 / utterances.len() as f64);
        collect(&utterances[done - 1], result)
    });
    progress.finish(TITLE, outcome.is_ok());
    outcome
}
