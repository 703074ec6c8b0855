//! From frames to windows, and from labelled windows to turns.

use ivlab_diarization::{Layout, Settings, Turn, merged, turns};
use ivlab_math::random;
use rand::RngExt;

use crate::assert_close;

const FRAME_SECONDS: f64 = 0.01;

/// Speech and pauses in turn, each of up to three seconds.
fn random_voicing(seed: u64) -> Vec<bool> {
    let mut stream = random::stream(seed, "voicing");
    (0..20).flat_map(|run| vec![run % 2 == 0; stream.random_range(1..300u32) as usize]).collect()
}

#[test]
fn steady_speech_has_a_window_at_every_shift() {
    let layout = Layout::new(&[true; 480], FRAME_SECONDS, None, &Settings::default());
    assert_eq!(layout.times.len(), 15);
    for (number, [start, end]) in layout.times.into_iter().enumerate() {
        assert_close(start, 0.24 * number as f64);
        assert_close(end - start, 1.44);
    }
}

#[test]
fn short_speech_has_one_window_and_a_click_has_none() {
    let times = |voiced: &[bool]| Layout::new(voiced, FRAME_SECONDS, None, &Settings::default()).times;
    assert_eq!(times(&[true; 50]), [[0.0, 0.5]]);
    assert!(times(&[true; 5]).is_empty() && times(&[false; 500]).is_empty() && times(&[]).is_empty());
}

#[test]
fn each_frame_is_in_one_step_and_no_window_crosses_a_long_pause() {
    for seed in 0..50 {
        let voiced = random_voicing(seed);
        let layout = Layout::new(&voiced, FRAME_SECONDS, None, &Settings::default());
        assert!(layout.steps.iter().flat_map(Clone::clone).eq(0..layout.frames.len()));
        assert!(layout.frames.iter().all(|&frame| voiced[frame]));
        for window in &layout.windows {
            let frames = &layout.frames[layout.steps[window.start].start..layout.steps[window.end - 1].end];
            assert!(frames.windows(2).all(|pair| (1..=51).contains(&(pair[1] - pair[0]))));
        }
    }
}

#[test]
fn the_turns_cover_exactly_the_given_regions_with_one_speaker_at_a_time() {
    for seed in 0..50 {
        let voiced = random_voicing(seed);
        let mut stream = random::stream(seed, "regions");
        let region = |_| {
            let start = stream.random_range(0.0..voiced.len() as f64 * FRAME_SECONDS - 5.0);
            [start, start + stream.random_range(0.05..5.0)]
        };
        let regions: Vec<[f64; 2]> = (0..6).map(region).collect();
        let layout = Layout::new(&voiced, FRAME_SECONDS, Some(&regions), &Settings::default());
        let labels: Vec<usize> = layout.times.iter().map(|_| stream.random_range(0..3u32) as usize).collect();
        let turns = turns(&layout.times, &labels);
        assert!(turns.windows(2).all(|pair| pair[0].end <= pair[1].start));
        assert_eq!(merged(turns.iter().map(Turn::span).collect()), merged(regions), "{seed}");
    }
}

#[test]
fn two_speakers_windows_meet_in_the_middle_of_their_overlap() {
    let found = turns(&[[0.0, 2.0], [0.5, 2.5], [1.0, 3.0], [5.0, 6.0]], &[0, 0, 1, 1]);
    let expected = [(0.0, 1.75, "speaker1"), (1.75, 3.0, "speaker2"), (5.0, 6.0, "speaker2")];
    assert_eq!(found, expected.map(|(start, end, speaker)| Turn::new(start, end, speaker)));
}
