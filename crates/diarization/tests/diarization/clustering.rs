//! From windows to speakers.

use ivlab_diarization::plain::merging_gain;
use ivlab_diarization::{Clusterer, Error, Settings, SpeakerCount};
use ivlab_math::Matrix;

use crate::{Conversation, DIM};

fn labels(conversation: &Conversation, merge: bool, count: SpeakerCount) -> Vec<usize> {
    let Conversation { windows, psi, .. } = conversation;
    let mut settings = Settings::default();
    settings.fb = 3.0;
    settings.merge = merge;
    // In so few dimensions, the cosine of two speakers can be high. VBx joins clusters, but never splits one.
    settings.threshold_offset = 0.3;
    Clusterer::new(windows, windows, psi, &settings).unwrap().labels(&settings, count).unwrap()
}

fn speakers(labels: &[usize]) -> usize {
    labels.iter().max().map_or(0, |last| last + 1)
}

#[test]
fn the_speakers_of_a_simulated_conversation_are_recovered() {
    for count in 1..=6 {
        let conversation = Conversation::new(count as u64, count, 18, 20, 6.0);
        for merge in [false, true] {
            assert_eq!(labels(&conversation, merge, SpeakerCount::UNKNOWN), conversation.labels, "{count} {merge}");
        }
    }
}

#[test]
fn a_long_recording_keeps_its_speakers_from_part_to_part() {
    // Of the twelve speakers, each part of the recording has only some.
    let conversation = Conversation::new(1, 12, 30, 200, 6.0);
    for merge in [false, true] {
        assert_eq!(labels(&conversation, merge, SpeakerCount::UNKNOWN), conversation.labels);
    }
    let at_most_five = SpeakerCount::between(None, Some(5)).unwrap();
    assert_eq!(speakers(&labels(&conversation, false, at_most_five)), 5);
}

#[test]
fn with_saturation_a_voice_that_drifts_stays_one_speaker_however_long_it_speaks() {
    let psi = [6.0; DIM];
    let gain = |windows: f64, distance: f64, saturation| {
        let mut settings = Settings::default();
        settings.saturation = saturation;
        merging_gain([(windows, &[windows; DIM]), (windows, &[windows * (1.0 + distance); DIM])], &psi, &settings)
    };
    assert!(gain(100.0, 0.3, None) > 0.0 && gain(100_000.0, 0.3, None) < 0.0);
    assert!(gain(100_000.0, 0.3, Some(20.0)) > 0.0);
    assert!(gain(100_000.0, 3.0, Some(20.0)) < 0.0);
}

#[test]
fn a_given_or_bounded_number_of_speakers_holds() {
    let conversation = Conversation::new(1, 4, 12, 15, 6.0);
    for merge in [false, true] {
        let found = |least, most| labels(&conversation, merge, SpeakerCount::between(least, most).unwrap());
        for count in 1..=7 {
            assert_eq!(speakers(&found(Some(count), Some(count))), count);
        }
        assert_eq!(found(Some(2), Some(6)), conversation.labels);
        assert_eq!(speakers(&found(None, Some(3))), 3);
        assert!(speakers(&found(Some(6), None)) >= 6);
    }
    for (least, most) in [(Some(0), None), (Some(3), Some(2)), (None, Some(100_000))] {
        assert_eq!(SpeakerCount::between(least, most), Err(Error::SpeakerCount));
    }
}

#[test]
fn recentering_keeps_the_speakers_that_a_channel_would_hide() {
    let Conversation { windows, psi, labels } = Conversation::new(3, 3, 18, 20, 6.0);
    let shifted = windows.map(|value| value + 60.0);
    let found = |recentering| {
        let mut settings = Settings::default();
        settings.fb = 3.0;
        settings.threshold_offset = 0.3;
        settings.merge = true;
        settings.recentering = recentering;
        Clusterer::new(&windows, &shifted, &psi, &settings).unwrap().labels(&settings, SpeakerCount::UNKNOWN).unwrap()
    };
    assert!(speakers(&found(0.0)) < 3);
    assert_eq!(found(1.0), labels);
}

#[test]
fn few_or_equal_windows_have_an_answer() {
    let three = SpeakerCount::between(Some(3), Some(3)).unwrap();
    for windows in 0..3 {
        let conversation = Conversation::new(1, 1, windows, 1, 6.0);
        assert_eq!(labels(&conversation, true, SpeakerCount::UNKNOWN), vec![0; windows]);
        assert_eq!(speakers(&labels(&conversation, true, three)), windows);
    }
    for value in [0.0, 1.0] {
        let windows = Matrix::from_fn(50, DIM, |_, _| value);
        let constant = Conversation { windows, psi: vec![6.0; DIM], labels: vec![0; 50] };
        assert_eq!(labels(&constant, false, SpeakerCount::UNKNOWN), constant.labels);
    }
}

#[test]
fn embeddings_that_are_not_finite_are_refused() {
    let Conversation { mut windows, psi, .. } = Conversation::new(1, 2, 2, 5, 6.0);
    assert!(Clusterer::new(&windows, &windows, &psi[1..], &Settings::default()).is_err());
    windows[(3, 3)] = f64::NAN;
    assert!(Clusterer::new(&windows, &windows, &psi, &Settings::default()).is_err());
}
