//! The diarization error rate (DER) and the Jaccard error rate (JER).
//!
//! ```
//! use ivlab_diarization::Turn;
//! use ivlab_diarization::metrics::{Rules, compare};
//!
//! let reference = [Turn::new(0.0, 6.0, "anna"), Turn::new(6.0, 10.0, "ben")];
//! let hypothesis = [Turn::new(0.0, 5.0, "1"), Turn::new(5.0, 9.0, "2")];
//! let errors = compare("call", &reference, &hypothesis, None, &Rules::default())?;
//! assert_eq!((errors.missed, errors.confused, errors.der()), (1.0, 1.0, 0.2));
//! # Ok::<(), ivlab_diarization::Error>(())
//! ```

use std::collections::{BTreeMap, BTreeSet, HashMap};

use pathfinding::kuhn_munkres::kuhn_munkres;
use serde::{Deserialize, Serialize};

use crate::{Error, LATEST_TIME, MOST_SPEAKERS, Turn, TurnsByRecording, check_span, require};

/// Times are counted in whole microseconds, so that sums are exact.
const TICKS_PER_SECOND: f64 = 1e6;
/// A warning names at most so many recordings.
const MOST_NAMED: usize = 20;

/// Which time is scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Rules {
    /// So many seconds on each side of the start and the end of a reference turn are left out.
    pub collar: f64,
    /// Whether the time in which the reference has several speakers is left out.
    pub skip_overlap: bool,
}

impl Rules {
    /// These rules, if the collar is in range.
    pub fn new(collar: f64, skip_overlap: bool) -> Result<Self, Error> {
        require((0.0..=10.0).contains(&collar), "collar", "from 0 to 10 seconds")?;
        Ok(Self { collar, skip_overlap })
    }
}

/// The errors of one recording, or the sum of several. Times are in seconds, and count once for each speaker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Errors {
    /// The reference's speech that is scored.
    pub speech: f64,
    /// Where the hypothesis has fewer speakers.
    pub missed: f64,
    /// Where the hypothesis has more speakers.
    pub false_alarm: f64,
    /// Where it has the wrong speaker, under the best one-to-one map.
    pub confused: f64,
    /// The sum, over the reference's speakers, of one minus the Jaccard index with their partner in that map.
    pub jaccard: f64,
    /// The reference's speakers who talk in the scored time.
    pub reference_speakers: usize,
    /// The same for the hypothesis.
    pub hypothesis_speakers: usize,
}

impl Errors {
    /// The DER. It may be above 1.
    pub fn der(&self) -> f64 {
        self.rate(self.missed + self.false_alarm + self.confused)
    }

    /// The JER, in which every speaker of the reference counts equally.
    pub fn jer(&self) -> f64 {
        if self.reference_speakers == 0 { self.der() } else { self.jaccard / self.reference_speakers as f64 }
    }

    /// Some seconds as a fraction of the speech. Without speech, any error counts as 1.
    pub fn rate(&self, seconds: f64) -> f64 {
        if self.speech > 0.0 { seconds / self.speech } else { f64::from(seconds > 0.0) }
    }
}

impl std::iter::Sum for Errors {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |total, one| Self {
            speech: total.speech + one.speech,
            missed: total.missed + one.missed,
            false_alarm: total.false_alarm + one.false_alarm,
            confused: total.confused + one.confused,
            jaccard: total.jaccard + one.jaccard,
            reference_speakers: total.reference_speakers + one.reference_speakers,
            hypothesis_speakers: total.hypothesis_speakers + one.hypothesis_speakers,
        })
    }
}

/// The errors of each recording, and what the user should know.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// By the recording's id.
    pub recordings: BTreeMap<String, Errors>,
    /// They name the recordings that only one side has.
    pub warnings: Vec<String>,
}

impl Comparison {
    /// The sum over the recordings. It is an error if none of the reference's speech is scored.
    pub fn total(&self) -> Result<Errors, Error> {
        let total: Errors = self.recordings.values().copied().sum();
        if total.speech > 0.0 { Ok(total) } else { Err(Error::NothingScored) }
    }
}

/// Compares every recording that either side has. With `scored`, as from a UEM file, only those spans count.
pub fn compare_all(
    reference: &TurnsByRecording,
    hypothesis: &TurnsByRecording,
    scored: Option<&BTreeMap<String, Vec<[f64; 2]>>>,
    rules: &Rules,
) -> Result<Comparison, Error> {
    let all: BTreeSet<&String> = reference.keys().chain(hypothesis.keys()).collect();
    let (ids, unscored): (Vec<&String>, _) =
        all.into_iter().partition(|id| scored.is_none_or(|uem| uem.contains_key(*id)));
    let mut recordings = BTreeMap::new();
    for &id in &ids {
        let [expected, found] = [reference, hypothesis].map(|side| side.get(id).map_or(&[][..], Vec::as_slice));
        let spans = scored.map(|scored| scored[id].as_slice());
        recordings.insert(id.clone(), compare(id, expected, found, spans, rules)?);
    }

    let lacking = |side: &TurnsByRecording| ids.iter().copied().filter(|id| !side.contains_key(*id)).collect();
    let is_in_neither = |id: &&String| !recordings.contains_key(*id);
    let only_scored = scored.iter().flat_map(|uem| uem.keys()).filter(is_in_neither).collect();
    let oddities: [(Vec<&String>, &str); 4] = [
        (lacking(hypothesis), "are not in the hypothesis, so all their speech counts as missed"),
        (lacking(reference), "are not in the reference, so all their speech counts as a false alarm"),
        (unscored, "are not in the UEM, so they are not scored"),
        (only_scored, "are only in the UEM, so they have no turns to score"),
    ];
    let mut warnings = Vec::new();
    for (ids, what) in oddities.into_iter().filter(|(ids, _)| !ids.is_empty()) {
        let names: Vec<String> = ids.iter().take(MOST_NAMED).map(|id| format!("`{id}`")).collect();
        let more = if ids.len() > MOST_NAMED { ", …" } else { "" };
        warnings.push(format!("{} of the recordings {what}: {}{more}", ids.len(), names.join(", ")));
    }
    Ok(Comparison { recordings, warnings })
}

/// Compares the turns of the recording `id`, in the `scored` spans or else everywhere. Where one speaker's turns overlap,
/// the time counts once.
pub fn compare(
    id: &str,
    reference: &[Turn],
    hypothesis: &[Turn],
    scored: Option<&[[f64; 2]]>,
    rules: &Rules,
) -> Result<Errors, Error> {
    let mut events = Events::default();
    let speakers = [events.add_turns(reference, Layer::Reference)?, events.add_turns(hypothesis, Layer::Hypothesis)?];
    if speakers.iter().any(|&speakers| speakers > MOST_SPEAKERS) {
        return Err(Error::TooManySpeakers(id.to_owned()));
    }
    for &span in scored.unwrap_or(&[[0.0, LATEST_TIME]]) {
        check_span(span)?;
        events.add(span, Layer::Scored);
    }
    for edge in reference.iter().filter(|turn| turn.end > turn.start).flat_map(Turn::span) {
        events.add([edge - rules.collar, edge + rules.collar], Layer::Collar);
    }
    Ok(events.tally(speakers[0].max(speakers[1]), rules).errors())
}

/// What a span marks. A speaker is a number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Reference(usize),
    Hypothesis(usize),
    Scored,
    Collar,
}

/// The moments at which a span starts (+1) or ends (−1).
#[derive(Default)]
struct Events(Vec<(i64, Layer, i32)>);

impl Events {
    fn add(&mut self, span: [f64; 2], layer: Layer) {
        let [start, end] = span.map(|seconds| (seconds * TICKS_PER_SECOND).round() as i64);
        self.0.extend([(start, layer, 1), (end, layer, -1)]);
    }

    /// Returns the number of speakers.
    fn add_turns(&mut self, turns: &[Turn], layer: fn(usize) -> Layer) -> Result<usize, Error> {
        let names: BTreeSet<&String> = turns.iter().map(|turn| &turn.speaker).collect();
        let numbers: HashMap<&String, usize> = names.into_iter().zip(0..).collect();
        for turn in turns {
            check_span(turn.span())?;
            self.add(turn.span(), layer(numbers[&turn.speaker]));
        }
        Ok(numbers.len())
    }

    /// Goes through the stretches in which nothing changes. Neither side has more than so many `speakers`.
    fn tally(mut self, speakers: usize, rules: &Rules) -> Tally {
        self.0.sort_unstable();
        let mut tally = Tally::new(speakers);
        let mut open: BTreeMap<Layer, i32> = BTreeMap::new();
        for (&(now, layer, change), &(next, ..)) in self.0.iter().zip(&self.0[1.min(self.0.len())..]) {
            *open.entry(layer).or_default() += change;
            open.retain(|_, spans| *spans != 0);
            if next == now || !open.contains_key(&Layer::Scored) || open.contains_key(&Layer::Collar) {
                continue;
            }
            let mut reference = Vec::new();
            let mut hypothesis = Vec::new();
            for layer in open.keys() {
                match *layer {
                    Layer::Reference(speaker) => reference.push(speaker),
                    Layer::Hypothesis(speaker) => hypothesis.push(speaker),
                    Layer::Scored | Layer::Collar => {}
                }
            }
            if !(rules.skip_overlap && reference.len() > 1) {
                tally.add(next - now, &reference, &hypothesis);
            }
        }
        tally
    }
}

/// Sums of scored time.
struct Tally {
    /// That of each speaker of the reference.
    reference: Vec<i64>,
    hypothesis: Vec<i64>,
    /// That in which both speakers of a pair talk. Reference × hypothesis.
    together: pathfinding::matrix::Matrix<i64>,
    /// That which some map of the speakers could get right.
    paired: i64,
}

impl Tally {
    fn new(speakers: usize) -> Self {
        let speakers = speakers.max(1);
        let together = pathfinding::matrix::Matrix::new(speakers, speakers, 0);
        Self { reference: vec![0; speakers], hypothesis: vec![0; speakers], together, paired: 0 }
    }

    fn add(&mut self, ticks: i64, reference: &[usize], hypothesis: &[usize]) {
        self.paired += ticks * reference.len().min(hypothesis.len()) as i64;
        for &found in hypothesis {
            self.hypothesis[found] += ticks;
        }
        for &expected in reference {
            self.reference[expected] += ticks;
            for &found in hypothesis {
                self.together[(expected, found)] += ticks;
            }
        }
    }

    fn errors(&self) -> Errors {
        let (right, partners) = kuhn_munkres(&self.together);
        let mut jaccard = 0.0;
        for (speaker, partner) in partners.into_iter().enumerate().filter(|&(speaker, _)| self.reference[speaker] > 0) {
            let both = self.together[(speaker, partner)];
            let either = self.reference[speaker] + self.hypothesis[partner] - both;
            jaccard += 1.0 - both as f64 / either as f64;
        }
        let seconds = |ticks: i64| ticks as f64 / TICKS_PER_SECOND;
        let speech: i64 = self.reference.iter().sum();
        Errors {
            speech: seconds(speech),
            missed: seconds(speech - self.paired),
            false_alarm: seconds(self.hypothesis.iter().sum::<i64>() - self.paired),
            confused: seconds(self.paired - right),
            jaccard,
            reference_speakers: self.reference.iter().filter(|&&ticks| ticks > 0).count(),
            hypothesis_speakers: self.hypothesis.iter().filter(|&&ticks| ticks > 0).count(),
        }
    }
}
